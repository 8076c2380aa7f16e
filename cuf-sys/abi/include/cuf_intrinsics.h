/* The intrinsic procedures that compiled host code calls. src/generated.rs has bindgen's output for it. */
#ifndef CUF_INTRINSICS_H
#define CUF_INTRINSICS_H

#include "cuf_host.h"

/** The statement to blame for a fault. */
#define CUF_PLACE const char *file, uint32_t line

/* Functions that only read their arguments. Lengths of text come last. */

int64_t cuf_index(const char *string, const char *substring, int32_t back, int64_t length, int64_t other);
int64_t cuf_scan(const char *string, const char *set, int32_t back, int64_t length, int64_t other);
int64_t cuf_verify(const char *string, const char *set, int32_t back, int64_t length, int64_t other);
int32_t cuf_selected_char_kind(const char *name, int64_t length);
double cuf_sind(double x);
double cuf_cosd(double x);
double cuf_tand(double x);

/** Raises a fault with this message, for a procedure of the device that the host has reached. */
int32_t cuf_refuse(const char *message, int64_t length, CUF_PLACE);

/* The IEEE modules, whose constants have these numbers. */

/** `ieee_class_type`. */
typedef enum CufClass {
  CUF_CLASS_OTHER,
  CUF_CLASS_SIGNALING_NAN,
  CUF_CLASS_QUIET_NAN,
  CUF_CLASS_NEGATIVE_INF,
  CUF_CLASS_NEGATIVE_NORMAL,
  CUF_CLASS_NEGATIVE_SUBNORMAL,
  CUF_CLASS_NEGATIVE_ZERO,
  CUF_CLASS_POSITIVE_ZERO,
  CUF_CLASS_POSITIVE_SUBNORMAL,
  CUF_CLASS_POSITIVE_NORMAL,
  CUF_CLASS_POSITIVE_INF
} CufClass;

/** `ieee_round_type`, and a value for whichever mode is in force. */
typedef enum CufRounding {
  CUF_ROUND_CURRENT = -1,
  CUF_ROUND_NEAREST,
  CUF_ROUND_UP,
  CUF_ROUND_DOWN,
  CUF_ROUND_TO_ZERO,
  CUF_ROUND_AWAY
} CufRounding;

/** `ieee_flag_type`. */
typedef enum CufFlag {
  CUF_FLAG_INVALID,
  CUF_FLAG_DIVIDE_BY_ZERO,
  CUF_FLAG_OVERFLOW,
  CUF_FLAG_UNDERFLOW,
  CUF_FLAG_INEXACT
} CufFlag;

/** A part of the thread's floating-point state. The first three are about one `CufFlag`. */
typedef enum CufField {
  CUF_FIELD_SIGNALING,
  CUF_FIELD_HALTING,
  CUF_FIELD_CAN_HALT,
  CUF_FIELD_ROUNDING,
  CUF_FIELD_GRADUAL,
  CUF_FIELD_ALL
} CufField;

uint32_t cuf_ieee_class_r4(float x);
uint32_t cuf_ieee_class_r8(double x);
float cuf_ieee_value_r4(float x, uint32_t wanted);
double cuf_ieee_value_r8(double x, uint32_t wanted);
float cuf_ieee_next_after_r4(float x, double toward);
double cuf_ieee_next_after_r8(double x, double toward);
double cuf_ieee_rint(double x, int32_t rounding, CUF_PLACE);
int64_t cuf_ieee_get(uint32_t field, uint32_t flag, CUF_PLACE);
void cuf_ieee_set(uint32_t field, uint32_t flag, int64_t value, CUF_PLACE);

/* Procedures that take each argument, of any kind, by descriptor. An absent one is null. */

typedef const CufDescriptor *CufArg;

int64_t cuf_command_argument_count(CUF_PLACE);
void cuf_get_command(CufArg command, CufArg length, CufArg status, CufArg errmsg, CUF_PLACE);
void cuf_get_command_argument(CufArg number, CufArg value, CufArg length, CufArg status, CufArg errmsg, CUF_PLACE);
void cuf_get_environment_variable(CufArg name, CufArg value, CufArg length, CufArg status, CufArg trim_name, CufArg errmsg, CUF_PLACE);
void cuf_execute_command_line(CufArg command, CufArg wait, CufArg exitstat, CufArg cmdstat, CufArg cmdmsg, CUF_PLACE);
int64_t cuf_system(CufArg command, CUF_PLACE);
int64_t cuf_getpid(CUF_PLACE);
int64_t cuf_getcwd(CufArg name, CUF_PLACE);
int64_t cuf_hostnm(CufArg name, CUF_PLACE);
int64_t cuf_chdir(CufArg name, CUF_PLACE);
int64_t cuf_unlink(CufArg name, CUF_PLACE);
int64_t cuf_rename(CufArg path1, CufArg path2, CUF_PLACE);
int64_t cuf_malloc(CufArg size, CUF_PLACE);
void cuf_free(CufArg ptr, CUF_PLACE);
void cuf_abort(CUF_PLACE);
/** Flushes every unit if none is given. One that is not open is no error, as it is for the statement. */
void cuf_flush(CufArg unit, CUF_PLACE);
/** The `pause` statement. It waits for a line only if standard input is a terminal. */
void cuf_pause(CufArg code, CUF_PLACE);

void cuf_cpu_time(CufArg time, CUF_PLACE);
void cuf_system_clock(CufArg count, CufArg count_rate, CufArg count_max, CUF_PLACE);
void cuf_date_and_time(CufArg date, CufArg time, CufArg zone, CufArg values, CUF_PLACE);
double cuf_second(CUF_PLACE);
double cuf_etime(CufArg values, CUF_PLACE);
double cuf_dtime(CufArg values, CUF_PLACE);
int64_t cuf_time(CUF_PLACE);
int64_t cuf_time8(CUF_PLACE);
void cuf_idate(CufArg values, CUF_PLACE);
void cuf_itime(CufArg values, CUF_PLACE);
void cuf_sleep(CufArg seconds, CUF_PLACE);

void cuf_random_number(CufArg harvest, CUF_PLACE);
void cuf_random_seed(CufArg size, CufArg put, CufArg get, CUF_PLACE);
void cuf_random_init(CufArg repeatable, CufArg image_distinct, CUF_PLACE);
double cuf_rand(CufArg flag, CUF_PLACE);
int64_t cuf_irand(CufArg flag, CUF_PLACE);
void cuf_srand(CufArg seed, CUF_PLACE);

#endif

/* Reads our descriptors through flang's own header. Each function gives 0, or the line of a failed check. */
#include <ISO_Fortran_binding.h>

#define EXPECT(holds) if (!(holds)) return __LINE__

/* flang keeps the allocator's index in bits 1 to 3. */
static int allocator(const CFI_cdesc_t *d) { return d->extra >> 1 & 7; }

int read_section(const CFI_cdesc_t *d) {
  EXPECT(d->version == CFI_VERSION && d->attribute == CFI_attribute_other && allocator(d) == 0);
  EXPECT(d->type == CFI_type_double && d->elem_len == 8 && d->rank == 2);
  EXPECT(d->dim[0].lower_bound == 0 && d->dim[0].extent == 2 && d->dim[0].sm == 16);
  EXPECT(d->dim[1].lower_bound == 0 && d->dim[1].extent == 3 && d->dim[1].sm == -32);
  EXPECT(*(double *)((char *)d->base_addr + d->dim[0].sm + 2 * d->dim[1].sm) == 4);
  return 0;
}

int read_allocatable(const CFI_cdesc_t *d, int index, int allocated) {
  EXPECT(d->attribute == CFI_attribute_allocatable && allocator(d) == index);
  EXPECT(d->type == CFI_type_int32_t && d->elem_len == 4 && d->rank == 1);
  EXPECT((d->base_addr != 0) == allocated);
  EXPECT(!allocated || (d->dim[0].lower_bound == -2 && d->dim[0].extent == 5 && d->dim[0].sm == 4));
  return 0;
}

int read_pointer(const CFI_cdesc_t *d) {
  EXPECT(d->attribute == CFI_attribute_pointer && allocator(d) == 2 && d->type == CFI_type_int32_t);
  EXPECT(d->dim[0].lower_bound == 7 && d->dim[0].extent == 3 && d->dim[0].sm == 8);
  return 0;
}

int read_type(const CFI_cdesc_t *d, int which) {
  static const struct { CFI_type_t code; size_t bytes; } types[] = {
      {CFI_type_int8_t, 1}, {CFI_type_int16_t, 2}, {CFI_type_int64_t, 8}, {CFI_type_float, 4},
      {CFI_type_float_Complex, 8}, {CFI_type_double_Complex, 16}, {CFI_type_Bool, 1},
      {CFI_type_int_least32_t, 4}, {CFI_type_char, 3}, {CFI_type_struct, 12}};
  EXPECT(d->rank == 0 && d->type == types[which].code && d->elem_len == types[which].bytes);
  return 0;
}

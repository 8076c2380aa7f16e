//! The routines of `omp_lib`, for a program of one thread. Each takes the file and line last, which most ignore.

use std::ffi::c_char;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::time::Instant;

/// Defines functions whose answer never changes.
macro_rules! constants {
    ($($value:literal: $($name:ident)*;)*) => {$($(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> i32 {
            $value
        }
    )*)*};
}

constants! {
    1: cuf_omp_get_num_threads cuf_omp_get_max_threads cuf_omp_get_num_procs cuf_omp_get_thread_limit
        cuf_omp_get_num_teams cuf_omp_is_initial_device;
    0: cuf_omp_get_thread_num cuf_omp_get_level cuf_omp_get_active_level cuf_omp_get_max_active_levels
        cuf_omp_get_num_devices cuf_omp_get_default_device cuf_omp_get_team_num cuf_omp_get_proc_bind
        cuf_omp_in_parallel cuf_omp_in_final cuf_omp_get_dynamic cuf_omp_get_nested;
}

/// Defines requests that one thread has no way to honour, and that OpenMP lets it ignore.
macro_rules! ignored {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() {}
    )*};
}

ignored!(cuf_omp_set_num_threads cuf_omp_set_max_active_levels cuf_omp_set_dynamic cuf_omp_set_nested);

/// The kind of schedule, which starts as static, and its chunk size.
static SCHEDULE: [AtomicI32; 2] = [AtomicI32::new(1), AtomicI32::new(0)];
/// A lock holds this plus the number of times that it is set, so that one which was never initialized shows.
const FREE: i64 = 0x6f6d70 << 32;

#[unsafe(no_mangle)]
extern "C" fn cuf_omp_get_team_size(level: &i32) -> i32 {
    if *level == 0 { 1 } else { -1 }
}

#[unsafe(no_mangle)]
extern "C" fn cuf_omp_get_ancestor_thread_num(level: &i32) -> i32 {
    if *level == 0 { 0 } else { -1 }
}

#[unsafe(no_mangle)]
extern "C" fn cuf_omp_get_wtime() -> f64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_secs_f64()
}

#[unsafe(no_mangle)]
extern "C" fn cuf_omp_get_wtick() -> f64 {
    1e-9
}

#[unsafe(no_mangle)]
extern "C" fn cuf_omp_set_schedule(kind: &i32, chunk_size: &i32) {
    SCHEDULE.iter().zip([kind, chunk_size]).for_each(|(kept, value)| kept.store(*value, Relaxed));
}

#[unsafe(no_mangle)]
extern "C" fn cuf_omp_get_schedule(kind: &mut i32, chunk_size: &mut i32) {
    [*kind, *chunk_size] = SCHEDULE.each_ref().map(|kept| kept.load(Relaxed));
}

/// Defines routines on a lock. A body gives `Err` for a fault.
macro_rules! locks {
    ($($($name:ident)+ = $body:expr;)*) => {$($(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(lock: &mut i64, file: *const c_char, line: u32) -> i32 {
            let body: fn(&mut i64) -> Result<i32, String> = $body;
            // SAFETY: compiled code gives its file as a C string.
            unsafe { super::blame(body(lock), file, line) }
        }
    )+)*};
}

locks! {
    cuf_omp_init_lock cuf_omp_init_nest_lock = |lock| {
        *lock = FREE;
        Ok(0)
    };
    cuf_omp_destroy_lock cuf_omp_destroy_nest_lock = |lock| depth(lock).inspect(|_| *lock = 0);
    cuf_omp_set_lock = |lock| match depth(lock)? {
        0 => add(lock, 1),
        _ => Err("the lock is already set, so the only thread would wait for ever".into()),
    };
    cuf_omp_test_lock = |lock| if depth(lock)? == 0 { add(lock, 1) } else { Ok(0) };
    cuf_omp_set_nest_lock cuf_omp_test_nest_lock = |lock| add(lock, 1);
    cuf_omp_unset_lock cuf_omp_unset_nest_lock = |lock| match depth(lock)? {
        0 => Err("the lock is not set".into()),
        _ => add(lock, -1),
    };
}

fn depth(lock: &i64) -> Result<i32, String> {
    let depth = i32::try_from(lock.wrapping_sub(FREE)).ok().filter(|depth| *depth >= 0);
    depth.ok_or_else(|| "the lock has not been initialized".into())
}

fn add(lock: &mut i64, step: i64) -> Result<i32, String> {
    depth(lock)?;
    *lock += step;
    depth(lock)
}

//! Clocks and the calendar.

use std::sync::Mutex;
use std::time::{Duration, SystemTime};
use std::{mem, thread};

use super::Arg;
use crate::lock;

/// What `processor_times` gave at the last `dtime`.
static LAST_TIMES: Mutex<[f64; 2]> = Mutex::new([0.0; 2]);

procedures! {
    fn cuf_cpu_time(time) -> () {
        time.scalar().inspect(|time| time.set_real(processor_times().iter().sum()));
        Ok(())
    }

    fn cuf_second() -> f64 {
        Ok(processor_times().iter().sum())
    }

    fn cuf_etime(values) -> f64 {
        report(processor_times(), values, "`etime`")
    }

    fn cuf_dtime(values) -> f64 {
        let now = processor_times();
        let last = mem::replace(&mut *lock(&LAST_TIMES), now);
        report([now[0] - last[0], now[1] - last[1]], values, "`dtime`")
    }

    // As with gfortran, the smallest kind among the arguments chooses the rate.
    fn cuf_system_clock(count, count_rate, count_max) -> () {
        let kinds = [count, count_rate, count_max].into_iter().filter_map(|arg| Some(arg.scalar()?.bytes()));
        let kind = kinds.min().unwrap_or(8).clamp(1, 8);
        let most = i64::MAX >> (64 - 8 * kind);
        let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `now` is writable, and every system has this clock.
        unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
        let now = Duration::new(now.tv_sec as u64, now.tv_nsec as u32);
        let (ticks, rate, most) = match kind {
            8 => (now.as_nanos() as i64 & most, 1_000_000_000, most),
            4 => (now.as_millis() as i64 & most, 1000, most),
            _ => (-most, 0, 0),
        };
        count.set(ticks);
        count_rate.set(rate);
        count_max.set(most);
        Ok(())
    }

    fn cuf_date_and_time(date, time, zone, values) -> () {
        let now @ [year, month, day, offset, hour, minute, second, millisecond] = local_time();
        let sign = if offset < 0 { '-' } else { '+' };
        date.set_text(format!("{year:04}{month:02}{day:02}").as_bytes());
        time.set_text(format!("{hour:02}{minute:02}{second:02}.{millisecond:03}").as_bytes());
        zone.set_text(format!("{sign}{:02}{:02}", offset.abs() / 60, offset.abs() % 60).as_bytes());
        store(&now, values, "`values` of `date_and_time`")
    }

    fn cuf_idate(values) -> () {
        let [year, month, day, ..] = local_time();
        store(&[day, month, year], values, "`idate`")
    }

    fn cuf_itime(values) -> () {
        store(&local_time()[4..7], values, "`itime`")
    }

    fn cuf_time() -> i64 {
        Ok((since_epoch().as_secs() as i32).into())
    }

    fn cuf_time8() -> i64 {
        Ok(since_epoch().as_secs() as i64)
    }

    fn cuf_sleep(seconds) -> () {
        thread::sleep(Duration::from_secs(seconds.integer().unwrap_or(0).max(0) as u64));
        Ok(())
    }
}

/// The seconds that the process has spent in its own code, and in the system's.
fn processor_times() -> [f64; 2] {
    // SAFETY: any bits are an `rusage`, and this one is writable.
    let usage = unsafe {
        let mut usage = mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6)
}

fn report(times: [f64; 2], values: Arg<'_>, what: &str) -> Result<f64, String> {
    values.first(2, what)?.into_iter().zip(times).for_each(|(value, time)| value.set_real(time));
    Ok(times.iter().sum())
}

fn store(numbers: &[i32], values: Arg<'_>, what: &str) -> Result<(), String> {
    for (value, number) in values.first(numbers.len(), what)?.into_iter().zip(numbers) {
        value.set_integer((*number).into());
    }
    Ok(())
}

fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// The `values` of `date_and_time`.
fn local_time() -> [i32; 8] {
    let now = since_epoch();
    // SAFETY: zeros are a `tm`, and both addresses are of locals.
    let libc::tm { tm_year, tm_mon, tm_mday, tm_gmtoff, tm_hour, tm_min, tm_sec, .. } = unsafe {
        let mut parts = mem::zeroed();
        libc::localtime_r(&(now.as_secs() as _), &mut parts);
        parts
    };
    let (offset, millisecond) = ((tm_gmtoff / 60) as i32, now.subsec_millis() as i32);
    [tm_year + 1900, tm_mon + 1, tm_mday, offset, tm_hour, tm_min, tm_sec, millisecond]
}

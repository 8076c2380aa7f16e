//! Routines that choose, describe and reset devices, and those of the last error.

use std::ffi::c_char;
use std::sync::atomic::Ordering::Relaxed;

use super::event;
use crate::Result;
use crate::cuda::card::{Card, STACK_LIMIT};
use crate::cuda::status::{self, Code, narrow};
use crate::cuda::stream::{self, Stream};
use crate::cuda::{memory, thread};
use crate::launch::MAX_STACK_BYTES;

/// The version of CUDA whose behaviour we follow.
const VERSION: i32 = 12000;
/// The attribute for each `integer(8)` of `cudaDeviceProp` after `totalGlobalMem`, and each `integer(4)`.
const WIDE: [i32; 6] = [8, 97, 81, 9, 11, 14];
const NARROW: [i32; 41] = [
    75, 76, 16, 10, 12, 82, 1, 39, 106, 2, 3, 4, 5, 6, 7, 13, 36, 37, 38, 33, 34, 50, 32, 18, 40,
    31, 15, 17, 19, 41, 83, 89, 88, 95, 20, 87, 78, 79, 80, 84, 35,
];

/// `cudaDeviceProp`.
#[repr(C)]
struct Properties {
    name: [u8; 256],
    total_memory: i64,
    wide: [i64; WIDE.len()],
    narrow: [i32; NARROW.len()],
}

routines! {
    fn cuf_cudagetdevicecount(count: &mut i32) {
        *count = 0;
        *count = Card::count()? as i32;
        Code::NoDevice.unless(*count > 0)
    }

    fn cuf_cudasetdevice(ordinal: i64) {
        let card = Card::numbered(ordinal)?;
        thread::with(|thread| thread.card = Some(card));
        Ok(())
    }

    fn cuf_cudagetdevice(ordinal: &mut i32) {
        Card::current().map(|card| *ordinal = card.ordinal() as i32)
    }

    fn cuf_cudasetdeviceflags(flags: i64) {
        // They choose how a thread waits, and ask for mapped memory, which we always have.
        Code::InvalidValue.unless((0..256).contains(&flags))
    }

    fn cuf_cudagetdeviceproperties(properties: &mut Properties, ordinal: i64) {
        let card = Card::numbered(ordinal)?;
        pad(&mut properties.name, card.device.name());
        properties.total_memory = card.memory()?[1] as i64;
        for (value, which) in properties.wide.iter_mut().zip(WIDE) {
            *value = card.attribute(which)?.into();
        }
        for (value, which) in properties.narrow.iter_mut().zip(NARROW) {
            *value = card.attribute(which)?;
        }
        Ok(())
    }

    fn cuf_cudadevicegetattribute(value: &mut i32, which: i64, ordinal: i64) {
        Card::numbered(ordinal)?.attribute(narrow(which)?).map(|found| *value = found)
    }

    fn cuf_cudadevicesynchronize() {
        stream::wait_for_card(Card::current()?)
    }

    fn cuf_cudadevicereset() {
        reset(Card::current()?)
    }

    fn cuf_cudadevicesetlimit(which: i64, value: i64) {
        let (card, value) = (Card::current()?, narrow(value)?);
        // The stack that a kernel may use is checked against this, and each launch makes room for it.
        if which == STACK_LIMIT as i64 {
            Code::InvalidValue.unless(value <= MAX_STACK_BYTES)?;
            card.limits[STACK_LIMIT].fetch_max(value, Relaxed);
            return Ok(());
        }
        if let Some(gpu) = card.device.as_gpu() {
            return gpu.set_limit(narrow(which)?, value);
        }
        let limit = card.limits.get(which as usize).ok_or_else(|| Code::UnsupportedLimit.error());
        limit.map(|limit| limit.store(value, Relaxed))
    }

    fn cuf_cudadevicegetlimit(value: &mut i64, which: i64) {
        let card = Card::current()?;
        *value = match (card.device.as_gpu(), card.limits.get(which as usize)) {
            (Some(gpu), _) if which != STACK_LIMIT as i64 => gpu.limit(narrow(which)?)?,
            (_, Some(limit)) => limit.load(Relaxed),
            (_, None) => return Err(Code::UnsupportedLimit.error()),
        } as i64;
        Ok(())
    }

    fn cuf_cudadevicesetcacheconfig(config: i64) {
        Code::InvalidValue.unless((0..=3).contains(&config))?;
        Card::current()?.device.as_gpu().map_or(Ok(()), |gpu| gpu.set_cache_config(config as u32))
    }

    fn cuf_cudadevicesetsharedmemconfig(config: i64) {
        // Every card that we run on has banks of one fixed size.
        Code::InvalidValue.unless((0..=2).contains(&config))
    }

    fn cuf_cudaprofilerstart() {
        Card::current()?.device.as_gpu().map_or(Ok(()), |gpu| gpu.set_profiling(true))
    }

    fn cuf_cudaprofilerstop() {
        Card::current()?.device.as_gpu().map_or(Ok(()), |gpu| gpu.set_profiling(false))
    }

    fn cuf_cudadrivergetversion(version: &mut i32) {
        let gpu = Card::current()?.device.as_gpu();
        *version = gpu.map_or(VERSION, |gpu| gpu.driver_version() as i32);
        Ok(())
    }

    fn cuf_cudaruntimegetversion(version: &mut i32) {
        *version = VERSION;
        Ok(())
    }

    fn cuf_cudadevicecanaccesspeer(can: &mut i32, ordinal: i64, peer: i64) {
        let gpus = [Card::numbered(ordinal)?, Card::numbered(peer)?].map(|card| card.device.as_gpu());
        *can = match gpus {
            [Some(gpu), Some(other)] if ordinal != peer => gpu.can_access(other)?.into(),
            _ => 0,
        };
        Ok(())
    }

    fn cuf_cudadeviceenablepeeraccess(peer: i64, flags: i64) {
        Code::InvalidValue.unless(flags == 0)?;
        set_access(Card::current()?, Card::numbered(peer)?, true)
    }

    fn cuf_cudadevicedisablepeeraccess(peer: i64) {
        set_access(Card::current()?, Card::numbered(peer)?, false)
    }
}

/// Takes away all that Fortran has made on a device. The driver's context stays, since Rust's arrays and
/// other libraries' data live in it too.
fn reset(card: &'static Card) -> Result<()> {
    stream::wait_for_card(card)?;
    Stream::destroy_all(card)?;
    event::destroy_all(card);
    memory::reset(card);
    card.reset_limits();
    // It fails for each peer that was not enabled.
    Card::opened().into_iter().for_each(|peer| _ = set_access(card, peer, false));
    card.device.programs().reinitialize(&Stream::null(card)?.queue)
}

fn set_access(card: &Card, peer: &Card, enabled: bool) -> Result<()> {
    match [card, peer].map(|card| card.device.as_gpu()) {
        [Some(gpu), Some(other)] if card.device != peer.device => gpu.set_access(other, enabled),
        _ => Err(Code::InvalidDevice.error()),
    }
}

/// Assigns text as Fortran does.
fn pad(to: &mut [u8], text: &str) {
    to.fill(b' ');
    to.iter_mut().zip(text.bytes()).for_each(|(to, byte)| *to = byte);
}

#[unsafe(no_mangle)]
extern "C" fn cuf_cudapeekatlasterror() -> i32 {
    thread::with(|thread| {
        thread.failed_launch = None;
        thread.last_error
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuf_cudagetlasterror() -> i32 {
    let last = cuf_cudapeekatlasterror();
    thread::with(|thread| thread.last_error = 0);
    last
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_cudageterrorstring(result: *mut c_char, length: i64, code: i64) {
    // SAFETY: compiled code gives the result's memory and its length.
    let result = unsafe { std::slice::from_raw_parts_mut(result.cast(), length as usize) };
    pad(result, status::meaning(code.try_into().unwrap_or(-1)));
}

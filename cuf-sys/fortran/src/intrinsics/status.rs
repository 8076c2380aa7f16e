//! The thread's floating-point flags and modes, as bits of the processor's own registers.

use std::ffi::c_char;

use cuf_abi::*;

use super::blame;

/// Where a processor keeps each part of the state.
struct Layout {
    /// The bit of each `CufFlag`.
    flags: [u32; 5],
    /// How far above a flag its halting bit is, and the value of that bit which halts.
    halting: (u32, u64),
    /// The lower of the two bits of the rounding mode, and their value for each `CufRounding`.
    rounding: (u32, [u64; 4]),
    flush_to_zero: u32,
}

#[cfg(target_arch = "x86_64")]
mod processor {
    use std::arch::asm;

    pub(super) const LAYOUT: super::Layout = super::Layout {
        flags: [0, 2, 3, 4, 5],
        halting: (7, 0),
        rounding: (13, [0, 2, 1, 3]),
        flush_to_zero: 15,
    };

    pub fn read() -> Option<u64> {
        let mut state = 0u32;
        // SAFETY: this stores four bytes in `state`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut state, options(nostack)) };
        Some(state.into())
    }

    pub fn write(state: u64) {
        let state = u32::from(state as u16);
        // SAFETY: this loads `state`, whose reserved bits are clear. `Saved` undoes it for Rust code.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const state, options(nostack)) };
    }
}

/// The control register is the upper half of the state, and the status register the lower.
#[cfg(not(target_arch = "x86_64"))]
mod processor {
    pub(super) const LAYOUT: super::Layout = super::Layout {
        flags: [0, 1, 2, 3, 4],
        halting: (40, 1),
        rounding: (54, [0, 1, 2, 3]),
        flush_to_zero: 56,
    };

    #[cfg(target_arch = "aarch64")]
    pub fn read() -> Option<u64> {
        let (control, status): (u64, u64);
        // SAFETY: any program may read these registers.
        unsafe {
            std::arch::asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) control, out(reg) status)
        };
        Some(control << 32 | status)
    }

    #[cfg(target_arch = "aarch64")]
    pub fn write(state: u64) {
        let (control, status) = (state >> 32, u64::from(state as u32));
        // SAFETY: any program may write these registers. `Saved` undoes it for Rust code.
        unsafe { std::arch::asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) control, in(reg) status) };
    }

    #[cfg(not(target_arch = "aarch64"))]
    pub fn read() -> Option<u64> {
        None
    }

    #[cfg(not(target_arch = "aarch64"))]
    pub fn write(_: u64) {}
}

use processor::LAYOUT;

/// Puts the state back when it is dropped, since Rust code counts on the default modes.
pub(crate) struct Saved(Option<u64>);

impl Saved {
    pub(crate) fn new() -> Saved {
        Saved(processor::read())
    }
}

impl Drop for Saved {
    fn drop(&mut self) {
        if let Some(state) = self.0.filter(|_| processor::read() != self.0) {
            processor::write(state);
        }
    }
}

fn read() -> Result<u64, String> {
    processor::read()
        .ok_or_else(|| "not supported yet: IEEE flags and modes on this processor".into())
}

pub(super) fn rounding() -> Result<CufRounding, String> {
    let (shift, codes) = LAYOUT.rounding;
    let code = read()? >> shift & 3;
    Ok(codes.iter().take_while(|it| **it != code).count() as CufRounding)
}

/// The bit that holds a field which is true or false, and its value for true.
fn bit(field: CufField, flag: CufFlag) -> Result<(u32, u64), String> {
    let flag = *LAYOUT.flags.get(flag as usize).ok_or("this `ieee_flag_type` has no value")?;
    Ok(match field {
        CUF_FIELD_SIGNALING => (flag, 1),
        CUF_FIELD_GRADUAL => (LAYOUT.flush_to_zero, 0),
        _ => (flag + LAYOUT.halting.0, LAYOUT.halting.1),
    })
}

fn get(field: CufField, flag: CufFlag) -> Result<i64, String> {
    match field {
        CUF_FIELD_ALL => Ok(read()? as i64),
        CUF_FIELD_ROUNDING => rounding().map(i64::from),
        // A processor that cannot halt ignores the bit.
        CUF_FIELD_CAN_HALT => {
            let _saved = Saved::new();
            set(CUF_FIELD_HALTING, flag, 1)?;
            get(CUF_FIELD_HALTING, flag)
        }
        _ => {
            let (bit, truth) = bit(field, flag)?;
            Ok((read()? >> bit & 1 == truth).into())
        }
    }
}

fn set(field: CufField, flag: CufFlag, value: i64) -> Result<(), String> {
    let (shift, mask, bits) = match field {
        CUF_FIELD_ALL => (0, u64::MAX, value as u64),
        CUF_FIELD_ROUNDING => {
            let (shift, codes) = LAYOUT.rounding;
            (shift, 3, *codes.get(value as usize).ok_or("the processor has no such rounding mode")?)
        }
        _ => bit(field, flag).map(|(bit, truth)| (bit, 1, truth ^ u64::from(value == 0)))?,
    };
    processor::write(read()? & !(mask << shift) | bits << shift);
    Ok(())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_ieee_get(
    field: CufField,
    flag: CufFlag,
    file: *const c_char,
    line: u32,
) -> i64 {
    // SAFETY: compiled code keeps to `cuf_intrinsics.h`.
    unsafe { blame(get(field, flag), file, line) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_ieee_set(
    field: CufField,
    flag: CufFlag,
    value: i64,
    file: *const c_char,
    line: u32,
) {
    // SAFETY: compiled code keeps to `cuf_intrinsics.h`.
    unsafe { blame(set(field, flag, value), file, line) }
}

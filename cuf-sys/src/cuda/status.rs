//! What becomes of an error: a status and the thread's last error, or a fault.

use std::ffi::c_char;

use cuf_abi::{CUF_FAULT_ARGUMENT, CUF_FAULT_CUDA, CUF_FAULT_OUT_OF_MEMORY};
use cuf_fortran::{HostFault, c_text};

use super::thread;
use crate::{Error, ErrorKind, Result};

/// The source file of a statement: a static C string, or null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct File(pub *const c_char);

// SAFETY: the text is static and never written.
unsafe impl Send for File {}

impl File {
    pub(super) const NONE: File = File(std::ptr::null());
}

macro_rules! codes {
    ($($name:ident = $code:literal, $text:literal;)*) => {
        /// The errors that we give ourselves.
        #[derive(Clone, Copy)]
        pub(super) enum Code {
            $($name = $code,)*
        }

        const OURS: &[(i32, &str)] = &[$(($code, $text),)*];
    };
}

codes! {
    InvalidValue = 1, "invalid argument";
    MemoryAllocation = 2, "out of memory";
    InvalidConfiguration = 9, "invalid configuration argument";
    InvalidPitchValue = 12, "invalid pitch argument";
    InvalidMemcpyDirection = 21, "invalid copy direction for memcpy";
    InsufficientDriver = 35, "CUDA driver version is insufficient for CUDA runtime version";
    InvalidDeviceFunction = 98, "invalid device function";
    NoDevice = 100, "no CUDA-capable device is detected";
    InvalidDevice = 101, "invalid device ordinal";
    NoKernelImageForDevice = 209, "no kernel image is available for execution on the device";
    UnsupportedLimit = 215, "limit is not supported on this architecture";
    InvalidResourceHandle = 400, "invalid resource handle";
    NotReady = 600, "device not ready";
    HostMemoryAlreadyRegistered = 712, "part or all of the requested memory range is already mapped";
    HostMemoryNotRegistered = 713, "pointer does not correspond to a registered memory region";
    LaunchFailure = 719, "unspecified launch failure";
    CooperativeLaunchTooLarge = 720, "too many blocks in cooperative launch";
}

/// Success, and the errors that only the driver gives.
const OTHERS: &[(i32, &str)] = &[
    (0, "no error"),
    (3, "initialization error"),
    (4, "driver shutting down"),
    (13, "invalid device symbol"),
    (217, "peer access is not supported between these two devices"),
    (218, "a PTX JIT compilation failed"),
    (222, "the provided PTX was compiled with an unsupported toolchain"),
    (700, "an illegal memory access was encountered"),
    (701, "too many resources requested for launch"),
    (702, "the launch timed out and was terminated"),
    (704, "peer access is already enabled"),
    (705, "peer access has not been enabled"),
    (709, "context is destroyed"),
    (710, "device-side assert triggered"),
    (714, "hardware stack error"),
    (715, "an illegal instruction was encountered"),
    (716, "misaligned address"),
    (717, "operation not supported on global/shared address space"),
    (718, "invalid program counter"),
    (801, "operation not supported"),
    (912, "a kernel launch error has occurred due to cluster misconfiguration"),
    (999, "unknown error"),
];

/// What `cudaGetErrorString` says.
pub(super) fn meaning(code: i32) -> &'static str {
    let found = OURS.iter().chain(OTHERS).find(|(known, _)| *known == code);
    found.map_or("unrecognized error code", |(_, text)| text)
}

impl Code {
    pub(super) fn error(self) -> Error {
        self.because(meaning(self as i32))
    }

    pub(super) fn because(self, message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Driver, message).with_code(self as u32)
    }

    /// Fails with this code unless `holds`.
    pub(super) fn unless(self, holds: bool) -> Result<()> {
        if holds { Ok(()) } else { Err(self.error()) }
    }
}

/// A number from the program, in the type that the driver takes.
pub(super) fn narrow<T: TryFrom<i64>>(value: i64) -> Result<T> {
    value.try_into().map_err(|_| Code::InvalidValue.error())
}

/// The status for an error that a program can be told of. The others are failed checks.
pub(super) fn code(error: &Error) -> Option<i32> {
    let ours = match error.kind() {
        ErrorKind::Fault | ErrorKind::Sanitizer | ErrorKind::Environment | ErrorKind::Shape => {
            return None;
        }
        ErrorKind::Unavailable => Code::NoKernelImageForDevice,
        ErrorKind::Driver => Code::InsufficientDriver,
        ErrorKind::OutOfMemory => Code::MemoryAllocation,
        ErrorKind::Launch => Code::InvalidConfiguration,
        ErrorKind::WrongDevice => Code::InvalidDevice,
    };
    Some(error.code().map_or(ours as i32, |code| code as i32))
}

/// What a routine of `cudafor` returns. A failure becomes the last error, and a success leaves that.
pub(super) fn status(result: Result<()>, file: File, line: u32) -> i32 {
    let Err(error) = result else { return 0 };
    let Some(code) = code(&error) else {
        fault(&error, file, line).raise();
        return Code::LaunchFailure as i32;
    };
    if code != Code::NotReady as i32 {
        thread::with(|thread| thread.last_error = code);
    }
    code
}

/// The value, for a statement that has no status. It gives `None` only under a binding.
pub(super) fn or_raise<T>(result: Result<T>, file: File, line: u32) -> Option<T> {
    result.map_err(|error| fault(&error, file, line).raise()).ok()
}

/// An error as the fault of a statement. A kernel's fault keeps its own place.
pub(super) fn fault(error: &Error, file: File, line: u32) -> HostFault {
    if let Some(fault) = error.fault() {
        return fault.to_host();
    }
    let kind = match error.kind() {
        ErrorKind::OutOfMemory => CUF_FAULT_OUT_OF_MEMORY,
        ErrorKind::Shape => CUF_FAULT_ARGUMENT,
        _ => CUF_FAULT_CUDA,
    };
    // The simulator has printed its report, which only a binding's `Err` must repeat.
    let printed = error.kind() == ErrorKind::Sanitizer && thread::with(|thread| thread.calls == 0);
    let message = if printed {
        "stopped by the error that the simulator reported".to_owned()
    } else {
        error.to_string()
    };
    // SAFETY: a `File` is null or a C string.
    let file = unsafe { c_text(file.0) };
    HostFault { kind, file, line, variable: String::new(), message, values: [0; 3] }
}

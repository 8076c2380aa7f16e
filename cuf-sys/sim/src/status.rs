//! The driver's error codes, with their names and descriptions.

use std::ffi::CStr;

pub type Result<T> = std::result::Result<T, Status>;

/// A `CUresult`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub i32);

/// Something wrong that queued work did, and the error with which a wait for it fails.
#[derive(Clone)]
pub struct Report {
    pub status: Status,
    pub text: String,
}

impl Report {
    pub fn publish(&self) {
        announce(&format!("error: {}", self.text));
    }
}

macro_rules! statuses {
    ($($name:ident = $code:literal, $description:literal;)*) => {
        impl Status {
            $(pub const $name: Status = Status($code);)*

            /// The name and the description.
            pub fn texts(self) -> Option<[&'static CStr; 2]> {
                let texts = match self {
                    Status(0) => ["CUDA_SUCCESS\0", "no error\0"],
                    $(Status::$name => {
                        [concat!("CUDA_ERROR_", stringify!($name), "\0"), concat!($description, "\0")]
                    })*
                    _ => return None,
                };
                Some(texts.map(|text| CStr::from_bytes_until_nul(text.as_bytes()).unwrap_or_default()))
            }
        }
    };
}

statuses! {
    INVALID_VALUE = 1, "invalid argument";
    OUT_OF_MEMORY = 2, "out of memory";
    NOT_INITIALIZED = 3, "the driver is not initialized";
    DEINITIALIZED = 4, "the driver is shutting down";
    STUB_LIBRARY = 34, "the driver is a stub library";
    DEVICE_UNAVAILABLE = 46, "the device is busy or unavailable";
    NO_DEVICE = 100, "no CUDA device was found";
    INVALID_DEVICE = 101, "invalid device ordinal";
    INVALID_IMAGE = 200, "the kernel image is invalid";
    INVALID_CONTEXT = 201, "invalid device context";
    NO_BINARY_FOR_GPU = 209, "no kernel image suits this device";
    ECC_UNCORRECTABLE = 214, "an uncorrectable memory error occurred";
    UNSUPPORTED_LIMIT = 215, "this device has no such limit";
    PEER_ACCESS_UNSUPPORTED = 217, "these devices cannot reach each other";
    INVALID_PTX = 218, "the PTX could not be compiled";
    JIT_COMPILER_NOT_FOUND = 221, "the PTX compiler library was not found";
    UNSUPPORTED_PTX_VERSION = 222, "the PTX is newer than the driver";
    FILE_NOT_FOUND = 301, "file not found";
    OPERATING_SYSTEM = 304, "a call to the operating system failed";
    INVALID_HANDLE = 400, "invalid resource handle";
    NOT_FOUND = 500, "named symbol not found";
    NOT_READY = 600, "the work has not finished";
    ILLEGAL_ADDRESS = 700, "an illegal memory access occurred";
    LAUNCH_OUT_OF_RESOURCES = 701, "the launch needs too many resources";
    LAUNCH_TIMEOUT = 702, "the launch timed out";
    PEER_ACCESS_ALREADY_ENABLED = 704, "peer access is already enabled";
    PEER_ACCESS_NOT_ENABLED = 705, "peer access is not enabled";
    CONTEXT_IS_DESTROYED = 709, "the context is destroyed";
    ASSERT = 710, "an assertion failed on the device";
    HOST_MEMORY_ALREADY_REGISTERED = 712, "the host memory is already registered";
    HOST_MEMORY_NOT_REGISTERED = 713, "the host memory is not registered";
    ILLEGAL_INSTRUCTION = 715, "an illegal instruction was executed";
    MISALIGNED_ADDRESS = 716, "misaligned address";
    INVALID_ADDRESS_SPACE = 717, "the operation does not work in this address space";
    INVALID_PC = 718, "invalid program counter";
    LAUNCH_FAILED = 719, "unspecified launch failure";
    COOPERATIVE_LAUNCH_TOO_LARGE = 720, "too many blocks in a cooperative launch";
    NOT_PERMITTED = 800, "operation not permitted";
    NOT_SUPPORTED = 801, "operation not supported";
    SYSTEM_NOT_READY = 802, "the system is not ready";
    SYSTEM_DRIVER_MISMATCH = 803, "the driver library does not match the kernel module";
    COMPAT_NOT_SUPPORTED_ON_DEVICE = 804, "this device does not support forward compatibility";
    INVALID_CLUSTER_SIZE = 912, "the cluster size does not suit the launch";
    UNKNOWN = 999, "unknown error";
}

/// Fails with `INVALID_VALUE` unless the arguments are `valid`.
pub fn require(valid: bool) -> Result<()> {
    if valid { Ok(()) } else { Err(Status::INVALID_VALUE) }
}

/// Writes to the process's own stderr, which a test harness does not capture.
pub fn announce(text: &str) {
    use std::io::Write;
    // With stderr closed there is nowhere else to say it, and the error code still tells.
    let _ = std::io::stderr().write_all(format!("cuf-sim: {text}\n").as_bytes());
}

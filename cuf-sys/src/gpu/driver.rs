//! Finds the CUDA driver, or the simulator in its place, and turns its results into errors.
//!
//! cudarc panics if the library or a symbol is missing, so nothing may call it until `find` has
//! returned a driver.

use std::error::Error as _;
use std::ffi::{CStr, c_char};
use std::ops::RangeInclusive;
use std::sync::OnceLock;
use std::{env, ptr};

use cudarc::driver::DriverError;
use cudarc::driver::sys::{self, CUevent, CUresult};
use libloading::Library;

use super::simulator;
use crate::error::bail;
use crate::{DeviceKind, Error, ErrorKind, Result, device};

const OLDEST: u32 = 12000;
/// The errors with which work fails after it was queued.
const KERNEL_FAILURES: RangeInclusive<u32> = 700..=719;
/// In the order in which cudarc tries them.
const NAMES: &[&str] = &["libcuda.so", "libcuda.so.1"];
/// Every call that we make, or have cudarc make. CUDA 12.0 has them all.
const SYMBOLS: &str = "cuInit cuGetErrorName cuGetErrorString cuDeviceGet cuDeviceGetCount \
    cuDeviceGetName cuDeviceGetAttribute cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease_v2 \
    cuCtxGetCurrent cuCtxSetCurrent cuCtxSynchronize cuCtxGetLimit cuCtxSetLimit cuStreamCreate \
    cuStreamDestroy_v2 cuStreamSynchronize cuStreamWaitEvent cuEventCreate cuEventDestroy_v2 \
    cuEventRecord cuEventSynchronize cuMemAlloc_v2 cuMemAllocManaged cuMemHostAlloc \
    cuMemHostGetDevicePointer_v2 cuMemFree_v2 cuMemFreeHost cuMemcpyAsync cuMemsetD8Async \
    cuModuleLoadDataEx cuModuleUnload cuModuleGetFunction cuModuleGetGlobal_v2 cuFuncGetAttribute \
    cuFuncSetAttribute cuLaunchKernel cuLaunchCooperativeKernel cuMemcpy3DAsync_v2 \
    cuMemsetD16Async cuMemsetD32Async cuStreamQuery cuEventQuery";

pub(super) struct Driver {
    pub kind: DeviceKind,
    /// As `cuDriverGetVersion` counts.
    pub version: u32,
    pub cards: usize,
    /// Built for CUDA 13, cudarc has only the `_v2` form of this, which needs a 12.8 driver.
    pub elapsed_time: unsafe extern "C" fn(*mut f32, CUevent, CUevent) -> CUresult,
    pub library: Library,
}

/// The driver, or `None` if the machine has none.
pub(super) fn find() -> Result<Option<&'static Driver>> {
    static DRIVER: OnceLock<Result<Option<Driver>>> = OnceLock::new();
    DRIVER.get_or_init(load).as_ref().map(Option::as_ref).map_err(Clone::clone)
}

pub(super) fn require() -> Result<&'static Driver> {
    match find()? {
        Some(driver) => Ok(driver),
        None => bail!(
            Unavailable,
            "there is no GPU: NVIDIA's driver ({}) was not found",
            NAMES.join(" or ")
        ),
    }
}

/// Calls a driver function, and names it in the error. It must be inside `unsafe`.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::gpu::driver::check(stringify!($name), cudarc::driver::sys::$name($($argument),*))
    };
}
pub(super) use call;

/// As `call`, through the symbol of a `Gpu`'s driver. It is for calls that take a number of the
/// program's where cudarc has an enum, and those that cudarc has only for some versions of CUDA.
macro_rules! call_by_name {
    (@type $argument:expr) => { _ };
    ($gpu:expr, $name:ident($($argument:expr),* $(,)?)) => {
        $crate::gpu::driver::symbol::<
            unsafe extern "C" fn($(call_by_name!(@type $argument)),*) -> cudarc::driver::sys::CUresult,
        >(&$gpu.driver.library, stringify!($name))
        .and_then(|function| $crate::gpu::driver::check(stringify!($name), function($($argument),*)))
    };
}
pub(super) use call_by_name;

pub(super) fn check(call: &str, result: CUresult) -> Result<()> {
    result.result().map_err(|error| failure(call, error))
}

pub(super) fn failure(call: &str, error: DriverError) -> Error {
    let kind = match (error.0, simulator::last_report()) {
        (CUresult::CUDA_ERROR_OUT_OF_MEMORY, _) => ErrorKind::OutOfMemory,
        (code, Some(report)) if KERNEL_FAILURES.contains(&(code as u32)) => {
            return Error::new(ErrorKind::Sanitizer, report);
        }
        _ => ErrorKind::Driver,
    };
    let [name, meaning] = [error.error_name(), error.error_string()]
        .map(|text| text.map_or("unknown".into(), CStr::to_string_lossy));
    Error::new(kind, format!("{call} failed: {meaning} ({name}, {})", error.0 as u32))
        .with_code(error.0 as u32)
}

/// A version as people write it: 12.4 for 12040.
pub(super) fn cuda_version(version: u32) -> String {
    format!("{}.{}", version / 1000, version % 1000 / 10)
}

fn load() -> Result<Option<Driver>> {
    let library = match device::requested()? {
        Some((DeviceKind::Sim, _)) => Some(open_simulator()?),
        _ => open_installed()?,
    };
    let started = library.map(start).transpose();
    started.map_err(|error| error.context("the CUDA driver is there but cannot be used"))
}

fn start(library: Library) -> Result<Driver> {
    let mut version = 0;
    symbol::<Opaque>(&library, "cuDriverGetVersion")?;
    for name in SYMBOLS.split_whitespace() {
        symbol::<Opaque>(&library, name)?;
    }
    let simulated = symbol::<Opaque>(&library, "cufSimVersion").is_ok();
    if simulated {
        simulator::attach(&library)?;
    }
    // SAFETY: the library has the symbol, and the pointer is to a live integer.
    let answered = unsafe { call!(cuDriverGetVersion(&mut version)) };
    // A simulator with a bad setting refuses every call, and says which setting.
    if let Some(setting) = answered.as_ref().err().and_then(|_| simulator::last_report()) {
        bail!(Environment, "{setting}");
    }
    answered?;
    let version = version as u32;
    let mut cards = 0;
    // SAFETY: as above.
    unsafe {
        let started = sys::cuInit(0);
        if started != CUresult::CUDA_ERROR_NO_DEVICE {
            check("cuInit", started)?;
            call!(cuDeviceGetCount(&mut cards))?;
        }
    }
    if cards > 0 && version < OLDEST {
        let [found, oldest] = [version, OLDEST].map(cuda_version);
        bail!(Driver, "it is for CUDA {found}, and kernels need {oldest} or later");
    }
    Ok(Driver {
        kind: if simulated { DeviceKind::Sim } else { DeviceKind::Gpu },
        version,
        cards: cards as usize,
        elapsed_time: symbol(&library, "cuEventElapsedTime")?,
        library,
    })
}

fn open_installed() -> Result<Option<Library>> {
    let mut broken = None;
    for name in NAMES {
        // SAFETY: loading the driver runs only its own initializers, as cudarc is about to.
        match unsafe { Library::new(*name) } {
            Ok(library) => return Ok(Some(library)),
            Err(error) => {
                // glibc starts with the bare name only if it found no such file. Otherwise it gives
                // the file's path, or the name of what the file needs.
                let reason = reason(&error);
                if cfg!(target_env = "gnu") && !reason.starts_with(&format!("{name}:")) {
                    broken = Some(reason);
                }
            }
        }
    }
    match broken {
        Some(reason) => bail!(Driver, "the CUDA driver is there but cannot be loaded: {reason}"),
        None => Ok(None),
    }
}

/// Once it is loaded, its SONAME makes it the `libcuda.so` that cudarc finds.
fn open_simulator() -> Result<Library> {
    let Some(path) = env::var_os("CUF_SIM_LIBRARY").filter(|path| !path.is_empty()) else {
        bail!(
            Environment,
            "CUF_DEVICE is `sim`, but CUF_SIM_LIBRARY is not set: use `cargo cuf test --device sim`"
        );
    };
    let shown = path.to_string_lossy();
    // SAFETY: the user named this library to be run.
    let simulator = match unsafe { Library::new(&path) } {
        Ok(library) => library,
        Err(error) => bail!(Environment, "cannot load CUF_SIM_LIBRARY: {}", reason(&error)),
    };
    if symbol::<Opaque>(&simulator, "cufSimVersion").is_err() {
        bail!(Environment, "CUF_SIM_LIBRARY is `{shown}`, which is not the simulator");
    }
    let by_name =
        open_installed()?.filter(|found| symbol::<Opaque>(found, "cufSimVersion").is_ok());
    if by_name.is_none() || !answers_cudarc(&simulator)? {
        bail!(
            Driver,
            "`{shown}` is not the driver that answers: another was loaded first, or its SONAME is \
             not libcuda.so"
        );
    }
    Ok(simulator)
}

/// Whether cudarc calls this library, and not one that it loaded earlier under another name. Two
/// libraries cannot give the same address for an error's name.
fn answers_cudarc(library: &Library) -> Result<bool> {
    type ErrorName = unsafe extern "C" fn(CUresult, *mut *const c_char) -> CUresult;
    let direct: ErrorName = symbol(library, "cuGetErrorName")?;
    let (mut ours, mut theirs) = (ptr::null(), ptr::null());
    // SAFETY: that is the function's type, and both pointers are to live locals.
    unsafe {
        check("cuGetErrorName", direct(CUresult::CUDA_SUCCESS, &mut ours))?;
        call!(cuGetErrorName(CUresult::CUDA_SUCCESS, &mut theirs))?;
    }
    Ok(ours == theirs)
}

/// A function that is looked for but not called.
type Opaque = unsafe extern "C" fn();

/// `F` is an `unsafe` function pointer, so whoever calls it answers for its type and lifetime.
pub(super) fn symbol<F: Copy>(library: &Library, name: &str) -> Result<F> {
    // SAFETY: the symbol's address is only copied.
    match unsafe { library.get::<F>(name) } {
        Ok(symbol) => Ok(*symbol),
        Err(_) => bail!(Driver, "it has no function {name}"),
    }
}

fn reason(error: &libloading::Error) -> String {
    error.source().map_or_else(|| error.to_string(), ToString::to_string)
}

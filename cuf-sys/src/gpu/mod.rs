//! The GPU device: every call to the CUDA driver is under this module.
//!
//! The current context belongs to the host thread, so each function binds its own first.

mod allocation;
mod context;
mod copy;
mod driver;
mod module;
mod simulator;
mod stream;

use std::cell::Cell;
use std::ptr;
use std::sync::{Arc, Mutex};

use cudarc::driver::sys::{CUcontext, CUdevice_attribute, CUlimit};
use cudarc::driver::{CudaContext, CudaStream, result};

pub(crate) use self::allocation::Allocation;
use self::driver::{Driver, call, failure};
use self::module::Function;
pub(crate) use self::module::{Entries, GpuModule};
pub(crate) use self::stream::{GpuEvent, GpuStream};
use crate::error::bail;
use crate::{DeviceKind, Result, lock};
pub(crate) use simulator::assume_set;

/// One context on one card.
pub(crate) struct Gpu {
    pub context: Arc<CudaContext>,
    pub name: String,
    /// The most shared memory that a block can opt in to.
    pub max_shared_bytes: u32,
    driver: &'static Driver,
    /// The compute capability times ten.
    arch: u32,
    /// Whether the host may touch managed memory while a kernel runs.
    concurrent_managed: bool,
    copy_kernel: Mutex<Option<&'static Function>>,
    /// What the stack limit is known to be at least. Held while raising it, so that no thread
    /// lowers another's.
    stack_limit: Mutex<usize>,
}

thread_local! {
    /// The context that we last made current. Other code may have changed it since.
    static BOUND: Cell<CUcontext> = const { Cell::new(ptr::null_mut()) };
}

pub(crate) fn count() -> Result<usize> {
    Ok(driver::find()?.map_or(0, |driver| driver.cards))
}

pub(crate) fn primary_context(ordinal: usize) -> Result<Arc<CudaContext>> {
    let cards = driver::require()?.cards;
    if ordinal >= cards {
        bail!(Unavailable, "there is no GPU {ordinal}: the driver finds {cards}, numbered from 0");
    }
    CudaContext::new(ordinal).map_err(|error| failure(&format!("opening GPU {ordinal}"), error))
}

impl Gpu {
    pub(crate) fn new(context: &Arc<CudaContext>) -> Result<Self> {
        use CUdevice_attribute::*;
        let driver = driver::require()?;
        let attribute = |which| {
            let mut value = 0;
            // SAFETY: the device is a live context's, and the pointer is to a live integer.
            unsafe { call!(cuDeviceGetAttribute(&mut value, which, context.cu_device())) }
                .map(|()| value as u32)
        };
        let name = result::device::get_name(context.cu_device());
        Ok(Self {
            context: Arc::clone(context),
            name: name.map_err(|error| failure("cuDeviceGetName", error))?,
            max_shared_bytes: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            driver,
            arch: 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
                + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            concurrent_managed: attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)? != 0,
            copy_kernel: Mutex::new(None),
            stack_limit: Mutex::new(0),
        })
    }

    pub(crate) fn kind(&self) -> DeviceKind {
        self.driver.kind
    }

    pub(crate) fn new_stream(&self) -> Result<Arc<CudaStream>> {
        self.context.new_stream().map_err(|error| failure("creating a stream", error))
    }

    fn bind(&self) -> Result<()> {
        // SAFETY: `self` keeps the context alive.
        unsafe { call!(cuCtxSetCurrent(self.context.cu_ctx())) }?;
        BOUND.set(self.context.cu_ctx());
        Ok(())
    }

    fn was_bound_last(&self) -> bool {
        BOUND.get() == self.context.cu_ctx()
    }

    /// Gives each thread a stack of at least `bytes`.
    fn reserve_stack(&self, bytes: usize) -> Result<()> {
        let mut reserved = lock(&self.stack_limit);
        if bytes <= *reserved {
            return Ok(());
        }
        self.bind()?;
        let mut limit = 0;
        // SAFETY: the context is current, and the pointer is to a live integer.
        unsafe {
            call!(cuCtxGetLimit(&mut limit, CUlimit::CU_LIMIT_STACK_SIZE))?;
            if limit < bytes {
                call!(cuCtxSetLimit(CUlimit::CU_LIMIT_STACK_SIZE, bytes)).map_err(|error| {
                    error.context(format_args!(
                        "lower `stack_bytes`: no room for stacks of {bytes} bytes"
                    ))
                })?;
            }
        }
        *reserved = bytes;
        Ok(())
    }
}

//! Loads PTX, connects it to the module variables, and launches its entries.

use std::ffi::{CStr, CString, c_void};
use std::mem::MaybeUninit;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::{mem, ptr};

use cudarc::driver::sys::CUfunction_attribute::{self, *};
use cudarc::driver::sys::{self, CUfunction, CUjit_option, CUmodule, CUresult};
use cuf_abi::{CUF_MAX_DERIVED, CufBlock, CufDim3};
use smallvec::SmallVec;

use super::driver::{call, call_by_name, check, cuda_version};
use super::{Gpu, GpuStream};
use crate::call::Packed;
use crate::error::bail;
use crate::image::{Kernel, Module, Ptx, Variable, VariableKind};
use crate::memory::address_of;
use crate::queue::Queue;
use crate::variable::Instance;
use crate::{Error, ErrorKind, Result};

/// The most shared memory that a block has without opting in.
const DEFAULT_SHARED_BYTES: u32 = 48 << 10;

/// A loaded PTX module.
pub(crate) struct GpuModule {
    gpu: &'static Gpu,
    handle: CUmodule,
}

/// A kernel's entries.
pub(crate) struct Entries {
    general: Function,
    proved: Option<Function>,
}

/// An entry of a module that is never unloaded.
pub(super) struct Function {
    handle: CUfunction,
    /// What its registers allow.
    max_threads: u32,
    static_shared: u32,
    local_bytes: u32,
    opted_in: AtomicBool,
}

// SAFETY: the driver lets any thread use these handles, once it has bound the context.
unsafe impl Sync for GpuModule {}
// SAFETY: as above.
unsafe impl Sync for Function {}

impl GpuModule {
    /// `instances` are those of the module's variables. The result must never be dropped.
    pub(crate) fn load(
        gpu: &'static Gpu,
        module: &Module,
        instances: &[&Instance],
        queue: &Arc<Queue>,
    ) -> Result<Self> {
        let loaded = Self::compile(gpu, module)?;
        let symbols = module.variables.iter().map(|variable| loaded.symbol(variable));
        let symbols =
            symbols.collect::<Result<Vec<_>>>().map_err(|error| loading(module, error))?;
        // From here on variables hold addresses in the module, so not even a failure may unload it.
        let loaded = mem::ManuallyDrop::new(loaded);
        for ((variable, instance), symbol) in module.variables.iter().zip(instances).zip(symbols) {
            let address = instance.buffer.memory.address();
            // SAFETY: `symbol` checked each size. The module stays, and we wait for each copy.
            unsafe {
                match symbol {
                    Some(copy) if variable.kind == VariableKind::Constant => {
                        instance.mirror(queue, copy, variable.bytes)
                    }
                    Some(slot) => queue.copy(slot, address_of(&address), 8).and(queue.wait()),
                    None => Ok(()),
                }
            }?;
        }
        Ok(mem::ManuallyDrop::into_inner(loaded))
    }

    pub(super) fn compile(gpu: &'static Gpu, module: &Module) -> Result<Self> {
        let text = &*choose(gpu, module)?.text;
        assert_eq!(text.last(), Some(&0));
        gpu.bind()?;
        let mut log = vec![0u8; 16 << 10];
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(log.len() - 1)];
        let (mut handle, text) = (ptr::null_mut(), text.as_ptr().cast());
        // SAFETY: the text is terminated, and the two options describe a live buffer.
        let loaded = unsafe {
            call!(cuModuleLoadDataEx(
                &mut handle,
                text,
                2,
                options.as_mut_ptr(),
                values.as_mut_ptr()
            ))
        };
        let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
        match loaded {
            Ok(()) => Ok(Self { gpu, handle }),
            Err(error) if error.kind() == ErrorKind::Sanitizer => Err(error),
            Err(error) => {
                Err(loading(module, Error::new(error.kind(), format!("{error}\n{log}").trim_end())))
            }
        }
    }

    pub(super) fn function(&self, name: &str) -> Result<Function> {
        let name = terminated(name);
        self.gpu.bind()?;
        let mut handle = ptr::null_mut();
        // SAFETY: the module is alive, and the name is terminated.
        unsafe { call!(cuModuleGetFunction(&mut handle, self.handle, name.as_ptr())) }?;
        let attribute = |which: CUfunction_attribute| {
            let mut value = 0;
            // SAFETY: the function is alive, and the pointer is to a live integer.
            unsafe { call!(cuFuncGetAttribute(&mut value, which, handle)) }.map(|()| value as u32)
        };
        Ok(Function {
            handle,
            max_threads: attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            static_shared: attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
            local_bytes: attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
            opted_in: AtomicBool::new(false),
        })
    }

    /// The address of a variable's symbol, unless there is nothing to put in it.
    fn symbol(&self, variable: &Variable) -> Result<Option<u64>> {
        let needed =
            if variable.kind == VariableKind::Constant { variable.bytes } else { size_of::<u64>() };
        if needed == 0 {
            return Ok(None);
        }
        let (mut address, mut bytes, name) = (0, 0, terminated(&variable.symbol));
        // SAFETY: the module is alive and its context current; the name is terminated.
        unsafe {
            call!(cuModuleGetGlobal_v2(&mut address, &mut bytes, self.handle, name.as_ptr()))
        }
        .map_err(|error| error.context(format_args!("variable `{}`", variable.name)))?;
        if bytes < needed {
            bail!(Driver, "variable `{}` has {bytes} bytes, not {needed}", variable.name);
        }
        Ok(Some(address))
    }
}

impl Drop for GpuModule {
    fn drop(&mut self) {
        // SAFETY: only a module that failed to get ready is dropped, so nothing has run from it.
        let _ = self.gpu.bind().and_then(|()| unsafe { call!(cuModuleUnload(self.handle)) });
    }
}

/// No symbol has a NUL in it.
fn terminated(symbol: &str) -> CString {
    CString::new(symbol).unwrap_or_default()
}

fn loading(module: &Module, error: Error) -> Error {
    error.context(format_args!("loading the PTX of {}", module.name))
}

/// The highest target that both the card and the driver take.
fn choose<'m>(gpu: &Gpu, module: &'m Module) -> Result<&'m Ptx> {
    let takes = |ptx: &&Ptx| ptx.arch <= gpu.arch && ptx.driver <= gpu.driver.version;
    match (module.ptx.iter().rfind(takes), module.ptx.first()) {
        (Some(ptx), _) => Ok(ptx),
        (None, Some(lowest)) => bail!(
            Unavailable,
            "{} needs sm_{} and a driver for CUDA {}, but {} is sm_{} with a driver for CUDA {}",
            module.name,
            lowest.arch,
            cuda_version(lowest.driver),
            gpu.name,
            gpu.arch,
            cuda_version(gpu.driver.version)
        ),
        (None, None) => bail!(Unavailable, "{} was not compiled for any GPU", module.name),
    }
}

impl Entries {
    pub(crate) fn find(module: &'static GpuModule, kernel: &Kernel) -> Result<Self> {
        let proved = kernel.proof.map(|_| module.function(&kernel.proved_entry)).transpose()?;
        Ok(Self { general: module.function(&kernel.entry)?, proved })
    }

    /// # Safety
    ///
    /// `packed` must hold the parameters that these entries were compiled for, and all that they
    /// point to must last until the stream has passed the launch.
    pub(crate) unsafe fn launch(&self, stream: &GpuStream, packed: &Packed) -> Result<()> {
        let Packed { kernel, program, geometry, params, .. } = packed;
        let mut derived = [MaybeUninit::<u64>::uninit(); CUF_MAX_DERIVED as usize];
        let derived = derived.as_mut_ptr().cast::<u64>();
        let block = CufBlock {
            grid_dim: geometry.grid,
            block_dim: geometry.block,
            variables: program.addresses.as_ptr().cast(),
            ..CufBlock::default()
        };
        // SAFETY: the caller vouches for the parameters, and `derived` has room for the most that a proof gives.
        // The only variables that it reads are the host's, whose addresses these are.
        let count = kernel
            .proof
            .and_then(|proof| usize::try_from(unsafe { proof(*params, &block, derived) }).ok());
        // The proved entry may have more registers than the general one, whose limit is what programs are told.
        let proved = self.proved.as_ref().filter(|proved| geometry.threads() <= proved.max_threads);
        let (function, count) = proved.zip(count).unwrap_or((&self.general, 0));
        let (threads, most) = (geometry.threads(), function.max_threads);
        if threads > most {
            let message =
                format!("the block has {threads} threads, but the card has registers for {most}");
            let code = CUresult::CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES as u32;
            return Err(Error::new(ErrorKind::Launch, message).with_code(code));
        }
        function.allow_shared(stream.gpu, geometry.shared_bytes)?;
        if kernel.uses_stack {
            stream.gpu.reserve_stack((function.local_bytes + 2 * geometry.stack_bytes) as usize)?;
        }
        let pointers = kernel.offsets.iter().map(|&at| params.wrapping_add(at as usize).cast());
        let derived = (0..count).map(|number| derived.wrapping_add(number).cast());
        let mut pointers: SmallVec<[_; 192]> = pointers.chain(derived).collect();
        let shape = [geometry.grid, geometry.block];
        // SAFETY: there is a pointer to each parameter, which the caller vouches for.
        unsafe {
            function.launch(stream, shape, geometry.shared_bytes, kernel.cooperative, &mut pointers)
        }
    }

    /// A `CUfunction_attribute` of the entry that takes any arguments.
    pub(crate) fn attribute(&self, gpu: &Gpu, which: i32) -> Result<i32> {
        gpu.bind()?;
        let mut value = 0i32;
        // SAFETY: the function is alive, and these are the call's types.
        unsafe {
            call_by_name!(gpu, cuFuncGetAttribute(&raw mut value, which, self.general.handle))
        }?;
        Ok(value)
    }

    /// Says what percentage of the cache should be shared memory.
    pub(crate) fn set_carveout(&self, gpu: &Gpu, percent: i32) -> Result<()> {
        let which = CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT;
        gpu.bind()?;
        // SAFETY: each function is alive, and its context current.
        self.all().try_for_each(|f| unsafe { call!(cuFuncSetAttribute(f.handle, which, percent)) })
    }

    pub(crate) fn set_cache_config(&self, gpu: &Gpu, config: u32) -> Result<()> {
        gpu.bind()?;
        // SAFETY: each function is alive, and these are the call's types.
        self.all()
            .try_for_each(|f| unsafe { call_by_name!(gpu, cuFuncSetCacheConfig(f.handle, config)) })
    }

    /// How many blocks a multiprocessor holds, whichever entry they run.
    pub(crate) fn occupancy(&self, gpu: &Gpu, threads: i32, shared_bytes: u32) -> Result<i32> {
        gpu.bind()?;
        self.all().try_fold(i32::MAX, |fewest, function| {
            function.allow_shared(gpu, shared_bytes)?;
            let (mut blocks, bytes) = (0i32, shared_bytes as usize);
            // SAFETY: the function is alive, and these are the call's types.
            unsafe {
                call_by_name!(
                    gpu,
                    cuOccupancyMaxActiveBlocksPerMultiprocessor(
                        &raw mut blocks,
                        function.handle,
                        threads,
                        bytes
                    )
                )
            }?;
            Ok(fewest.min(blocks))
        })
    }

    fn all(&self) -> impl Iterator<Item = &Function> {
        [&self.general].into_iter().chain(&self.proved)
    }
}

impl Function {
    /// # Safety
    ///
    /// `params` must point to the entry's parameters, with which it must be safe to run.
    pub(super) unsafe fn launch(
        &self,
        stream: &GpuStream,
        [grid, block]: [CufDim3; 2],
        shared_bytes: u32,
        cooperative: bool,
        params: &mut [*mut c_void],
    ) -> Result<()> {
        let params = params.as_mut_ptr();
        macro_rules! through {
            ($call:ident $(, $extra:expr)?) => {
                // SAFETY: the function and stream are alive; the caller vouches for the parameters.
                unsafe {
                    sys::$call(
                        self.handle, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                        shared_bytes, stream.handle(), params $(, $extra)?
                    )
                }
            };
        }
        if cooperative {
            stream.gpu.bind()?;
            return check("cuLaunchCooperativeKernel", through!(cuLaunchCooperativeKernel));
        }
        let launch = || through!(cuLaunchKernel, ptr::null_mut());
        // Our context is nearly always still current. If it is not, the driver refuses the launch.
        let result = match stream.gpu.was_bound_last().then(launch) {
            None
            | Some(
                CUresult::CUDA_ERROR_INVALID_CONTEXT
                | CUresult::CUDA_ERROR_INVALID_HANDLE
                | CUresult::CUDA_ERROR_CONTEXT_IS_DESTROYED,
            ) => stream.gpu.bind().map(|()| launch())?,
            Some(result) => result,
        };
        check("cuLaunchKernel", result)
    }

    /// If it needs more shared memory than the default, allows it all there is, so that no launch
    /// lowers another thread's limit.
    fn allow_shared(&self, gpu: &Gpu, dynamic: u32) -> Result<()> {
        let needed = self.static_shared.saturating_add(dynamic);
        if needed > DEFAULT_SHARED_BYTES && !self.opted_in.load(Acquire) {
            gpu.bind()?;
            let which = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            let bytes = gpu.max_shared_bytes.saturating_sub(self.static_shared) as i32;
            // SAFETY: the function is alive, and its context current.
            unsafe { call!(cuFuncSetAttribute(self.handle, which, bytes)) }?;
            self.opted_in.store(true, Release);
        }
        Ok(())
    }
}

//! Chooses and names devices. Each has one state for the life of the process.

use std::sync::{Arc, Mutex};
use std::{env, fmt, ptr};

use cudarc::driver::CudaContext;

use crate::error::bail;
use crate::gpu::{self, Gpu};
use crate::pool::Pool;
use crate::program::Programs;
use crate::{ErrorKind, Result, Stream, cpu, lock};

/// Where kernels run: a GPU, the CPU, or the simulator.
///
/// This is a handle. Equal handles share loaded kernels and module variables, which last as long as
/// the process.
///
/// ```
/// let device = cuf_sys::Device::best()?;
/// println!("running on {device}");
/// let stream = device.stream()?;
/// assert_eq!(stream.device(), device);
/// # Ok::<(), cuf_sys::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Device(&'static State);

/// What sort of [`Device`] it is. It displays as `CUF_DEVICE` spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// An NVIDIA card.
    Gpu,
    /// Native code on this machine's cores.
    Cpu,
    /// The stand-in driver, which interprets the GPU's code and checks it.
    Sim,
}

struct State {
    gpu: Option<Gpu>,
    programs: Programs,
    pool: Pool,
}

static CPU: State = State { gpu: None, programs: Programs::new(), pool: Pool::of_size(0) };
static GPUS: Mutex<Vec<Device>> = Mutex::new(Vec::new());

impl Device {
    /// The device that `CUF_DEVICE` names: `gpu`, `gpu:N`, `cpu` or `sim`.
    ///
    /// If it is unset, this is the first GPU, or the CPU where there is no driver or no card. A
    /// driver that is there but broken is an error.
    pub fn best() -> Result<Self> {
        if Self::best_is_cpu()? {
            return Self::cpu();
        }
        Self::gpu(requested()?.map_or(0, |(_, ordinal)| ordinal))
    }

    /// The CPU. It fails only if `CUF_CPU_THREADS` or `CUF_CPU_LANES` has a bad value.
    pub fn cpu() -> Result<Self> {
        cpu::settings()?;
        Ok(Self(&CPU))
    }

    /// A GPU, counting from 0, through its primary context. With `CUF_DEVICE=sim` it is simulated.
    pub fn gpu(ordinal: usize) -> Result<Self> {
        Self::from_cudarc(&gpu::primary_context(ordinal)?)
    }

    /// How many GPUs there are: 0 with no driver, and an error with a broken one.
    pub fn gpu_count() -> Result<usize> {
        gpu::count()
    }

    /// The device of a cudarc context, which is then kept for the life of the process.
    pub fn from_cudarc(context: &Arc<CudaContext>) -> Result<Self> {
        let mut known = lock(&GPUS);
        if let Some(device) = known.iter().find(|device| device.has_context(context)) {
            return Ok(*device);
        }
        let gpu = Gpu::new(context)?;
        let state = State { pool: Pool::new(&gpu)?, gpu: Some(gpu), programs: Programs::new() };
        let device = Self(Box::leak(Box::new(state)));
        known.push(device);
        Ok(device)
    }

    /// The cudarc context, or `None` for the CPU.
    pub fn as_cudarc(&self) -> Option<&Arc<CudaContext>> {
        self.as_gpu().map(|gpu| &gpu.context)
    }

    /// What sort of device it is.
    pub fn kind(&self) -> DeviceKind {
        self.as_gpu().map_or(DeviceKind::Cpu, Gpu::kind)
    }

    /// The card's name as the driver gives it, or `CPU`.
    pub fn name(&self) -> &str {
        self.as_gpu().map_or("CPU", |gpu| &gpu.name)
    }

    /// Makes a new stream, whose work may overlap that of all others.
    pub fn stream(&self) -> Result<Stream> {
        Stream::new(*self, self.as_gpu().map(Gpu::new_stream).transpose()?)
    }

    /// Gives the driver back the freed memory that a GPU keeps for new arrays, so that another allocator
    /// can have it. It waits for any work that still uses that memory.
    pub fn release_memory(&self) {
        self.pool().release();
    }

    pub(crate) fn pool(self) -> &'static Pool {
        &self.0.pool
    }

    /// Runs `work`, and runs it again if it lacked memory that the pool was holding.
    pub(crate) fn with_room<T>(self, mut work: impl FnMut() -> Result<T>) -> Result<T> {
        match work() {
            Err(error) if error.kind() == ErrorKind::OutOfMemory && self.pool().release() => work(),
            result => result,
        }
    }

    pub(crate) fn as_gpu(self) -> Option<&'static Gpu> {
        self.0.gpu.as_ref()
    }

    /// Whether `best` is the CPU, which this finds without opening a card.
    pub(crate) fn best_is_cpu() -> Result<bool> {
        Ok(match requested()? {
            Some((kind, _)) => kind == DeviceKind::Cpu,
            None => Self::gpu_count()? == 0,
        })
    }

    /// The most shared memory that a block can have.
    pub(crate) fn max_shared_bytes(self) -> u32 {
        self.as_gpu().map_or(cpu::MAX_SHARED_BYTES, |gpu| gpu.max_shared_bytes)
    }

    pub(crate) fn programs(self) -> &'static Programs {
        &self.0.programs
    }

    pub(crate) fn has_context(self, context: &CudaContext) -> bool {
        self.as_cudarc().is_some_and(|ours| ours.cu_ctx() == context.cu_ctx())
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.0, other.0)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.as_gpu() {
            Some(gpu) => write!(f, "{}:{} ({})", gpu.kind(), gpu.context.ordinal(), gpu.name),
            None => write!(f, "{}", DeviceKind::Cpu),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Gpu => "gpu",
            Self::Cpu => "cpu",
            Self::Sim => "sim",
        })
    }
}

/// The kind and ordinal in `CUF_DEVICE`.
pub(crate) fn requested() -> Result<Option<(DeviceKind, usize)>> {
    let Some(value) = setting("CUF_DEVICE") else { return Ok(None) };
    let (kind, ordinal) = value.split_once(':').unwrap_or((&value, "0"));
    match (kind, ordinal.parse()) {
        ("gpu", Ok(ordinal)) => Ok(Some((DeviceKind::Gpu, ordinal))),
        ("sim", Ok(ordinal)) => Ok(Some((DeviceKind::Sim, ordinal))),
        ("cpu", Ok(0)) => Ok(Some((DeviceKind::Cpu, 0))),
        _ => bail!(Environment, "CUF_DEVICE is `{value}`, but must be gpu, gpu:N, cpu or sim"),
    }
}

/// An environment variable, unless it is unset or empty.
pub(crate) fn setting(name: &str) -> Option<String> {
    env::var_os(name).filter(|value| !value.is_empty()).map(|v| v.to_string_lossy().into_owned())
}

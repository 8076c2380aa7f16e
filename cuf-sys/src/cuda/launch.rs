//! Launches from Fortran. Compiled code has packed the parameters on its own stack, so nothing is allocated
//! unless a descriptor must be lent.

use std::slice;
use std::sync::atomic::Ordering::Relaxed;

use cuf_abi::{
    CUF_COUNT_LAUNCHES, CUF_KERNEL_MAGIC, CUF_LAUNCH_MUST_START, CUF_LAUNCH_RESIDENT,
    CUF_LAUNCH_UNIT_STRIDES, CufLaunch, CufLaunchFlag,
};
use smallvec::SmallVec;

use super::card::{self, Card, MULTIPROCESSORS, STACK_LIMIT};
use super::counters::count;
use super::descriptors::{Loan, Loans};
use super::status::{self, Code, File, narrow};
use super::stream::Stream;
use super::thread;
use crate::error::bail;
use crate::gpu::{Entries, Gpu};
use crate::image::Kernel;
use crate::launch::Request;
use crate::program::Program;
use crate::{Result, call};

/// A procedure that a program gives as a kernel: a `CufKernel`, or by mistake a host procedure's code.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Procedure(*const Kernel);

impl Procedure {
    pub(super) fn kernel(self) -> Result<&'static Kernel> {
        // SAFETY: tables and code can both be read, and only a table starts with this number.
        unsafe {
            let is_kernel =
                !self.0.is_null() && self.0.cast::<u32>().read_unaligned() == CUF_KERNEL_MAGIC;
            Code::InvalidDeviceFunction.unless(is_kernel).map(|()| &*self.0)
        }
    }
}

/// A kernel's code on a device, unless that is the CPU.
pub(super) fn entries(
    kernel: &'static Kernel,
    card: &Card,
) -> Result<Option<(&'static Gpu, &'static Entries)>> {
    let program = Program::of(kernel, &Stream::null(card)?.queue)?;
    Ok(card.device.as_gpu().zip(program.entries.as_ref()))
}

/// How many blocks one multiprocessor holds.
pub(super) fn occupancy(
    kernel: &'static Kernel,
    card: &Card,
    threads: i64,
    shared_bytes: i64,
) -> Result<i32> {
    let (threads, shared_bytes) = (narrow::<i32>(threads)?, narrow::<u32>(shared_bytes)?);
    Code::InvalidValue.unless(threads > 0)?;
    let all_shared = shared_bytes.saturating_add(kernel.static_shared);
    if threads as u32 > kernel.max_threads || all_shared > card.device.max_shared_bytes() {
        return Ok(0);
    }
    match entries(kernel, card)? {
        Some((gpu, entries)) => entries.occupancy(gpu, threads, shared_bytes),
        None => Ok(card::cpu_occupancy(threads as u32, all_shared) as i32),
    }
}

fn resident_blocks(
    kernel: &'static Kernel,
    card: &Card,
    threads: i64,
    shared_bytes: i64,
) -> Result<i64> {
    let each = occupancy(kernel, card, threads, shared_bytes)?;
    Ok((i64::from(each) * i64::from(card.attribute(MULTIPROCESSORS)?)).max(1))
}

/// # Safety
///
/// The launch must be as `cuf_cuda.h` says.
unsafe fn start(kernel: &'static Kernel, launch: &CufLaunch, file: File, line: u32) -> Result<()> {
    if launch.param_bytes != i64::from(kernel.param_bytes) {
        bail!(Shape, "the interface that it is called through does not match its definition");
    }
    let (card, stream) = (Card::current()?, Stream::find(launch.stream)?);
    if stream.queue.device != card.device {
        let message =
            format!("the stream is of {}, but {} is current", stream.queue.device, card.device);
        return Err(Code::InvalidResourceHandle.because(message));
    }
    let Ok(shared_bytes) = launch.shared_bytes.try_into() else {
        bail!(Launch, "it asks for {} bytes of shared memory", launch.shared_bytes);
    };
    let resident = has(launch, CUF_LAUNCH_RESIDENT);
    let request = Request {
        grid: if resident { kernel.cluster.map(i128::from) } else { launch.grid.map(i128::from) },
        block: launch.block.map(i128::from),
        shared_bytes,
        stack_bytes: card.limits[STACK_LIMIT].load(Relaxed),
    };
    let mut geometry = request.validate(kernel, card.device)?;
    if resident || kernel.cooperative {
        let most = resident_blocks(kernel, card, geometry.threads().into(), launch.shared_bytes)?;
        let grid = &mut geometry.grid;
        let blocks = i64::from(grid.x) * i64::from(grid.y) * i64::from(grid.z);
        if resident {
            grid.x *= (most / blocks).max(1) as u32;
        } else if blocks > most {
            let message =
                format!("it has {blocks} blocks, but {} holds only {most} at once", card.device);
            return Err(Code::CooperativeLaunchTooLarge.because(message));
        }
    }
    let twin = kernel.twin.filter(|_| stream.queue.gpu.is_none());
    geometry.parts = twin.map(|_| launch.parts.clamp(1, u32::MAX.into()) as u32);
    let mut loans = SmallVec::<[Loan; 4]>::new();
    if launch.loan_count > 0 {
        // SAFETY: as the caller promised.
        for &terms in unsafe { slice::from_raw_parts(launch.loans, launch.loan_count as usize) } {
            // SAFETY: as the caller promised.
            loans.extend(unsafe { Loan::take(launch, terms, file, line) }?);
        }
    }
    let (queue, unit_strides) = (stream.start()?, has(launch, CUF_LAUNCH_UNIT_STRIDES));
    // SAFETY: the parameters are this kernel's. The loans are kept below, and no free takes effect before the kernel has run.
    unsafe {
        call::submit(
            queue,
            twin.unwrap_or(kernel),
            geometry,
            launch.params.cast(),
            unit_strides,
            &mut SmallVec::new(),
        )
    }?;
    count(CUF_COUNT_LAUNCHES);
    if loans.iter().any(Loan::is_written) {
        stream.wait()?;
        // SAFETY: the kernel has finished.
        loans.iter().filter(|loan| loan.is_written()).for_each(|loan| unsafe { loan.copy_back() });
    } else if !loans.is_empty() {
        Loans::keep(queue, loans);
    }
    Ok(())
}

fn has(launch: &CufLaunch, flag: CufLaunchFlag) -> bool {
    launch.flags & i64::from(flag) != 0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_cuda_launch(
    procedure: Procedure,
    launch: &CufLaunch,
    file: File,
    line: u32,
) {
    let started = procedure.kernel().and_then(|kernel| {
        // SAFETY: compiled code keeps to `cuf_cuda.h`.
        unsafe { start(kernel, launch, file, line) }
            .map_err(|error| error.context(format_args!("cannot launch `{}`", kernel.name)))
    });
    let Err(error) = started else { return };
    let mut fault = status::fault(&error, file, line);
    match status::code(&error).filter(|_| !has(launch, CUF_LAUNCH_MUST_START)) {
        Some(code) => thread::with(|thread| {
            fault.message += " (the program went on, and never called `cudaGetLastError`)";
            thread.last_error = code;
            thread.failed_launch.get_or_insert(fault);
        }),
        None => fault.raise(),
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuf_cuda_resident_blocks(
    kernel: &'static Kernel,
    threads: i64,
    shared_bytes: i64,
    file: File,
    line: u32,
) -> i64 {
    let blocks =
        Card::current().and_then(|card| resident_blocks(kernel, card, threads, shared_bytes));
    status::or_raise(blocks, file, line).unwrap_or(1)
}

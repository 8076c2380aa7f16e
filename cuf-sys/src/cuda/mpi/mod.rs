//! Lets MPI's routines take device memory. Compiled code makes each call that has a buffer, or that
//! starts or completes a request, through `cuf_mpi_call`.
//!
//! A buffer that a device can reach is first waited for. If MPI cannot reach it, MPI gets a copy in host
//! memory instead. Nothing here links MPI or knows its constants: those come from `Services`.

mod buffers;
mod requests;
mod services;
mod stage;

use std::ffi::{CStr, c_char, c_void};
use std::ops::Range;
use std::sync::OnceLock;
use std::{mem, slice};

use super::status::{self, File};
use super::{memory, stream, thread};
use crate::error::bail;
use crate::memory::{Space, pointer_to};
use crate::{DeviceKind, Result, device};
use services::{Describe, Services};
use stage::Stage;

/// No routine has more arguments, with the lengths of its texts.
const MOST_WORDS: usize = 16;
const BUFFERS: &str = "base buf buffer compare_addr inbuf inoutbuf location origin_addr outbuf recvbuf result_addr sendbuf";

/// A call of one of MPI's Fortran routines.
struct Call {
    function: *const c_void,
    /// In lower case, without `mpi_`.
    name: &'static str,
    /// The standard's name for each argument, with spaces between.
    names: &'static str,
    /// The address of each argument, and then the length of each text.
    words: [u64; MOST_WORDS],
    describe: Describe,
}

/// Memory that a device can reach.
struct Allocation {
    range: Range<u64>,
    host_reaches: bool,
}

impl Call {
    fn run(mut self) -> Result<()> {
        if self.name == "abort" {
            // MPI ends the process without our exit, and has no way to report a failure here.
            _ = cuf_fortran::io::flush_all();
        }
        // `mpif.h` has no interfaces to refuse this when the call is compiled.
        let on_device = |address| memory::find(address).is_some_and(|it| it.space == Space::Device);
        let mut arguments = self.names.split(' ').zip(self.words);
        if let Some((name, _)) = arguments.find(|&(name, at)| !is_buffer(name) && on_device(at)) {
            bail!(Shape, "`{name}` of `mpi_{}` must be host data, not `device`", self.name);
        }
        let stages = self.stage_buffers()?;
        requests::run(&self, stages)
    }

    /// Puts a copy in host memory in the place of each buffer that needs one.
    fn stage_buffers(&mut self) -> Result<Vec<Stage>> {
        let mut stages = Vec::new();
        for (index, name) in self.names.split(' ').enumerate() {
            let (address, routine) = (self.words[index], self.name);
            if !is_buffer(name) {
                continue;
            }
            let Some(allocation) = Allocation::holding(address) else { continue };
            stream::wait_for_all(|_| true)?;
            let direct = allocation.host_reaches || self.takes_device_memory()?;
            let Some(usage) = buffers::usage(self, name) else {
                if direct {
                    continue;
                }
                bail!(
                    Shape,
                    "not supported yet: device memory as `{name}` of `mpi_{routine}`, with an MPI that is not CUDA-aware"
                );
            };
            let Some(span) = usage.span(self.services()) else { continue };
            let room = allocation.range.start.wrapping_sub(address) as i64
                ..(allocation.range.end - address) as i64;
            if span.start < room.start || span.end > room.end {
                bail!(
                    Shape,
                    "`mpi_{routine}` would use bytes {span:?} of `{name}`, whose allocation has only bytes {room:?}"
                );
            }
            if !direct {
                let mut stage = Stage::new(address, span, &usage, self.services())?;
                self.words[index] = stage.stand_in();
                stages.push(stage);
            }
        }
        Ok(stages)
    }

    /// Whether MPI does. Even a CUDA-aware one may not in files, or in reductions that are local or do not block.
    fn takes_device_memory(&self) -> Result<bool> {
        let reduces = self.has("op") && (self.has("request") || self.name == "reduce_local");
        Ok(!reduces && !self.has("fh") && is_cuda_aware()?)
    }

    fn invoke(&self) {
        #[rustfmt::skip]
        type Routine = unsafe extern "C" fn(
            u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64,
        );
        let [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p] = self.words;
        // SAFETY: this is the call that compiled code asked for. On our targets every argument takes one
        // word and the caller removes them, so the routine does not notice those that it lacks.
        unsafe {
            let routine = mem::transmute::<*const c_void, Routine>(self.function);
            routine(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p);
        }
    }

    fn services(&self) -> &'static Services {
        Services::get(self.describe)
    }

    fn address(&self, name: &str) -> Option<u64> {
        self.names.split(' ').position(|own| own == name).map(|index| self.words[index])
    }

    fn has(&self, name: &str) -> bool {
        self.address(name).is_some()
    }

    /// An element of an argument that has numbers of this type, and that MPI would read itself.
    fn element<T>(&self, name: &str, index: usize) -> Option<T> {
        // SAFETY: the program has passed MPI an argument that the standard says is so long.
        self.address(name)
            .map(|address| unsafe { pointer_to::<T>(address).add(index).read_unaligned() })
    }

    fn integer(&self, name: &str) -> Option<i32> {
        self.element(name, 0)
    }

    fn set(&self, name: &str, value: i32) {
        if let Some(address) = self.address(name) {
            // SAFETY: callers name only an integer that the routine itself would set.
            unsafe { pointer_to::<i32>(address).write_unaligned(value) };
        }
    }
}

impl Allocation {
    fn holding(address: u64) -> Option<Allocation> {
        if let Some(known) = memory::find(address) {
            let host_reaches = known.space != Space::Device || known.card.device.as_gpu().is_none();
            return Some(Allocation { range: known.range, host_reaches });
        }
        // Rust's arrays, and memory from other libraries, are known only to the driver.
        let gpu = thread::with(|thread| thread.card)?.device.as_gpu()?;
        gpu.allocation(address).map(|(range, host_reaches)| Allocation { range, host_reaches })
    }
}

fn is_buffer(argument: &str) -> bool {
    BUFFERS.split(' ').any(|buffer| buffer == argument)
}

/// `CUF_MPI_CUDA_AWARE`, or else what MPI says. None can read the simulator's memory.
fn is_cuda_aware() -> Result<bool> {
    static AWARE: OnceLock<Result<bool>> = OnceLock::new();
    let ask = || match device::setting("CUF_MPI_CUDA_AWARE").as_deref() {
        Some("0") => Ok(false),
        Some("1") => Ok(true),
        Some(other) => bail!(Environment, "CUF_MPI_CUDA_AWARE is `{other}`, and must be 0 or 1"),
        None if matches!(device::requested()?, Some((DeviceKind::Sim, _))) => Ok(false),
        // SAFETY: Open MPI and MPICH both declare this as `int (void)`.
        None => unsafe {
            let query = libc::dlsym(libc::RTLD_DEFAULT, c"MPIX_Query_cuda_support".as_ptr());
            let query = mem::transmute::<*mut c_void, Option<extern "C" fn() -> i32>>(query);
            Ok(query.is_some_and(|query| query() == 1))
        },
    };
    AWARE.get_or_init(ask).clone()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_mpi_call(
    function: *const c_void,
    name: *const c_char,
    names: *const c_char,
    words: *const u64,
    count: usize,
    describe: Describe,
    file: File,
    line: u32,
) {
    // SAFETY: compiled code gives two constant C strings, and `count` words.
    let ([name, names], given) = unsafe {
        let text = |text| CStr::from_ptr(text).to_str().unwrap_or_default();
        ([name, names].map(text), slice::from_raw_parts(words, count))
    };
    let words = std::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
    status::or_raise(Call { function, name, names, words, describe }.run(), file, line);
}

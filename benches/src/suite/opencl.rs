//! Compiles the suite's OpenCL with PoCL, and runs it on the CPU.

use std::ptr;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_CPU, Device};
use opencl3::kernel::{Kernel, set_kernel_arg};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

use super::Side;
use super::cases::{Case, Shape};
use crate::Result;

/// How many groups a reduction has.
const GROUPS: usize = 64;

/// PoCL's CPU device, if it is installed.
pub fn device() -> Option<Device> {
    let platforms = opencl3::platform::get_platforms().ok()?;
    let pocl = platforms.iter().find(|it| it.name().is_ok_and(|it| it.contains("Portable")))?;
    Some(Device::new(*pocl.get_devices(CL_DEVICE_TYPE_CPU).ok()?.first()?))
}

struct Launch {
    kernel: Kernel,
    groups: [usize; 3],
    group: [usize; 3],
}

pub struct OpenCl<'a> {
    case: &'a Case,
    queue: CommandQueue,
    arrays: Vec<Buffer<u8>>,
    launches: Vec<Launch>,
}

impl<'a> OpenCl<'a> {
    pub fn new(case: &'a Case) -> Result<Self> {
        let context = Context::from_device(&device().ok_or("PoCL is not installed")?)?;
        let queue = CommandQueue::create_default(&context, 0)?;
        let program = Program::create_and_build_from_source(&context, case.kernel.opencl, "")?;
        let mut arrays = Vec::new();
        // Gives the bytes that stand for the array as an argument.
        let mut upload = |bytes: &[u8]| -> Result<Vec<u8>> {
            // SAFETY: it is given no host memory to use.
            let mut array = unsafe {
                Buffer::create(&context, CL_MEM_READ_WRITE, bytes.len(), ptr::null_mut())
            }?;
            // SAFETY: the buffer is as long as the bytes, and the copy is over when this returns.
            unsafe { queue.enqueue_write_buffer(&mut array, CL_BLOCKING, 0, bytes, &[]) }?;
            let handle = array.get().expose_provenance().to_ne_bytes().to_vec();
            arrays.push(array);
            Ok(handle)
        };
        let mut arguments = Vec::new();
        for argument in &case.arguments {
            let bytes = argument.bytes();
            arguments.push(if argument.is_array() { upload(bytes)? } else { bytes.to_vec() });
        }
        let launch = |name, groups, group, arguments: &[Vec<u8>]| -> Result<Launch> {
            let kernel = Kernel::create(&program, name)?;
            for (index, bytes) in (0..).zip(arguments) {
                // SAFETY: the case lists the kernel's arguments, and PoCL checks the size of each.
                unsafe { set_kernel_arg(kernel.get(), index, bytes.len(), bytes.as_ptr().cast()) }
                    .map_err(opencl3::error_codes::ClError)?;
            }
            Ok(Launch { kernel, groups, group })
        };
        let launches = match case.shape {
            Shape::Launch { grid, block } => {
                vec![launch(case.kernel.name, grid, block, &arguments)?]
            }
            Shape::Totals(count) => {
                let (partial, totals) =
                    (upload(&vec![0; 8 * count * GROUPS])?, upload(&vec![0; 8 * count])?);
                let last = [(GROUPS as i32).to_ne_bytes().to_vec(), partial, totals];
                arguments.extend_from_slice(&last[1..]);
                vec![
                    launch(case.kernel.name, [GROUPS, 1, 1], [1; 3], &arguments)?,
                    launch("finish", [1; 3], [1; 3], &last)?,
                ]
            }
        };
        Ok(OpenCl { case, queue, arrays, launches })
    }
}

impl Side for OpenCl<'_> {
    fn run(&mut self, times: usize) -> Result<()> {
        for Launch { kernel, groups, group } in (0..times).flat_map(|_| &self.launches) {
            let all = [0, 1, 2].map(|axis| groups[axis] * group[axis]);
            // SAFETY: both sizes have three extents, and the arrays are as large as the case says.
            unsafe {
                self.queue.enqueue_nd_range_kernel(
                    kernel.get(),
                    3,
                    ptr::null(),
                    all.as_ptr(),
                    group.as_ptr(),
                    &[],
                )
            }?;
        }
        Ok(self.queue.finish()?)
    }

    fn results(&mut self) -> Result<Vec<Vec<f64>>> {
        let array = self.arrays.last().ok_or("no array")?;
        let mut bytes = vec![0; array.size()?];
        // SAFETY: the bytes are as long as the buffer, and the copy is over when this returns.
        unsafe { self.queue.enqueue_read_buffer(array, CL_BLOCKING, 0, &mut bytes, &[]) }?;
        Ok(self.case.results(&bytes))
    }
}

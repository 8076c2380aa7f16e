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
use crate::tool::seconds;

/// How many groups a reduction has.
const GROUPS: usize = 64;
/// The most work-items that PoCL allows a group.
const LARGEST_GROUP: usize = 4096;
/// A launch of fewer work-items than this is a test, and is not worth tuning.
const WORTH_TUNING: usize = 10_000;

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
                let [x, y, z] = grid;
                let groups = [x.div_ceil(points_for_each_item(case.kernel.opencl)), y, z];
                vec![launch(case.kernel.name, groups, block, &arguments)?]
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
        let mut side = OpenCl { case, queue, arrays, launches };
        // Such a kernel has no tile, ignores work-items beyond its arrays, and can be run again.
        if matches!(case.shape, Shape::Launch { .. })
            && !case.kernel.opencl.contains("get_local_id")
        {
            side.choose_groups()?;
        }
        Ok(side)
    }

    /// Keeps the fastest of a few sizes of group: the card's, and ever longer rows.
    fn choose_groups(&mut self) -> Result<()> {
        let Launch { groups, group, .. } = self.launches[0];
        let items = [0, 1, 2].map(|axis| groups[axis] * group[axis]);
        if items.iter().product::<usize>() < WORTH_TUNING {
            return Ok(());
        }
        let rows = |size: usize| [items[0].min(size), (size / items[0]).clamp(1, items[1]), 1];
        let use_groups = |launch: &mut Launch, group: [usize; 3]| {
            (launch.groups, launch.group) =
                ([0, 1, 2].map(|axis| items[axis].div_ceil(group[axis])), group);
        };
        let mut best = (f64::INFINITY, group);
        for group in [group, rows(LARGEST_GROUP / 4), rows(LARGEST_GROUP)].repeat(5) {
            use_groups(&mut self.launches[0], group);
            let time = seconds(|| self.run(1))?;
            if time < best.0 {
                best = (time, group);
            }
        }
        use_groups(&mut self.launches[0], best.1);
        Ok(())
    }
}

/// How many neighbouring points a work-item takes: the source's `POINTS`, if it has that.
fn points_for_each_item(source: &str) -> usize {
    source.lines().find_map(|line| line.strip_prefix("#define POINTS ")?.parse().ok()).unwrap_or(1)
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

//! Pitched copies by the driver, and strided ones by a small kernel of our own: the driver's take no
//! negative or zero stride.

use std::{array, mem, ptr};

use cudarc::driver::sys::{CUDA_MEMCPY3D, CUmemorytype};
use cuf_abi::CufDim3;

use super::driver::call;
use super::module::Function;
use super::{Gpu, GpuModule, GpuStream};
use crate::image::{List, Module, Ptx, Text};
use crate::layout::Dim;
use crate::transfer::{Pitched, Plan};
use crate::{Result, lock};

const PTX: &str = concat!(include_str!("copy.ptx"), "\0");
static MODULE: Module = Module {
    name: Text::new("a strided copy"),
    ptx: List::new(&[Ptx { arch: 70, driver: 12000, text: List::new(PTX.as_bytes()) }]),
    sites: List::new(&[]),
    variables: List::new(&[]),
};
/// How many of a plan's loops the kernel runs. The host runs any others.
const LOOPS: usize = 4;
const BLOCK: usize = 256;
const MAX_BLOCKS: usize = 1 << 16;

impl GpuStream {
    /// # Safety
    ///
    /// As for `Queue::copy`, for each row.
    pub(crate) unsafe fn copy_pitched(&self, pitched: &Pitched) -> Result<()> {
        let Pitched { start, extents: [width, height, depth], spacing: [to, from] } = *pitched;
        let copy = CUDA_MEMCPY3D {
            srcXInBytes: 0,
            srcY: 0,
            srcZ: 0,
            srcLOD: 0,
            srcMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
            srcHost: ptr::null(),
            srcDevice: start[1],
            srcArray: ptr::null_mut(),
            reserved0: ptr::null_mut(),
            srcPitch: from[0],
            srcHeight: from[1],
            dstXInBytes: 0,
            dstY: 0,
            dstZ: 0,
            dstLOD: 0,
            dstMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
            dstHost: ptr::null_mut(),
            dstDevice: start[0],
            dstArray: ptr::null_mut(),
            reserved1: ptr::null_mut(),
            dstPitch: to[0],
            dstHeight: to[1],
            WidthInBytes: width,
            Height: height,
            Depth: depth,
        };
        self.gpu.bind()?;
        // SAFETY: as the caller promised.
        unsafe { call!(cuMemcpy3DAsync_v2(&copy, self.handle())) }
    }

    /// # Safety
    ///
    /// Kernels must be able to reach both of the plan's regions, until the stream has passed this.
    pub(crate) unsafe fn copy_strided(&self, plan: &Plan) -> Result<()> {
        let function = self.gpu.copy_kernel()?;
        let once = [Dim { extent: 1, stride: 0 }; 2];
        let loops: [_; LOOPS] = array::from_fn(|n| plan.loops.get(n).copied().unwrap_or(once));
        let units: usize = loops.iter().map(|[to, _]| to.extent).product();
        let shape = [units.div_ceil(BLOCK).min(MAX_BLOCKS), BLOCK];
        let shape = shape.map(|x| CufDim3 { x: x as u32, y: 1, z: 1 });
        let loops =
            loops.map(|[to, from]| [to.extent as u64, to.stride as u64, from.stride as u64]);
        plan.for_each_outer(LOOPS, |[to, from]| {
            let head = [to, from, plan.unit as u64, units as u64];
            let values = head.iter().chain(loops.as_flattened());
            let mut params: Vec<_> =
                values.map(|value| (&raw const *value).cast_mut().cast()).collect();
            // SAFETY: these are `copy.ptx`'s parameters, and it visits only the plan's units.
            unsafe { function.launch(self, shape, 0, false, &mut params) }
        })
    }
}

impl Gpu {
    fn copy_kernel(&'static self) -> Result<&'static Function> {
        match &mut *lock(&self.copy_kernel) {
            Some(function) => Ok(function),
            none => {
                let module = GpuModule::compile(self, &MODULE)?;
                let function = module.function("cuf_copy")?;
                mem::forget(module);
                Ok(none.insert(Box::leak(Box::new(function))))
            }
        }
    }
}

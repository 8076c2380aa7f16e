//! Packs one launch's arguments as `cuf.h` lays them out, checks it, and hands it to the device.

use std::mem::MaybeUninit;
use std::sync::Arc;

use cuf_abi::{CufBlock, CufHeader, CufRecord};
use smallvec::{SmallVec, smallvec};

use crate::argument::{Form, Operand};
use crate::buffer::Access;
use crate::error::bail;
use crate::image::Kernel;
use crate::launch::Geometry;
use crate::memory::{address_of, pointer_to};
use crate::program::Program;
use crate::queue::Queue;
use crate::{
    Contiguous, ContiguousMut, Element, Error, Fault, Launch, Result, Strided, StridedMut, cpu,
};

/// A launch whose arguments are being given, in order. Each integer, address or value goes at the
/// next of `Kernel::offsets`. `None` is an absent optional argument.
pub struct Call<'a> {
    launch: Launch<'a>,
    kernel: &'static Kernel,
    params: SmallVec<[Chunk; 64]>,
    /// How many parameters have been given, the header included.
    given: usize,
    /// Whether each has had a place of its size.
    fits: bool,
    unit_strides: bool,
    accesses: SmallVec<[Access<'a>; 16]>,
}

/// Uninitialized bytes are allowed because a value may have padding.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Chunk(MaybeUninit<[u8; 16]>);

/// A launch that has passed every check, as a device takes it.
pub(crate) struct Packed {
    pub kernel: &'static Kernel,
    pub program: &'static Program,
    pub geometry: Geometry,
    /// The packed parameters, which start with a `CufHeader`.
    pub params: *mut u8,
    pub unit_strides: bool,
}

macro_rules! array_arguments {
    ($($(#[$doc:meta])* $form:ident: $read:ident($trait:ident), $write:ident($trait_mut:ident);)*) => {$(
        $(#[$doc])*
        pub fn $read<T: Element, const N: usize>(
            &mut self,
            name: &'static str,
            array: Option<&'a (impl $trait<T, N> + ?Sized)>,
        ) -> Result<()> {
            self.array(name, Form::$form, N, array.map(|array| array.operand()))
        }

        $(#[$doc])*
        /// The kernel may write it.
        pub fn $write<T: Element, const N: usize>(
            &mut self,
            name: &'static str,
            array: Option<&'a mut (impl $trait_mut<T, N> + ?Sized)>,
        ) -> Result<()> {
            self.array(name, Form::$form, N, array.map(|array| array.operand_mut()))
        }
    )*};
}

impl<'a> Call<'a> {
    /// Starts a call with no arguments given.
    pub fn new(launch: Launch<'a>, kernel: &'static Kernel) -> Self {
        let bytes = size_of::<CufHeader>().max(kernel.param_bytes as usize);
        let params = smallvec![Chunk(MaybeUninit::zeroed()); bytes.div_ceil(size_of::<Chunk>())];
        let accesses = SmallVec::new();
        Self { launch, kernel, params, given: 1, fits: true, unit_strides: true, accesses }
    }

    /// Gives a `value` argument.
    pub fn value<T: Element>(&mut self, value: T) {
        self.push(Some(value));
    }

    /// Gives an `optional, value` argument: the value, then whether it is present.
    pub fn optional_value<T: Element>(&mut self, value: Option<T>) {
        self.push(value);
        self.push(Some(u8::from(value.is_some())));
    }

    array_arguments! {
        /// Gives an assumed-shape argument: its address, then each extent and stride.
        Strided: strided(Strided), strided_mut(StridedMut);
        /// Gives a `contiguous` assumed-shape argument.
        ContiguousStrided: contiguous_strided(Strided), contiguous_strided_mut(StridedMut);
        /// Gives an explicit-shape or assumed-size argument: its address, then its length.
        Sequence: sequence(Contiguous), sequence_mut(ContiguousMut);
        /// Gives a scalar by reference: its address.
        Scalar: scalar(Contiguous), scalar_mut(ContiguousMut);
    }

    /// Checks the launch and queues it.
    ///
    /// # Safety
    ///
    /// The kernel's tables must describe its code, the arguments given must be those that it was
    /// compiled for, and it must touch only those and its module's variables.
    pub unsafe fn launch(mut self) -> Result<()> {
        let kernel = self.kernel;
        // SAFETY: as the caller promised.
        unsafe { self.run() }
            .map_err(|e| e.context(format_args!("cannot launch `{}`", kernel.name)))
    }

    /// # Safety
    ///
    /// As for `launch`.
    unsafe fn run(&mut self) -> Result<()> {
        let (kernel, queue) = (self.kernel, &self.launch.stream.queue);
        if !self.fits || self.given != kernel.offsets.len() {
            bail!(Launch, "its binding does not match its parameters, which is a bug in cuf-build");
        }
        let geometry = self.launch.request.validate(kernel, queue.device)?;
        let params = self.params.as_mut_ptr().cast();
        // SAFETY: `params` is aligned and holds every parameter. The caller vouches for the code.
        unsafe { submit(queue, kernel, geometry, params, self.unit_strides, &mut self.accesses) }
    }

    fn array(
        &mut self,
        name: &str,
        form: Form,
        rank: usize,
        operand: Option<Operand<'a>>,
    ) -> Result<()> {
        let Some(operand) = operand else {
            let words = match form {
                Form::Strided | Form::ContiguousStrided => 1 + 2 * rank,
                Form::Sequence => 2,
                Form::Scalar => 1,
            };
            (0..words).for_each(|_| self.push(None::<u64>));
            return Ok(());
        };
        let kernel = &self.kernel.name;
        let refuse =
            |e: Error| e.context(format_args!("cannot launch `{kernel}`: argument `{name}`"));
        operand.expect(form, self.launch.stream.device()).map_err(refuse)?;
        let Operand { access, region } = operand;
        self.push(Some(region.address));
        match form {
            Form::Strided | Form::ContiguousStrided => {
                for (axis, dim) in region.normal_dims().enumerate() {
                    self.unit_strides &= axis > 0 || dim.stride == region.item as isize;
                    self.push(Some(dim.extent as i64));
                    self.push(Some(dim.stride as i64));
                }
            }
            Form::Sequence => self.push(Some(region.len() as i64)),
            Form::Scalar => {}
        }
        self.accesses.push(access);
        Ok(())
    }

    /// Fills the next parameter. `None` leaves it zero.
    fn push<T: Copy>(&mut self, value: Option<T>) {
        let offset = self.kernel.offsets.get(self.given).map(|&offset| offset as usize);
        let offset = offset.filter(|at| at + size_of::<T>() <= self.kernel.param_bytes as usize);
        self.given += 1;
        self.fits &= offset.is_some();
        if let Some((offset, value)) = offset.zip(value) {
            // SAFETY: `params` has at least `param_bytes` bytes, within which the value ends.
            unsafe { self.params.as_mut_ptr().byte_add(offset).cast::<T>().write_unaligned(value) };
        }
    }
}

/// Runs a kernel's launch checks and queues it.
///
/// # Safety
///
/// `params` must be aligned to 16, and hold a header's room and then the parameters that the kernel
/// was compiled for. What they point to must be this device's, and last until the kernel has run.
pub(crate) unsafe fn submit(
    queue: &Arc<Queue>,
    kernel: &'static Kernel,
    geometry: Geometry,
    params: *mut u8,
    unit_strides: bool,
    accesses: &mut SmallVec<[Access<'_>; 16]>,
) -> Result<()> {
    let header = CufHeader {
        record: pointer_to(queue.record.address()),
        log: std::ptr::null_mut(),
        grid_barrier: std::ptr::null_mut(),
        origin: address_of(kernel.module),
        shared_bytes: geometry.shared_bytes,
        stack_bytes: geometry.stack_bytes,
    };
    let shape =
        CufBlock { grid_dim: geometry.grid, block_dim: geometry.block, ..CufBlock::default() };
    let mut record = CufRecord::default();
    // SAFETY: `params` is aligned, has room for the header, and holds every parameter.
    if unsafe {
        params.cast::<CufHeader>().write(header);
        (kernel.check)(params, &shape, &mut record) != 0
    } {
        return Err(Fault::before_launch(kernel.module, &record).into());
    }

    let program = Program::of(kernel, queue)?;
    program.variables.iter().try_for_each(|(instance, _)| instance.keep_in_step(queue))?;
    let _turns: SmallVec<[_; 8]> =
        program.variables.iter().map(|&(instance, writes)| instance.turn(writes)).collect();
    let variables = program.variables.iter();
    accesses.extend(variables.map(|&(instance, writes)| instance.buffer.whole(writes)));
    let packed = Packed { kernel, program, geometry, params, unit_strides };
    // SAFETY: the header was written above. The caller vouches for the rest.
    queue.submit(accesses, |state| unsafe {
        if kernel.prints {
            (*params.cast::<CufHeader>()).log = pointer_to(queue.log(state)?);
        }
        if kernel.cooperative {
            (*params.cast::<CufHeader>()).grid_barrier = pointer_to(queue.grid_barrier(state)?);
        }
        if let Some((stream, entries)) = queue.gpu.as_ref().zip(program.entries.as_ref()) {
            // A launch may need memory for its threads' stacks.
            queue.device.with_room(|| entries.launch(stream, &packed))?;
        } else if let Some(fault) = cpu::launch(&packed)? {
            queue.defer(state, fault);
        }
        Ok(())
    })
}

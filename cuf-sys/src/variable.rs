//! `device` and `constant` module variables: the typed handle, and each device's instance.

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use crate::argument::Operand;
use crate::buffer::Buffer;
use crate::image::Variable;
use crate::layout::Layout;
use crate::memory::{Purpose, Space, address_of};
use crate::queue::Queue;
use crate::{Element, Result, Stream, program, transfer};

/// A `device` or `constant` variable of a Fortran module, of rank `N`. Bindings have a `static` for
/// each.
///
/// Each device has one instance, which starts with the variable's initial value, or zeros. Reads,
/// writes and the kernels that use it take turns in the order in which they were called, on
/// whichever stream.
///
/// ```
/// # use cuf_sys::__private::{Variable, module_variable};
/// # static TABLE: Variable =
/// #     Variable { name: "coef", symbol: c"coef", constant: true, bytes: 16, initial: &[] };
/// # static COEF: cuf_sys::ModuleVariable<f64, 1> = unsafe { module_variable(&TABLE, [2]) };
/// # let stream = cuf_sys::Device::best()?.stream()?;
/// // real(8), constant :: coef(2)
/// COEF.write(&stream, &[0.5, 0.25])?;
/// assert_eq!(COEF.read(&stream)?, [0.5, 0.25]);
/// # Ok::<(), cuf_sys::Error>(())
/// ```
pub struct ModuleVariable<T, const N: usize> {
    variable: &'static Variable,
    shape: [usize; N],
    element: PhantomData<T>,
}

/// Makes the handle for a variable.
///
/// # Safety
///
/// The variable must be an array of `T` with this shape, and kernels must allow it any value.
pub const unsafe fn module_variable<T, const N: usize>(
    variable: &'static Variable,
    shape: [usize; N],
) -> ModuleVariable<T, N> {
    ModuleVariable { variable, shape, element: PhantomData }
}

impl<T: Element, const N: usize> ModuleVariable<T, N> {
    /// The extent of each axis.
    pub fn shape(&self) -> [usize; N] {
        self.shape
    }

    /// Waits for `stream` and gives the elements on its device, in column-major order.
    pub fn read(&self, stream: &Stream) -> Result<Vec<T>> {
        let (instance, layout) = self.locate(stream)?;
        let _turn = instance.turn(false);
        transfer::download(
            &stream.queue,
            &Operand::of_buffer(&instance.buffer, layout.region(), false),
        )
    }

    /// Sets the elements on `stream`'s device, in column-major order, from a slice of the same
    /// length. The copy has finished when this returns.
    pub fn write(&self, stream: &Stream, values: &[T]) -> Result<()> {
        let (instance, layout) = self.locate(stream)?;
        let checked = layout.expect_len(values.len());
        checked.map_err(|e| e.context(format_args!("cannot write `{}`", self.variable.name)))?;
        let (queue, copies) = (&stream.queue, instance.exclusive());
        let mut places = copies.iter().chain([&layout.address]);
        let (from, bytes) = (address_of(values.as_ptr()), size_of_val(values));
        // SAFETY: the instance and each copy hold exactly that many bytes, and are never freed.
        let write = || places.try_for_each(|&to| unsafe { queue.copy(to, from, bytes) });
        queue.submit_and_wait(&instance.buffer.whole(true), write)
    }

    fn locate(&self, stream: &Stream) -> Result<(&'static Instance, Layout<N>)> {
        let instance = program::instance(self.variable, &stream.queue)?;
        Ok((
            instance,
            Layout::packed(instance.buffer.memory.address(), size_of::<T>(), self.shape)?,
        ))
    }
}

impl<T, const N: usize> fmt::Debug for ModuleVariable<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("ModuleVariable");
        fields.field("name", &self.variable.name).field("shape", &self.shape).finish()
    }
}

/// A variable's storage on one device.
pub(crate) struct Instance {
    pub buffer: Buffer,
    /// The address of a `constant`'s copy in each loaded PTX module. The lock also does for the
    /// variable what borrowing does for an array: it is held while work on it is being queued.
    copies: RwLock<Vec<u64>>,
}

/// The right to queue work on a variable.
pub(crate) enum Turn<'a> {
    Shared { _guard: RwLockReadGuard<'a, Vec<u64>> },
    Exclusive { _guard: RwLockWriteGuard<'a, Vec<u64>> },
}

impl Instance {
    pub(crate) fn new(variable: &Variable, queue: &Arc<Queue>) -> Result<Self> {
        let buffer = Buffer::zeroed(queue, Space::Device, variable.bytes)?;
        buffer.memory.declare(Purpose::Variable);
        let (from, bytes) = (address_of(variable.initial.as_ptr()), variable.initial.len());
        // SAFETY: the initial value is static, and no more of it is copied than the buffer holds.
        let set =
            || unsafe { queue.copy(buffer.memory.address(), from, bytes.min(variable.bytes)) };
        queue.submit_and_wait(&buffer.whole(true), set)?;
        Ok(Self { buffer, copies: RwLock::default() })
    }

    pub(crate) fn turn(&self, writes: bool) -> Turn<'_> {
        if writes {
            Turn::Exclusive { _guard: self.exclusive() }
        } else {
            Turn::Shared { _guard: self.copies.read().unwrap_or_else(PoisonError::into_inner) }
        }
    }

    /// Sets a copy to the current value, and has every later write set it too.
    ///
    /// # Safety
    ///
    /// `copy` must be `bytes` of the device's memory, the variable's size, and never be freed.
    pub(crate) unsafe fn mirror(&self, queue: &Arc<Queue>, copy: u64, bytes: usize) -> Result<()> {
        let mut copies = self.exclusive();
        // SAFETY: as the caller promised.
        let set = || unsafe { queue.copy(copy, self.buffer.memory.address(), bytes) };
        queue.submit_and_wait(&self.buffer.whole(false), set)?;
        copies.push(copy);
        Ok(())
    }

    fn exclusive(&self) -> RwLockWriteGuard<'_, Vec<u64>> {
        self.copies.write().unwrap_or_else(PoisonError::into_inner)
    }
}

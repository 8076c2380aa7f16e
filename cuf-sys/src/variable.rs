//! Module variables that kernels reach: the typed handle, and each device's instance.

use std::fmt;
use std::marker::PhantomData;
use std::slice;
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use smallvec::SmallVec;

use crate::argument::Operand;
use crate::buffer::{Access, Buffer};
use crate::image::{Variable, VariableKind};
use crate::layout::Layout;
use crate::memory::{Purpose, Space, address_of};
use crate::queue::Queue;
use crate::{Element, Result, Stream, lock, program, transfer};

/// A `device` or `constant` variable of a Fortran module, of rank `N`. Bindings have a `static` for
/// each.
///
/// Each device has one instance, which starts with the variable's initial value, or zeros. Reads,
/// writes and the kernels that use it take turns in the order in which they were called, on
/// whichever stream.
///
/// ```
/// # use cuf_sys::__private::*;
/// # static TABLE: Variable = Variable {
/// #     name: Text::new("coef"), symbol: Text::new("coef"), kind: VariableKind::Constant,
/// #     bytes: 16, initial: List::new(&[]), host: None,
/// # };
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
        // SAFETY: the elements are plain data, and fill the variable exactly.
        unsafe { instance.set(&stream.queue, address_of(values.as_ptr()), size_of_val(values)) }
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
    pub variable: &'static Variable,
    /// What was last copied from `Variable::host`.
    in_step: Mutex<Vec<u8>>,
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
    pub(crate) fn new(variable: &'static Variable, queue: &Arc<Queue>) -> Result<Self> {
        let managed = variable.kind == VariableKind::Managed;
        let space = if managed { Space::Managed } else { Space::Device };
        let buffer = Buffer::unset(queue.device, space, variable.bytes)?;
        buffer.memory.declare(Purpose::Variable);
        let instance =
            Self { buffer, variable, in_step: Mutex::default(), copies: RwLock::default() };
        instance.initialize(queue)?;
        Ok(instance)
    }

    /// Gives it its initial value.
    pub(crate) fn initialize(&self, queue: &Arc<Queue>) -> Result<()> {
        let initial = &*self.variable.initial;
        lock(&self.in_step).clear();
        // SAFETY: no more of the initial value is copied than the variable holds.
        unsafe {
            self.set(queue, address_of(initial.as_ptr()), initial.len().min(self.variable.bytes))
        }
    }

    /// If it is the copy of a host variable, such as the descriptor of a module's device allocatable,
    /// and that has changed, copies it again.
    ///
    /// Every launch does this for the variables that its kernel reaches, so it does not matter which
    /// statement made the change, or through what dummy argument.
    pub(crate) fn keep_in_step(&self, queue: &Arc<Queue>) -> Result<()> {
        let Some(host) = self.variable.host else { return Ok(()) };
        // SAFETY: the table names a static variable of this size.
        let now = unsafe { slice::from_raw_parts(host.as_ptr(), self.variable.bytes) };
        let mut copied = lock(&self.in_step);
        if *copied != now {
            // SAFETY: as above.
            unsafe { self.set(queue, address_of(now.as_ptr()), now.len()) }?;
            now.clone_into(&mut copied);
        }
        Ok(())
    }

    /// Queues `work`, which changes it and may read `source`, and then brings its copies up to date.
    pub(crate) fn change(
        &self,
        queue: &Arc<Queue>,
        source: Option<Access<'_>>,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (copies, address) = (self.exclusive(), self.buffer.memory.address());
        let accesses: SmallVec<[_; 2]> =
            source.into_iter().chain([self.buffer.whole(true)]).collect();
        queue.submit(&accesses, |_| {
            work()?;
            // SAFETY: the instance and each copy hold that many bytes, and are never freed.
            copies
                .iter()
                .try_for_each(|&to| unsafe { queue.copy(to, address, self.variable.bytes) })
        })
    }

    /// Sets its first `bytes` from the host and the rest to zero, and waits.
    ///
    /// # Safety
    ///
    /// `from` must have that many bytes, and the variable at least as many.
    unsafe fn set(&self, queue: &Arc<Queue>, from: u64, bytes: usize) -> Result<()> {
        let to = self.buffer.memory.address();
        // SAFETY: as the caller promised, and we wait for the copy.
        let work = || unsafe {
            queue.copy(to, from, bytes)?;
            queue.zero(to + bytes as u64, self.variable.bytes - bytes)
        };
        self.change(queue, None, work).and(queue.wait())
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

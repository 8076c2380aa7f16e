//! One call of a host procedure: the device arrays and handles that it is lent, and what it waits for.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::{Arc, Mutex, OnceLock};

use cuf_abi::{CUF_ALLOCATOR_DEVICE, CUF_ALLOCATOR_MANAGED};
use smallvec::SmallVec;

use super::call::{Described, Lent, Scalar};
use super::handle::Value;
use crate::argument::{Form, Operand};
use crate::buffer::{Access, Owner};
use crate::error::bail;
use crate::layout::{Layout, Region};
use crate::memory::{Space, pointer_to};
use crate::queue::Queue;
use crate::{
    Contiguous, ContiguousMut, Device, Element, Result, Stream, Strided, StridedMut, cuda, lock,
};

/// The [`Needs::home`] of all libraries that export or import modules, which may reach each other's variables.
pub static HOME: OnceLock<Device> = OnceLock::new();

/// What a procedure reaches, as far as that decides how it is run.
#[derive(Clone, Copy)]
pub struct Needs {
    /// Static variables. It runs alone among such procedures, and its work has finished when it returns.
    pub state: bool,
    /// Managed memory, which the host may touch at once. Earlier work has finished when it starts.
    pub managed: bool,
    /// The device on which its library's static variables may have been allocated.
    pub home: Option<&'static OnceLock<Device>>,
}

/// A call whose arguments are being given. `None` is an absent optional argument.
pub struct Call<'a> {
    pub(super) queue: Option<&'a Arc<Queue>>,
    needs: Needs,
    accesses: SmallVec<[Access<'a>; 8]>,
}

/// What a `device` or `managed` dummy asks of its array.
#[derive(Clone, Copy)]
pub struct Dummy {
    /// Its name.
    pub name: &'static str,
    /// How the array travels.
    pub form: Form,
    /// Whether it is `managed`.
    pub managed: bool,
}

macro_rules! array_arguments {
    ($flat:ident($contiguous:ident), $shaped:ident($strided:ident), $operand:ident $($mut:tt)?) => {
        /// Gives a scalar, or an explicit-shape or assumed-size array, on the device.
        pub fn $flat<T: Element, const N: usize>(
            &mut self,
            dummy: Dummy,
            array: Option<&'a $($mut)? (impl $contiguous<T, N> + ?Sized)>,
        ) -> Result<Lent<'a>> {
            let region = array.map(|array| self.array(dummy, array.$operand())).transpose()?;
            let (address, bytes) = region.map_or((0, 0), |it| (it.address, it.len() * it.item));
            Ok(Lent::new(pointer_to(address), bytes))
        }

        /// Gives an assumed-shape array on the device. `code` is a `CufTypeCode`.
        pub fn $shaped<T: Element, const N: usize>(
            &mut self,
            dummy: Dummy,
            array: Option<&'a $($mut)? (impl $strided<T, N> + ?Sized)>,
            code: i8,
        ) -> Result<Scalar<Described<N>>> {
            let region = array.map(|array| self.array(dummy, array.$operand())).transpose()?;
            let allocator = if dummy.managed { CUF_ALLOCATOR_MANAGED } else { CUF_ALLOCATOR_DEVICE };
            Ok(Scalar(region.map(|Region { address, item, dims }| {
                let layout = Layout { address, item, dims: std::array::from_fn(|axis| dims[axis]) };
                Described::new(&layout, code).allocated_by(allocator)
            })))
        }
    };
}

impl<'a> Call<'a> {
    /// Starts a call. A procedure that may use a device has a stream, which stands in for stream 0.
    pub fn new(stream: Option<&'a Stream>, needs: Needs) -> Self {
        Self::on(stream.map(|stream| &stream.queue), needs)
    }

    pub(super) fn on(queue: Option<&'a Arc<Queue>>, needs: Needs) -> Self {
        Self { queue, needs, accesses: SmallVec::new() }
    }

    /// The same call, which may now be lent what lives less long.
    pub(super) fn narrowed<'b>(self) -> Call<'b>
    where
        'a: 'b,
    {
        let mut call = Call::on(self.queue, self.needs);
        self.accesses.into_iter().for_each(|access| call.accesses.push(access));
        call
    }

    array_arguments!(flat(Contiguous), shaped(Strided), operand);
    array_arguments!(flat_mut(ContiguousMut), shaped_mut(StridedMut), operand_mut mut);

    /// Gives a handle to a `type` dummy.
    pub fn object(&mut self, name: &str, given: Option<Lend<'a>>) -> Result<Lent<'a>> {
        let address = given.map(|given| self.handle(name, given)).transpose()?;
        Ok(Lent::new(address.unwrap_or_default(), 0))
    }

    /// Gives a handle to a `class` dummy.
    pub fn class(&mut self, name: &str, given: Option<Lend<'a>>) -> Result<Scalar<Described<0>>> {
        let describe = |given| self.handle(name, given).map(|_| given.value.describe());
        given.map(describe).transpose().map(Scalar)
    }

    /// Runs the procedure. Work that it queued outside the caller's stream has finished when it returns.
    pub fn run<T>(self, entry: impl FnOnce() -> T) -> Result<T> {
        /// One for all libraries, so that callbacks from one into another cannot deadlock.
        static STATE: Mutex<()> = Mutex::new(());
        thread_local!(static HOLDS_STATE: Cell<bool> = const { Cell::new(false) });

        self.prepare()?;
        let turn = (self.needs.state && !HOLDS_STATE.replace(true)).then(|| lock(&STATE));
        // Nothing unwinds out of Fortran, or out of an `extern "C"` callback.
        let result = cuda::within_call(self.queue, &self.accesses, entry);
        if turn.is_some() {
            HOLDS_STATE.set(false);
        }
        // Nothing else would order that work with the next call's, which may be on another stream.
        let waited = self.queue.filter(|_| self.needs.state).map_or(Ok(()), |it| it.synchronize());
        result.and_then(|value| waited.map(|()| value))
    }

    fn prepare(&self) -> Result<()> {
        let Some(queue) = self.queue else { return Ok(()) };
        let (device, home) = (queue.device, self.needs.home);
        if let Some(home) = home.map(|home| *home.get_or_init(|| device)).filter(|it| *it != device)
        {
            bail!(
                WrongDevice,
                "the library's allocatable variables are on {home}, but the stream is on {device}"
            );
        }
        if self.needs.managed {
            self.accesses.iter().try_for_each(|access| access.settle(queue))?;
            queue.synchronize()?;
        }
        Ok(())
    }

    fn array(&mut self, dummy: Dummy, operand: Operand<'a>) -> Result<Region> {
        let queue = self.queue.expect("a procedure with device dummies is given a stream");
        let check = || {
            operand.expect(dummy.form, queue.device)?;
            let on_host =
                matches!(operand.access.owner, Owner::Buffer(it) if it.space != Space::Device);
            if dummy.managed && !on_host {
                bail!(Shape, "it is declared `managed`, but the array is in device memory");
            }
            Ok(())
        };
        check().map_err(|error| error.context(format_args!("argument `{}`", dummy.name)))?;
        self.accesses.push(operand.access);
        Ok(operand.region)
    }

    fn handle(&mut self, name: &str, Lend { value, writes }: Lend<'a>) -> Result<*mut c_void> {
        for (storage, queue) in value.storages().iter().filter_map(|it| Some(it).zip(self.queue)) {
            let access = storage.buffer.whole(writes);
            let refuse = |error: crate::Error| error.context(format_args!("argument `{name}`"));
            access.expect_device(queue.device).map_err(refuse)?;
            self.accesses.push(access);
        }
        Ok(value.address())
    }
}

/// A handle's value, borrowed for a call.
#[derive(Clone, Copy)]
pub struct Lend<'a> {
    pub(super) value: &'a Value,
    pub(super) writes: bool,
}

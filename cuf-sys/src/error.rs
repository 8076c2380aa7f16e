//! The one error type. It holds finished text, so showing it never calls the driver.

use std::fmt;

use crate::Fault;

/// The result of anything in this crate, and of generated bindings.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. `Debug` prints the same sentence as `Display`.
///
/// ```
/// # use cuf_sys::{Device, ErrorKind};
/// let x = Device::best()?.stream()?.zeros::<f32>(6)?;
/// let error = x.reshape([4, 2]).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Shape);
/// assert_eq!(error.to_string(), "shape [4, 2] has 8 elements, but there are 6");
/// # Ok::<(), cuf_sys::Error>(())
/// ```
#[derive(Clone)]
pub struct Error(Box<Cause>, Option<u32>);

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An environment variable has a value that makes no sense.
    Environment,
    /// The device asked for is not there, or cannot do what was asked.
    Unavailable,
    /// The CUDA driver is broken, or a call to it failed.
    Driver,
    /// Memory ran out, or a size is too large to count.
    OutOfMemory,
    /// A launch's grid, block, shared memory or stack is beyond the limits.
    Launch,
    /// A shape, range or length does not fit, or a view is not contiguous where it must be.
    Shape,
    /// An array or event belongs to another device.
    WrongDevice,
    /// A check in Fortran code failed: see [`Error::fault`].
    Fault,
    /// The simulator found a race, a bad access, a use of unset data or a barrier that cannot
    /// complete. The text is its report.
    Sanitizer,
}

#[derive(Clone)]
enum Cause {
    Message(ErrorKind, String),
    Fault(Fault),
}

impl Error {
    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        match *self.0 {
            Cause::Message(kind, _) => kind,
            Cause::Fault(_) => ErrorKind::Fault,
        }
    }

    /// The details, if a check in Fortran code failed.
    pub fn fault(&self) -> Option<&Fault> {
        match &*self.0 {
            Cause::Message(..) => None,
            Cause::Fault(fault) => Some(fault),
        }
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Cause::Message(kind, message.into())), None)
    }

    /// Gives it the number that CUDA has for it.
    pub(crate) fn with_code(self, code: u32) -> Self {
        Self(self.0, Some(code))
    }

    /// The number that CUDA has for it, where its kind does not tell.
    pub(crate) fn code(&self) -> Option<u32> {
        self.1
    }

    /// Says what was being done, unless the error is about earlier work and names its own place.
    pub(crate) fn context(mut self, context: impl fmt::Display) -> Self {
        if let Cause::Message(kind, message) = &mut *self.0
            && *kind != ErrorKind::Sanitizer
        {
            *message = format!("{context}: {message}");
        }
        self
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self(Box::new(Cause::Fault(fault)), None)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Cause::Message(_, message) => f.write_str(message),
            Cause::Fault(fault) => fmt::Display::fmt(fault, f),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Returns an error of the named kind, with a formatted message.
macro_rules! bail {
    ($kind:ident, $($message:tt)*) => {
        return Err($crate::Error::new($crate::ErrorKind::$kind, format!($($message)*)))
    };
}
pub(crate) use bail;

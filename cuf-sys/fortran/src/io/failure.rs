//! What goes wrong in a statement, with gfortran's `iostat` values and `iomsg` texts.

use std::io;

pub(super) const END: i32 = -1;
pub(super) const END_OF_RECORD: i32 = -2;
const SYSTEM: i32 = 5000;
pub(super) const CONFLICT: i32 = 5001;
pub(super) const BAD_OPTION: i32 = 5002;
pub(super) const MISSING_OPTION: i32 = 5003;
pub(super) const BAD_UNIT: i32 = 5005;
pub(super) const FORMAT: i32 = 5006;
pub(super) const BAD_ACTION: i32 = 5007;
pub(super) const BAD_VALUE: i32 = 5010;
pub(super) const OVERFLOW: i32 = 5011;
pub(super) const RECURSIVE: i32 = 5012;
pub(super) const DIRECT_OVERRUN: i32 = 5015;
pub(super) const SHORT_RECORD: i32 = 5016;
pub(super) const CORRUPT: i32 = 5017;
pub(super) const INQUIRE_INTERNAL: i32 = 5018;

pub(super) type Result<T = ()> = std::result::Result<T, Failure>;

/// An error, or the end of a file or record. It is boxed so that a result is passed in a register.
#[derive(Debug)]
pub(super) struct Failure(pub(super) Box<Report>);

#[derive(Debug)]
pub(super) struct Report {
    pub(super) status: i32,
    pub(super) message: String,
}

impl std::ops::Deref for Failure {
    type Target = Report;

    fn deref(&self) -> &Report {
        &self.0
    }
}

impl Failure {
    #[cold]
    pub(super) fn new(status: i32, message: impl Into<String>) -> Self {
        Self(Box::new(Report { status, message: message.into() }))
    }

    pub(super) fn end() -> Self {
        Self::new(END, "End of file")
    }

    pub(super) fn end_of_record() -> Self {
        Self::new(END_OF_RECORD, "End of record")
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        let text = error.to_string();
        Self::new(
            error.raw_os_error().unwrap_or(SYSTEM),
            text.split(" (os error").next().unwrap_or(&text),
        )
    }
}

pub(super) fn fail<T>(status: i32, message: impl Into<String>) -> Result<T> {
    Err(Failure::new(status, message))
}

/// Fails with the message of the first rule that is broken.
#[inline(always)]
pub(super) fn refuse(status: i32, rules: &[(bool, &str)]) -> Result {
    for &(broken, message) in rules {
        if broken {
            return fail(status, message);
        }
    }
    Ok(())
}

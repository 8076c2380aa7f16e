//! How reports count threads and spell names. A client may choose both, to suit its language.

use std::ffi::{CStr, CString, c_char};

/// Given a name in the PTX, writes the source's name as a C string of at most `room` bytes.
pub type Demangler = unsafe extern "C" fn(name: *const c_char, buffer: *mut c_char, room: usize);

const MAX_NAME_BYTES: usize = 1024;

#[derive(Default)]
pub struct Style {
    /// The number of the first thread, block and lane.
    pub first_index: u32,
    pub demangler: Option<Demangler>,
}

impl Style {
    /// Respells the names in a report, which are what it has between backticks.
    pub fn respell(&self, report: &str) -> String {
        let pieces = report.split('`').zip([false, true].into_iter().cycle());
        let pieces = pieces.map(|(piece, is_name)| {
            is_name.then(|| self.demangle(piece)).flatten().unwrap_or_else(|| piece.into())
        });
        pieces.collect::<Vec<_>>().join("`")
    }

    fn demangle(&self, name: &str) -> Option<String> {
        let (demangler, name) = (self.demangler?, CString::new(name).ok()?);
        let mut buffer = [0u8; MAX_NAME_BYTES];
        // SAFETY: the client vouched for the function, and the buffer has the room that it is told.
        unsafe { demangler(name.as_ptr(), buffer.as_mut_ptr().cast(), buffer.len()) };
        let spelled = CStr::from_bytes_until_nul(&buffer).ok().filter(|name| !name.is_empty())?;
        Some(spelled.to_string_lossy().into_owned())
    }
}

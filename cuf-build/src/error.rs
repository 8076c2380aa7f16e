//! The one error type of the public API.

use std::fmt;
use std::path::Path;

use cuf_driver::Message;

/// Why a build failed. It displays as a whole report: every diagnostic, then a line that sums up.
pub struct Error {
    diagnostics: String,
    summary: String,
}

impl Error {
    pub(crate) fn new(summary: impl Into<String>) -> Error {
        Error { diagnostics: String::new(), summary: summary.into() }
    }

    pub(crate) fn file(verb: &str, path: &Path, cause: impl fmt::Display) -> Error {
        Error::new(format!("cannot {verb} `{}`: {cause}", path.display()))
    }

    pub(crate) fn diagnostics(library: &str, messages: &[Message]) -> Error {
        let diagnostics =
            messages.iter().map(|message| format!("{}\n\n", message.plain.trim_end()));
        let errors = crate::tool::previous_errors(messages);
        let summary = format!("could not compile the Fortran library `{library}` due to {errors}");
        Error { diagnostics: diagnostics.collect(), summary }
    }

    /// The report's last part, without the word `error`.
    #[doc(hidden)]
    pub fn summary(&self) -> &str {
        &self.summary
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}error: {}", self.diagnostics, self.summary)
    }
}

/// The same as `Display`, since this is what `?` in a build script's `main` prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// In place of `From`, which would put the driver's type in the public API.
pub(crate) fn driver(error: cuf_driver::Error) -> Error {
    Error::new(error.to_string())
}

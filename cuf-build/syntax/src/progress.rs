//! The line that each thread is working on, which an internal error names.

use std::cell::RefCell;
use std::sync::Arc;

use crate::{SourceMap, Span};

thread_local!(static PLACE: RefCell<Option<(Arc<str>, usize)>> = const { RefCell::new(None) });

impl SourceMap {
    /// Notes that this thread has come to `span`.
    pub fn reach(&self, span: Span) {
        PLACE.set(Some((self.name(span.file), self.line(span))));
    }
}

/// The `FILE:LINE` that this thread came to last, which is then forgotten.
pub fn take_place() -> Option<String> {
    PLACE.take().map(|(file, line)| format!("{file}:{line}"))
}

//! The procedure that each thread is working on, whose line an internal error names.

use std::cell::Cell;
use std::sync::Arc;

use crate::Loc;

thread_local!(static PLACE: Cell<Option<String>> = const { Cell::new(None) });

/// While it lives, a panic is put down to one line of source.
pub struct Working(Option<(Arc<str>, u32)>);

impl Working {
    /// `files` is the table that `loc` refers to.
    pub fn at(files: &[Arc<str>], loc: Loc) -> Working {
        let file = files.get(loc.file as usize).filter(|_| loc != Loc::NONE);
        Working(file.map(|file| (file.clone(), loc.line)))
    }
}

impl Drop for Working {
    fn drop(&mut self) {
        if let Some((file, line)) = self.0.as_ref().filter(|_| std::thread::panicking()) {
            // The innermost is dropped first.
            PLACE.set(PLACE.take().or_else(|| Some(format!("{file}:{line}"))));
        }
    }
}

/// The `FILE:LINE` that this thread's panic was put down to, which is then forgotten.
pub fn take_place() -> Option<String> {
    PLACE.take()
}

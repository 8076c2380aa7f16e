//! One I/O statement from its start to its end, and how its outcome reaches the program.

use std::ffi::c_char;

use cuf_abi::*;

use super::failure::{BAD_OPTION, BAD_UNIT, END, END_OF_RECORD, Report, Result, fail};
use super::namelist::Object;
use super::specifiers::Specifiers;
use super::table::{self, Claim};
use super::transfer::{Items, Transfer};
use super::{inquire, open, position};
use crate::c_text;

pub(super) struct Statement {
    kind: CufIoStatement,
    branches: CufIoBranch,
    file: *const c_char,
    line: u32,
    pub(super) specifiers: Specifiers,
    pub(super) objects: Vec<Object>,
    claim: Option<Claim>,
    transfer: Option<Transfer>,
    /// The size of the items of an `inquire`.
    measured: i64,
    outcome: Result,
    /// The item that it failed at.
    variable: String,
}

impl Statement {
    /// One that has not begun.
    pub(super) fn idle() -> Self {
        Self {
            kind: CUF_IO_WAIT,
            branches: 0,
            file: std::ptr::null(),
            line: 0,
            specifiers: Specifiers::new(""),
            objects: Vec::new(),
            claim: None,
            transfer: None,
            measured: 0,
            outcome: Ok(()),
            variable: String::new(),
        }
    }

    /// # Safety
    /// `file` is null, or a C string that lasts until the statement ends.
    pub(super) unsafe fn begin(
        &mut self,
        kind: CufIoStatement,
        branches: CufIoBranch,
        file: *const c_char,
        line: u32,
    ) {
        (self.kind, self.branches, self.file, self.line) = (kind, branches, file, line);
        self.specifiers.restart(match kind {
            CUF_IO_OPEN => "OPEN",
            CUF_IO_CLOSE => "CLOSE",
            _ => "data transfer",
        });
    }

    /// Lets go of its unit, and is idle again.
    pub(super) fn clear(&mut self) {
        self.transfer = None;
        self.claim = None;
        self.outcome = Ok(());
        self.measured = 0;
        self.objects.clear();
        self.variable.clear();
    }

    /// Gives whether the statement can go on.
    #[inline]
    pub(super) fn items(&mut self, items: Items, name: impl FnOnce() -> String) -> bool {
        if self.kind == CUF_IO_INQUIRE {
            self.measured += (items.bytes * items.count) as i64;
            return true;
        }
        self.begin_transfer();
        if let (Ok(()), Some(transfer)) = (&self.outcome, &mut self.transfer) {
            let Err(failure) = transfer.items(self.claim.as_ref(), items) else { return true };
            (self.outcome, self.variable) = (Err(failure), name());
        }
        false
    }

    /// Ends a statement whose list met a fault. The unit is left whole, and nothing is reported.
    pub(super) fn abandon(&mut self) {
        if let Some(transfer) = &mut self.transfer {
            _ = transfer.end(&Specifiers::new(""), self.claim.as_ref(), &[], fail(BAD_OPTION, ""));
        }
    }

    pub(super) fn end(&mut self) -> CufIoBranch {
        let outcome = self.perform();
        self.specifiers.set_integer(
            "iostat",
            outcome.as_ref().map_or_else(|failure| failure.status.into(), |()| 0),
        );
        let Err(Report { status, message }) = outcome.map_err(|failure| *failure.0) else {
            return 0;
        };
        self.specifiers.set_text("iomsg", &message);
        // A record that is too short to write in has the status of an end, but is an error.
        let branch = match status {
            END if self.kind == CUF_IO_READ => CUF_IO_END,
            END_OF_RECORD if self.kind == CUF_IO_READ => CUF_IO_EOR,
            _ => CUF_IO_ERR,
        };
        if self.branches & branch == 0 && !self.specifiers.has("iostat") {
            let message = self.explain(&message);
            self.claim = None;
            // SAFETY: `begin` was promised that it is null or a C string.
            let file = unsafe { c_text(self.file) };
            crate::raise(CUF_FAULT_IO, &file, self.line, &self.variable, message);
        }
        branch
    }

    #[inline]
    fn begin_transfer(&mut self) {
        if self.transfer.is_none() && self.outcome.is_ok() {
            _ = self.new_transfer().map_err(|failure| self.outcome = Err(failure));
        }
    }

    #[inline(never)]
    fn new_transfer(&mut self) -> Result {
        let writing = self.kind == CUF_IO_WRITE;
        if self.specifiers.internal_file().is_none() {
            let number = self.specifiers.unit()?.unwrap_or(if writing {
                table::OUTPUT
            } else {
                table::INPUT
            });
            self.claim = Some(open::claim_or_open(number)?);
        }
        Transfer::begin(&mut self.transfer, &self.specifiers, self.claim.as_ref(), writing)
    }

    fn perform(&mut self) -> Result {
        match self.kind {
            CUF_IO_READ | CUF_IO_WRITE => {
                self.begin_transfer();
                let so_far = std::mem::replace(&mut self.outcome, Ok(()));
                let Some(transfer) = &mut self.transfer else { return so_far };
                transfer.end(&self.specifiers, self.claim.as_ref(), &self.objects, so_far)
            }
            CUF_IO_OPEN => open::open(&self.specifiers),
            CUF_IO_INQUIRE if self.specifiers.has("iolength") => {
                self.specifiers.set_integer("iolength", self.measured);
                Ok(())
            }
            CUF_IO_INQUIRE => inquire::inquire(&self.specifiers),
            _ => self.act_on_unit(),
        }
    }

    fn act_on_unit(&mut self) -> Result {
        let number = self.specifiers.unit()?.unwrap_or(table::OUTPUT);
        self.claim = if self.kind == CUF_IO_ENDFILE {
            Some(open::claim_or_open(number)?)
        } else {
            table::claim(number)
        };
        let (claim, motion): (_, fn(&mut _) -> Result) = match (self.kind, &self.claim) {
            (CUF_IO_CLOSE, claim) => return open::close(&self.specifiers, claim.as_ref()),
            (CUF_IO_FLUSH, Some(claim)) => return claim.flush(false),
            (CUF_IO_FLUSH, None) => {
                return fail(-BAD_UNIT, "Specified UNIT in FLUSH is not connected");
            }
            (CUF_IO_BACKSPACE, None) => return fail(BAD_UNIT, "Unattached unit"),
            (CUF_IO_BACKSPACE, Some(claim)) => (claim, position::backspace),
            (CUF_IO_ENDFILE, Some(claim)) => (claim, position::endfile),
            (CUF_IO_REWIND, Some(claim)) => (claim, position::rewind),
            // Every transfer is over when its statement is, so `wait` has nothing to wait for.
            _ => return Ok(()),
        };
        claim.alone()?;
        motion(&mut claim.unit_to_write())
    }

    /// A failure's message, with what the statement was doing.
    fn explain(&self, message: &str) -> String {
        let (verb, preposition) = match self.kind {
            CUF_IO_READ => ("read", " from"),
            CUF_IO_WRITE => ("write", " to"),
            CUF_IO_OPEN => ("open", ""),
            CUF_IO_CLOSE => ("close", ""),
            CUF_IO_INQUIRE => ("inquire", " about"),
            CUF_IO_BACKSPACE => ("backspace", ""),
            CUF_IO_ENDFILE => ("end", ""),
            CUF_IO_REWIND => ("rewind", ""),
            CUF_IO_FLUSH => ("flush", ""),
            _ => ("wait", " for"),
        };
        let item = match self.specifiers.text("nml") {
            Some(group) => format!(" namelist `{}`", String::from_utf8_lossy(group)),
            None if self.variable.is_empty() => String::new(),
            None => format!(" `{}`", self.variable),
        };
        let unit = match (&self.claim, self.specifiers.integer("unit")) {
            (Some(claim), _) => claim.describe(),
            _ if self.specifiers.internal_file().is_some() => "an internal file".to_owned(),
            (None, Some(number)) => format!("unit {number}"),
            (None, None) => "a unit".to_owned(),
        };
        format!("cannot {verb}{item}{preposition} {unit}: {message}")
    }
}

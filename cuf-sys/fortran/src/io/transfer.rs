//! `read` and `write`: checks the specifiers against the unit, positions it, and hands each item to
//! the kind of transfer that they chose.

use std::{mem, slice};

use super::failure::{
    BAD_ACTION, BAD_OPTION, BAD_UNIT, CONFLICT, END, MISSING_OPTION, Result, fail, refuse,
};
use super::formatted::Control;
use super::list_input::ListReader;
use super::list_output::{ListWriter, Value};
use super::namelist::{self, Object};
use super::record::{InternalFile, Line, Medium, Records};
use super::specifiers::{Access, Action, Advance, Modes, Specifiers};
use super::table::Claim;
use super::unformatted::Record;
use super::unit::{Place, Unit};
use crate::{Element, Type};

/// Elements that are evenly spaced.
#[derive(Clone, Copy)]
pub(super) struct Items {
    pub(super) first: *mut u8,
    pub(super) code: i32,
    pub(super) bytes: usize,
    pub(super) count: usize,
    pub(super) stride: isize,
}

/// A data transfer statement that has begun.
pub(super) struct Transfer {
    writing: bool,
    internal: Option<InternalFile>,
    /// Its own, so that a `write` within its list does not break into its record.
    line: Line,
    method: Method,
}

enum Method {
    Formatted(Control),
    ListInput(ListReader),
    ListOutput(ListWriter, Vec<u8>),
    Namelist(Modes),
    Unformatted(Record),
}

#[inline(always)]
fn is_formatted(specifiers: &Specifiers) -> bool {
    specifiers.has("list") || specifiers.has("fmt") || specifiers.has("nml")
}

impl Items {
    fn addresses(self) -> impl Iterator<Item = *mut u8> {
        (0..self.count)
            .map(move |position| self.first.wrapping_offset(position as isize * self.stride))
    }

    fn elements(self) -> impl Iterator<Item = Element> {
        // SAFETY: `cuf_io_item` was given these elements to transfer.
        self.addresses().map(move |address| unsafe {
            Element::new(address.cast(), self.code, self.bytes as i64)
        })
    }

    /// The same bytes, as one element if they have no gaps.
    fn joined(self) -> Self {
        if self.stride == self.bytes as isize {
            Self { bytes: self.bytes * self.count, count: 1, ..self }
        } else {
            self
        }
    }

    /// The size of what a change of byte order reverses.
    fn word(self) -> usize {
        match Type::of(self.code) {
            Type::Text => 1,
            Type::Complex => self.bytes / 2,
            _ => self.bytes,
        }
    }
}

impl Transfer {
    /// Begins one in `slot`, since it is too large to move for each record. With no claim, the file is internal.
    #[inline(always)]
    pub(super) fn begin(
        slot: &mut Option<Self>,
        specifiers: &Specifiers,
        claim: Option<&Claim>,
        writing: bool,
    ) -> Result {
        let mut unit = claim.map(|claim| claim.unit_for(writing));
        if let Some((unit, claim)) = unit.as_deref_mut().zip(claim)
            && !is_formatted(specifiers)
        {
            prepare(specifiers, claim, unit, writing)?;
            let record =
                Record::begin(unit, writing).inspect_err(|failure| note(unit, failure.status))?;
            let method = Method::Unformatted(record);
            *slot = Some(Self { writing, internal: None, line: Line::default(), method });
            return Ok(());
        }
        let advancing = specifiers.choice()? != Some(Advance::No);
        let modes =
            unit.as_ref().map_or_else(Modes::default, |unit| unit.modes).with(specifiers)?;
        let method = match specifiers.get("fmt") {
            Some(text) => Method::Formatted(Control::new(text.text(), modes, writing, advancing)?),
            None if specifiers.has("nml") => Method::Namelist(modes),
            None if writing => Method::ListOutput(ListWriter::new(modes), Vec::with_capacity(64)),
            None => Method::ListInput(ListReader::new(modes, false)),
        };
        let line = match unit.as_deref_mut().zip(claim) {
            Some((unit, claim)) => {
                prepare(specifiers, claim, unit, writing)?;
                mem::take(&mut unit.line)
            }
            None => Line::default(),
        };
        let internal =
            specifiers.internal_file().map(|(text, records)| InternalFile::new(text, records));
        *slot = Some(Self { writing, internal, line, method });
        Ok(())
    }

    /// The method, and its way to the file, for the length of `work`.
    #[inline(always)]
    fn with<T>(
        &mut self,
        claim: Option<&Claim>,
        work: impl FnOnce(&mut Method, &mut Records<'_>) -> Result<T>,
    ) -> Result<T> {
        let mut unit = claim.map(|claim| claim.unit_for(self.writing));
        let medium = match (&mut self.internal, unit.as_deref_mut()) {
            (Some(file), _) => Medium::Internal(file),
            (None, Some(unit)) => Medium::External(unit),
            (None, None) => return fail(BAD_UNIT, "Unattached unit"),
        };
        work(&mut self.method, &mut Records { line: &mut self.line, medium })
    }

    #[inline]
    pub(super) fn items(&mut self, claim: Option<&Claim>, items: Items) -> Result {
        let (Method::Unformatted(record), Some(claim)) = (&mut self.method, claim) else {
            return self.items_as_text(claim, &items);
        };
        if items.bytes == 0 || items.count == 0 {
            return Ok(());
        }
        let (word, runs) = (items.word(), items.joined());
        let unit = &mut *claim.unit_for(self.writing);
        for run in runs.addresses() {
            // SAFETY: `cuf_io_item` was given these bytes. Those of a `read` are a variable's, and
            // nothing else uses them meanwhile.
            unsafe {
                match self.writing {
                    true => record.write(unit, slice::from_raw_parts(run, runs.bytes), word)?,
                    false => record.read(unit, slice::from_raw_parts_mut(run, runs.bytes), word)?,
                }
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn items_as_text(&mut self, claim: Option<&Claim>, items: &Items) -> Result {
        self.with(claim, |method, records| match method {
            Method::Formatted(control) => {
                items.elements().try_for_each(|item| control.transfer(records, item))
            }
            Method::ListInput(list) => {
                items.elements().try_for_each(|item| list.read(records, item))
            }
            Method::ListOutput(list, text) => items.elements().try_for_each(|item| {
                text.clear();
                list.write(text, Value::of(&item));
                records.put(text)
            }),
            Method::Unformatted(_) | Method::Namelist(_) => Ok(()),
        })
    }

    /// Ends the statement, which has gone as `so_far` says.
    pub(super) fn end(
        &mut self,
        specifiers: &Specifiers,
        claim: Option<&Claim>,
        objects: &[Object],
        so_far: Result,
    ) -> Result {
        let writing = self.writing;
        self.with(claim, |method, records| {
            let outcome = match so_far {
                Ok(()) => method.finish(records, specifiers, objects, writing),
                Err(failure) => {
                    method.salvage(records, writing);
                    Err(failure)
                }
            };
            let outcome = outcome.map_err(|failure| records.explain(failure));
            let mut pauses = false;
            if let Method::Formatted(control) = method {
                specifiers.set_integer("size", control.size as i64);
                pauses = !control.advancing && outcome.is_ok();
            }
            specifiers.set_integer("id", 0);
            let Medium::External(unit) = &mut records.medium else { return outcome };
            if !matches!(method, Method::Unformatted(_)) {
                mem::swap(&mut unit.line, records.line);
                if !pauses {
                    unit.line.clear();
                }
            }
            let ends_stream = unit.access == Access::Stream && unit.formatted && !pauses;
            let was_last = unit.place == Place::AtEnd;
            unit.place = match (pauses, writing) {
                (true, true) => Place::Writing,
                (true, false) => Place::Reading,
                (false, true) if unit.access == Access::Sequential || ends_stream => Place::AtEnd,
                (false, _) => Place::BetweenRecords,
            };
            if let Err(failure) = &outcome
                && !matches!(method, Method::Namelist(_))
            {
                note(unit, failure.status);
            }
            if !writing {
                return outcome;
            }
            if ends_stream && !was_last {
                unit.channel.truncate()?;
            }
            outcome.and(unit.channel.end_statement().map_err(Into::into))
        })
    }
}

impl Method {
    fn finish(
        &mut self,
        records: &mut Records<'_>,
        specifiers: &Specifiers,
        objects: &[Object],
        writing: bool,
    ) -> Result {
        let group = specifiers.text("nml").unwrap_or_default();
        match (self, &mut records.medium) {
            (Self::Formatted(control), _) => control.finish(records),
            (Self::ListInput(_), _) => records.pass(),
            (Self::ListOutput(..), _) => records.send(),
            (Self::Namelist(modes), _) if writing => {
                namelist::write(records, group, objects, *modes)
            }
            (Self::Namelist(modes), _) => namelist::read(records, group, objects, *modes),
            (Self::Unformatted(record), Medium::External(unit)) => record.end(unit, writing),
            (Self::Unformatted(_), _) => Ok(()),
        }
    }

    /// Ends the record after a failure, so that the file is whole. A second failure adds nothing.
    fn salvage(&mut self, records: &mut Records<'_>, writing: bool) {
        _ = match (self, &mut records.medium) {
            (Self::Unformatted(record), Medium::External(unit)) => record.end(unit, writing),
            _ if writing && !records.line.text().is_empty() => records.send(),
            _ => Ok(()),
        };
    }
}

fn note(unit: &mut Unit, status: i32) {
    if status == END && unit.access == Access::Sequential {
        unit.place = Place::PastEnd;
    }
}

/// Checks that a unit suits a statement, and positions it.
#[inline(always)]
fn prepare(specifiers: &Specifiers, claim: &Claim, unit: &mut Unit, writing: bool) -> Result {
    if mem::take(&mut unit.formless) {
        unit.formatted = is_formatted(specifiers);
    }
    if !(writing
        && unit.formatted
        && unit.access == Access::Sequential
        && unit.place != Place::Reading)
    {
        claim.alone()?;
    }
    check(specifiers, unit, writing)?;
    position(specifiers, unit, writing)
}

#[inline(always)]
fn check(specifiers: &Specifiers, unit: &Unit, writing: bool) -> Result {
    refuse(
        BAD_ACTION,
        &[
            (!writing && unit.action == Action::Write, "Cannot read from file opened for WRITE"),
            (writing && unit.action == Action::Read, "Cannot write to file opened for READ"),
        ],
    )?;
    let (formatted, numbered) = (is_formatted(specifiers), specifiers.has("rec"));
    refuse(
        CONFLICT,
        &[
            (formatted && !unit.formatted, "Format present for UNFORMATTED data transfer"),
            (!formatted && unit.formatted, "Missing format for FORMATTED data transfer"),
            (
                numbered && unit.access == Access::Sequential,
                "Record number not allowed for sequential access data transfer",
            ),
            (
                numbered && unit.access == Access::Stream,
                "Record number not allowed for stream access data transfer",
            ),
            (
                unit.place == Place::PastEnd,
                "Sequential READ or WRITE not allowed after EOF marker, possibly use REWIND or BACKSPACE",
            ),
            (
                unit.access == Access::Direct && specifiers.has("advance"),
                "ADVANCE specification conflicts with sequential access",
            ),
        ],
    )?;
    refuse(
        MISSING_OPTION,
        &[(
            !numbered && unit.access == Access::Direct,
            "Direct access data transfer requires record number",
        )],
    )?;
    refuse(
        BAD_OPTION,
        &[(
            unit.access != Access::Stream && specifiers.has("pos"),
            "POS=specifier not allowed, Try OPEN with ACCESS='stream'",
        )],
    )
}

#[inline(always)]
fn position(specifiers: &Specifiers, unit: &mut Unit, writing: bool) -> Result {
    (unit.moved, unit.appending) = (true, false);
    if let Some(number) = specifiers.integer("rec") {
        refuse(BAD_OPTION, &[(number <= 0, "Record number must be positive")])?;
        let end = unit
            .record_length
            .and_then(|length| length.checked_mul(number as u64))
            .filter(|&end| end <= i64::MAX as u64);
        let start = end.zip(unit.record_length).map(|(end, length)| end - length);
        let Some(start) = start else { return fail(BAD_OPTION, "Record number too large") };
        refuse(
            BAD_OPTION,
            &[(!writing && !unit.channel.reaches(start)?, "Non-existing record number")],
        )?;
        return Ok(unit.channel.seek(start)?);
    }
    if let Some(position) = specifiers.integer("pos") {
        refuse(BAD_OPTION, &[(position <= 0, "POS=specifier must be positive")])?;
        unit.leave_record()?;
        unit.place = Place::BetweenRecords;
        return Ok(unit.channel.seek(position as u64 - 1)?);
    }
    match (writing, unit.place) {
        (false, Place::Writing) if unit.access == Access::Sequential => unit.end_record()?,
        (false, Place::Writing) | (true, Place::Reading) => unit.leave_record()?,
        _ => {}
    }
    if writing && unit.access == Access::Sequential && unit.place == Place::BetweenRecords {
        unit.channel.truncate()?;
        unit.place = Place::AtEnd;
    }
    Ok(())
}

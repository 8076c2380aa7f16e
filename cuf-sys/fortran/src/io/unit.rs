//! A connection to a file: what `open` settled, and where in the file the program is.

use super::channel::Channel;
use super::device::Device;
use super::failure::Result;
use super::record::Line;
use super::specifiers::{Access, Action, Asynchronous, Encoding, Modes};

pub(super) struct Unit {
    pub(super) channel: Channel,
    pub(super) access: Access,
    pub(super) action: Action,
    pub(super) asynchronous: Asynchronous,
    pub(super) encoding: Encoding,
    pub(super) formatted: bool,
    /// Whether no `open` chose the form, which is then that of the first transfer.
    pub(super) formless: bool,
    pub(super) modes: Modes,
    pub(super) record_length: Option<u64>,
    /// Whether unformatted data has the other byte order.
    pub(super) swapped: bool,
    pub(super) place: Place,
    /// Whether `open` or anything since has chosen a position.
    pub(super) moved: bool,
    /// Whether `open` chose the end, which in an empty file is also the start.
    pub(super) appending: bool,
    /// The record that a non-advancing statement left, and otherwise a buffer to use again.
    pub(super) line: Line,
}

/// Where a unit is, beyond its offset.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    BetweenRecords,
    /// In `line`, after a non-advancing `read`.
    Reading,
    /// In `line`, after a non-advancing `write`.
    Writing,
    /// After a record that is known to be the last.
    AtEnd,
    /// After the endfile record, which no file holds.
    PastEnd,
}

impl Unit {
    /// A formatted sequential unit.
    pub(super) fn new(device: Device, action: Action) -> Self {
        Self {
            channel: Channel::new(device),
            access: Access::Sequential,
            action,
            asynchronous: Asynchronous::No,
            encoding: Encoding::Default,
            formatted: true,
            formless: false,
            modes: Modes::default(),
            record_length: None,
            swapped: false,
            place: Place::BetweenRecords,
            moved: false,
            appending: false,
            line: Line::default(),
        }
    }

    /// The offset that the program has reached, though a whole line may have been read.
    pub(super) fn offset(&self) -> u64 {
        self.channel.offset() - if self.place == Place::Reading { self.line.unread() } else { 0 }
    }

    /// Forgets any current record, and stays at the same byte.
    pub(super) fn leave_record(&mut self) -> Result {
        match self.place {
            Place::Reading => self.channel.seek(self.offset())?,
            Place::Writing => self.channel.write(self.line.text())?,
            Place::BetweenRecords | Place::AtEnd | Place::PastEnd => return Ok(()),
        }
        self.line.clear();
        self.place = Place::BetweenRecords;
        Ok(())
    }

    /// Ends a record that a non-advancing `write` left open.
    pub(super) fn end_record(&mut self) -> Result {
        if self.place == Place::Writing {
            self.leave_record()?;
            self.channel.write(b"\n")?;
        }
        Ok(())
    }
}

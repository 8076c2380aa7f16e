//! Unformatted transfers.
//!
//! A sequential record is as gfortran writes it: one or more subrecords, each between two 4-byte
//! copies of its length. The first copy is negated if another subrecord follows, and the second if
//! one came before.

use super::failure::{CORRUPT, DIRECT_OVERRUN, Failure, Result, SHORT_RECORD, fail};
use super::specifiers::Access;
use super::unit::Unit;

const MARKER: u64 = 4;
const LONGEST_SUBRECORD: u64 = i32::MAX as u64 - 2 * MARKER;

/// The record that one statement reads or writes.
pub(super) struct Record {
    /// How many more bytes the record's length allows.
    room: u64,
    /// How much of the subrecord is still to be read, or has been written.
    count: u64,
    /// Whether a subrecord follows the one being read, or came before the one being written.
    joined: bool,
    longest: u64,
}

impl Record {
    #[inline(always)]
    pub(super) fn begin(unit: &mut Unit, writing: bool) -> Result<Self> {
        let room = unit.record_length.filter(|_| unit.access != Access::Stream).unwrap_or(u64::MAX);
        let mut record = Self { room, count: 0, joined: false, longest: LONGEST_SUBRECORD };
        if unit.access == Access::Sequential {
            if writing {
                write_marker(unit, 0, false)?;
            } else {
                (record.count, record.joined) = read_marker(unit)?.ok_or_else(Failure::end)?;
            }
        }
        Ok(record)
    }

    /// Writes numbers of `word` bytes each.
    #[inline(always)]
    pub(super) fn write(&mut self, unit: &mut Unit, bytes: &[u8], word: usize) -> Result {
        if !unit.swapped || word < 2 {
            return self.write_bytes(unit, bytes);
        }
        self.write_swapped(unit, bytes, word)
    }

    fn write_swapped(&mut self, unit: &mut Unit, bytes: &[u8], word: usize) -> Result {
        bytes.chunks(word << 10).try_for_each(|block| {
            let mut block = block.to_vec();
            block.chunks_mut(word).for_each(<[u8]>::reverse);
            self.write_bytes(unit, &block)
        })
    }

    #[inline(always)]
    fn write_bytes(&mut self, unit: &mut Unit, mut bytes: &[u8]) -> Result {
        self.room = self.room.checked_sub(bytes.len() as u64).ok_or_else(|| match unit.access {
            Access::Direct => {
                Failure::new(DIRECT_OVERRUN, "Write exceeds length of DIRECT access record")
            }
            _ => short_record(),
        })?;
        while unit.access == Access::Sequential && self.count + bytes.len() as u64 > self.longest {
            let (head, tail) = bytes.split_at((self.longest - self.count) as usize);
            unit.channel.write(head)?;
            self.count = self.longest;
            self.end_subrecord(unit, true)?;
            write_marker(unit, 0, false)?;
            bytes = tail;
        }
        self.count += bytes.len() as u64;
        Ok(unit.channel.write(bytes)?)
    }

    fn end_subrecord(&mut self, unit: &mut Unit, continued: bool) -> Result {
        let end = unit.channel.offset();
        unit.channel.seek(end.saturating_sub(self.count + MARKER))?;
        write_marker(unit, self.count, continued)?;
        unit.channel.seek(end)?;
        write_marker(unit, self.count, self.joined)?;
        (self.count, self.joined) = (0, true);
        Ok(())
    }

    #[inline]
    pub(super) fn end(&mut self, unit: &mut Unit, writing: bool) -> Result {
        if writing { self.end_writing(unit) } else { self.end_reading(unit) }
    }

    fn end_writing(&mut self, unit: &mut Unit) -> Result {
        match unit.access {
            Access::Sequential => self.end_subrecord(unit, false),
            Access::Direct => Ok(unit.channel.repeat(0, self.room)?),
            Access::Stream | Access::Append => Ok(()),
        }
    }

    /// Reads numbers of `word` bytes each.
    #[inline(always)]
    pub(super) fn read(&mut self, unit: &mut Unit, bytes: &mut [u8], word: usize) -> Result {
        if unit.access == Access::Sequential {
            self.read_subrecords(unit, bytes)?;
        } else {
            let length = (bytes.len() as u64).min(self.room) as usize;
            let count = unit.channel.read(&mut bytes[..length])?;
            self.room -= count as u64;
            if count < bytes.len() {
                return Err(if unit.access == Access::Stream {
                    Failure::end()
                } else {
                    short_record()
                });
            }
        }
        if unit.swapped && word > 1 {
            bytes.chunks_mut(word).for_each(<[u8]>::reverse);
        }
        Ok(())
    }

    #[inline(always)]
    fn read_subrecords(&mut self, unit: &mut Unit, mut bytes: &mut [u8]) -> Result {
        loop {
            let (head, tail) = bytes.split_at_mut((bytes.len() as u64).min(self.count) as usize);
            if unit.channel.read(head)? < head.len() {
                return corrupt();
            }
            self.count -= head.len() as u64;
            if tail.is_empty() {
                return Ok(());
            }
            if !self.joined {
                return Err(short_record());
            }
            self.skip_subrecord(unit)?;
            bytes = tail;
        }
    }

    /// Goes to the start of the next subrecord, if the record has one, and gives whether it had.
    fn skip_subrecord(&mut self, unit: &mut Unit) -> Result<bool> {
        unit.channel.seek(unit.channel.offset() + self.count)?;
        read_marker(unit)?.map_or_else(corrupt, Ok)?;
        if !self.joined {
            return Ok(false);
        }
        (self.count, self.joined) = read_marker(unit)?.map_or_else(corrupt, Ok)?;
        Ok(true)
    }

    fn end_reading(&mut self, unit: &mut Unit) -> Result {
        match unit.access {
            Access::Sequential => while self.skip_subrecord(unit)? {},
            Access::Direct => unit.channel.seek(unit.channel.offset() + self.room)?,
            Access::Stream | Access::Append => {}
        }
        Ok(())
    }
}

pub(super) fn back_one_record(unit: &mut Unit) -> Result {
    loop {
        let marker = unit.channel.offset().checked_sub(MARKER).map_or_else(corrupt, Ok)?;
        unit.channel.seek(marker)?;
        let (length, joined) = read_marker(unit)?.map_or_else(corrupt, Ok)?;
        unit.channel.seek(marker.checked_sub(length + MARKER).map_or_else(corrupt, Ok)?)?;
        if !joined {
            return Ok(());
        }
    }
}

/// A length, and whether it was negated. `None` at the end of the file.
fn read_marker(unit: &mut Unit) -> Result<Option<(u64, bool)>> {
    let mut bytes = [0; MARKER as usize];
    match unit.channel.read(&mut bytes)? as u64 {
        0 => return Ok(None),
        MARKER => {}
        _ => return corrupt(),
    }
    let marker = i32::from_ne_bytes(bytes);
    let marker = if unit.swapped { marker.swap_bytes() } else { marker };
    Ok(Some((marker.unsigned_abs().into(), marker < 0)))
}

fn write_marker(unit: &mut Unit, length: u64, negated: bool) -> Result {
    let marker = if negated { -(length as i32) } else { length as i32 };
    Ok(unit
        .channel
        .write(&if unit.swapped { marker.swap_bytes() } else { marker }.to_ne_bytes())?)
}

fn short_record() -> Failure {
    Failure::new(SHORT_RECORD, "I/O past end of record on unformatted file")
}

fn corrupt<T>() -> Result<T> {
    fail(CORRUPT, "Unformatted file structure has been corrupted")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::io::device::Device;
    use crate::io::specifiers::Action;

    /// A real subrecord is 2 GiB, so this shortens them.
    #[test]
    fn a_long_record_is_split_and_joined() {
        let mut unit = Unit::new(Device::File(tempfile::tempfile().unwrap()), Action::ReadWrite);
        let mut record = Record { longest: 3, ..Record::begin(&mut unit, true).unwrap() };
        record.write(&mut unit, b"abcdefg", 1).unwrap();
        record.end_writing(&mut unit).unwrap();
        back_one_record(&mut unit).unwrap();

        let mut written = [0; 32];
        let count = unit.channel.read(&mut written).unwrap();
        let part = |head: i32, text: &[u8], tail: i32| {
            [&head.to_ne_bytes(), text, &tail.to_ne_bytes()].concat()
        };
        assert_eq!(
            written[..count],
            [part(-3, b"abc", 3), part(-3, b"def", -3), part(1, b"g", -1)].concat()
        );

        unit.channel.seek(0).unwrap();
        let mut record = Record::begin(&mut unit, false).unwrap();
        let mut text = [0; 5];
        record.read(&mut unit, &mut text, 1).unwrap();
        record.end_reading(&mut unit).unwrap();
        assert_eq!((&text, unit.channel.offset()), (b"abcde", count as u64));
    }
}

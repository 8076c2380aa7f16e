//! The records of formatted files, internal and external, a whole one in memory at a time.

use super::channel::overwrite;
use super::failure::{BAD_OPTION, BAD_VALUE, Failure, Result, fail};
use super::specifiers::Access;
use super::unit::Unit;
use crate::Element;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// Ctrl-Z, which DOS put after the last line.
const END_MARK: &[u8] = b"\x1a";
/// The longest record that is written to a unit with no `recl`.
const LONGEST: u64 = i32::MAX as u64;

/// The current record.
#[derive(Default)]
pub(super) struct Line {
    text: Vec<u8>,
    /// May be past the end of `text`, as blanks are written only once something follows them.
    column: usize,
    /// Where this statement came into the record, which is as far left as it can tab.
    left: usize,
    /// How much earlier statements wrote before `text`.
    sent: usize,
    /// When reading, whether `text` holds the record yet.
    loaded: bool,
    /// The length of the line ending that followed `text`.
    ending: usize,
}

impl Line {
    pub(super) fn text(&self) -> &[u8] {
        &self.text
    }

    pub(super) fn clear(&mut self) {
        self.text.clear();
        (self.column, self.left, self.sent, self.loaded, self.ending) = (0, 0, 0, false, 0);
    }

    /// How many bytes were taken from the file and not yet read.
    pub(super) fn unread(&self) -> u64 {
        (self.text.len().saturating_sub(self.column) + self.ending) as u64
    }
}

/// A character variable or array.
pub(super) struct InternalFile {
    text: Element,
    records: usize,
    next: usize,
}

impl InternalFile {
    pub(super) fn new(text: Element, records: usize) -> Self {
        Self { text, records, next: 0 }
    }

    fn record(&self) -> Result<Element> {
        if self.next >= self.records {
            return Err(Failure::end());
        }
        let length = self.text.bytes() / self.records;
        Ok(self.text.substring(self.next * length, length))
    }
}

pub(super) enum Medium<'a> {
    Internal(&'a mut InternalFile),
    External(&'a mut Unit),
    /// Lines for a kernel's output, which is only written.
    Lines(&'a mut Vec<u8>),
}

/// A statement's way to its file.
pub(super) struct Records<'a> {
    pub(super) line: &'a mut Line,
    pub(super) medium: Medium<'a>,
}

impl Records<'_> {
    pub(super) fn is_internal(&self) -> bool {
        matches!(self.medium, Medium::Internal(_))
    }

    /// Whether it is an internal file with no second record.
    pub(super) fn is_single(&self) -> bool {
        matches!(&self.medium, Medium::Internal(file) if file.records == 1)
    }

    /// From 0, at the left tab limit.
    pub(super) fn column(&self) -> usize {
        self.line.column - self.line.left
    }

    pub(super) fn tab(&mut self, column: usize) {
        self.line.column = self.line.left.saturating_add(column);
    }

    pub(super) fn skip(&mut self, count: usize) {
        self.line.column = self.line.column.saturating_add(count);
    }

    pub(super) fn put(&mut self, bytes: &[u8]) -> Result {
        let longest = match &self.medium {
            Medium::Internal(file) => file.record()?.bytes() as u64,
            Medium::External(unit) if unit.access == Access::Stream => u64::MAX,
            Medium::External(unit) => unit.record_length.unwrap_or(LONGEST),
            Medium::Lines(_) => LONGEST,
        };
        let line = &mut *self.line;
        if line.column.saturating_add(line.sent + bytes.len()) as u64 > longest {
            return Err(Failure::end_of_record());
        }
        if line.column > line.text.len() {
            line.text.resize(line.column, b' ');
        }
        overwrite(&mut line.text, line.column, bytes);
        line.column += bytes.len();
        Ok(())
    }

    /// Ends the record that is being written.
    pub(super) fn send(&mut self) -> Result {
        let text = &mut self.line.text;
        let sent = match &mut self.medium {
            Medium::Internal(file) => file.record().map(|record| {
                record.set_text(text);
                file.next += 1;
            }),
            Medium::External(unit) => send(unit, text),
            Medium::Lines(lines) => {
                lines.extend(text.iter().chain(b"\n"));
                Ok(())
            }
        };
        self.line.clear();
        sent
    }

    /// Ends a non-advancing `write`. What is left of the column can no longer change.
    pub(super) fn send_part(&mut self) -> Result {
        self.put(&[])?;
        let line = &mut *self.line;
        let part = line.text.drain(..std::mem::take(&mut line.column));
        line.sent += part.len();
        match &mut self.medium {
            Medium::Internal(file) => file.record()?.set_text(part.as_slice()),
            Medium::External(unit) => unit.channel.write(part.as_slice())?,
            Medium::Lines(lines) => lines.extend(part),
        }
        Ok(())
    }

    /// What is left of the record that is being read. There is no line ending.
    #[inline]
    pub(super) fn rest(&mut self) -> Result<&[u8]> {
        if !self.line.loaded {
            self.load()?;
        }
        Ok(self.line.text.get(self.line.column..).unwrap_or_default())
    }

    /// Reads `count` characters, or as many as the record has left.
    pub(super) fn take(&mut self, count: usize) -> Result<&[u8]> {
        let length = self.rest()?.len().min(count);
        let start = self.line.column.min(self.line.text.len());
        self.skip(count);
        Ok(&self.line.text[start..start + length])
    }

    /// Goes past the record that is being read, which must exist.
    pub(super) fn pass(&mut self) -> Result {
        self.rest()?;
        self.line.clear();
        Ok(())
    }

    /// Ends a non-advancing `read`.
    pub(super) fn pause(&mut self) -> Result {
        self.rest()?;
        self.line.left = self.line.column;
        Ok(())
    }

    /// Adds to a bad value's message a character of the record that only looks like a blank, a sign or a quote.
    #[cold]
    pub(super) fn explain(&self, mut failure: Failure) -> Failure {
        let name = |character| match character {
            '\u{a0}' | '\u{2000}'..='\u{200b}' | '\u{202f}' => Some("an odd blank"),
            '\u{2010}'..='\u{2015}' | '−' => Some("a typographic dash"),
            '‘'..='„' => Some("a typographic quote"),
            _ => None,
        };
        if failure.status == BAD_VALUE {
            let text = String::from_utf8_lossy(&self.line.text);
            let found = text.chars().find_map(|it| Some((name(it)?, u32::from(it))));
            let remark =
                found.map(|(name, code)| format!(": the record has {name} (U+{code:04X})"));
            failure.0.message.extend(remark);
        }
        failure
    }

    fn load(&mut self) -> Result {
        let line = &mut *self.line;
        match &mut self.medium {
            Medium::Lines(_) => return Err(Failure::end()),
            Medium::Internal(file) if file.text.bytes() == 0 => return Err(Failure::end()),
            Medium::Internal(file) => {
                line.text.extend_from_slice(file.record()?.text());
                file.next += 1;
            }
            Medium::External(unit) if unit.access == Access::Direct => {
                let length = unit.record_length.unwrap_or(0);
                let present =
                    unit.channel.size()?.saturating_sub(unit.channel.offset()).min(length);
                if present == 0 {
                    return fail(BAD_OPTION, "Non-existing record number");
                }
                line.text.resize(present as usize, b' ');
                unit.channel.read(&mut line.text)?;
            }
            Medium::External(unit) => {
                let is_first = unit.channel.offset() == 0;
                unit.channel.read_line(&mut line.text)?;
                if is_first && line.text.starts_with(BYTE_ORDER_MARK) {
                    line.text.drain(..BYTE_ORDER_MARK.len());
                }
                if is_first && matches!(line.text[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
                    return fail(BAD_VALUE, "The file is UTF-16: save it as UTF-8");
                }
                if line.text.is_empty() || line.text == END_MARK {
                    return Err(Failure::end());
                }
                for ending in [b'\n', b'\r'] {
                    line.ending += usize::from(line.text.pop_if(|last| *last == ending).is_some());
                }
            }
        }
        line.loaded = true;
        Ok(())
    }
}

fn send(unit: &mut Unit, text: &mut Vec<u8>) -> Result {
    if unit.access == Access::Direct {
        unit.channel.write(text)?;
        return Ok(unit
            .channel
            .repeat(b' ', unit.record_length.unwrap_or(0).saturating_sub(text.len() as u64))?);
    }
    text.push(b'\n');
    Ok(unit.channel.write(text)?)
}

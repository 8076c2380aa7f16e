//! A device as buffered bytes that can be read, written and moved about in. Records are unknown here.

use std::io::{self, Seek};
use std::ops::Range;

use super::device::Device;

const CAPACITY: usize = 1 << 16;
/// How much is read after a seek, when the next one may come at once.
const FIRST_READ: usize = 1 << 12;

pub(super) struct Channel {
    device: Device,
    regular: bool,
    /// The file's bytes from `start` on, as they will be once `changed` is written out.
    buffer: Vec<u8>,
    start: u64,
    cursor: usize,
    changed: Range<usize>,
    device_offset: u64,
    /// A size that the file is known to have reached.
    least_size: u64,
}

impl Channel {
    pub(super) fn new(mut device: Device) -> Self {
        let start = match &mut device {
            Device::File(file) => file.stream_position().unwrap_or(0),
            _ => 0,
        };
        let regular = device.is_regular();
        Self {
            device,
            regular,
            buffer: Vec::new(),
            start,
            cursor: 0,
            changed: 0..0,
            device_offset: start,
            least_size: 0,
        }
    }

    pub(super) fn offset(&self) -> u64 {
        self.start + self.cursor as u64
    }

    pub(super) fn size(&self) -> io::Result<u64> {
        let Device::File(file) = &self.device else { return Ok(0) };
        let unwritten =
            if self.changed.is_empty() { 0 } else { self.start + self.changed.end as u64 };
        Ok(file.metadata()?.len().max(unwritten))
    }

    /// Whether the file has a byte at this offset.
    pub(super) fn reaches(&mut self, offset: u64) -> io::Result<bool> {
        if offset >= self.least_size {
            self.least_size = self.size()?;
        }
        Ok(offset < self.least_size)
    }

    #[inline]
    pub(super) fn seek(&mut self, offset: u64) -> io::Result<()> {
        match offset.checked_sub(self.start) {
            Some(cursor) if cursor <= self.buffer.len() as u64 => self.cursor = cursor as usize,
            _ => {
                self.empty()?;
                self.device.seek(offset)?;
                (self.start, self.device_offset) = (offset, offset);
            }
        }
        Ok(())
    }

    pub(super) fn seek_end(&mut self) -> io::Result<()> {
        if self.regular { self.seek(self.size()?) } else { Ok(()) }
    }

    /// Makes the file end here.
    pub(super) fn truncate(&mut self) -> io::Result<()> {
        self.least_size = 0;
        if self.regular && self.size()? > self.offset() {
            self.empty()?;
            if let Device::File(file) = &self.device {
                file.set_len(self.start)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.cursor + bytes.len() > CAPACITY {
            self.empty()?;
            if bytes.len() >= CAPACITY {
                return self.write_past_buffer(bytes);
            }
        }
        let (from, to) = (self.cursor, self.cursor + bytes.len());
        overwrite(&mut self.buffer, from, bytes);
        self.changed = if self.changed.is_empty() {
            from..to
        } else {
            self.changed.start.min(from)..self.changed.end.max(to)
        };
        self.cursor = to;
        Ok(())
    }

    fn write_past_buffer(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.place_device(self.start)?;
        self.device_offset = u64::MAX;
        self.device.write(bytes)?;
        self.start += bytes.len() as u64;
        self.device_offset = self.start;
        Ok(())
    }

    pub(super) fn repeat(&mut self, byte: u8, count: u64) -> io::Result<()> {
        let block = [byte; 256];
        (0..count)
            .step_by(block.len())
            .try_for_each(|done| self.write(&block[..(count - done).min(256) as usize]))
    }

    /// Fills `into` unless the file ends first, and gives the count.
    #[inline(always)]
    pub(super) fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let Some(ready) = self.buffer.get(self.cursor..self.cursor + into.len()) else {
            return self.read_from_device(into);
        };
        copy(into, ready);
        self.cursor += into.len();
        Ok(into.len())
    }

    fn read_from_device(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let mut done = 0;
        while done < into.len() {
            let rest = &mut into[done..];
            let count = if rest.len() >= CAPACITY && self.cursor == self.buffer.len() {
                self.empty()?;
                self.place_device(self.start)?;
                let count = self.device.read(rest)?;
                self.start += count as u64;
                self.device_offset = self.start;
                count
            } else {
                let ready = self.ready()?;
                let count = ready.len().min(rest.len());
                rest[..count].copy_from_slice(&ready[..count]);
                self.cursor += count;
                count
            };
            if count == 0 {
                break;
            }
            done += count;
        }
        Ok(done)
    }

    /// Appends the bytes up to and including the next LF, CRLF or CR, or to the end of the file.
    pub(super) fn read_line(&mut self, line: &mut Vec<u8>) -> io::Result<()> {
        loop {
            let ready = self.ready()?;
            let end = ready.iter().position(|&byte| matches!(byte, b'\n' | b'\r'));
            let count = end.map_or(ready.len(), |end| end + 1);
            line.extend_from_slice(&ready[..count]);
            self.cursor += count;
            if count == 0 || end.is_some() {
                break;
            }
        }
        if line.ends_with(b"\r") && self.ready()?.starts_with(b"\n") {
            line.push(b'\n');
            self.cursor += 1;
        }
        Ok(())
    }

    /// Ends a statement that wrote. A terminal or a pipe gets its text now, as under gfortran.
    pub(super) fn end_statement(&mut self) -> io::Result<()> {
        match self.device {
            Device::File(_) if self.regular => Ok(()),
            Device::Output if self.regular && !crate::fault::catching() => self.empty(),
            _ => self.flush(),
        }
    }

    /// Writes out what has changed, and forgets what others may change from now on.
    pub(super) fn flush(&mut self) -> io::Result<()> {
        self.least_size = 0;
        if self.regular || !self.changed.is_empty() {
            self.empty()?;
        }
        self.device.flush()
    }

    /// The bytes after the cursor, which are none only at the end of the file.
    fn ready(&mut self) -> io::Result<&[u8]> {
        if self.cursor == self.buffer.len() {
            let wanted = (2 * self.buffer.len()).clamp(FIRST_READ, CAPACITY);
            self.empty()?;
            self.place_device(self.start)?;
            self.buffer.resize(wanted, 0);
            let count = self.device.read(&mut self.buffer).inspect_err(|_| self.buffer.clear())?;
            self.buffer.truncate(count);
            self.device_offset += count as u64;
        }
        Ok(&self.buffer[self.cursor..])
    }

    /// What cannot be written is dropped, so that one loss is one error.
    fn empty(&mut self) -> io::Result<()> {
        let changed = std::mem::take(&mut self.changed);
        let mut written = Ok(());
        if !changed.is_empty() {
            written = self
                .place_device(self.start + changed.start as u64)
                .and_then(|()| self.device.write(&self.buffer[changed.clone()]));
            self.device_offset =
                if written.is_ok() { self.start + changed.end as u64 } else { u64::MAX };
        }
        self.start = self.offset();
        self.cursor = 0;
        self.buffer.clear();
        written
    }

    fn place_device(&mut self, offset: u64) -> io::Result<()> {
        if self.regular && self.device_offset != offset {
            self.device.seek(offset)?;
        }
        self.device_offset = offset;
        Ok(())
    }
}

/// Puts `bytes` at `at`, which is at most the length, and grows the buffer as far as they need.
#[inline(always)]
pub(super) fn overwrite(buffer: &mut Vec<u8>, at: usize, bytes: &[u8]) {
    if at + bytes.len() < buffer.len() {
        buffer[at..at + bytes.len()].copy_from_slice(bytes);
    } else {
        buffer.truncate(at);
        match bytes.len() {
            4 => buffer.extend_from_slice(&bytes[..4]),
            8 => buffer.extend_from_slice(&bytes[..8]),
            _ => buffer.extend_from_slice(bytes),
        }
    }
}

/// Most items are one number, which needs no call to copy.
#[inline(always)]
fn copy(to: &mut [u8], from: &[u8]) {
    match to.len() {
        4 => to[..4].copy_from_slice(&from[..4]),
        8 => to[..8].copy_from_slice(&from[..8]),
        _ => to.copy_from_slice(from),
    }
}

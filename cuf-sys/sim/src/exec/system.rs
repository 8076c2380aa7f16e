//! The functions that the driver provides to kernels: `malloc`, `free`, `vprintf` and `__assertfail`.

use std::ffi::CString;
use std::io::Write;

use super::Result;
use super::frame::{Frame, Taint};
use super::locate::Intent;
use super::warp::Step;
use crate::memory::Kind;
use crate::program::{Call, LOCAL_WINDOW, Reg, SystemCall};
use crate::ptx::Space;
use crate::status::Status;

/// The size of the driver's `printf` buffer, which no one conversion can exceed.
const MAX_PRINTED_BYTES: usize = 1 << 20;

impl Step<'_, '_> {
    pub fn system_call(
        &mut self,
        frame: &Frame,
        which: SystemCall,
        call: &Call,
        lane: usize,
    ) -> Result<()> {
        let base = LOCAL_WINDOW + frame[Reg::FRAME].get(lane);
        let mut arguments = Vec::new();
        for slot in &call.arguments {
            arguments.push(self.fetch(
                frame,
                lane,
                base + slot.offset as u64,
                if slot.bytes < 8 { 4 } else { 8 },
            )?);
        }
        let result = match which {
            SystemCall::Malloc => self.malloc(arguments[0] as usize),
            SystemCall::Free => self.free(lane, arguments[0]).map(|()| 0)?,
            SystemCall::Printf => self.printf(frame, lane, arguments[0], arguments[1])?,
            SystemCall::Assert => {
                let condition = self.string(frame, lane, arguments[0], usize::MAX)?;
                let what = format!("assertion `{}` failed", String::from_utf8_lossy(&condition));
                return Err(self.fault(lane, Status::ASSERT, what));
            }
        };
        if let Some(slot) = call.results.first() {
            let (address, bytes) = (base + slot.offset as u64, if slot.bytes < 8 { 4 } else { 8 });
            let (_, place) =
                self.locate(frame, lane, Space::Generic, address, bytes, Intent::Write)?;
            place.write(0, bytes, result, Taint::default());
        }
        Ok(())
    }

    fn malloc(&mut self, bytes: usize) -> u64 {
        let (launch, memory) = (self.machine.launch, &mut *self.machine.memory);
        if bytes > launch.heap_bytes.saturating_sub(memory.heap_used(launch.owner.context)) {
            return 0;
        }
        memory.allocate(Kind::Heap, bytes, launch.owner).map_or(0, |made| made.address)
    }

    fn free(&mut self, lane: usize, address: u64) -> Result<()> {
        if self.machine.memory.starting_at(address).is_some_and(|found| found.kind == Kind::Heap) {
            self.machine.memory.free(address);
            self.machine.regions.forget(address);
        } else if address != 0 {
            let what =
                format!("`free` of {address:#x}, which is freed already or is not from `malloc`");
            return Err(self.fault(lane, Status::ILLEGAL_ADDRESS, what));
        }
        Ok(())
    }

    /// Prints to stdout, and returns the number of arguments used.
    fn printf(&mut self, frame: &Frame, lane: usize, format: u64, mut list: u64) -> Result<u64> {
        if format == 0 {
            return Ok(u64::MAX);
        }
        let format = self.string(frame, lane, format, usize::MAX)?;
        let (mut output, mut used) = (Vec::new(), 0);
        let mut argument = |step: &mut Self, bytes: usize| {
            list = list.next_multiple_of(bytes as u64) + bytes as u64;
            used += 1;
            step.fetch(frame, lane, list - bytes as u64, bytes)
        };
        let mut rest = format.into_iter();
        while let Some(byte) = rest.next() {
            if byte != b'%' {
                output.push(byte);
                continue;
            }
            let (mut spec, mut length) = (String::from("%"), String::new());
            let conversion = loop {
                match rest.next().map(char::from) {
                    Some('*') => match argument(self, 4)? as i32 {
                        ..0 if spec.ends_with('.') => drop(spec.pop()),
                        number => spec += &number.to_string(),
                    },
                    Some(flag @ ('0'..='9' | '-' | '+' | ' ' | '#' | '.')) => spec.push(flag),
                    Some(size @ ('h' | 'l' | 'z' | 'j' | 't')) => length.push(size),
                    other => break other.unwrap_or('%'),
                }
            };
            let is_long = length.contains(|size| size != 'h');
            output.extend(match conversion {
                '%' => vec![b'%'],
                'd' | 'i' | 'o' | 'u' | 'x' | 'X' if is_long => {
                    c_format(format!("{spec}ll{conversion}"), Argument::Long(argument(self, 8)?))
                }
                'd' | 'i' | 'o' | 'u' | 'x' | 'X' | 'c'
                    if ["", "h", "hh"].contains(&length.as_str()) =>
                {
                    c_format(
                        format!("{spec}{length}{conversion}"),
                        Argument::Int(argument(self, 4)? as i32),
                    )
                }
                'p' => c_format(spec + "p", Argument::Long(argument(self, 8)?)),
                'e' | 'E' | 'f' | 'F' | 'g' | 'G' | 'a' | 'A' => {
                    let value = f64::from_bits(argument(self, 8)?);
                    c_format(format!("{spec}{conversion}"), Argument::Double(value))
                }
                's' => {
                    let most =
                        spec.split_once('.').map_or(usize::MAX, |(_, n)| n.parse().unwrap_or(0));
                    let text = match argument(self, 8)? {
                        0 => b"(null)".to_vec(),
                        address => self.string(frame, lane, address, most)?,
                    };
                    c_format(spec + "s", Argument::Text(CString::new(text).unwrap_or_default()))
                }
                _ => {
                    let what = format!("`printf` has no conversion `{spec}{length}{conversion}`");
                    return Err(self.fault(lane, Status::LAUNCH_FAILED, what));
                }
            });
        }
        let mut stdout = std::io::stdout();
        // A kernel cannot learn that the host's stdout is closed.
        let _ = stdout.write_all(&output).and_then(|()| stdout.flush());
        Ok(used)
    }

    fn string(&mut self, frame: &Frame, lane: usize, address: u64, most: usize) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        while text.len() < most {
            match self.fetch(frame, lane, address + text.len() as u64, 1)? {
                0 => break,
                byte => text.push(byte as u8),
            }
        }
        Ok(text)
    }

    fn fetch(&mut self, frame: &Frame, lane: usize, address: u64, bytes: usize) -> Result<u64> {
        let (_, place) = self.locate(frame, lane, Space::Generic, address, bytes, Intent::Read)?;
        let (value, taint) = place.read(0, bytes, self.site);
        if taint.is_unset() && self.machine.config.checks_unset {
            self.refuse_unset(lane, taint, "is passed to `printf`, `malloc` or `free`")?;
        }
        Ok(value)
    }
}

enum Argument {
    Int(i32),
    Long(u64),
    Double(f64),
    Text(CString),
}

/// Formats one value with the host's C library, as the driver does.
fn c_format(spec: String, argument: Argument) -> Vec<u8> {
    let spec = CString::new(spec).unwrap_or_default();
    let print = |buffer: &mut [u8]| {
        let (to, room, spec) = (buffer.as_mut_ptr().cast(), buffer.len(), spec.as_ptr());
        // SAFETY: `printf` above builds `spec` with one conversion, which suits the argument's type,
        // and `room` is the buffer's length.
        let length = unsafe {
            match &argument {
                Argument::Int(value) => libc::snprintf(to, room, spec, *value),
                Argument::Long(value) => libc::snprintf(to, room, spec, *value),
                Argument::Double(value) => libc::snprintf(to, room, spec, *value),
                Argument::Text(text) => libc::snprintf(to, room, spec, text.as_ptr()),
            }
        };
        (length.max(0) as usize).min(MAX_PRINTED_BYTES)
    };
    let mut buffer = vec![0; print(&mut []) + 1];
    print(&mut buffer);
    buffer.pop();
    buffer
}

//! What a unit's bytes come from and go to: a file or a standard stream.
//!
//! Standard output goes through C's `stdout`, so it keeps its order with what C code prints.

use std::fs::File;
use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::sync::Mutex;

use crate::lock;

unsafe extern "C" {
    #[cfg_attr(target_vendor = "apple", link_name = "__stdoutp")]
    static stdout: *mut libc::FILE;
}

/// A failure of standard output that was met on behalf of another unit, until it can be reported.
static DEFERRED: Mutex<Option<io::Error>> = Mutex::new(None);

pub(super) enum Device {
    File(File),
    Input,
    Output,
    Errors,
}

impl Device {
    /// Standard input, as a file if it is one, so that it can be rewound.
    pub(super) fn input() -> Self {
        if let Ok(file) = io::stdin().as_fd().try_clone_to_owned().map(File::from)
            && file.metadata().is_ok_and(|about| about.is_file())
        {
            return Self::File(file);
        }
        Self::Input
    }

    /// Whether it is a file on a disk, where nobody waits for each line.
    pub(super) fn is_regular(&self) -> bool {
        let about = match self {
            Self::File(file) => file.metadata(),
            Self::Output => std::fs::metadata("/dev/stdout"),
            Self::Input | Self::Errors => return false,
        };
        about.is_ok_and(|about| about.is_file())
    }

    pub(super) fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = match self {
                Self::File(file) => file.read(into),
                Self::Input => read_input(into),
                Self::Output | Self::Errors => Ok(0),
            };
            if !matches!(&read, Err(error) if error.kind() == io::ErrorKind::Interrupted) {
                return read;
            }
        }
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::File(file) => file.write_all(bytes),
            Self::Input => Err(io::ErrorKind::Unsupported.into()),
            Self::Output => {
                if crate::fault::catching() {
                    // The Rust caller's unfinished line comes first.
                    io::stdout().flush()?;
                }
                // SAFETY: the bytes are readable, and C's streams do their own locking.
                let count = unsafe { libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), stdout) };
                succeeded(count == bytes.len())
            }
            Self::Errors => {
                show_output();
                io::stderr().write_all(bytes)
            }
        }
    }

    pub(super) fn flush(&mut self) -> io::Result<()> {
        if !matches!(self, Self::Output) {
            return Ok(());
        }
        show_output();
        lock(&DEFERRED).take().map_or(Ok(()), Err)
    }

    pub(super) fn seek(&mut self, offset: u64) -> io::Result<()> {
        match self {
            Self::File(file) => file.seek(SeekFrom::Start(offset)).map(drop),
            Self::Input => Err(io::Error::other("Illegal seek")),
            Self::Output | Self::Errors => Ok(()),
        }
    }
}

/// Reads no further than a line, and so leaves the rest for any Rust code that reads it too.
fn read_input(into: &mut [u8]) -> io::Result<usize> {
    show_output();
    let mut input = io::stdin().lock();
    let ready = input.fill_buf()?;
    let line = ready.iter().position(|&byte| byte == b'\n').map_or(ready.len(), |end| end + 1);
    let length = line.min(into.len());
    input.read(&mut into[..length])
}

/// Lets out what host code has printed, before something else writes to the same place.
pub fn show_output() {
    // SAFETY: `stdout` is C's own stream.
    if let Err(error) = succeeded(unsafe { libc::fflush(stdout) } == 0) {
        *lock(&DEFERRED) = Some(error);
    }
}

fn succeeded(success: bool) -> io::Result<()> {
    if success { Ok(()) } else { Err(io::Error::last_os_error()) }
}

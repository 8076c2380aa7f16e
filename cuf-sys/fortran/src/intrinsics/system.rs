//! The extensions that ask the operating system for something. A status is 0 or C's `errno`.

use std::io::{IsTerminal, Write};
use std::os::unix::ffi::OsStrExt;
use std::{env, fs, io, process};

use super::Arg;
use crate::{Type, fault};

procedures! {
    fn cuf_getpid() -> i64 {
        Ok(process::id().into())
    }

    fn cuf_getcwd(name) -> i64 {
        Ok(status(env::current_dir().and_then(|path| fill(name, path.as_os_str().as_bytes()))))
    }

    fn cuf_hostnm(name) -> i64 {
        let mut host = [0u8; 256];
        // SAFETY: the length is that of the buffer.
        if unsafe { libc::gethostname(host.as_mut_ptr().cast(), host.len()) } != 0 {
            return Ok(status(Err(io::Error::last_os_error())));
        }
        Ok(status(fill(name, host.split(|&byte| byte == 0).next().unwrap_or_default())))
    }

    fn cuf_chdir(name) -> i64 {
        Ok(status(env::set_current_dir(name.name())))
    }

    fn cuf_unlink(name) -> i64 {
        Ok(status(fs::remove_file(name.name())))
    }

    fn cuf_rename(from, to) -> i64 {
        Ok(status(fs::rename(from.name(), to.name())))
    }

    fn cuf_malloc(size) -> i64 {
        // SAFETY: any size may be asked for.
        Ok(unsafe { libc::malloc(size.integer().unwrap_or(0) as usize) } as i64)
    }

    fn cuf_free(address) -> () {
        // SAFETY: as in C, the program answers for the address.
        unsafe { libc::free(address.integer().unwrap_or(0) as *mut libc::c_void) };
        Ok(())
    }

    fn cuf_abort() -> () {
        crate::io::flush_all()?;
        if fault::catching() { Err("`abort` was called".to_owned()) } else { process::abort() }
    }

    fn cuf_flush(unit) -> () {
        match unit.integer() {
            Some(unit) => unit.try_into().map_or(Ok(()), crate::io::flush),
            None => crate::io::flush_all(),
        }
    }

    fn cuf_pause(code) -> () {
        crate::io::flush_all()?;
        let code = match code.scalar() {
            Some(number) if number.ty() == Type::Integer => number.integer().to_string(),
            _ => code.name().to_string_lossy().into_owned(),
        };
        // Nobody is there to answer a batch job.
        let waits = io::stdin().is_terminal();
        _ = writeln!(io::stderr(), "PAUSE {code}{}", if waits { " (Enter goes on)" } else { "" });
        if waits {
            _ = io::stdin().read_line(&mut String::new());
        }
        Ok(())
    }
}

fn fill(name: Arg<'_>, text: &[u8]) -> io::Result<()> {
    if name.set_text(text) { Err(io::Error::from_raw_os_error(libc::ERANGE)) } else { Ok(()) }
}

fn status(result: io::Result<()>) -> i64 {
    result.map_or_else(|error| error.raw_os_error().unwrap_or(libc::EINVAL).into(), |()| 0)
}

//! The program's command line and environment, and the commands that it runs.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::{env, io, thread};

use super::Arg;
use crate::arguments;

/// The `cmdstat` values that gfortran has.
const CANNOT_START: i64 = 1;
const NOT_A_COMMAND: i64 = 3;

procedures! {
    fn cuf_command_argument_count() -> i64 {
        Ok(arguments().len().saturating_sub(1) as i64)
    }

    fn cuf_get_command(command, length, status, errmsg) -> () {
        answer(Ok(&arguments().join(&b' ')), [command, length, status, errmsg]);
        Ok(())
    }

    fn cuf_get_command_argument(number, value, length, status, errmsg) -> () {
        let argument = number.integer().and_then(|number| arguments().get(number as usize));
        let argument = argument.map(Vec::as_slice).ok_or("there is no such argument");
        answer(argument, [value, length, status, errmsg]);
        Ok(())
    }

    fn cuf_get_environment_variable(name, value, length, status, trim_name, errmsg) -> () {
        let whole = name.scalar().filter(|_| trim_name.logical() == Some(false));
        let name = whole.map_or_else(|| name.name(), |it| OsStr::from_bytes(it.text()).into());
        let found = env::var_os(name);
        let found = found.as_deref().map(OsStr::as_bytes).ok_or("there is no such variable");
        answer(found, [value, length, status, errmsg]);
        Ok(())
    }

    fn cuf_execute_command_line(command, wait, exitstat, cmdstat, cmdmsg) -> () {
        crate::io::flush_all()?;
        let ran = start(command).and_then(|mut child| match wait.logical() {
            // Someone must wait, or the child lingers as a zombie.
            Some(false) => thread::Builder::new().spawn(move || child.wait()).map(|_| None),
            _ => child.wait().map(|status| Some(status.code().unwrap_or(status.into_raw()))),
        });
        if let Ok(Some(status)) = ran {
            exitstat.set(status.into());
        }
        let (status, message) = match ran {
            Err(error) => (CANNOT_START, format!("cannot start a shell: {error}")),
            Ok(Some(126 | 127)) => (NOT_A_COMMAND, "Invalid command line".to_owned()),
            Ok(_) => (0, String::new()),
        };
        cmdstat.set(status);
        if status != 0 {
            cmdmsg.set_text(message.as_bytes());
            cmdstat.0.ok_or_else(|| format!("`execute_command_line` failed: {message}"))?;
        }
        Ok(())
    }

    fn cuf_system(command) -> i64 {
        crate::io::flush_all()?;
        let status = start(command).and_then(|mut child| child.wait());
        Ok(status.map_or(-1, |status| status.into_raw().into()))
    }
}

fn start(command: Arg<'_>) -> io::Result<Child> {
    Command::new("/bin/sh").arg("-c").arg(command.name()).spawn()
}

/// Sets the arguments that all the inquiries have.
fn answer(found: Result<&[u8], &str>, [value, length, status, errmsg]: [Arg<'_>; 4]) {
    let text = found.unwrap_or_default();
    let (code, message) = match (value.set_text(text), found) {
        (_, Err(message)) => (1, message),
        (true, _) => (-1, "the value is too long for its variable"),
        (false, _) => (0, ""),
    };
    length.set(text.len() as i64);
    status.set(code);
    if code != 0 {
        errmsg.set_text(message.as_bytes());
    }
}

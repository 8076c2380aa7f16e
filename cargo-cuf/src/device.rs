//! Settles which device a program will use, and tells the program and the user.

use std::env;
use std::ffi::OsStr;
use std::process::Command;

use anyhow::{Result, anyhow};
use clap::builder::{PossibleValue, StringValueParser, TypedValueParser};
use cuf_sys::Device;

use crate::cargo::Flags;
use crate::library::SIMULATOR;
use crate::shell;

const VARIABLE: &str = "CUF_DEVICE";

const NAMES: [&str; 3] = ["gpu", "cpu", "sim"];

/// Checks the value of `--device`, and lists the usual ones for a shell to complete.
#[derive(Clone)]
pub struct Name;

impl TypedValueParser for Name {
    type Value = String;

    fn parse_ref(
        &self,
        command: &clap::Command,
        option: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<String, clap::Error> {
        StringValueParser::new().try_map(check).parse_ref(command, option, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue>>> {
        Some(Box::new(NAMES.into_iter().map(PossibleValue::new)))
    }
}

fn check(text: String) -> Result<String, String> {
    let numbered = text.strip_prefix("gpu:").is_some_and(|number| number.parse::<usize>().is_ok());
    if numbered || NAMES.contains(&&*text) {
        return Ok(text);
    }
    let lower = text.to_lowercase();
    let started = NAMES.into_iter().find(|name| lower.starts_with(name));
    let meant = started.or_else(|| cuf_syntax::closest(&lower, NAMES));
    let tip = meant.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
    Err(format!("choose gpu, gpu:N, cpu or sim{tip}"))
}

/// Whether `CUF_DEVICE` asks for the simulator.
pub fn is_simulated() -> bool {
    asked().split(':').next() == Some("sim")
}

/// Readies the device for a whole program. Most need none, so it is not opened here.
pub fn pass_on(flag: Option<&str>, command: &mut Command, flags: &Flags) -> Result<()> {
    command.envs(flag.map(|device| (VARIABLE, device)));
    if flag.map_or_else(is_simulated, |device| device == "sim") {
        command.env(SIMULATOR.variable, SIMULATOR.find(flags)?);
    }
    Ok(())
}

/// What `Device::best` will give the program.
pub enum Choice {
    Simulator,
    /// With its description.
    Real(String),
    /// None was asked for, and the driver is broken. A program that takes the CPU by name still runs.
    Unknown(cuf_sys::Error),
}

impl Choice {
    /// Sets `CUF_DEVICE` for this process and its children, so it must come before any thread starts.
    pub fn new(flag: Option<&str>) -> Result<Choice> {
        if let Some(device) = flag {
            // SAFETY: each command calls this before it starts a thread.
            unsafe { env::set_var(VARIABLE, device) };
        }
        if is_simulated() {
            return Ok(Choice::Simulator);
        }
        let asked = asked();
        match Device::best() {
            Ok(device) if asked.is_empty() && device.as_cudarc().is_none() => {
                Ok(Choice::Real(format!("{device} (no GPU was found)")))
            }
            Ok(device) => Ok(Choice::Real(device.to_string())),
            Err(error) if asked.is_empty() => Ok(Choice::Unknown(error)),
            Err(error) => Err(anyhow!("cannot use the device `{asked}`: {error}")),
        }
    }

    /// Readies the device for a command, and says which it is.
    pub fn apply(&self, command: &mut Command, flags: &Flags) -> Result<()> {
        match self {
            Choice::Simulator => {
                command.env(SIMULATOR.variable, SIMULATOR.build(flags)?);
                shell::status("Device", "sim (interprets the GPU's code, and checks it)");
            }
            Choice::Real(device) => shell::status("Device", device),
            Choice::Unknown(error) => {
                shell::warning(format_args!("there is no default device: {error}"))
            }
        }
        Ok(())
    }
}

fn asked() -> String {
    env::var_os(VARIABLE).unwrap_or_default().to_string_lossy().into_owned()
}

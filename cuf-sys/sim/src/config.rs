//! The settings, which come from `CUF_SIM_*` environment variables, read once.

use std::path::PathBuf;
use std::time::Duration;

use crate::status::Status;
use crate::style::Style;

pub struct Config {
    pub cards: usize,
    /// Ten times the major compute capability, plus the minor.
    pub capability: u32,
    /// Ten times the major CUDA version, plus the minor.
    pub driver: u32,
    pub multiprocessors: u32,
    pub memory_bytes: usize,
    pub concurrent_managed: bool,
    pub sticky: bool,
    pub checks_races: bool,
    pub checks_unset: bool,
    pub warns_of_leaks: bool,
    pub hang_after: Duration,
    pub profile: Option<PathBuf>,
    pub injections: Vec<Injection>,
    /// The client sets this, and the environment does not.
    pub style: Style,
}

/// A failure that was asked for.
pub struct Injection {
    /// An entry point, or `alloc` or `load` for any that allocates or loads a module.
    pub call: String,
    /// How many more matching calls there are up to and including the one that fails, or `None`
    /// if all fail.
    pub countdown: Option<u64>,
    pub status: Status,
}

impl Config {
    pub fn from_environment() -> Result<Config, String> {
        let switch = |name| {
            setting(name, true, "0 or 1", |text| ["0", "1"].contains(&text).then_some(text == "1"))
        };
        let number = |name, default, least: u32, most: u32| {
            setting(name, default, &format!("a number from {least} to {most}"), |text| {
                text.parse().ok().filter(|number| (least..=most).contains(number))
            })
        };
        let version = |name, default, least: u32| {
            let wanted = format!("MAJOR.MINOR, at least {}.{}", least / 10, least % 10);
            setting(name, default, &wanted, |text| {
                let (major, minor) = text.split_once('.')?;
                let [major, minor] =
                    [major.parse::<u8>().ok()?, minor.parse().ok()?].map(u32::from);
                Some(major * 10 + minor).filter(|&version| minor < 10 && version >= least)
            })
        };
        Ok(Config {
            cards: number("CUF_SIM_CARDS", 1, 0, 8)? as usize,
            capability: version("CUF_SIM_CAPABILITY", 80, 50)?,
            driver: version("CUF_SIM_DRIVER", 130, 110)?,
            multiprocessors: number("CUF_SIM_MULTIPROCESSORS", 4, 1, 16)?,
            memory_bytes: (number("CUF_SIM_MEMORY_MB", 8192, 1, 1 << 20)? as usize) << 20,
            concurrent_managed: switch("CUF_SIM_CONCURRENT_MANAGED")?,
            sticky: switch("CUF_SIM_STICKY")?,
            checks_races: switch("CUF_SIM_RACES")?,
            checks_unset: switch("CUF_SIM_UNINITIALIZED")?,
            warns_of_leaks: switch("CUF_SIM_LEAKS")?,
            hang_after: Duration::from_millis(
                number("CUF_SIM_HANG_MS", 10_000, 1, u32::MAX)?.into(),
            ),
            profile: std::env::var_os("CUF_SIM_PROFILE")
                .filter(|path| !path.is_empty())
                .map(Into::into),
            injections: setting("CUF_SIM_FAIL", Vec::new(), "a list of CALL:N:ERROR", |text| {
                text.split(',').map(Injection::parse).collect()
            })?,
            style: Style::default(),
        })
    }

    /// The newest PTX that this driver reads, as ten times the major version plus the minor.
    pub fn ptx_version(&self) -> u32 {
        // The two numberings move together, but for CUDA 12.6 to 12.9.
        self.driver - if (126..130).contains(&self.driver) { 41 } else { 40 }
    }
}

impl Injection {
    pub fn new(call: &str, nth: u64, status: i32) -> Injection {
        Injection { call: call.into(), countdown: (nth > 0).then_some(nth), status: Status(status) }
    }

    fn parse(text: &str) -> Option<Injection> {
        let [call, nth, status] = text.split(':').collect::<Vec<_>>().try_into().ok()?;
        let known = call.starts_with("cu") || ["alloc", "load"].contains(&call);
        let status = status.parse().ok().filter(|&status| known && status > 0)?;
        Some(Injection::new(call, nth.parse().ok()?, status))
    }

    /// Notes a call, and says whether it is to fail.
    pub fn strikes(&mut self, call: &str) -> bool {
        let matches = match self.call.as_str() {
            "alloc" => call.starts_with("cuMem") && call.contains("Alloc"),
            "load" => call.starts_with("cuModuleLoad"),
            name => name == call,
        };
        match &mut self.countdown {
            _ if !matches => false,
            None => true,
            Some(0) => false,
            Some(left) => {
                *left -= 1;
                *left == 0
            }
        }
    }
}

fn setting<T>(
    name: &str,
    default: T,
    wanted: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<T, String> {
    let text = std::env::var_os(name).unwrap_or_default();
    match text.to_string_lossy().as_ref() {
        "" => Ok(default),
        text => parse(text).ok_or_else(|| format!("{name} is `{text}`, and must be {wanted}")),
    }
}

//! The arguments that go on to cargo.
//!
//! They are passed as they were typed, so cargo judges them. We know only which ones take a value.

use std::ffi::OsString;

const WITH_VALUE: [&str; 17] = [
    "--artifact-dir",
    "--bench",
    "--bin",
    "--color",
    "--config",
    "--example",
    "--exclude",
    "--features",
    "--jobs",
    "--lockfile-path",
    "--manifest-path",
    "--package",
    "--profile",
    "--target",
    "--target-dir",
    "--test",
    "-Z",
];

#[derive(Clone, Default)]
pub struct Flags {
    typed: Vec<OsString>,
    /// Each flag under its long name, with its value.
    known: Vec<(String, Option<String>)>,
    plain: Vec<String>,
    rest: Vec<OsString>,
}

impl Flags {
    /// Adds an argument, and takes its value from `following` if it is there.
    pub fn push(&mut self, arg: OsString, following: &mut impl Iterator<Item = OsString>) {
        let text = arg.to_string_lossy().into_owned();
        self.typed.push(arg);
        let mut add = |name: String, attached: Option<&str>| {
            let wants_value = attached.is_none() && WITH_VALUE.contains(&name.as_str());
            let next = if wants_value { following.next() } else { None };
            let value = next.as_ref().map(|value| value.to_string_lossy().into_owned());
            self.typed.extend(next);
            self.known.push((name, value.or(attached.map(str::to_owned))));
        };
        if text.starts_with("--") {
            let (name, value) =
                text.split_once('=').map_or((&*text, None), |(name, value)| (name, Some(value)));
            add(name.to_owned(), value);
        } else if let Some(cluster) = text.strip_prefix('-') {
            for (at, letter) in cluster.char_indices() {
                let name = long_name(letter);
                if WITH_VALUE.contains(&name.as_str()) {
                    let after = cluster[at + 1..].trim_start_matches('=');
                    return add(name, Some(after).filter(|after| !after.is_empty()));
                }
                add(name, None);
            }
        } else {
            self.plain.push(text);
        }
    }

    /// Adds a flag of our own choosing.
    pub fn with(&self, flag: impl Into<OsString>) -> Flags {
        let mut flags = self.clone();
        flags.push(flag.into(), &mut std::iter::empty());
        flags
    }

    /// Leaves out long flags that take no value.
    pub fn without(&self, names: &[&str]) -> Flags {
        let mut flags = self.clone();
        flags.typed.retain(|arg| !names.iter().any(|name| arg == name));
        flags.known.retain(|(name, _)| !names.contains(&name.as_str()));
        flags
    }

    /// Leaves out a long flag wherever it has this value.
    pub fn without_value(&self, name: &str, value: &str) -> Flags {
        let mut flags = Flags { rest: self.rest.clone(), ..Flags::default() };
        let mut typed = self.typed.iter().cloned().peekable();
        while let Some(arg) = typed.next() {
            let is_it = arg == *format!("{name}={value}")
                || (arg == name && typed.next_if(|next| next == value).is_some());
            if !is_it {
                flags.push(arg, &mut typed);
            }
        }
        flags
    }

    /// The arguments before `--` that are neither flags nor their values.
    pub fn plain(&self) -> &[String] {
        &self.plain
    }

    /// Sets what is meant for the program or the test harness, with its `--` if it had one.
    pub fn set_rest(&mut self, rest: impl Iterator<Item = OsString>) {
        self.rest = rest.collect();
    }

    /// What is meant for cargo itself.
    pub fn typed(&self) -> &[OsString] {
        &self.typed
    }

    pub fn rest(&self) -> &[OsString] {
        &self.rest
    }

    pub fn has(&self, name: &str) -> bool {
        self.known.iter().any(|(known, _)| known == name)
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.values(name).last()
    }

    pub fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.known
            .iter()
            .filter(move |(known, _)| known == name)
            .filter_map(|(_, value)| value.as_deref())
    }

    /// The flags that have these names, for another cargo command.
    pub fn only(&self, names: &[&str]) -> Vec<String> {
        let chosen = self.known.iter().filter(|(name, _)| names.contains(&name.as_str()));
        chosen.flat_map(|(name, value)| [Some(name.clone()), value.clone()]).flatten().collect()
    }

    /// The first flag that has none of these names.
    pub fn other_than(&self, names: &[&str]) -> Option<&str> {
        self.known.iter().map(|(name, _)| name.as_str()).find(|name| !names.contains(name))
    }
}

fn long_name(letter: char) -> String {
    match letter {
        'F' => "--features".to_owned(),
        'j' => "--jobs".to_owned(),
        'p' => "--package".to_owned(),
        'q' => "--quiet".to_owned(),
        'r' => "--release".to_owned(),
        'v' => "--verbose".to_owned(),
        _ => format!("-{letter}"),
    }
}

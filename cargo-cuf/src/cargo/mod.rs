//! Runs cargo and rustc, and asks them about the workspace.

mod build;
mod flags;
mod transcript;

use std::env;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, Result, ensure};
use cargo_metadata::{Metadata, MetadataCommand, Package};

pub use build::build;
pub use flags::Flags;
pub use transcript::{Built, Show};

/// The cargo that ran us, or else the one on `PATH`.
pub fn command() -> Command {
    Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
}

/// What `rustc -vV` prints.
pub fn rustc_version() -> Result<String> {
    output(Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into())).arg("-vV"))
}

/// The target that rustc builds for by default, from [`rustc_version`].
pub fn host(rustc_version: &str) -> Result<&str> {
    let host = rustc_version.lines().find_map(|line| line.strip_prefix("host: "));
    host.context("`rustc -vV` names no host")
}

/// The stdout of a command that must succeed.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| cannot_run(command))?;
    let said = String::from_utf8_lossy(&output.stderr);
    let said = said.trim().trim_start_matches("error: ");
    ensure!(
        output.status.success() || !said.is_empty(),
        "{}: {}",
        cannot_run(command),
        output.status
    );
    ensure!(output.status.success(), "{said}");
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub fn cannot_run(command: &Command) -> String {
    format!("cannot run `{}`", command.get_program().display())
}

/// A child's status as a shell would give it.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    ExitCode::from(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8)
}

/// The workspace's own packages.
pub fn metadata(flags: &Flags) -> Result<Metadata> {
    let mut cargo = command();
    cargo.args(["metadata", "--no-deps", "--format-version=1"]);
    Ok(MetadataCommand::parse(output(cargo.args(flags.only(&["--manifest-path", "--config"])))?)?)
}

/// The members that the flags choose, as far as they name them plainly.
pub fn selected<'a>(metadata: &'a Metadata, flags: &Flags) -> Vec<&'a Package> {
    let names = |flag, package: &Package| {
        flags.values(flag).any(|spec| spec.split('@').next() == Some(package.name.as_str()))
    };
    let mut members = metadata.workspace_packages();
    if flags.has("--workspace") || flags.has("--all") {
        members.retain(|package| !names("--exclude", package));
    } else if flags.has("--package") {
        members.retain(|package| names("--package", package));
    } else {
        members = metadata.workspace_default_packages();
    }
    members
}

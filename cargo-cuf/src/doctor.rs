//! `doctor`: tries each thing that a build or a run needs, and says how to mend what is missing.

use std::process::{Command, ExitCode};

use anyhow::{Context, Result, anyhow};
use cuf_sys::Device;

use crate::source::{self, Source};
use crate::{cache, cargo, device, shell};

const INSTALL_RUST: &str = "install stable Rust, and put its `bin` folder on PATH";

pub fn run() -> Result<ExitCode> {
    let checks = [
        (
            "cargo-cuf",
            Source::of_this_tool().map(|source| format!("{}, from {source}", source::VERSION)),
        ),
        ("cargo", version(cargo::command()).context(INSTALL_RUST)),
        ("rustc", rustc()),
        ("LLVM", llvm()),
        (
            "linker",
            version(Command::new("cc"))
                .context("install your system's C toolchain (gcc or clang), as rustc needs"),
        ),
        ("archiver", version(archiver()).context("install binutils, or set AR")),
        ("GPU", gpus()),
        ("device", default_device()),
        ("cache", cache::folder().map(|folder| folder.display().to_string())),
    ];
    let mut text = String::new();
    for (name, found) in &checks {
        let (mark, lines) = match found {
            Ok(found) => (console::style("ok").green(), found.clone()),
            // The cause comes first, and then the advice that was put around it.
            Err(error) => {
                let parts: Vec<_> = error.chain().rev().map(ToString::to_string).collect();
                (console::style("error").red(), parts.join("\n"))
            }
        };
        text += &format!("{mark:<5} {name:<9} {}\n", lines.replace('\n', &format!("\n{:16}", "")));
    }
    shell::print(&text)?;
    Ok(if checks.iter().all(|(_, found)| found.is_ok()) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn version(mut command: Command) -> Result<String> {
    let output = cargo::output(command.arg("--version")).map_err(|error| anyhow!("{error:#}"))?;
    Ok(output.lines().next().unwrap_or_default().to_owned())
}

fn archiver() -> Command {
    Command::new(std::env::var_os("AR").unwrap_or_else(|| "ar".into()))
}

fn rustc() -> Result<String> {
    let version =
        cargo::rustc_version().map_err(|error| anyhow!("{error:#}")).context(INSTALL_RUST)?;
    let host = cargo::host(&version)?;
    cuf_build::tool::portable_host(host).map_err(|error| anyhow!("{}", error.summary()))?;
    Ok(format!("{}, for {host}", version.lines().next().unwrap_or_default()))
}

fn llvm() -> Result<String> {
    let llvm = cuf_driver::open_llvm()?;
    let [major, minor, patch] = llvm.version();
    Ok(format!("{major}.{minor}.{patch}, at {}", llvm.path().display()))
}

/// Having no GPU is no fault, but a broken driver is.
fn gpus() -> Result<String> {
    if device::is_simulated() {
        return Ok("not looked for, since CUF_DEVICE is `sim`".to_owned());
    }
    let count = Device::gpu_count().context("mend NVIDIA's driver, or use `--device cpu`")?;
    if count == 0 {
        let why = Device::gpu(0).err().map(|error| error.to_string()).unwrap_or_default();
        return Ok(format!(
            "{why}\nkernels run on the CPU; a GPU needs NVIDIA's driver for CUDA 12.0 or later"
        ));
    }
    let describe = |ordinal| {
        let device = Device::gpu(ordinal)?;
        let context = device.as_cudarc().context("a GPU has no context")?;
        let (major, minor) = context.compute_capability()?;
        Ok(format!("{device}, sm_{major}{minor}"))
    };
    let mut lines = (0..count).map(describe).collect::<Result<Vec<_>>>()?;
    let mut version = 0;
    // SAFETY: the driver is loaded, since it has counted cards, and this only writes one integer.
    unsafe { cuf_sys::cudarc::driver::sys::cuDriverGetVersion(&mut version) }.result()?;
    lines.push(format!("the driver is for CUDA {}.{}", version / 1000, version % 1000 / 10));
    Ok(lines.join("\n"))
}

fn default_device() -> Result<String> {
    Ok(if device::is_simulated() { "sim".to_owned() } else { Device::best()?.to_string() })
}

//! Builds all that launches kernels, and packs it with a runner: `cargo run -p cuf-bundle`.
//!
//! Nothing is listed by hand. Cargo says which packages there are, and rustc what each target reads.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use cargo_metadata::{Artifact, DependencyKind, Message, MetadataCommand, Package};
use cuf_bundle::{CONTENTS, Contents, Job, SIMULATOR, Work};

const FOLDER: &str = "cuf-bundle";
const PROGRAMS: &str = "cargo-cuf/tests/programs/cuda";
const MAX_BYTES: u64 = 50_000_000;

fn main() -> Result<()> {
    ensure!(std::env::args_os().len() == 1, "usage: cargo run -p cuf-bundle");
    let metadata = MetadataCommand::new().no_deps().exec()?;
    std::env::set_current_dir(&metadata.workspace_root)?;
    let commit = output(Command::new("git").args(["describe", "--always", "--dirty"]))?;
    let stage = tempfile::tempdir()?;
    let folder = stage.path().join(FOLDER);
    fs::create_dir_all(folder.join("bin"))?;

    let mut packages = metadata.workspace_packages();
    packages.retain(|package| launches_kernels(package));
    let mut jobs = pack_packages(&packages, &folder)?;
    jobs.extend(pack_fortran(&folder)?);
    // If time runs out, it should be the long programs that miss their turn.
    jobs.sort_by_key(|job| (matches!(job.work, Work::Program(..)), job.name.clone()));
    let contents = Contents { commit: commit.trim().into(), jobs };
    fs::write(folder.join(CONTENTS), serde_json::to_string_pretty(&contents)?)?;
    pack_file(&["--release", "--package=cuf-sim"], SIMULATOR, &folder)?;
    pack_file(&["--package=cuf-bundle", "--bin=run"], "run", &folder)?;

    let archive = metadata.target_directory.join(format!("{FOLDER}.tar.gz"));
    output(Command::new("tar").arg("-czf").arg(&archive).arg("-C").arg(stage.path()).arg(FOLDER))?;
    let bytes = archive.metadata()?.len();
    ensure!(bytes < MAX_BYTES, "`{archive}` has {bytes} bytes, and must stay under {MAX_BYTES}");
    println!("wrote {archive}, {:.1} MB", bytes as f64 / 1e6);
    println!("on the machine with the card: tar xf {FOLDER}.tar.gz && {FOLDER}/run");
    Ok(())
}

/// The runtime, and whatever compiles Fortran, unless its tests are of the simulator.
fn launches_kernels(package: &Package) -> bool {
    let needs = |name, kind| package.dependencies.iter().any(|d| d.name == name && d.kind == kind);
    (package.name == "cuf-sys" || needs("cuf-build", DependencyKind::Build))
        && !needs("cuf-sim", DependencyKind::Development)
}

/// Packs each package as it is, and again with each of its features.
fn pack_packages(packages: &[&Package], folder: &Path) -> Result<Vec<Job>> {
    // Every build selects them all, so that their dependencies are built once.
    let mut flags = vec!["--release".to_owned(), "--bins".into(), "--tests".into()];
    flags.extend(packages.iter().map(|package| format!("--package={}", package.name)));
    let mut jobs = Vec::new();
    let mut pack = |package: &Package, label: &str, built: &[Artifact]| {
        for artifact in built.iter().filter(|artifact| artifact.package_id == package.id) {
            jobs.extend(
                pack_target(label, artifact, folder)?
                    .into_iter()
                    .flat_map(|job| with_arguments(job, package)),
            );
        }
        anyhow::Ok(())
    };
    let plain = build(&flags)?;
    for package in packages {
        pack(package, &package.name, &plain)?;
    }
    for package in packages {
        for feature in package.features.keys().filter(|feature| *feature != "default") {
            let with = [format!("--features={}/{feature}", package.name)];
            let built = build(&[&flags[..], &with].concat())?;
            pack(package, &format!("{}+{feature}", package.name), &built)?;
        }
    }
    Ok(jobs)
}

fn pack_target(label: &str, artifact: &Artifact, folder: &Path) -> Result<Option<Job>> {
    let Some(executable) = &artifact.executable else { return Ok(None) };
    let (target, is_test) = (&artifact.target, artifact.profile.test);
    if is_test && !output(Command::new(executable).arg("--list"))?.contains(": test") {
        return Ok(None);
    }
    let name = match is_test {
        true if target.is_test() => format!("{label} {}", target.name),
        true => format!("{label} unit tests"),
        false if target.name == label => label.to_owned(),
        false => format!("{label} {}", target.name),
    };
    if is_test && needs_checkout(&fs::read_to_string(executable.with_extension("d"))?) {
        return Ok(Some(Job { name, work: Work::NeedsCheckout }));
    }
    let file = format!("bin/{}", name.replace(' ', "."));
    ensure!(!folder.join(&file).exists(), "two targets are called `{name}`");
    fs::copy(executable, folder.join(&file))?;
    Ok(Some(Job {
        name,
        work: if is_test { Work::Tests(file) } else { Work::Program(file, Vec::new()) },
    }))
}

/// Whether rustc's list of a target's inputs has one of the paths that cargo gives to `env!`.
fn needs_checkout(inputs: &str) -> bool {
    const PATHS: [&str; 4] = ["CARGO=", "CARGO_MANIFEST_", "CARGO_TARGET_TMPDIR", "CARGO_BIN_EXE_"];
    let mut variables = inputs.lines().filter_map(|line| line.strip_prefix("# env-dep:"));
    variables.any(|variable| PATHS.iter().any(|path| variable.starts_with(path)))
}

/// A program is run once with each of the `bundle.arguments` in its package's metadata, if there are any.
fn with_arguments(job: Job, package: &Package) -> Vec<Job> {
    let (Work::Program(file, _), Some(arguments)) =
        (&job.work, package.metadata["bundle"]["arguments"].as_array())
    else {
        return vec![job];
    };
    let with = |argument: &str| Job {
        name: format!("{} {argument}", job.name),
        work: Work::Program(file.clone(), vec![argument.to_owned()]),
    };
    arguments.iter().filter_map(|argument| argument.as_str()).map(with).collect()
}

/// Builds the whole programs: those that check themselves with checks and without, and those with a fault.
fn pack_fortran(folder: &Path) -> Result<Vec<Job>> {
    let tool = built_file(&["--package=cargo-cuf"], "cargo-cuf")?;
    let runtime = built_file(&["--release", "--package=cuf-runtime"], "libcuf_runtime.so")?;
    let mut jobs = Vec::new();
    for (within, profiles) in [("", &["", "--release"][..]), ("faults", &[""])] {
        for entry in fs::read_dir(Path::new(PROGRAMS).join(within))? {
            let source = entry?.path();
            for flag in profiles.iter().filter(|_| source.is_file()) {
                let base = source.file_name().unwrap_or_default().to_string_lossy();
                let name = format!("{} {flag}", Path::new(within).join(&*base).display());
                let file = format!("bin/{base}{flag}.out");
                let mut command = Command::new(&tool);
                command.arg("build").args(flag.split_whitespace()).arg(&source);
                output(command.arg("-o").arg(folder.join(&file)).env("CUF_RUNTIME", &runtime))?;
                output(Command::new("strip").arg(folder.join(&file)))?;
                let work = match expected_fault(&fs::read_to_string(&source)?) {
                    Some((line, words)) => {
                        Work::Fault(file, vec![format!("{base}:{line}: "), words])
                    }
                    None => Work::Fortran(file),
                };
                jobs.push(Job { name: name.trim().to_owned(), work });
            }
        }
    }
    Ok(jobs)
}

/// The line of a program that says that it must fail, and with what words.
fn expected_fault(text: &str) -> Option<(usize, String)> {
    let marked = |(line, text): (usize, &str)| Some((line, text.split_once("! fault: ")?.1.into()));
    (1..).zip(text.lines()).find_map(marked)
}

fn pack_file(flags: &[&str], name: &str, folder: &Path) -> Result<()> {
    fs::copy(built_file(flags, name)?, folder.join(name))?;
    Ok(())
}

fn built_file(flags: &[&str], name: &str) -> Result<PathBuf> {
    let mut files = build(flags)?.into_iter().flat_map(|artifact| artifact.filenames);
    let file = files.find(|file| file.file_name() == Some(name));
    Ok(file.with_context(|| format!("cargo made no `{name}`"))?.into())
}

fn build(flags: &[impl AsRef<str>]) -> Result<Vec<Artifact>> {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args(["build", "--message-format=json-render-diagnostics"]);
    let messages = output(cargo.args(flags.iter().map(AsRef::as_ref)))?;
    let artifacts = Message::parse_stream(messages.as_bytes()).filter_map(|line| match line {
        Ok(Message::CompilerArtifact(artifact)) => Some(artifact),
        _ => None,
    });
    Ok(artifacts.collect())
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

#[test]
fn the_workspace_gives_the_right_packages() -> Result<()> {
    let metadata = MetadataCommand::new().no_deps().exec()?;
    let packed = |name| metadata.packages.iter().find(|p| p.name == name).map(launches_kernels);
    for name in ["cuf-sys", "cuf-kernel-tests", "cuf-math-tests", "cuf-benches", "heat"] {
        assert_eq!(packed(name), Some(true), "{name}");
    }
    for name in ["cargo-cuf", "cuf-sim", "cuf-sanitizer-tests", "cuf-bundle"] {
        assert_eq!(packed(name), Some(false), "{name}");
    }
    let benches =
        metadata.packages.iter().find(|p| p.name == "cuf-benches").context("no benches")?;
    let job = Job { name: "it".into(), work: Work::Program("bin/it".into(), Vec::new()) };
    let names: Vec<_> = with_arguments(job, benches).into_iter().map(|job| job.name).collect();
    assert_eq!(names, ["it gpu", "it card"]);
    Ok(())
}

//! The Fortran programs in a package's `tests` folder, each of which is a test.
//!
//! A test is a whole program, made of its own file, the folder's other modules, and the sources of
//! one of the package's libraries, with that library's settings. It passes if it exits with 0.

mod harness;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use cargo_metadata::BuildScript;
use cuf_build::tool::Record;
use cuf_driver::{Config, Outline};

use crate::cargo::{self, Built, Flags};
use crate::linker::{Foreign, Runtime};
use crate::{cache, files, program, shell};

use harness::Harness;

/// The flags with which cargo tests only some targets, and Fortran programs are not among them.
const OTHER_TARGETS: [&str; 9] = [
    "--lib",
    "--bin",
    "--bins",
    "--example",
    "--examples",
    "--bench",
    "--benches",
    "--doc",
    "--test",
];

/// The chosen packages that have Fortran in their `tests` folders.
pub struct Suites {
    packages: Vec<Package>,
    /// The names that `--test` gave and that are ours, if cargo's flags choose among targets.
    only: Option<Vec<String>>,
    /// The flags for cargo, which knows nothing of those names.
    pub for_cargo: Flags,
    /// Whether `--test` named only Fortran programs.
    pub are_all: bool,
}

struct Package {
    id: cargo_metadata::PackageId,
    name: String,
    /// From the package's folder.
    sources: Vec<PathBuf>,
}

impl Suites {
    /// Whatever goes wrong here, cargo will meet and report too.
    pub fn find(flags: &Flags) -> Suites {
        let metadata = cargo::metadata(flags).ok();
        let selected: Vec<_> = metadata.iter().flat_map(|it| cargo::selected(it, flags)).collect();
        let mut packages: Vec<_> = selected.iter().map(|it| Package::new(it)).collect();
        packages.retain(|package| !package.sources.is_empty());
        let is_ours = |name: &&str| {
            packages.iter().flat_map(|it| &it.sources).any(|it| test_name(it) == *name)
        };
        let named: Vec<_> = flags.values("--test").filter(is_ours).map(str::to_owned).collect();
        let targets = selected.iter().flat_map(|package| &package.targets);
        let is_cargos =
            |name: &&String| targets.clone().any(|it| it.is_test() && it.name == **name);
        let unknown = named.iter().filter(|name| !is_cargos(name));
        let for_cargo =
            unknown.fold(flags.clone(), |flags, name| flags.without_value("--test", name));
        let wants_all = flags.has("--tests") || flags.has("--all-targets");
        let chooses =
            |flags: &Flags| !wants_all && OTHER_TARGETS.iter().any(|flag| flags.has(flag));
        let are_all = chooses(flags) && !chooses(&for_cargo);
        let only = chooses(flags).then_some(named);
        packages.retain(|_| only.as_ref().is_none_or(|named| !named.is_empty()));
        Suites { packages, only, for_cargo, are_all }
    }

    pub fn is_empty(&self) -> bool {
        self.packages.is_empty()
    }

    /// Builds and runs the tests, and tells whether all passed. `ready` gives each its device.
    pub fn run(&self, built: &Built, flags: &Flags, ready: &dyn Fn(&mut Command)) -> Result<bool> {
        let harness = Harness::new(flags);
        let mut passed = true;
        for package in &self.packages {
            let Some((script, records)) =
                built.scripts.iter().find(|(it, _)| it.package_id == package.id)
            else {
                continue;
            };
            let libraries: Vec<_> = records.iter().filter_map(|it| it.config.as_ref()).collect();
            let Some(&first) = libraries.first() else { continue };
            let outlines =
                cuf_driver::outline(&Config { files: package.sources.clone(), ..first.clone() })?;
            let (mut tests, helpers): (Vec<_>, Vec<_>) =
                outlines.into_iter().partition(|it| it.may_be_program);
            tests.retain(|it| {
                self.only.as_ref().is_none_or(|only| only.contains(&test_name(&it.path)))
            });
            if tests.is_empty() {
                continue;
            } else if !first.host.triple.starts_with(std::env::consts::ARCH) {
                shell::warning(format_args!(
                    "the Fortran tests of `{}` are for another processor, and are not run",
                    package.name
                ));
                continue;
            }
            shell::status("Running", format_args!("Fortran programs in tests/ ({})", package.name));
            let names: Vec<_> = tests.iter().map(|test| test_name(&test.path)).collect();
            let scratch = cache::scratch()?;
            passed &= harness.run(&names, |index| {
                let config = config(&tests[index], &helpers, &libraries)?;
                let executable = scratch.path().join(&names[index]);
                // The runtime is for this machine, whatever `--target` says.
                let flags = flags
                    .value("--target")
                    .map_or(flags.clone(), |it| flags.without_value("--target", it));
                program::make(
                    &config,
                    &foreign(script, &config, built),
                    Runtime::Shared,
                    &executable,
                    &flags,
                )
                .with_context(|| format!("could not compile `{}`", tests[index].path.display()))?;
                let mut command = Command::new(executable);
                ready(command.current_dir(&config.root));
                Ok(command)
            })?;
            if !passed && !flags.has("--no-fail-fast") {
                break;
            }
        }
        Ok(passed)
    }
}

impl Package {
    fn new(package: &cargo_metadata::Package) -> Package {
        let entries = fs::read_dir(package.manifest_path.with_file_name("tests"))
            .into_iter()
            .flatten()
            .flatten();
        let mut sources: Vec<_> =
            entries.map(|entry| Path::new("tests").join(entry.file_name())).collect();
        sources
            .retain(|path| cuf_build::tool::is_source(path) && !test_name(path).starts_with('.'));
        sources.sort();
        Package { id: package.id.clone(), name: package.name.to_string(), sources }
    }
}

fn test_name(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// It takes the first library that has a module that the test uses, or else the first.
fn config(test: &Outline, helpers: &[Outline], libraries: &[&Config]) -> Result<Config> {
    let own = || helpers.iter().chain([test]);
    let mut chosen = libraries[0];
    for &library in libraries.iter().rev().filter(|_| libraries.len() > 1) {
        let mut modules = cuf_driver::outline(library)?.into_iter().flat_map(|file| file.defines);
        if modules.any(|module| own().any(|file| file.uses.contains(&module))) {
            chosen = library;
        }
    }
    // The first spelling of a path is the one that is kept.
    let files = own().map(|file| &file.path).chain(&chosen.files).cloned().collect();
    Ok(Config {
        files,
        jobs: files::jobs(),
        whole_program: true,
        main_file: Some(test.path.clone()),
        ..chosen.clone()
    })
}

/// The objects of the libraries that a test imports, and what their build scripts and its own told cargo
/// to link, without the kinds and modifiers.
fn foreign(own: &BuildScript, config: &Config, built: &Built) -> Foreign {
    let imports = &config.imports.all;
    let is_imported = |record: &Record| {
        record
            .config
            .as_ref()
            .is_some_and(|it| imports.iter().any(|import| import.prefix == it.prefix))
    };
    let (mut libraries, mut library_dirs) = (Vec::new(), Vec::new());
    // Cargo ran them in the opposite order to that which a linker needs.
    for (script, records) in built.scripts.iter().rev() {
        if script.package_id == own.package_id || records.iter().any(is_imported) {
            let bare = |text: &str| text.split_once('=').map_or(text, |(_, rest)| rest).to_owned();
            let is_fortran =
                |name: &String| records.iter().flat_map(|it| &it.config).any(|it| it.name == *name);
            libraries.extend(
                script
                    .linked_libs
                    .iter()
                    .map(|name| bare(name.as_str()))
                    .filter(|name| !is_fortran(name)),
            );
            library_dirs.extend(script.linked_paths.iter().map(|path| bare(path.as_str()).into()));
        }
    }
    let archives = imports.iter().flat_map(|it| &it.build).filter_map(|it| it.archive.clone());
    Foreign { files: archives.collect(), libraries, library_dirs }
}

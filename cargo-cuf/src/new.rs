//! `new`: makes a crate from a template.
//!
//! `cargo new` goes first. It refuses a folder that exists and a name that is not valid, starts a
//! repository, and joins the workspace around it, all as the user has configured it to.

use std::fs;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use crate::cargo::{self, Flags};
use crate::cli::{New, Template};
use crate::shell;
use crate::source::Source;

const MANIFEST: &str = include_str!("../templates/Cargo.toml.in");
const LINKS: &str = "# With this key, the Fortran of a dependent crate can `use` this one's modules.\n\
                     links = \"{{package}}-fortran\"\n";
pub const PROFILES: &str = include_str!("../templates/profiles.toml");
const BUILD_SCRIPT: (&str, &str) = ("build.rs", include_str!("../templates/build.rs"));
pub const DEPENDENCIES: [&str; 2] = ["cuf-build", "cuf-sys"];

macro_rules! files {
    ($template:literal: $($path:literal),*) => {
        &[BUILD_SCRIPT, $(($path, include_str!(concat!("../templates/", $template, "/", $path)))),*]
    };
}

pub fn run(args: &New) -> Result<ExitCode> {
    let (kind, files): (_, &[_]) = match args.template {
        Template::Bin => ("--bin", files!("bin": "fortran/heat.cuf", "src/main.rs")),
        Template::Lib => ("--lib", files!("lib": "fortran/blas.cuf", "src/lib.rs")),
        Template::Solver => ("--bin", files!("solver": "fortran/poisson.cuf", "src/main.rs")),
    };
    let source = Source::of_this_tool()?;
    let shown = args.path.display();
    ensure!(args.path.symlink_metadata().is_err(), "`{shown}` already exists: choose another name");
    // Once the missing folder had been made, the path could lead to one that exists.
    ensure!(
        args.path.ancestors().all(|path| !path.ends_with("..") || path.exists()),
        "`{shown}` goes through a folder that does not exist, and back out of it"
    );
    let folder_name = args.path.file_name().map(|name| name.to_string_lossy().into_owned());
    let name = args
        .name
        .clone()
        .or(folder_name)
        .with_context(|| format!("`{shown}` does not end in a name"))?;
    check_name(&name)?;
    let path = std::path::absolute(&args.path)?;
    let named = args.name.iter().map(|name| format!("--name={name}"));
    cargo::output(cargo::command().args(["new", "--quiet", kind]).args(named).arg(&path))?;

    let mut manifest = manifest(&name, &source, kind == "--lib");
    let workspace = enclosing_workspace(&path);
    if workspace.is_none() {
        manifest = format!("{manifest}\n{PROFILES}");
    }
    let lock_file = source.lock_file(&DEPENDENCIES).filter(|_| workspace.is_none());
    let made = [("Cargo.toml", manifest.as_str())].into_iter();
    let made = made.chain(lock_file.as_deref().map(|text| ("Cargo.lock", text)));
    for (file, text) in files.iter().copied().chain(made) {
        write(&path.join(file), text).with_context(|| format!("cannot write `{shown}/{file}`"))?;
    }
    shell::status("Created", format_args!("`{name}`: try `cd {shown} && cargo cuf test`"));
    if let Some(root) = workspace {
        shell::note(format_args!(
            "only a workspace's root sets profiles, so add this to `{root}/Cargo.toml`:\n\n{PROFILES}"
        ));
    }
    Ok(ExitCode::SUCCESS)
}

pub fn check_name(name: &str) -> Result<()> {
    ensure!(
        !DEPENDENCIES.contains(&name.replace('_', "-").as_str()),
        "a package cannot be called `{name}`, as one of its dependencies is: choose another with --name"
    );
    Ok(())
}

/// A package's name and dependencies, and whether it exports its Fortran modules.
pub fn manifest(name: &str, source: &Source, exports: bool) -> String {
    let manifest = MANIFEST.replace("{{links}}", if exports { LINKS } else { "" });
    DEPENDENCIES.iter().fold(manifest.replace("{{package}}", name), |manifest, package| {
        manifest.replace(&format!("{{{{{package}}}}}"), &source.dependency(package, package))
    })
}

/// The root of the workspace that a package is a member of, unless that is the package itself.
fn enclosing_workspace(package: &Path) -> Option<String> {
    let flags =
        Flags::default().with(format!("--manifest-path={}", package.join("Cargo.toml").display()));
    let root = cargo::metadata(&flags).ok()?.workspace_root;
    (root.canonicalize().ok() != package.canonicalize().ok()).then(|| root.into_string())
}

fn write(path: &Path, text: &str) -> std::io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    fs::write(path, text)
}

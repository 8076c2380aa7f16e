//! `init`: makes a crate of the Fortran that is in a folder.
//!
//! Invariant: it only creates files. Where one of its names is taken, the crate goes in a new subfolder.

mod survey;
mod text;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use crate::cli::Init;
use crate::source::Source;
use crate::{new, shell};
use survey::Survey;
use text::Crate;

/// What we or cargo would write, or cargo would take for part of the crate.
const CARGOS_OWN: [&str; 7] =
    ["Cargo.toml", "Cargo.lock", "target", "src/main.rs", "src/bin", "src/lib.rs", "build.rs"];

pub fn run(args: &Init) -> Result<ExitCode> {
    let shown = args.path.display();
    let root =
        args.path.canonicalize().with_context(|| format!("cannot read the folder `{shown}`"))?;
    let name = match &args.name {
        Some(name) => name.clone(),
        None => identifier(&root.file_name().unwrap_or_default().to_string_lossy()),
    };
    ensure!(
        name == identifier(&name),
        "`{name}` cannot name a package: try `{}`",
        identifier(&name)
    );
    new::check_name(&name)?;
    let source = Source::of_this_tool()?;
    let survey = Survey::new(&root, args)?;

    let in_place = CARGOS_OWN.iter().all(|path| is_free(&root.join(path)));
    let mut folder = PathBuf::from(if in_place { "" } else { "cuf" });
    for number in 2.. {
        if in_place || is_free(&root.join(&folder)) {
            break;
        }
        folder = format!("cuf-{number}").into();
    }
    let sources = Path::new(if in_place { "" } else { ".." });
    let mut files = Crate { name: &name, survey: &survey, sources, libraries: &args.libraries }
        .files(&source)?;
    if is_free(&root.join(&folder).join(".gitignore")) {
        files.push((".gitignore".into(), "/target\n".into()));
    }
    let home = args.path.join(&folder);
    for (file, text) in files {
        let path = home.join(file);
        create(&path, &text).with_context(|| format!("cannot write `{}`", path.display()))?;
    }
    report(&survey, &name, home.components().as_path());
    Ok(ExitCode::SUCCESS)
}

fn report(survey: &Survey, name: &str, home: &Path) {
    for (file, reason) in &survey.left_out {
        shell::warning(format_args!("`{}` is left out of the library: {reason}", file.display()));
    }
    for program in &survey.programs {
        if let Some(reason) = &program.obstacle {
            let name = &program.name;
            shell::warning(format_args!(
                "`{name}` is built only with `--features {name}`: {reason}"
            ));
        }
    }
    let ready: Vec<_> = survey.programs.iter().filter(|it| it.obstacle.is_none()).collect();
    let command = match (&ready[..], survey.programs.len()) {
        ([], _) => "build".to_owned(),
        (_, 1) => "run".to_owned(),
        ([first, ..], _) => format!("run --bin {}", first.name),
    };
    let enter =
        if home == Path::new(".") { String::new() } else { format!("cd {} && ", home.display()) };
    shell::status("Created", format_args!("`{name}`: try `{enter}cargo cuf {command}`"));
}

/// A name that cargo takes for a package, an executable or a feature.
fn identifier(text: &str) -> String {
    let name = text.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let reserved = ["build", "default", "deps", "examples", "incremental"].contains(&name.as_str());
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) && !reserved {
        name
    } else {
        format!("fortran-{name}")
    }
}

/// Whether nothing is there, and nothing but folders is on the way.
fn is_free(path: &Path) -> bool {
    let is_absent = |path: &Path| path.symlink_metadata().is_err();
    is_absent(path) && path.parent().is_none_or(|parent| parent.is_dir() || is_absent(parent))
}

fn create(path: &Path, text: &str) -> std::io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    File::create_new(path)?.write_all(text.as_bytes())
}

//! Sorts a folder's sources into a library and programs that build, by asking the compiler.
//!
//! A folder of real code holds variants that define the same names, and files that need what we lack.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cuf_build::tool;
use cuf_driver::{Cache, Config, Mpi, Outline};

use super::identifier;
use crate::cli::Init;
use crate::{cache, files};

/// An include folder that no one has. It comes last, so only what is nowhere else is looked for in it.
const NOWHERE: &str = "/dev/null";

pub struct Survey {
    /// What the library and the programs share. It has no files.
    pub settings: Config,
    pub library: Target,
    /// The files that are not in the library, and why.
    pub left_out: Vec<(PathBuf, String)>,
    pub programs: Vec<Program>,
}

pub struct Target {
    pub files: Vec<PathBuf>,
    pub mpi: bool,
}

pub struct Program {
    pub name: String,
    pub target: Target,
    /// Why it would not build.
    pub obstacle: Option<String>,
}

struct Sources {
    settings: Config,
    files: Vec<File>,
    mpi: Result<Mpi, String>,
    cache: Option<Cache>,
}

struct File {
    outline: Outline,
    needs_mpi: bool,
}

impl Survey {
    pub fn new(root: &Path, args: &Init) -> Result<Survey> {
        let scratch = cache::scratch()?;
        let sources = Sources::find(root, args, Cache::open(scratch.path().to_owned()))?;
        let all = 0..sources.files.len();
        let (mains, others): (Vec<_>, Vec<_>) =
            all.partition(|&file| sources.outline(file).may_be_program);
        // A code of one file has its modules beside its main program.
        let candidates = if others.is_empty() && mains.len() == 1 { &mains } else { &others };
        let (mut library, mut left_out) = (Vec::new(), Vec::new());
        let mut sound = candidates.clone();
        if sources.obstacle(candidates, false).is_some() {
            sound.retain(|&file| {
                let obstacle =
                    sources.with(&[], file).map_or_else(Some, |own| sources.obstacle(&own, false));
                obstacle
                    .map(|reason| left_out.push((sources.outline(file).path.clone(), reason)))
                    .is_none()
            });
        }
        for &file in &sound {
            match sources.with(&library, file) {
                Ok(more) => library = more,
                Err(reason) => left_out.push((sources.outline(file).path.clone(), reason)),
            }
        }
        sound.retain(|file| others.contains(file) && sources.outline(*file).stands_alone);
        let mut programs: Vec<Program> = Vec::new();
        for main in mains {
            let stem = identifier(
                &sources.outline(main).path.file_stem().unwrap_or_default().to_string_lossy(),
            );
            let mut names =
                std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}-{number}")));
            let name =
                names.find(|name| programs.iter().all(|it| it.name != *name)).unwrap_or_default();
            let (files, obstacle) = sources.program(main, &sound);
            let obstacle = obstacle.or_else(|| sources.obstacle(&files, args.libraries.is_empty()));
            programs.push(Program { name, target: sources.target(&files), obstacle });
        }
        Ok(Survey {
            library: sources.target(&library),
            left_out,
            programs,
            settings: sources.settings,
        })
    }
}

impl Sources {
    fn find(root: &Path, args: &Init, cache: Option<Cache>) -> Result<Sources> {
        let mut settings = Config {
            includes: args.includes.iter().map(std::path::absolute).collect::<Result<_, _>>()?,
            defines: files::defines(&args.defines),
            real8: args.r8,
            managed: args.managed,
            ..Config::new("fortran", root.to_owned(), files::this_machine()?)
        };
        let everything: Vec<_> =
            tool::walk(root).flatten().map(|entry| entry.into_path()).collect();
        let mpi = tool::find_mpi().map_err(|error| error.summary().to_owned());
        loop {
            let mut config = settings.clone();
            tool::complete(&mut config, &[".".into()]).map_err(files::plain)?;
            let files: Vec<_> = config
                .files
                .iter()
                .map(|path| File::new(path, &settings, &mpi))
                .collect::<Result<_>>()?;
            let missing = files
                .iter()
                .flat_map(|file| &file.outline.sought)
                .filter_map(|path| path.strip_prefix(NOWHERE).ok());
            let holder = |name: &Path| {
                let found =
                    everything.iter().find(|path| path.ends_with(name) && path.is_file())?;
                let folder =
                    found.ancestors().nth(name.components().count())?.strip_prefix(root).ok()?;
                Some(if folder == Path::new("") { Path::new(".") } else { folder }.to_owned())
            };
            // A file stops at the first include that it lacks, so another may come to light.
            match missing.filter_map(holder).find(|folder| !settings.includes.contains(folder)) {
                Some(folder) => settings.includes.push(folder),
                None => return Ok(Sources { settings, files, mpi, cache }),
            }
        }
    }

    fn outline(&self, file: usize) -> &Outline {
        &self.files[file].outline
    }

    /// The files of a main program. Nothing says which external procedures it calls, so it gets all that fit.
    fn program(&self, main: usize, standing_alone: &[usize]) -> (Vec<usize>, Option<String>) {
        match self.with(&[], main) {
            Ok(own) => {
                let add = |files: Vec<_>, file| self.with(&files, file).unwrap_or(files);
                (self.nearest_first(main, standing_alone.to_vec()).into_iter().fold(own, add), None)
            }
            Err(reason) => (vec![main], Some(reason)),
        }
    }

    /// Some files, and one more with the modules that it needs, or the reason that they clash.
    fn with(&self, files: &[usize], file: usize) -> Result<Vec<usize>, String> {
        let (mut files, mut wanted) = (files.to_vec(), vec![file]);
        while let Some(file) = wanted.pop() {
            if files.contains(&file) {
                continue;
            }
            let names =
                |file| self.outline(file).defines.iter().chain(&self.outline(file).procedures);
            for &other in &files {
                if let Some(name) = names(file).find(|name| names(other).any(|own| own == *name)) {
                    let [file, other] = [file, other].map(|it| self.outline(it).path.display());
                    return Err(format!("`{file}` and `{other}` both define `{name}`"));
                }
            }
            files.push(file);
            for module in &self.outline(file).uses {
                let defines = |other: &usize| self.outline(*other).defines.contains(module);
                if !files.iter().chain(&wanted).any(defines) {
                    let others = (0..self.files.len())
                        .filter(|it| defines(it) && !self.outline(*it).may_be_program);
                    wanted.extend(self.nearest_first(file, others.collect()).first());
                }
            }
        }
        Ok(files)
    }

    fn nearest_first(&self, file: usize, mut others: Vec<usize>) -> Vec<usize> {
        let parts = |file| self.outline(file).path.components();
        others.sort_by_key(|&other| {
            Reverse(parts(file).zip(parts(other)).take_while(|(a, b)| a == b).count())
        });
        others
    }

    fn target(&self, files: &[usize]) -> Target {
        let defines_mpi =
            files.iter().any(|&file| self.outline(file).defines.iter().any(|it| it == "mpi"));
        let mut paths: Vec<_> = files.iter().map(|&file| self.outline(file).path.clone()).collect();
        paths.sort();
        Target {
            files: paths,
            mpi: !defines_mpi && files.iter().any(|&file| self.files[file].needs_mpi),
        }
    }

    /// The first error in some files. If they must `link` with no library, a missing procedure is one.
    fn obstacle(&self, files: &[usize], link: bool) -> Option<String> {
        let whole_program = files.first().is_some_and(|&file| self.outline(file).may_be_program);
        let Target { files, mpi: needs_mpi } = self.target(files);
        let mpi = match needs_mpi.then(|| self.mpi.clone()).transpose() {
            Ok(mpi) => mpi,
            Err(reason) => return Some(reason),
        };
        let config = Config { files, mpi, whole_program, ..self.settings.clone() };
        let analysis = match cuf_driver::analyze(&config, self.cache.as_ref()) {
            Ok(analysis) => analysis,
            Err(error) => return Some(error.to_string()),
        };
        let Some(program) = analysis.program else {
            let first = analysis.messages.iter().find(|message| message.is_error);
            return Some(first.map(tool::warning_line).unwrap_or_default());
        };
        let is_linked = |symbol: &&str| {
            symbol.starts_with("cuf_")
                || needs_mpi && symbol.contains("mpi")
                || is_in_c_library(symbol)
        };
        let missing =
            program.foreign_symbols().into_iter().find(|symbol| link && !is_linked(symbol));
        missing.map(|symbol| {
            format!("it calls `{symbol}`, so `build.rs` must link a library or C code that has it")
        })
    }
}

impl File {
    fn new(path: &Path, settings: &Config, mpi: &Result<Mpi, String>) -> Result<File> {
        let read = |more: &[PathBuf]| {
            let includes = [&settings.includes, more, &[NOWHERE.into()]].concat();
            let config = Config { files: vec![path.to_owned()], includes, ..settings.clone() };
            cuf_driver::outline(&config).map(|mut outlines| outlines.remove(0))
        };
        let outline = read(&[])?;
        let includes_mpi = outline.sought.contains(&Path::new(NOWHERE).join("mpif.h"));
        let outline = match mpi {
            Ok(mpi) if includes_mpi => read(&mpi.includes)?,
            _ => outline,
        };
        Ok(File {
            needs_mpi: includes_mpi || outline.uses.iter().any(|module| module == "mpi"),
            outline,
        })
    }
}

fn is_in_c_library(symbol: &str) -> bool {
    // SAFETY: the math library starts nothing, and the symbol is not used. It brings the C library with it.
    unsafe {
        libloading::Library::new("libm.so.6")
            .is_ok_and(|libm| libm.get::<*const ()>(symbol).is_ok())
    }
}

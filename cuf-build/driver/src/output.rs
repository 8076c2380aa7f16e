//! What a checked program can be turned into.

use std::hash::Hash;
use std::path::Path;
use std::sync::Arc;

use cuf_codegen::{Module, Options, Text};
use cuf_ir::{Image, Verified, VerifyError};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::link::Linked;
use crate::load::Owner;
use crate::{Cache, Error, Llvm, Program, cache, guard};

/// Everything that a crate needs to call a library, or the linker to make a whole program.
pub struct Output {
    /// The Rust bindings. Those of a whole program only link it.
    pub bindings: String,
    /// The PTX that is in the objects, for people and tools to read.
    pub ptx: Vec<Artifact>,
    /// The objects, for the linker or for the static library that the bindings link.
    pub objects: Vec<Artifact>,
}

/// A file to write.
pub struct Artifact {
    /// Its path from the folder that holds the bindings. It is inside the folder `NAME.cuf`.
    pub path: String,
    /// Its contents.
    pub bytes: Vec<u8>,
}

impl Program {
    /// The linked IR of each file of kernels, and then of each file's host code.
    pub fn ir(&self) -> String {
        let kernels =
            self.images().into_iter().map(|(file, _, image)| format!("; {}\n{image}\n", file.name));
        let hosts = self.hosts().into_iter().filter(|file| file.owner == Owner::User);
        kernels
            .chain(hosts.map(|file| format!("; {}, host code\n{}\n", file.name, file.host)))
            .collect()
    }

    /// The LLVM IR of each file of kernels, for the GPU and for the CPU, and then of each file's
    /// host code, before it is optimized.
    pub fn llvm_ir(&self) -> Result<String, Error> {
        let both = self.config.jobs.map(&self.images(), |&(file, _, image)| {
            let (name, Text { gpu, host, .. }) = (&file.name, self.text(file, image)?);
            Ok(format!("; {name}, for the GPU\n{gpu}\n; {name}, for the host\n{host}\n"))
        })?;
        let mut files = self.hosts();
        files.retain(|file| file.owner == Owner::User);
        let hosts = self.config.jobs.map(&files, |file| {
            Ok(format!("; {}, host code\n{}\n", file.name, self.host_text(file)?.0))
        })?;
        Ok([both, hosts].concat().concat())
    }

    /// The PTX of each file of kernels, for the highest architecture that was asked for.
    pub fn ptx(&self, llvm: &Llvm) -> Result<Vec<String>, Error> {
        self.config.jobs.map(&self.images(), |&(file, _, image)| {
            let highest = cuf_codegen::ptx(verified(file, image)?, llvm, &self.options())?.pop();
            Ok(highest.map(|ptx| ptx.text).unwrap_or_default())
        })
    }

    /// Makes the objects and the bindings. With a cache, code is compiled again only if its linked IR
    /// has changed. `started` is told of each file that LLVM is run on.
    pub fn compile(
        &self,
        llvm: &Llvm,
        cache: Option<&Cache>,
        started: &(dyn Fn(&str) + Sync),
    ) -> Result<Output, Error> {
        let (images, options) = (self.images(), self.options());
        let native = (options.host.cpu.as_deref() == Some("native")).then(|| llvm.native_cpu());
        let file = std::fs::metadata(llvm.path()).ok().map(|it| (it.len(), it.modified().ok()));
        let setup = cache::hash(&(&options, native, llvm.path(), llvm.version(), file));
        let backend = Backend { llvm, cache, started, setup };
        let modules: Vec<Module> = self.config.jobs.map(&images, |&(file, index, image)| {
            backend.cached(&file.name, index, image, || {
                Ok(self.text(file, image)?.compile(llvm, &options, &file.name)?)
            })
        })?;
        let mut hosts = self.host_objects(&backend)?;
        hosts.extend(guard::run(|| self.variable_object(&backend))?);
        guard::run(|| Ok(self.package(&modules, hosts, false)))
    }

    /// The bindings alone, which need no LLVM. They can be checked and documented, but not linked.
    pub fn bindings(&self) -> Result<Output, Error> {
        let describe =
            |&(file, _, image): &(&Linked, usize, &Image)| Ok(self.text(file, image)?.describe());
        let modules = self.config.jobs.map(&self.images(), describe)?;
        guard::run(|| {
            Ok(Output { objects: Vec::new(), ..self.package(&modules, Vec::new(), true) })
        })
    }

    /// With `unbuilt`, the bindings are those for objects that have not been made.
    fn package(&self, modules: &[Module], mut objects: Vec<Artifact>, unbuilt: bool) -> Output {
        let (mut ptx, mut files) = (Vec::new(), Vec::new());
        let mut modules = modules.iter().enumerate();
        for file in self.own_files() {
            let stem = stem(file);
            let own: Vec<_> = modules.by_ref().take(file.images.len()).collect();
            for &(number, code) in &own {
                let base = format!("{}.cuf/{number}-{stem}", self.config.name);
                objects.push(Artifact { path: format!("{base}.o"), bytes: code.object.clone() });
                ptx.extend(code.ptx.iter().map(|code| Artifact {
                    path: format!("{base}.sm_{}.ptx", code.arch),
                    bytes: code.text.clone().into(),
                }));
            }
            let modules = own.into_iter().map(|(_, code)| code).collect();
            files.push(cuf_bindings::File {
                declarations: &file.declarations,
                name: &file.name,
                modules,
            });
        }
        let imports = self.imports();
        let links_imports = self.config.exported || !imports.is_empty();
        let mut bindings = if self.config.whole_program {
            let name = &self.config.name;
            format!(
                "use ::cuf_sys as _;\n\n#[link(name = {name:?}, kind = \"static\")]\nunsafe extern \"C\" {{}}\n"
            )
        } else {
            let library = cuf_bindings::Library {
                name: &self.config.name,
                prefixes: &self.prefixes,
                has_objects: unbuilt || !objects.is_empty(),
                summaries: self.files.iter().map(|file| &file.summary).collect(),
                imports,
            };
            cuf_bindings::generate(&library, &files)
        };
        if links_imports {
            bindings += &cuf_bindings::link_crates(&self.config.imports.crates);
        }
        Output { bindings, ptx, objects }
    }

    /// The imported libraries that are in use.
    fn imports(&self) -> Vec<cuf_bindings::Import<'_>> {
        let imports = self.config.imports.all.iter().enumerate().map(|(index, import)| {
            let owner = Owner::Import(index);
            let below = self.config.imports.by_distance(&self.config.of(owner).imports.direct);
            let below = below.into_iter().flatten().map(Owner::Import);
            let known: Vec<_> = below.chain([owner, Owner::BuiltIn]).collect();
            let own = self.files.iter().filter(|file| file.owner == owner);
            let known = self.files.iter().filter(|file| known.contains(&file.owner));
            cuf_bindings::Import {
                package: &import.package,
                declarations: own.map(|file| &file.declarations).collect(),
                summaries: known.map(|file| &file.summary).collect(),
            }
        });
        imports.filter(|import| !import.declarations.is_empty()).collect()
    }

    pub(crate) fn own_files(&self) -> impl Iterator<Item = &Linked> {
        self.files.iter().filter(|file| file.owner == Owner::User)
    }

    fn images(&self) -> Vec<(&Linked, usize, &Image)> {
        self.files
            .iter()
            .flat_map(|file| {
                file.images.iter().enumerate().map(move |(index, image)| (file, index, image))
            })
            .collect()
    }

    pub(crate) fn options(&self) -> Options {
        let config = &self.config;
        Options {
            prefixes: self.prefixes.clone(),
            checked: config.checked,
            archs: config.archs.clone(),
            host: config.host.clone(),
        }
    }

    fn text(&self, file: &Linked, image: &Image) -> Result<Text, Error> {
        Ok(Text::new(verified(file, image)?, &self.options()))
    }
}

fn verified<'a>(file: &Linked, image: &'a Image) -> Result<Verified<'a>, Error> {
    guard::working_on(&file.name);
    cuf_ir::verify(image).map_err(|error| unsound(&error, &image.files, file))
}

/// LLVM, and the cache in front of it.
pub(crate) struct Backend<'a> {
    pub llvm: &'a Llvm,
    cache: Option<&'a Cache>,
    started: &'a (dyn Fn(&str) + Sync),
    /// A hash of all but the IR that decides what LLVM makes.
    setup: u64,
}

impl Backend<'_> {
    /// What `compile` makes of `input`, which is one `part` of a file.
    pub fn cached<T: Serialize + DeserializeOwned>(
        &self,
        file: &str,
        part: impl Hash,
        input: &impl Serialize,
        compile: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (slot, key) = (("back", file, part), cache::hash(&(cache::encode(input), self.setup)));
        if let Some(code) = self.cache.and_then(|cache| cache.get(&slot, key)) {
            return Ok(code);
        }
        (self.started)(file);
        compile().inspect(|code| _ = self.cache.inspect(|cache| cache.put(&slot, key, code)))
    }
}

/// A file's name as part of the name of another.
pub(crate) fn stem(file: &Linked) -> String {
    let stem = Path::new(&*file.name).file_stem().unwrap_or_default().to_string_lossy();
    stem.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

pub(crate) fn unsound(error: &VerifyError, files: &[Arc<str>], file: &Linked) -> Error {
    let file = files.get(error.loc.file as usize).unwrap_or(&file.name);
    Error::Internal(format!("at {file}:{}, {error}", error.loc.line))
}

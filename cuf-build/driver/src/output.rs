//! What a checked program can be turned into.

use std::path::Path;

use cuf_codegen::{Module, Options, Text};
use cuf_ir::Image;

use crate::link::Linked;
use crate::{Cache, Error, Llvm, Program, cache, guard};

/// Everything that a crate needs to launch a program's kernels.
pub struct Output {
    /// The Rust bindings.
    pub bindings: String,
    /// The PTX files, which the bindings include.
    pub ptx: Vec<Artifact>,
    /// The host objects, for the static library that the bindings link.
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
    /// The linked IR of each file of kernels.
    pub fn ir(&self) -> String {
        self.images().iter().map(|(file, _, image)| format!("; {}\n{image}\n", file.name)).collect()
    }

    /// The LLVM IR of each file of kernels, for the GPU and for the host, before it is optimized.
    pub fn llvm_ir(&self) -> Result<String, Error> {
        let both = guard::map(&self.images(), 1, |&(file, _, image)| {
            let (name, Text { gpu, host, .. }) = (&file.name, self.text(file, image)?);
            Ok(format!("; {name}, for the GPU\n{gpu}\n; {name}, for the host\n{host}\n"))
        })?;
        Ok(both.concat())
    }

    /// The PTX of each file of kernels, for the highest architecture that was asked for.
    pub fn ptx(&self, llvm: &Llvm, jobs: usize) -> Result<Vec<String>, Error> {
        guard::map(&self.images(), jobs, |&(file, _, image)| {
            let highest = self.text(file, image)?.ptx(llvm, &self.options())?.pop();
            Ok(highest.map(|ptx| ptx.text).unwrap_or_default())
        })
    }

    /// Compiles on up to `jobs` threads. With a cache, kernels are compiled again only if something
    /// that they reach has changed. `started` is told of each file that LLVM is run on.
    pub fn compile(
        &self,
        llvm: &Llvm,
        cache: Option<&Cache>,
        jobs: usize,
        started: &(dyn Fn(&str) + Sync),
    ) -> Result<Output, Error> {
        let (images, options) = (self.images(), self.options());
        let native = (options.host.cpu.as_deref() == Some("native")).then(|| llvm.native_cpu());
        let modules: Vec<Module> = guard::map(&images, jobs, |&(file, index, image)| {
            let key = cache::hash(&(
                cache::encode(image),
                &options,
                &native,
                llvm.path(),
                llvm.version(),
            ));
            let slot = ("back", &file.name, index);
            if let Some(module) = cache.and_then(|cache| cache.get(&slot, key)) {
                return Ok(module);
            }
            started(&file.name);
            let module = self.text(file, image)?.compile(llvm, &options)?;
            cache.inspect(|cache| cache.put(&slot, key, &module));
            Ok(module)
        })?;
        guard::run(|| Ok(self.package(&modules)))
    }

    fn package(&self, modules: &[Module]) -> Output {
        let (mut ptx, mut objects, mut files) = (Vec::new(), Vec::new(), Vec::new());
        let mut modules = modules.iter().enumerate();
        for file in &self.files {
            let stem = Path::new(&*file.name).file_stem().unwrap_or_default().to_string_lossy();
            let stem = stem.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let mut describe = |(number, code): (usize, &Module)| {
                let base = format!("{}.cuf/{number}-{stem}", self.config.name);
                objects.push(Artifact { path: format!("{base}.o"), bytes: code.object.clone() });
                let paths: Vec<_> =
                    code.ptx.iter().map(|code| format!("{base}.sm_{}.ptx", code.arch)).collect();
                ptx.extend(paths.iter().zip(&code.ptx).map(|(path, code)| Artifact {
                    path: path.clone(),
                    bytes: code.text.clone().into(),
                }));
                paths
            };
            let own = modules.by_ref().take(file.images.len());
            let modules = own
                .map(|module| cuf_bindings::Module { code: module.1, ptx_paths: describe(module) })
                .collect();
            files.push(cuf_bindings::File {
                declarations: &file.declarations,
                name: &file.name,
                modules,
            });
        }
        Output { bindings: cuf_bindings::generate(&self.config.name, &files), ptx, objects }
    }

    fn images(&self) -> Vec<(&Linked, usize, &Image)> {
        self.files
            .iter()
            .flat_map(|file| {
                file.images.iter().enumerate().map(move |(index, image)| (file, index, image))
            })
            .collect()
    }

    fn options(&self) -> Options {
        let config = &self.config;
        Options {
            prefix: config.prefix.clone(),
            checked: config.checked,
            archs: config.archs.clone(),
            host: config.host.clone(),
        }
    }

    fn text(&self, file: &Linked, image: &Image) -> Result<Text, Error> {
        guard::working_on(&file.name);
        let verified = cuf_ir::verify(image).map_err(|error| {
            let file = image.files.get(error.loc.file as usize).unwrap_or(&file.name);
            Error::Internal(format!("at {file}:{}, {error}", error.loc.line))
        })?;
        Ok(Text::new(verified, &self.options()))
    }
}

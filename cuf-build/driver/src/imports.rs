//! The libraries whose modules a build may use, and the module that each `use` means.
//!
//! An imported library is analyzed again from its sources, with its own settings, and its modules are
//! renamed `MODULE@PREFIX`. So any number of libraries may have a module of one name. Of its code only
//! device procedures are compiled again: host code, kernels and variables are those in its own objects.

use std::collections::BTreeMap;
use std::path::PathBuf;

use cuf_ir::IMPORTED;
use cuf_syntax::{Diagnostic, ast};
use serde::{Deserialize, Serialize};

use crate::load::{Owner, Sources};
use crate::{Config, Error, Program};

/// The libraries that a build depends on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Imports {
    /// Those at any depth, each before the ones that it depends on.
    pub all: Vec<Import>,
    /// The prefixes of those that it depends on itself.
    pub direct: Vec<String>,
    /// The Rust crates that hold the objects of those.
    pub crates: Vec<String>,
}

/// A library that offers its modules to others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Import {
    /// What messages call it.
    pub package: String,
    /// Its [`Config::prefix`], which no other has.
    pub prefix: String,
    /// The modules that it defines.
    pub modules: Vec<String>,
    /// How it was built, or why this compiler cannot use it.
    pub build: Result<Built, String>,
}

/// How a library was built.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Built {
    /// Its objects, if it has any.
    pub archive: Option<PathBuf>,
    /// Of the imports there, only `direct` is filled in.
    pub config: Config,
    /// A hash of its sources.
    fingerprint: u64,
    /// Whether it has host code that can be reached without a `use`.
    has_externals: bool,
}

impl Program {
    /// This library and then all that it depends on, for [`Imports::all`] of a build that depends on it.
    pub fn export(&self, package: &str, archive: Option<PathBuf>) -> Vec<Import> {
        let own = || self.own_files().map(|file| &file.declarations);
        let mut config = self.config.clone();
        let others = std::mem::take(&mut config.imports.all);
        let has_externals = own().any(|file| !file.external_procedures.is_empty());
        let this = Import {
            package: package.to_owned(),
            prefix: config.prefix.clone(),
            modules: own().flat_map(|file| &file.modules).map(|it| it.name.clone()).collect(),
            build: Ok(Built { archive, config, fingerprint: self.fingerprint, has_externals }),
        };
        [this].into_iter().chain(others).collect()
    }
}

impl Imports {
    /// The positions in `all` of the libraries with these prefixes, then of those that they depend on,
    /// and so on.
    pub(crate) fn by_distance(&self, direct: &[String]) -> Vec<Vec<usize>> {
        let (mut rings, mut wanted) = (Vec::<Vec<usize>>::new(), direct.to_vec());
        while !wanted.is_empty() {
            let is_new = |index: &usize| !rings.iter().any(|ring| ring.contains(index));
            let ring = (0..self.all.len()).filter(|&at| wanted.contains(&self.all[at].prefix));
            let ring: Vec<_> = ring.filter(is_new).collect();
            let builds = ring.iter().flat_map(|&index| &self.all[index].build);
            wanted = builds.flat_map(|built| built.config.imports.direct.clone()).collect();
            rings.push(ring);
        }
        rings
    }
}

impl Import {
    pub(crate) fn qualify(&self, module: &str) -> String {
        format!("{module}{IMPORTED}{}", self.prefix)
    }

    /// Gives the modules of one of its files their names in this build.
    pub(crate) fn rename_modules(&self, tree: &mut ast::File) {
        for unit in &mut tree.units {
            if let ast::Unit::Module(ast::Module { name, parent, .. }) = unit {
                let name = parent.as_mut().map_or(name, |(ancestor, _)| ancestor);
                name.text = self.qualify(&name.text);
            }
        }
    }

    /// Calls its modules what the user does.
    pub(crate) fn reword(&self, diagnostic: &mut Diagnostic) {
        let Diagnostic { message, labels, notes, helps, .. } = diagnostic;
        let labels = labels.iter_mut().map(|(_, label)| label);
        for text in labels.chain([message]).chain(notes).chain(helps) {
            *text = text.replace(&self.qualify(""), &format!("` of `{}", self.package));
        }
    }
}

impl Config {
    /// The settings that a file is compiled with.
    pub(crate) fn of(&self, owner: Owner) -> &Config {
        let built = self.import(owner).and_then(|import| import.build.as_ref().ok());
        built.map_or(self, |built| &built.config)
    }

    pub(crate) fn import(&self, owner: Owner) -> Option<&Import> {
        if let Owner::Import(index) = owner { Some(&self.imports.all[index]) } else { None }
    }
}

impl Sources<'_> {
    /// Loads each library that a file uses, or may call, and notes which module each `use` means.
    pub(crate) fn load_imports(&mut self) -> Result<(), Error> {
        for (index, import) in self.config.imports.all.iter().enumerate() {
            if import.build.as_ref().is_ok_and(|built| built.has_externals) {
                self.load_import(index)?;
            }
        }
        let mut file = 0;
        while file < self.files.len() && !self.config.imports.all.is_empty() {
            let (owner, tree) = (self.files[file].owner, &self.files[file].tree);
            let used: BTreeMap<_, _> = tree
                .modules_used()
                .collect::<Vec<_>>()
                .iter()
                .rev()
                .map(|used| (used.name.text.clone(), used.name.clone()))
                .collect();
            for name in used.into_values() {
                match self.definer(file, owner, &name) {
                    Ok(None) => {}
                    Ok(Some(index)) => {
                        self.load_import(index)?;
                        let qualified = self.config.imports.all[index].qualify(&name.text);
                        self.files[file].imported.insert(name.text, qualified);
                    }
                    Err(diagnostic) => {
                        self.report(&diagnostic);
                        self.files[file].has_errors = true;
                    }
                }
            }
            file += 1;
        }
        Ok(())
    }

    fn load_import(&mut self, index: usize) -> Result<(), Error> {
        let (import, owner) = (&self.config.imports.all[index], Owner::Import(index));
        let is_loaded = self.files.iter().any(|file| file.owner == owner);
        let Some(built) = import.build.as_ref().ok().filter(|_| !is_loaded) else { return Ok(()) };
        self.load_files(owner)?;
        // Our code would disagree with its objects.
        if self.fingerprint(owner) != built.fingerprint {
            return Err(Error::Setup(format!(
                "the Fortran of `{0}` has changed since it was compiled: build again, and if this \
                 remains, run `cargo clean -p {0}`",
                import.package
            )));
        }
        Ok(())
    }

    /// The imported library whose module a file means. A library's own modules come first, then the
    /// built-in ones, and then those of the nearest library that it depends on.
    fn definer(
        &self,
        file: usize,
        owner: Owner,
        name: &ast::Name,
    ) -> Result<Option<usize>, Box<Diagnostic>> {
        let (imports, settings) = (&self.config.imports, self.config.of(owner));
        let defines = |index: &usize| imports.all[*index].modules.contains(&name.text);
        let error = |message: String, help: &str| {
            Err(Box::new(Diagnostic::error(name.span, message).help(help)))
        };
        let is_users = self.defines(&name.text);
        let is_built_in = cuf_sema::builtin_module(&name.text).is_some()
            || (name.text == "mpi" && settings.mpi.is_some());
        match owner {
            Owner::Import(index) if defines(&index) => return Ok(Some(index)),
            Owner::Import(_) if is_built_in && is_users => {
                let message = format!(
                    "this needs the built-in module `{name}`, but the crate being built has its own"
                );
                return error(message, "rename that one, or leave it out");
            }
            Owner::User if is_users => return Ok(None),
            _ if is_built_in => return Ok(None),
            _ => {}
        }
        let mut rings = imports.by_distance(&settings.imports.direct);
        rings.iter_mut().for_each(|ring| ring.retain(defines));
        let Some(nearest) = rings.into_iter().find(|ring| !ring.is_empty()) else {
            return Ok(None);
        };
        let Import { package, build, .. } = &imports.all[nearest[0]];
        let extends = |unit: &ast::Unit| {
            matches!(unit, ast::Unit::Module(ast::Module { parent: Some((ancestor, _)), .. })
                if ancestor.text == name.text)
        };
        if let Some(&second) = nearest.get(1) {
            let second = &imports.all[second].package;
            error(
                format!("module `{name}` is ambiguous: both `{package}` and `{second}` export one"),
                "rename one of them, or depend on one through a crate that re-exports it from a module of another name",
            )
        } else if let Err(why) = build {
            error(
                format!("module `{name}` of `{package}` cannot be used: {why}"),
                "make both crates depend on the same cuf-build and cuf-sys",
            )
        } else if self.files[file].tree.units.iter().any(extends) {
            error(
                format!("module `{name}` belongs to `{package}`, and cannot have a submodule here"),
                "move the submodule into that crate",
            )
        } else {
            Ok(Some(nearest[0]))
        }
    }
}

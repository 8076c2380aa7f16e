//! Reads and parses the user's files and the built-in modules that they use.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cuf_syntax::{Diagnostic, FileId, SourceMap, Span, ast};

use crate::{Config, Error, Message, cache, guard};

/// Whose a file is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    User,
    BuiltIn,
    /// That of the library at this position in `Imports::all`.
    Import(usize),
}

/// A parsed file.
pub(crate) struct Parsed {
    pub name: Arc<str>,
    pub tree: ast::File,
    pub owner: Owner,
    /// The whole name of each module that it uses and that an imported library defines.
    pub imported: BTreeMap<String, String>,
    /// Whether it is one of the built-in files that include `mpif.h`.
    pub of_mpi: bool,
    pub has_errors: bool,
    /// Of its text, its includes and its macros.
    pub hash: u64,
    sought: Vec<PathBuf>,
}

/// What a file holds, and what it needs.
pub struct Outline {
    /// Its path, as it was given.
    pub path: PathBuf,
    /// Whether it has a main program, or has errors that may hide one.
    pub may_be_program: bool,
    /// The modules that it defines.
    pub defines: Vec<String>,
    /// The modules that it uses.
    pub uses: Vec<String>,
    /// The external procedures that it defines.
    pub procedures: Vec<String>,
    /// Whether it has anything that no `use` leads to: an external procedure, a submodule or `block data`.
    pub stands_alone: bool,
    /// The places where it looked for an included file and found none.
    pub sought: Vec<PathBuf>,
}

impl Parsed {
    /// The whole name of each module that it uses, and the name as it is written.
    fn uses(&self) -> impl Iterator<Item = (&str, &ast::Name)> {
        let names = self.tree.modules_used().map(|used| &used.name);
        names.map(|name| (self.imported.get(&name.text).unwrap_or(&name.text).as_str(), name))
    }

    pub fn outline(&self) -> Outline {
        let units = || self.tree.units.iter();
        Outline {
            path: PathBuf::from(&*self.name),
            may_be_program: self.has_errors
                || units().any(|unit| matches!(unit, ast::Unit::Program(_))),
            defines: self.tree.modules_defined().map(|name| name.text.clone()).collect(),
            uses: self.tree.modules_used().map(|used| used.name.text.clone()).collect(),
            procedures: units()
                .filter_map(|unit| match unit {
                    ast::Unit::Procedure(procedure) => Some(procedure.name.text.clone()),
                    _ => None,
                })
                .collect(),
            stands_alone: units().any(|unit| match unit {
                ast::Unit::Module(module) => module.parent.is_some(),
                ast::Unit::Procedure(_) | ast::Unit::BlockData(_) => true,
                ast::Unit::Program(_) => false,
            }),
            sought: self.sought.clone(),
        }
    }
}

/// The files of one build, and what has been said of them.
pub(crate) struct Sources<'a> {
    pub config: &'a Config,
    pub map: SourceMap,
    pub files: Vec<Parsed>,
    pub messages: Vec<Message>,
    /// The file that defines each module, and the module's name there.
    modules: HashMap<String, (usize, Span)>,
    inputs: BTreeSet<PathBuf>,
}

impl<'a> Sources<'a> {
    pub fn new(config: &'a Config) -> Self {
        Sources {
            config,
            map: SourceMap::new(),
            files: Vec::new(),
            messages: Vec::new(),
            modules: HashMap::new(),
            inputs: BTreeSet::new(),
        }
    }

    pub fn finish(self) -> (Vec<Message>, Vec<PathBuf>) {
        (self.messages, self.inputs.into_iter().collect())
    }

    pub fn report(&mut self, diagnostic: &Diagnostic) {
        self.messages.push(Message::new(diagnostic, &self.map));
    }

    /// A whole line, for what later stages know only by file and line.
    pub fn line(&self, file: &str, line: u32) -> Span {
        self.map
            .files()
            .find(|&id| *self.map.name(id) == *file)
            .map(|id| self.map.line_span(id, line))
            .unwrap_or_default()
    }

    /// The modules that the user's files can name.
    pub fn module_names(&self) -> Vec<String> {
        let loaded = self.modules.keys().filter(|name| !name.contains(cuf_ir::IMPORTED));
        loaded.chain(self.config.imports.all.iter().flat_map(|it| &it.modules)).cloned().collect()
    }

    /// Whether a module of this whole name has been loaded.
    pub fn defines(&self, module: &str) -> bool {
        self.modules.contains_key(module)
    }

    /// A hash of the text, includes and macros of one library's files.
    pub fn fingerprint(&self, owner: Owner) -> u64 {
        let files = self.files.iter().filter(|file| file.owner == owner);
        cache::hash(&files.map(|file| file.hash).collect::<Vec<_>>())
    }

    pub fn load_files(&mut self, owner: Owner) -> Result<(), Error> {
        let (config, mut seen) = (self.config.of(owner), BTreeSet::new());
        for path in &config.files {
            let (full, is_users) = (config.root.join(path), owner == Owner::User);
            let failed = |cause| Error::Read(if is_users { path } else { &full }.clone(), cause);
            if seen.insert(full.canonicalize().map_err(failed)?) {
                let file = self.map.add(path.clone(), fs::read(&full).map_err(failed)?);
                self.inputs.extend(is_users.then(|| path.clone()));
                self.parse(file, owner);
            }
        }
        Ok(())
    }

    /// Loads the user's files, and all that they use.
    pub fn load_user_files(&mut self) -> Result<(), Error> {
        self.load_files(Owner::User)?;
        self.load_imports()?;
        if self.config.mpi.is_some() {
            self.load_mpi();
        }
        self.load_used_built_ins();
        Ok(())
    }

    fn load_mpi(&mut self) {
        let load = |sources: &mut Self, name, text: &str| {
            sources.load_built_in(name, text);
            sources.files.last_mut().into_iter().for_each(|file| file.of_mpi = true);
        };
        let before = self.map.files().count();
        load(self, "cuf_mpi.cuf", cuf_sema::mpi::SERVICES);
        let uses_it = |file: &Parsed| file.uses().any(|(module, _)| module == "mpi");
        if self.files.iter().any(uses_it) && !self.modules.contains_key("mpi") {
            let included = self.map.files().skip(before + 1);
            let header: String = included.map(|file| &**self.map.contents(file)).collect();
            load(self, "mpi.cuf", &cuf_sema::mpi::module(&header));
        }
    }

    /// Loads the part of the math library that these procedures of it need.
    pub fn load_math(&mut self, procedures: BTreeSet<&str>) {
        for (name, text) in cuf_sema::math_sources_for(procedures) {
            self.load_built_in(name, text);
        }
        self.load_used_built_ins();
    }

    fn load_used_built_ins(&mut self) {
        let mut index = 0;
        while let Some(file) = self.files.get(index) {
            for name in file.uses().map(|(module, _)| module.to_owned()).collect::<Vec<_>>() {
                if let Some(text) =
                    cuf_sema::builtin_module(&name).filter(|_| !self.modules.contains_key(&name))
                {
                    self.load_built_in(&format!("{name}.cuf"), text);
                }
            }
            index += 1;
        }
    }

    pub fn load_built_in(&mut self, name: &str, text: &str) {
        let file = self.map.add(Path::new("<built-in>").join(name), text.into());
        self.parse(file, Owner::BuiltIn);
    }

    fn parse(&mut self, file: FileId, owner: Owner) {
        let (config, name) = (self.config.of(owner), self.map.name(file));
        guard::working_on(&name);
        // The user's macros must not reach into our own modules.
        let options = match owner == Owner::BuiltIn {
            true => {
                cuf_syntax::Options { includes: config.mpi_includes().into(), ..Default::default() }
            }
            false => config.syntax(),
        };
        let mut hash = cache::hash(&(&name, self.map.contents(file), &options));
        let mut sought = Vec::new();
        let (mut tree, mut diagnostics) =
            cuf_syntax::parse(&mut self.map, file, &options, &mut |path| {
                let bytes = fs::read(config.root.join(path)).ok();
                hash = cache::hash(&(hash, path, &bytes));
                if !matches!(owner, Owner::Import(_)) {
                    self.inputs.insert(path.to_owned());
                }
                sought.extend(bytes.is_none().then(|| path.to_owned()));
                bytes
            });
        if let Some(import) = self.config.import(owner) {
            import.rename_modules(&mut tree);
            for file in self.map.files().skip_while(|&other| other != file) {
                let path = self.map.path(file);
                let path = path.strip_prefix(&config.root).unwrap_or(path).display();
                self.map.rename(file, &format!("<{}>/{path}", import.package));
            }
        }
        for module in tree.modules_defined() {
            match self.modules.get(&module.text) {
                // Analysis reports two in one file.
                Some(&(other, _)) if other == self.files.len() => {}
                Some(&(_, first)) => diagnostics.push(
                    Diagnostic::error(
                        module.span,
                        format!("module `{}` is defined twice", module.text),
                    )
                    .label(first, "first defined here")
                    .help("rename one, or leave one of the files out of the build"),
                ),
                None => {
                    _ = self.modules.insert(module.text.clone(), (self.files.len(), module.span))
                }
            }
        }
        if let Some(&span) = tree.openacc.first() {
            diagnostics.push(Diagnostic::warning(span, "OpenACC directives are not acted on"));
        }
        diagnostics.retain(|diagnostic| diagnostic.is_error() || owner == Owner::User);
        diagnostics.iter().for_each(|diagnostic| self.report(diagnostic));
        let has_errors = diagnostics.iter().any(Diagnostic::is_error);
        self.files.push(Parsed {
            name: self.map.name(file),
            tree,
            owner,
            imported: BTreeMap::new(),
            of_mpi: false,
            has_errors,
            hash,
            sought,
        });
    }

    /// The other files that define the modules that a file uses, and a `use` of each.
    pub fn dependencies(&self, file: usize) -> Vec<(usize, ast::Name)> {
        let mut seen = BTreeSet::from([file]);
        let used = self.files[file].uses();
        let found = used.filter_map(|(module, at)| Some((self.modules.get(module)?.0, at.clone())));
        found.filter(|(other, _)| seen.insert(*other)).collect()
    }
}

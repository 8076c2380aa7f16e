//! Takes each file alone to its interfaces and its IR, after the files that it uses.
//!
//! Files that do not wait for each other are analyzed at the same time.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use cuf_bindings::Summary;
use cuf_ir::{FOREIGN, Linkage, Op};
use cuf_lower::Lowered;
use cuf_sema::typed::Declarations;
use cuf_sema::{Interface, Lookups, Modules};
use cuf_syntax::Diagnostic;
use serde::{Deserialize, Serialize};

use crate::load::{Owner, Parsed, Sources};
use crate::{Cache, Config, Error, Message, cache, guard};

/// A file after lowering.
pub(crate) struct Compiled {
    pub name: Arc<str>,
    pub owner: Owner,
    pub of_mpi: bool,
    /// A hash of all that `code` was made from.
    pub key: u64,
    pub code: Code,
}

/// What a file with no errors becomes.
#[derive(Serialize, Deserialize)]
pub(crate) struct Code {
    pub declarations: Declarations,
    pub device: cuf_ir::Unit,
    pub host: cuf_ir::Unit,
    /// Empty in a whole program, which has no bindings.
    pub summary: Summary,
}

/// What is kept of a file between builds.
#[derive(Serialize, Deserialize)]
struct Entry {
    key: u64,
    interfaces: Vec<Arc<Interface>>,
    messages: Vec<Message>,
    code: Option<Code>,
}

/// A file that can be analyzed.
struct Task {
    file: usize,
    /// The files that it uses.
    after: Vec<usize>,
    /// One more than the highest of those, or 0.
    round: usize,
}

#[derive(Clone, Copy)]
enum State {
    Visiting,
    /// Its dependents cannot be analyzed without false errors.
    Unusable,
    /// With its round.
    Planned(usize),
}

pub(crate) struct Front<'a> {
    config: &'a Config,
    cache: Option<&'a Cache>,
    states: HashMap<usize, State>,
    /// For each file, of its interfaces and of those that they use, since names are looked up through them.
    hashes: HashMap<usize, u64>,
    interfaces: HashMap<String, Arc<Interface>>,
    lookups: Lookups,
    compiled: Vec<Compiled>,
    analyzed: Vec<Arc<str>>,
}

/// The modules that one file sees.
struct View<'a> {
    interfaces: &'a HashMap<String, Arc<Interface>>,
    lookups: &'a Lookups,
    sources: &'a Sources<'a>,
    file: &'a Parsed,
}

impl Modules for View<'_> {
    fn find(&self, name: &str) -> Option<Arc<Interface>> {
        self.interfaces.get(name).cloned()
    }

    fn names(&self) -> Vec<String> {
        self.sources.module_names()
    }

    fn imported(&self, name: &str) -> Option<&str> {
        self.file.imported.get(name).map(String::as_str)
    }

    fn lookups(&self) -> Option<&Lookups> {
        Some(self.lookups)
    }
}

/// Every file in module order, and the libraries that any needs, unless some file has errors.
type Files = Option<Vec<Compiled>>;

impl<'a> Front<'a> {
    pub fn new(config: &'a Config, cache: Option<&'a Cache>) -> Self {
        Front {
            config,
            cache,
            states: HashMap::new(),
            hashes: HashMap::new(),
            interfaces: HashMap::new(),
            lookups: Lookups::default(),
            compiled: Vec::new(),
            analyzed: Vec::new(),
        }
    }

    /// It also gives the names of the files that were not in the cache.
    pub fn run(mut self, sources: &mut Sources<'_>) -> Result<(Files, Vec<Arc<str>>), Error> {
        self.compile(sources)?;
        self.supply_externals(sources)?;
        let units = self.compiled.iter().flat_map(|file| [&file.code.device, &file.code.host]);
        let imports = units.flat_map(|unit| &unit.imports);
        let math: BTreeSet<_> =
            imports.filter_map(|it| it.symbol.strip_prefix(cuf_lower::MATH_LIBRARY)).collect();
        if !math.is_empty() {
            sources.load_math(math);
            self.compile(sources)?;
        }
        Ok(((self.compiled.len() == sources.files.len()).then_some(self.compiled), self.analyzed))
    }

    /// Compiles the files that have been loaded since the last call.
    fn compile(&mut self, sources: &mut Sources<'_>) -> Result<(), Error> {
        let mut tasks = Vec::new();
        (0..sources.files.len()).for_each(|file| _ = self.plan(file, sources, &mut tasks));
        let mut rounds = BTreeMap::<_, Vec<_>>::new();
        tasks.iter().for_each(|task| rounds.entry(task.round).or_default().push(task));
        let mut entries = HashMap::new();
        for round in rounds.into_values() {
            let done = self.config.jobs.map(&round, |task| Ok(self.entry(task, sources)))?;
            for (task, (mut entry, hash, was_cached)) in round.into_iter().zip(done) {
                self.hashes.insert(task.file, hash);
                let interfaces = entry.interfaces.drain(..);
                self.interfaces.extend(interfaces.map(|it| (it.name().to_owned(), it)));
                entries.insert(task.file, (entry, was_cached));
            }
        }
        for Task { file, .. } in tasks {
            let Some((entry, was_cached)) = entries.remove(&file) else { continue };
            let Parsed { ref name, owner, of_mpi, .. } = sources.files[file];
            self.analyzed.extend((!was_cached).then(|| name.clone()));
            self.compiled.extend(entry.code.map(|code| Compiled {
                name: name.clone(),
                owner,
                of_mpi,
                key: entry.key,
                code,
            }));
            sources.messages.extend(entry.messages);
        }
        Ok(())
    }

    /// Adds those of our own external procedures that host code uses and no file defines.
    fn supply_externals(&mut self, sources: &mut Sources<'_>) -> Result<(), Error> {
        let functions = || self.compiled.iter().flat_map(|file| &file.code.host.functions);
        let ours = cuf_sema::LIBRARY_PROCEDURES.iter().map(|name| format!("{FOREIGN}{name}_"));
        let (mut absent, mut missing) = (ours.collect::<HashSet<_>>(), HashSet::new());
        functions().for_each(|func| _ = absent.remove(&*func.header.symbol));
        for func in functions() {
            for &arg in func.code().flat_map(|inst| inst.args.iter()) {
                if let Op::Global(symbol) = &func[arg].op {
                    missing.extend(absent.take(&**symbol));
                }
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        let first = self.compiled.len();
        sources.load_built_in("library.cuf", cuf_sema::LIBRARY_SOURCE);
        self.compile(sources)?;
        for file in &mut self.compiled[first..] {
            let functions = &mut file.code.host.functions;
            functions.retain(|func| missing.contains(&*func.header.symbol));
            // An object that the user links may define one too, and is then the one meant.
            let headers = functions.iter_mut().filter_map(|func| func.header.host.as_mut());
            headers.for_each(|header| header.linkage = Linkage::Merged);
        }
        Ok(())
    }

    /// Adds a file to `tasks`, after those that it uses.
    fn plan(&mut self, file: usize, sources: &mut Sources<'_>, tasks: &mut Vec<Task>) -> State {
        if let Some(&state) = self.states.get(&file) {
            return state;
        }
        self.states.insert(file, State::Visiting);
        let (mut round, mut after) =
            (Some(0).filter(|_| !sources.files[file].has_errors), Vec::new());
        for (other, name) in sources.dependencies(file) {
            let state = self.plan(other, sources, tasks);
            if let State::Visiting = state {
                let (here, there) = (&sources.files[file].name, &sources.files[other].name);
                let message = format!(
                    "`{here}` uses module `{}` of `{there}`, which needs `{here}` first",
                    name.text
                );
                sources.report(
                    &Diagnostic::error(name.span, message)
                        .help("move what both need into a file of its own"),
                );
            }
            after.push(other);
            round = match state {
                State::Planned(theirs) => round.map(|round| round.max(theirs + 1)),
                State::Visiting | State::Unusable => None,
            };
        }
        tasks.extend(round.map(|round| Task { file, after, round }));
        let state = round.map_or(State::Unusable, State::Planned);
        self.states.insert(file, state);
        state
    }

    /// What a file becomes, its entry in `hashes`, and whether the cache had it.
    fn entry(&self, task: &Task, sources: &Sources<'_>) -> (Entry, u64, bool) {
        let file = &sources.files[task.file];
        guard::working_on(&file.name);
        let (config, built_in) = (self.config.of(file.owner), file.owner == Owner::BuiltIn);
        // The math library's error bounds count on each rounding that it has.
        let options = cuf_lower::Options {
            // Imported device code becomes part of our kernels, and so is checked if they are.
            checked: self.config.checked && !built_in,
            fuse: config.fuse && !built_in,
            built_in,
            whole_program: self.config.whole_program,
            mpi: config.mpi.is_some() && !built_in,
            descriptor_allocator: (config.descriptor_allocator.as_ref())
                .map(|names| names.each_ref().map(String::as_str)),
        };
        let kinds = cuf_sema::Options {
            real8: config.real8 && !built_in,
            integer8: config.integer8 && !built_in,
            managed: config.managed && !built_in,
            // What an interface of ours names is the runtime's, except in these.
            built_in: built_in && !file.of_mpi,
        };
        let used: Vec<_> = task.after.iter().map(|other| self.hashes[other]).collect();
        let library = self.config.import(file.owner).map(|import| &import.prefix);
        let distrusted = options.checked && !config.checked;
        let slot = ("front", &file.name, library);
        let key =
            cache::hash(&(slot, file.hash, &file.imported, &used, options, kinds, distrusted));
        let cached = self.cache.and_then(|cache| cache.get(&slot, key));
        let was_cached = cached.is_some();
        let entry = cached.unwrap_or_else(|| {
            let view = View { interfaces: &self.interfaces, lookups: &self.lookups, sources, file };
            let entry = view.analyze(key, kinds, options, distrusted);
            // A file with errors may point into other files, which its key does not cover.
            self.cache
                .filter(|_| entry.code.is_some())
                .inspect(|cache| cache.put(&slot, key, &entry));
            entry
        });
        let hash = cache::hash(&(used, cache::encode(&entry.interfaces)));
        (entry, hash, was_cached)
    }
}

impl View<'_> {
    /// With `distrusted`, the file's objects have no checks, though ours do.
    fn analyze(
        &self,
        key: u64,
        kinds: cuf_sema::Options,
        options: cuf_lower::Options<'_>,
        distrusted: bool,
    ) -> Entry {
        let Sources { map, config, .. } = self.sources;
        let cuf_sema::Analysis { interfaces, unit, mut diagnostics } =
            cuf_sema::analyze(&self.file.tree, map, self, kinds);
        diagnostics.retain(|diagnostic| diagnostic.is_error() || self.file.owner == Owner::User);
        for import in &config.imports.all {
            diagnostics.iter_mut().for_each(|diagnostic| import.reword(diagnostic));
        }
        let code = unit.map(|unit| {
            let Lowered { device, host } = cuf_lower::lower(&unit, map, options);
            let mut summary = Summary::default();
            if !options.whole_program {
                summary = Summary::new(&unit, map);
            }
            if distrusted {
                summary.distrust(&unit, map);
            }
            Code { declarations: unit.declarations, device, host, summary }
        });
        Entry {
            key,
            interfaces: interfaces.into_iter().map(Arc::new).collect(),
            messages: diagnostics.iter().map(|diagnostic| Message::new(diagnostic, map)).collect(),
            code,
        }
    }
}

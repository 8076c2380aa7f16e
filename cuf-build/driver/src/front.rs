//! Takes each file alone to its interfaces and its IR, after the files that it uses.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use cuf_bindings::Summary;
use cuf_ir::{FOREIGN, Linkage, Op};
use cuf_lower::Lowered;
use cuf_sema::typed::Declarations;
use cuf_sema::{Interface, Modules};
use cuf_syntax::Diagnostic;
use serde::{Deserialize, Serialize};

use crate::load::Sources;
use crate::{Cache, Config, Message, cache, guard};

/// A file after lowering.
pub(crate) struct Compiled {
    pub name: Arc<str>,
    pub built_in: bool,
    pub of_mpi: bool,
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
    interfaces: Vec<Arc<Interface>>,
    messages: Vec<Message>,
    code: Option<Code>,
}

#[derive(Clone, Copy)]
enum State {
    Visiting,
    /// Its dependents cannot be analyzed without false errors.
    Unusable,
    /// With a hash of its interfaces and of those that they use, since names are looked up through them.
    Done(u64),
}

pub(crate) struct Front<'a> {
    config: &'a Config,
    cache: Option<&'a Cache>,
    states: HashMap<usize, State>,
    interfaces: HashMap<String, Arc<Interface>>,
    module_names: Vec<String>,
    compiled: Vec<Compiled>,
}

impl Modules for Front<'_> {
    fn find(&self, name: &str) -> Option<Arc<Interface>> {
        self.interfaces.get(name).cloned()
    }

    fn names(&self) -> Vec<String> {
        self.module_names.clone()
    }
}

impl<'a> Front<'a> {
    pub fn new(config: &'a Config, cache: Option<&'a Cache>) -> Self {
        Front {
            config,
            cache,
            states: HashMap::new(),
            interfaces: HashMap::new(),
            module_names: Vec::new(),
            compiled: Vec::new(),
        }
    }

    pub fn compile(&mut self, sources: &mut Sources<'_>) {
        self.module_names = sources.module_names();
        (0..sources.files.len()).for_each(|file| _ = self.visit(file, sources));
    }

    /// Every file in module order, and the libraries that any needs, unless some file has errors.
    pub fn finish(mut self, sources: &mut Sources<'_>) -> Option<Vec<Compiled>> {
        self.supply_externals(sources);
        let units = self.compiled.iter().flat_map(|file| [&file.code.device, &file.code.host]);
        if units
            .flat_map(|unit| &unit.imports)
            .any(|import| import.symbol.starts_with(cuf_lower::MATH_LIBRARY))
        {
            sources.load_math();
            self.compile(sources);
        }
        (self.compiled.len() == sources.files.len()).then_some(self.compiled)
    }

    /// Adds those of our own external procedures that host code uses and no file defines.
    fn supply_externals(&mut self, sources: &mut Sources<'_>) {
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
            return;
        }
        let first = self.compiled.len();
        sources.load_built_in("library.cuf", cuf_sema::LIBRARY_SOURCE);
        self.compile(sources);
        for file in &mut self.compiled[first..] {
            let functions = &mut file.code.host.functions;
            functions.retain(|func| missing.contains(&*func.header.symbol));
            // An object that the user links may define one too, and is then the one meant.
            let headers = functions.iter_mut().filter_map(|func| func.header.host.as_mut());
            headers.for_each(|header| header.linkage = Linkage::Merged);
        }
    }

    fn visit(&mut self, file: usize, sources: &mut Sources<'_>) -> State {
        if let Some(&state) = self.states.get(&file) {
            return state;
        }
        self.states.insert(file, State::Visiting);
        let mut used = Some(0).filter(|_| !sources.files[file].has_errors);
        for (other, name) in sources.dependencies(file) {
            let state = self.visit(other, sources);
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
            used = match state {
                State::Done(hash) => used.map(|used| cache::hash(&(used, hash))),
                State::Visiting | State::Unusable => None,
            };
        }
        let state =
            used.map_or(State::Unusable, |used| State::Done(self.analyze(file, used, sources)));
        self.states.insert(file, state);
        state
    }

    fn analyze(&mut self, file: usize, used: u64, sources: &mut Sources<'_>) -> u64 {
        let parsed = &sources.files[file];
        let (name, built_in, of_mpi) = (parsed.name.clone(), parsed.built_in, parsed.of_mpi);
        guard::working_on(&name);
        // The math library's error bounds count on each rounding that it has.
        let options = cuf_lower::Options {
            checked: self.config.checked && !built_in,
            fuse: self.config.fuse && !built_in,
            built_in,
            whole_program: self.config.whole_program,
            mpi: self.config.mpi.is_some() && !built_in,
            descriptor_allocator: (self.config.descriptor_allocator.as_ref())
                .map(|names| names.each_ref().map(String::as_str)),
        };
        let kinds = cuf_sema::Options {
            real8: self.config.real8 && !built_in,
            integer8: self.config.integer8 && !built_in,
            managed: self.config.managed && !built_in,
            // What an interface of ours names is the runtime's, except in these.
            built_in: built_in && !parsed.of_mpi,
        };
        let (slot, key) = (("front", &name), cache::hash(&(parsed.hash, used, options, kinds)));
        let entry = self.cache.and_then(|cache| cache.get(&slot, key)).unwrap_or_else(|| {
            let analysis = cuf_sema::analyze(&parsed.tree, &sources.map, self, kinds);
            let shown =
                analysis.diagnostics.iter().filter(|diagnostic| diagnostic.is_error() || !built_in);
            let entry = Entry {
                interfaces: analysis.interfaces.into_iter().map(Arc::new).collect(),
                messages: shown.map(|diagnostic| Message::new(diagnostic, &sources.map)).collect(),
                code: analysis.unit.map(|unit| {
                    let Lowered { device, host } = cuf_lower::lower(&unit, &sources.map, options);
                    let summary = if options.whole_program {
                        Summary::default()
                    } else {
                        Summary::new(&unit, &sources.map)
                    };
                    Code { declarations: unit.declarations, device, host, summary }
                }),
            };
            // A file with errors may point into other files, which its key does not cover.
            self.cache
                .filter(|_| entry.code.is_some())
                .inspect(|cache| cache.put(&slot, key, &entry));
            entry
        });
        let hash = cache::hash(&(used, cache::encode(&entry.interfaces)));
        sources.messages.extend(entry.messages);
        self.interfaces.extend(
            entry.interfaces.into_iter().map(|interface| (interface.name().to_owned(), interface)),
        );
        self.compiled.extend(entry.code.map(|code| Compiled { name, built_in, of_mpi, code }));
        hash
    }
}

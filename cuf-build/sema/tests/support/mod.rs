//! Analyzes source text as the driver would: file after file, each seeing the modules before it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use cuf_sema::{Analysis, Interface, Modules, analyze, builtin_module};
use cuf_syntax::{Options, SourceMap};

/// The modules of the files analyzed so far, and the built-in ones.
#[derive(Default)]
pub struct Project {
    modules: RefCell<HashMap<String, Arc<Interface>>>,
}

impl Project {
    /// Analyzes a file that must parse.
    pub fn add(&self, name: &str, text: &str) -> (Analysis, SourceMap) {
        let mut sources = SourceMap::new();
        let id = sources.add(name.into(), text.into());
        let (file, errors) =
            cuf_syntax::parse(&mut sources, id, &Options::default(), &mut |_| None);
        if let Some(error) = errors.first() {
            panic!("{}", error.render(&sources, false));
        }
        let options = cuf_sema::Options {
            built_in: builtin_module(name) == Some(text),
            ..Default::default()
        };
        let analysis = analyze(&file, &sources, self, options);
        let interfaces =
            analysis.interfaces.iter().map(|it| (it.name().to_owned(), Arc::new(it.clone())));
        self.modules.borrow_mut().extend(interfaces);
        (analysis, sources)
    }

    /// Analyzes a file that must have no diagnostics.
    pub fn add_clean(&self, name: &str, text: &str) -> Analysis {
        let (analysis, sources) = self.add(name, text);
        let rendered: Vec<_> =
            analysis.diagnostics.iter().map(|it| it.render(&sources, false)).collect();
        assert!(rendered.is_empty(), "{}", rendered.join("\n"));
        analysis
    }
}

impl Modules for Project {
    fn find(&self, name: &str) -> Option<Arc<Interface>> {
        if !self.modules.borrow().contains_key(name) {
            self.add_clean(name, builtin_module(name)?);
        }
        self.modules.borrow().get(name).cloned()
    }
}

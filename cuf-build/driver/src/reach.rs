//! Finds the files whose device code a file's kernels may reach, which are all that its images are made from.

use std::collections::{BTreeSet, HashMap};

use cuf_ir::Symbol;

use crate::cache;
use crate::front::Compiled;

pub(crate) struct Reach<'a> {
    files: &'a [Compiled],
    /// The files that define each device function. Several have a copy of a type's routines.
    definers: HashMap<&'a Symbol, Vec<usize>>,
}

impl<'a> Reach<'a> {
    pub fn new(files: &'a [Compiled]) -> Self {
        let mut definers = HashMap::<_, Vec<_>>::new();
        for (index, file) in files.iter().enumerate() {
            for func in &file.code.device.functions {
                definers.entry(&func.header.symbol).or_default().push(index);
            }
        }
        Reach { files, definers }
    }

    /// A hash of a file's code, and of that of the files that it calls into, at any depth.
    pub fn key(&self, root: &Compiled) -> u64 {
        let (mut reached, mut work) = (BTreeSet::new(), vec![root]);
        while let Some(file) = work.pop() {
            let called = file.code.device.imports.iter();
            let definers = called.filter_map(|import| self.definers.get(&import.symbol)).flatten();
            work.extend(definers.filter(|&&at| reached.insert(at)).map(|&at| &self.files[at]));
        }
        cache::hash(&(root.key, Vec::from_iter(reached.iter().map(|&at| self.files[at].key))))
    }
}

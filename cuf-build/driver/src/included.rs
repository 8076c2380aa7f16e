//! Finds the files that sources include, so that a build can leave those out of its sources.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use cuf_syntax::SourceMap;

use crate::{Config, guard};

/// The real paths of what some files include. Only the preprocessor can tell, so they are parsed.
pub fn included(config: &Config, files: &[PathBuf]) -> HashSet<PathBuf> {
    let scan = || {
        let options = config.syntax();
        let mut included = HashSet::new();
        for path in files {
            let text = fs::read(config.root.join(path)).unwrap_or_default();
            if text.windows(7).any(|word| word.eq_ignore_ascii_case(b"include")) {
                let mut sources = SourceMap::new();
                let file = sources.add(path.clone(), text);
                cuf_syntax::parse(&mut sources, file, &options, &mut |path| {
                    let path = config.root.join(path).canonicalize().ok()?;
                    fs::read(&path).ok().inspect(|_| _ = included.insert(path))
                });
            }
        }
        Ok(included)
    };
    // Whatever fails here fails again in `analyze`, which reports it.
    guard::run(scan).unwrap_or_default()
}

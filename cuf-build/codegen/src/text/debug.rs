//! Metadata, and the line tables that are made of it.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::Arc;

use cuf_ir::Loc;

use super::quote;

/// The metadata of one module.
#[derive(Default)]
pub(crate) struct Debug {
    nodes: Vec<String>,
    numbers: HashMap<String, usize>,
    files: Vec<usize>,
    unit: Option<usize>,
}

impl Debug {
    /// Metadata with line tables of this `emissionKind`.
    ///
    /// Only host code has a `folder`, where a debugger looks for the files.
    pub fn with_lines(kind: &str, files: &[Arc<str>], folder: Option<&str>) -> Debug {
        let mut debug = Debug::default();
        for file in files {
            // To ptxas even an escaped quote ends the name, and the simulator's reports are read by line.
            let is_awkward = |c: char| folder.is_none() && (c == '"' || c.is_control());
            let readable = |c| if is_awkward(c) { '?' } else { c };
            let name: String = file.chars().map(readable).collect();
            let [name, folder] = [&name, folder.unwrap_or("")].map(|text| quote(text.as_bytes()));
            let node = debug.node(format!("!DIFile(filename: {name}, directory: {folder})"));
            debug.files.push(node);
        }
        let unit = format!(
            "distinct !DICompileUnit(language: DW_LANG_Fortran95, file: !{}, producer: \"cargo-cuf\", isOptimized: true, emissionKind: {kind})",
            debug.files[0]
        );
        debug.unit = Some(debug.node(unit));
        debug
    }

    /// The number of a node with this text.
    pub fn node(&mut self, text: String) -> usize {
        *self.numbers.entry(text).or_insert_with_key(|text| {
            self.nodes.push(text.clone());
            self.nodes.len() - 1
        })
    }

    /// The number of a node that starts with itself, and so equals no other.
    pub fn distinct(&mut self, fields: String) -> usize {
        let number = self.nodes.len();
        self.nodes.push(format!("distinct !{{!{number}, {fields}}}"));
        number
    }

    /// The scope of a function, unless it is built in or there are no line tables.
    ///
    /// A debugger shows the `symbol`, if there is one, in place of the name.
    pub fn function(&mut self, name: &str, symbol: Option<&str>, loc: Loc) -> Option<usize> {
        let unit = self.unit.filter(|_| loc != Loc::NONE)?;
        let file = self.files[loc.file as usize];
        // Two functions with the same text must not share a node.
        self.nodes.push(format!(
            "distinct !DISubprogram(name: {}, linkageName: \"{}\", file: !{file}, line: {line}, scopeLine: {line}, \
             type: !DISubroutineType(types: !{{}}), spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !{unit})",
            quote(name.as_bytes()),
            symbol.unwrap_or(""),
            line = loc.line
        ));
        Some(self.nodes.len() - 1)
    }

    /// A line within a function. Inlined code may come from another file than the function.
    pub fn location(&mut self, function: usize, loc: Loc) -> usize {
        let file = self.files[loc.file as usize];
        let scope = self.node(format!(
            "!DILexicalBlockFile(scope: !{function}, file: !{file}, discriminator: 0)"
        ));
        self.node(format!("!DILocation(line: {}, scope: !{scope})", loc.line))
    }

    pub fn finish(mut self, text: &mut String) {
        if let Some(unit) = self.unit {
            let version = self.node("!{i32 2, !\"Debug Info Version\", i32 3}".to_owned());
            _ = writeln!(text, "!llvm.dbg.cu = !{{!{unit}}}\n!llvm.module.flags = !{{!{version}}}");
        }
        for (number, node) in self.nodes.iter().enumerate() {
            _ = writeln!(text, "!{number} = {node}");
        }
    }
}

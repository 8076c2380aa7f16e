//! Diagnostics as cargo's JSON messages, each of which holds one in rustc's form.

use std::path::{Path, PathBuf};

use cargo_metadata::Metadata;
use cuf_driver::{Config, Mark, Message};
use serde_json::{Value, json};

use crate::shell;

/// The package that messages are about.
pub struct Subject {
    id: String,
    target: Value,
    /// The folder that the paths in a [`Mark`] start from.
    root: PathBuf,
    /// The folder that an editor takes paths to start from.
    base: PathBuf,
}

impl Subject {
    /// The package whose build script made `config`. Files with no crate pass for a package in their folder.
    pub fn new(config: &Config, workspace: Option<&Metadata>) -> Subject {
        let root = config.root.clone();
        let base = match workspace {
            Some(workspace) => workspace.workspace_root.clone().into(),
            None => std::env::current_dir().unwrap_or_default(),
        };
        let mut packages = workspace.iter().flat_map(|workspace| &workspace.packages);
        let package = packages.find(|it| it.manifest_path.parent().is_some_and(|it| it == root));
        let script = package.and_then(|it| it.targets.iter().find(|it| it.is_custom_build()));
        if let (Some(package), Some(script)) = (package, script) {
            return Subject { id: package.id.repr.clone(), target: json!(script), root, base };
        }
        let first = config.files.first().map_or(Path::new(""), |file| file);
        let name = first.file_stem().unwrap_or_default().to_string_lossy();
        let target = json!({
            "kind": ["bin"], "crate_types": ["bin"], "name": name, "src_path": root.join(first).to_string_lossy(),
            "edition": "2024", "doc": false, "doctest": false, "test": false,
        });
        Subject { id: format!("path+file://{}#0.0.0", root.display()), target, root, base }
    }

    /// One line of JSON.
    pub fn message(&self, message: &Message) -> String {
        let notes = message.notes.iter().map(|text| diagnostic("note", text));
        let mut helps: Vec<_> = message.helps.iter().map(|text| diagnostic("help", text)).collect();
        if let (Some(meant), Some(help)) = (&message.correction, helps.first_mut()) {
            let mut span = self.span(&message.marks[0], true);
            span["suggested_replacement"] = json!(meant);
            span["suggestion_applicability"] = json!("MaybeIncorrect");
            help["spans"] = json!([span]);
        }
        let mut whole =
            diagnostic(if message.is_error { "error" } else { "warning" }, &message.text);
        let marks = message.marks.iter().enumerate();
        whole["spans"] = marks.map(|(index, mark)| self.span(mark, index == 0)).collect();
        whole["children"] = notes.chain(helps).collect();
        self.envelope(whole, shell::diagnostic_text(message) + "\n")
    }

    /// One line of JSON, for an error that has no place in a source.
    pub fn failure(&self, text: &str) -> String {
        self.envelope(diagnostic("error", text), format!("error: {text}\n\n"))
    }

    fn envelope(&self, mut diagnostic: Value, rendered: String) -> String {
        diagnostic["$message_type"] = json!("diagnostic");
        diagnostic["rendered"] = json!(rendered);
        let rest = json!({
            "package_id": self.id, "manifest_path": self.root.join("Cargo.toml").to_string_lossy(),
            "target": self.target, "message": diagnostic,
        });
        // Readers look for the reason at the start, where cargo has it.
        format!(r#"{{"reason":"compiler-message",{}"#, &rest.to_string()[1..])
    }

    fn span(&self, mark: &Mark, is_primary: bool) -> Value {
        let Mark { file, bytes, start, end, lines, label } = mark;
        let path = self.root.join(file);
        let text = (start.0..).zip(lines.lines()).map(|(number, line)| {
            let from = if number == start.0 { start.1 } else { 1 };
            let to = if number == end.0 { end.1 } else { line.chars().count() as u32 + 1 };
            json!({ "text": line, "highlight_start": from, "highlight_end": to })
        });
        json!({
            "file_name": path.strip_prefix(&self.base).unwrap_or(&path).to_string_lossy(),
            "byte_start": bytes.start, "byte_end": bytes.end,
            "line_start": start.0, "line_end": end.0, "column_start": start.1, "column_end": end.1,
            "is_primary": is_primary, "text": text.collect::<Value>(), "label": label,
            "suggested_replacement": null, "suggestion_applicability": null, "expansion": null,
        })
    }
}

/// The line of JSON that ends a build.
pub fn finished(success: bool) -> String {
    format!(r#"{{"reason":"build-finished","success":{success}}}"#)
}

fn diagnostic(level: &str, text: &str) -> Value {
    json!({ "message": text, "code": null, "level": level, "spans": [], "children": [], "rendered": null })
}

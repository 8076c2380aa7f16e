//! The files of the crate that `init` makes.

use std::path::Path;

use anyhow::{Context, Result};

use super::survey::{Program, Survey, Target};
use crate::new;
use crate::source::Source;

pub struct Crate<'a> {
    pub name: &'a str,
    pub survey: &'a Survey,
    /// The folder that was surveyed, from the crate's.
    pub sources: &'a Path,
    pub libraries: &'a [String],
}

impl Crate<'_> {
    /// Each one's path and text.
    pub fn files(&self, source: &Source) -> Result<Vec<(String, String)>> {
        let mut library = "//! The Fortran's kernels and host procedures, for Rust.\n".to_owned();
        if !self.survey.library.files.is_empty() {
            library += "\npub mod fortran {\n    cuf_sys::include_cuf!(\"fortran\");\n}\n";
        }
        let mut files = vec![
            ("Cargo.toml".into(), self.manifest(source)),
            ("build.rs".into(), self.build_script()?),
            ("src/lib.rs".into(), library),
        ];
        files.extend(source.lock_file(&new::DEPENDENCIES).map(|text| ("Cargo.lock".into(), text)));
        files.extend(self.survey.programs.iter().map(|Program { name, .. }| {
            let text = format!("//! A Fortran main program.\n\n#![no_main]\n\ncuf_sys::include_cuf!(\"program-{name}\");\n");
            (format!("src/bin/{name}.rs"), text)
        }));
        Ok(files)
    }

    fn manifest(&self, source: &Source) -> String {
        let exports = !self.survey.library.files.is_empty();
        let (mut text, mut features) = (new::manifest(self.name, source, exports), String::new());
        for Program { name, obstacle, .. } in &self.survey.programs {
            text += &format!("\n[[bin]]\nname = \"{name}\"\ntest = false\n");
            if obstacle.is_some() {
                text += &format!("required-features = [\"{name}\"]\n");
                features += &format!("{name} = []\n");
            }
        }
        if !features.is_empty() {
            text += &format!(
                "\n# The programs that do not build yet. `build.rs` says why.\n[features]\n{features}"
            );
        }
        // Joining a workspace would mean changing its manifest.
        format!("{text}\n{}\n[workspace]\n", new::PROFILES)
    }

    fn build_script(&self) -> Result<String> {
        let settings = &self.survey.settings;
        let mut text = "//! Compiles the Fortran as a library with Rust bindings, and as each of its programs.\n\n\
             use cuf_build::Build;\n\nfn main() {\n"
            .to_owned();
        let mut shared = String::new();
        for folder in &settings.includes {
            shared += &format!("    shared.include({});\n", self.literal(folder)?);
        }
        for (name, value) in &settings.defines {
            shared += &format!("    shared.define({name:?}, {value:?});\n");
        }
        for (method, _) in
            [("r8", settings.real8), ("managed", settings.managed)].iter().filter(|it| it.1)
        {
            shared += &format!("    shared.{method}(true);\n");
        }
        let mutable = if shared.is_empty() { "" } else { "mut " };
        text += &format!("    let {mutable}shared = Build::new();\n{shared}");
        for name in self.libraries {
            // One is for the library's users, and one for the programs.
            for directive in
                [format!("cargo:rustc-link-lib={name}"), format!("cargo:rustc-link-arg=-l{name}")]
            {
                text += &format!("    println!({directive:?});\n");
            }
        }
        text += "\n";
        for (file, reason) in &self.survey.left_out {
            text += &comment(&format!("{} is left out: {reason}", file.display()));
        }
        if !self.survey.library.files.is_empty() {
            text += &self.compile(&self.survey.library, "", "fortran", "    ")?;
        }
        for Program { name, target, obstacle } in &self.survey.programs {
            let compile =
                |indent| self.compile(target, ".program()", &format!("program-{name}"), indent);
            text += &match obstacle {
                None => format!("\n{}", compile("    ")?),
                Some(reason) => format!(
                    "\n{}    if cfg!(feature = \"{name}\") {{\n{}    }}\n",
                    comment(reason),
                    compile("        ")?
                ),
            };
        }
        Ok(text + "}\n")
    }

    fn compile(&self, target: &Target, kind: &str, name: &str, indent: &str) -> Result<String> {
        let mut lines = vec!["let files = [".to_owned()];
        for file in &target.files {
            lines.push(format!("    {},", self.literal(file)?));
        }
        let mpi = if target.mpi { ".mpi()" } else { "" };
        lines.extend([
            "];".to_owned(),
            format!("shared.clone().files(files){mpi}{kind}.compile(\"{name}\");"),
        ]);
        Ok(lines.iter().map(|line| format!("{indent}{line}\n")).collect())
    }

    fn literal(&self, path: &Path) -> Result<String> {
        let path = self.sources.join(path);
        let text = path.to_str().with_context(|| {
            format!("cannot name `{}` in Rust: it is not UTF-8", path.display())
        })?;
        Ok(format!("{text:?}"))
    }
}

fn comment(text: &str) -> String {
    format!("    // {}\n", text.replace(char::is_control, " "))
}

//! A folder to run commands in, and checks on what they print.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{env, fs};

use tempfile::TempDir;

/// Lasts between runs and is shared by all tests, so that dependencies are built once.
fn shared(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("cargo-cuf").join(name)
}

/// Cargo would make builds take turns anyway, but would say so in the output that tests read.
pub fn turn() -> MutexGuard<'static, ()> {
    static TARGET_FOLDER: Mutex<()> = Mutex::new(());
    TARGET_FOLDER.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Clone)]
pub struct Folder {
    _root: Arc<TempDir>,
    path: PathBuf,
    variables: Vec<(&'static str, String)>,
}

impl Folder {
    pub fn new() -> Folder {
        let root = TempDir::new().unwrap();
        Folder { path: root.path().to_owned(), _root: Arc::new(root), variables: Vec::new() }
    }

    /// Only for a test that has the [`turn`].
    pub fn holding_the_target_folder() -> Folder {
        Folder { path: shared(""), ..Folder::new() }
    }

    /// Runs `cargo cuf new` here, and enters the crate. Each test's crates need names of their own.
    pub fn new_crate(&self, name: &str, template: &str) -> Folder {
        self.run(&format!("cargo cuf new {name} --template {template}")).exits(0);
        self.enter(name)
    }

    pub fn enter(&self, path: &str) -> Folder {
        Folder { path: self.path.join(path), ..self.clone() }
    }

    pub fn with(&self, variable: &'static str, value: &str) -> Folder {
        let mut folder = self.clone();
        folder.variables.push((variable, value.to_owned()));
        folder
    }

    pub fn write(&self, path: &str, text: &str) -> &Folder {
        self.write_bytes(path, text.as_bytes())
    }

    pub fn write_bytes(&self, path: &str, bytes: &[u8]) -> &Folder {
        let path = self.path.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
        self
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path.join(path)).unwrap()
    }

    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) -> &Folder {
        let text = self.read(path);
        assert!(text.contains(old), "{old:?} is not in {path}");
        self.write(path, &text.replace(old, new))
    }

    /// A command whose words are separated by spaces, with the tool on its `PATH`.
    pub fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let mut command = Command::new(words.next().unwrap());
        let tool = Path::new(env!("CARGO_BIN_EXE_cargo-cuf"));
        let path = env::var_os("PATH").unwrap();
        // Cargo looks in its own `bin` first, and so would find an installed copy, unless `PATH` places it.
        let home = env::var_os("CARGO_HOME")
            .map_or_else(|| env::home_dir().unwrap().join(".cargo"), PathBuf::from);
        let path = [tool.parent().unwrap().to_owned()]
            .into_iter()
            .chain(env::split_paths(&path))
            .chain([home.join("bin")]);
        for (name, _) in env::vars().filter(|(name, _)| {
            name.starts_with("CUF_") && !matches!(&**name, "CUF_LLVM" | "CUF_RUNTIME")
        }) {
            command.env_remove(name);
        }
        command
            .args(words)
            .current_dir(&self.path)
            .env("PATH", env::join_paths(path).unwrap())
            .env("CARGO_TARGET_DIR", shared("target"))
            .env("XDG_CACHE_HOME", shared("cache"))
            .env("CARGO_TERM_COLOR", "never")
            .env("CUDA_VISIBLE_DEVICES", "")
            .envs(self.variables.iter().cloned());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }
}

pub struct Ran {
    code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Ran {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Ran {
        self.expect(self.code == Some(code), &format!("exit code {code}, not {:?}", self.code));
        self
    }

    /// With any code but those of success and of `timeout`.
    #[track_caller]
    pub fn fails(self) -> Ran {
        self.expect(
            !matches!(self.code, Some(0 | 124)),
            &format!("a failure, not {:?}", self.code),
        );
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Ran {
        self.expect(self.stdout.contains(text), &format!("{text:?} on stdout"));
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Ran {
        self.expect(self.stderr.contains(text), &format!("{text:?} on stderr"));
        self
    }

    #[track_caller]
    pub fn lacks(self, text: &str) -> Ran {
        self.expect(
            !self.stdout.contains(text) && !self.stderr.contains(text),
            &format!("no {text:?}"),
        );
        self
    }

    #[track_caller]
    fn expect(&self, holds: bool, what: &str) {
        assert!(holds, "expected {what}\n--- stdout\n{}\n--- stderr\n{}", self.stdout, self.stderr);
    }
}

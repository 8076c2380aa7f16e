//! Keeps each stage's result for each file, under a hash of all that it was made from.
//!
//! It only saves time: an entry that cannot be read or written is made again.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A folder of results that this very executable made.
pub struct Cache {
    folder: PathBuf,
    compiler: u64,
}

impl Cache {
    /// A cache in this folder, or nothing if the folder cannot be made.
    pub fn open(folder: PathBuf) -> Option<Cache> {
        let executable = fs::metadata(std::env::current_exe().ok()?).ok()?;
        fs::create_dir_all(&folder).ok()?;
        Some(Cache { folder, compiler: hash(&(executable.modified().ok()?, executable.len())) })
    }

    /// Empties the folder if another compiler filled it, or if it was last emptied a month ago.
    pub fn sweep(&self) {
        const MONTH: Duration = Duration::from_secs(30 * 24 * 60 * 60);
        let mark = self.folder.join(format!("swept-{:016x}", self.compiler));
        let age = fs::metadata(&mark).and_then(|mark| mark.modified()).map(|time| time.elapsed());
        if !age.is_ok_and(|age| age.unwrap_or_default() < MONTH) {
            let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
            entries.for_each(|entry| _ = fs::remove_file(entry.path()));
            _ = fs::write(mark, "");
        }
    }

    /// The entry for `slot`, if it was made from `key` and is whole.
    pub(crate) fn get<T: DeserializeOwned>(&self, slot: &impl Hash, key: u64) -> Option<T> {
        let bytes = fs::read(self.path(slot)).ok()?;
        let (seal, body) = bytes.split_first_chunk()?;
        (*seal == self.seal(key, body)).then(|| postcard::from_bytes(body).ok())?
    }

    /// Replaces the entry for `slot`.
    pub(crate) fn put(&self, slot: &impl Hash, key: u64, value: &impl Serialize) {
        let body = encode(value);
        _ = fs::write(self.path(slot), [&self.seal(key, &body)[..], &body].concat());
    }

    fn path(&self, slot: &impl Hash) -> PathBuf {
        self.folder.join(format!("{:016x}", hash(slot)))
    }

    /// It covers the body too, so an entry that a killed build left half written is never used.
    fn seal(&self, key: u64, body: &[u8]) -> [u8; 8] {
        hash(&(self.compiler, key, body)).to_le_bytes()
    }
}

pub(crate) fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("the compiler's types have known lengths")
}

//! The list of a bundle's contents, which the packer writes and the runner reads.

use serde::{Deserialize, Serialize};

/// The file that holds the [`Contents`], beside the runner.
pub const CONTENTS: &str = "contents.json";
/// The simulator's library, beside the runner.
pub const SIMULATOR: &str = "libcuf_sim.so";

/// What a bundle holds.
#[derive(Serialize, Deserialize)]
pub struct Contents {
    /// The commit that it was built from, with `-dirty` if the checkout had changes.
    pub commit: String,
    /// In the order in which they run.
    pub jobs: Vec<Job>,
}

/// One row of the table.
#[derive(Serialize, Deserialize)]
pub struct Job {
    /// The package, any feature, and the target.
    pub name: String,
    /// What there is to run.
    pub work: Work,
}

/// An executable, by its path from the runner's folder, or why there is none.
#[derive(Serialize, Deserialize)]
pub enum Work {
    /// A test harness.
    Tests(String),
    /// An example or a benchmark, which checks itself, and its arguments.
    Program(String, Vec<String>),
    /// A whole Fortran program, which checks itself on little data.
    Fortran(String),
    /// One that must end in a fault, and the words that it must say.
    Fault(String, Vec<String>),
    /// It was left out, because it reads the checkout or its target folder.
    NeedsCheckout,
}

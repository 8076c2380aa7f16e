//! Runs the stages of the cuf-build compiler over a set of files. No stable API.

//! Rust binding generator of the cuf-build compiler. No stable API.

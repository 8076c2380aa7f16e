//! Preprocessor, parser and diagnostics of the cuf-build compiler. No stable API.

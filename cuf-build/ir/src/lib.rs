//! Intermediate representation and passes of the cuf-build compiler. No stable API.

//! PTX and host code generation of the cuf-build compiler. No stable API.

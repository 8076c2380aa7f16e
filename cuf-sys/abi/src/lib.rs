//! What code compiled by cuf-build and the cuf-sys runtime share. No stable API.

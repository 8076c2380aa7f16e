//! Uses `cargo cuf` as a user would, in temporary folders outside the checkout.

mod crates;
mod files;
mod programs;
mod support;

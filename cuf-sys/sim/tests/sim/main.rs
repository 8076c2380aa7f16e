//! Tests of the simulator through the driver API, with no compiler of ours involved.

#[macro_use]
mod support;

mod client;
mod driver;
mod instructions;
mod known;
mod reports;
mod settings;
mod streams;

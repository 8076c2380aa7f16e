//! A stand-in for NVIDIA's CUDA driver library, which interprets PTX and checks what it does.
//!
//! It knows PTX and the driver API, and nothing of any compiler. `docs/simulator.md` describes its
//! settings, reports and limits.
//!
//! Text runs down these modules once: `ptx` parses, `decode` turns statements into a `program`,
//! and `exec` runs one launch of it on `memory`. `driver` owns contexts and queues, and [`api`] is
//! the C interface to it.

pub mod api;
mod config;
mod decode;
mod driver;
mod exec;
mod memory;
mod profile;
mod program;
mod ptx;
mod softfloat;
mod status;
mod style;

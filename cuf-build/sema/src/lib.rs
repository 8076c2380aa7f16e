//! Turns a syntax tree into a typed program: names, types, constants, generics, intrinsics and the
//! CUDA rules.

pub mod typed;

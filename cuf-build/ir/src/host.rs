//! What only host code has: C's calling convention, linkage, and data that holds addresses.
//!
//! A file's host code is a [`Unit`](crate::Unit) of its own. It has no `Check`, `Alloca`, `Special` or
//! operation with other threads, and its only `Call`s are of the built-in math library.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Layout, Symbol, Ty};

/// Starts a symbol that the linker must see exactly as the rest of it is spelt. Any other gets the
/// library's prefix.
pub const FOREIGN: char = '=';

/// Comes between the name of a module of another library, and that library's prefix.
pub const IMPORTED: char = '@';

/// A function's parameters and result, as C on the target would pass them.
///
/// In the IR a `Struct` parameter is the address of the value, of which the callee gets a copy. A
/// `Struct` result is stored at an address that comes before the first parameter.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Abi {
    /// Its parameters.
    pub params: Vec<Pass>,
    /// Its result, which may be `Void`.
    pub result: Pass,
    /// What callers may assume.
    pub behavior: Behavior,
}

/// A parameter or a result.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Pass {
    /// A number or an address. A narrow integer is signed.
    Value(Ty),
    /// A structure or a complex number. The offset and type of each value in it are listed if it has
    /// at most 32 bytes.
    Struct(Layout, Vec<(u64, Ty)>),
}

/// What a call may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Behavior {
    /// Anything.
    Any,
    /// It touches no memory that the program can see.
    Pure,
    /// It only reads memory.
    Reads,
    /// Anything, but it is seldom made.
    Cold,
    /// It never returns.
    Exits,
}

/// What the header of a host function adds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostHeader {
    /// How it is called.
    pub abi: Arc<Abi>,
    /// Who can see it.
    pub linkage: Linkage,
    /// The IR parameters whose memory nothing else reaches during a call.
    pub restrict: Vec<u32>,
}

/// What is known of the memory that a load or store touches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Alias {
    /// Within one call of a function, nothing that is written has two owners.
    pub owner: Option<u8>,
    /// Nothing has two of these, in any function.
    pub content: Option<Content>,
}

/// What memory holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Content {
    /// The program's numbers and logicals.
    Numbers,
    /// A descriptor.
    Descriptor,
}

/// Who can see a host function or global.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Linkage {
    /// Its own file.
    #[default]
    Private,
    /// The whole program.
    Public,
    /// The whole program, which keeps one of the copies that any files have.
    Merged,
    /// The whole program, which gives it the largest size that any file does, and any one's values.
    Common,
}

/// An address within a global's initial value: its offset, its symbol, and bytes to add to that.
pub type Link = (u64, Symbol, i64);

/// The symbol of a kernel's `CufKernel`.
pub fn kernel_table(kernel: &str) -> Symbol {
    format!("{kernel}.kernel").into()
}

/// The symbol that a kernel's twin has, if there is one.
pub fn twin_of(kernel: &str) -> Symbol {
    format!("{kernel}.twin").into()
}

/// The symbol of a variable's `CufVariable`.
pub fn variable_table(variable: &str) -> Symbol {
    format!("{variable}.variable").into()
}

impl Abi {
    /// The parameters and the result that a function with this convention has in the IR.
    pub fn in_ir(&self) -> (Vec<Ty>, Ty) {
        let ty = |pass: &Pass| if let Pass::Value(ty) = pass { *ty } else { Ty::Ptr };
        let params = self.params.iter().map(ty);
        match self.result {
            Pass::Value(result) => (params.collect(), result),
            Pass::Struct(..) => ([Ty::Ptr].into_iter().chain(params).collect(), Ty::Void),
        }
    }
}

//! The host side of CUDA Fortran, as calls of the functions of `cuf_cuda.h`.
//!
//! Invariant: host code computes the address of device memory, but never follows it. Semantic analysis has
//! put a `Fetch` around each read, and every statement that stores there comes through `transfer`.

mod call;
mod launch;
mod storage;
mod transfer;

use cuf_abi::CUF_NO_STREAM;
use cuf_ir::{Ty, Value};
use cuf_sema::typed::{Declarations, ExprId, Memory};

pub(crate) use launch::{Argument, Chevrons};
pub(crate) use transfer::Located;

use crate::{Lowerer, data};

impl Lowerer<'_> {
    /// Where an expression lies. What is computed is in host memory.
    pub fn memory_of(&self, id: ExprId) -> Memory {
        let Declarations { globals, types, .. } = self.file.declarations;
        self.body.memory(id, globals, &|ty, index| types[ty].components[index].own_memory())
    }

    /// A `CufAllocator`.
    pub fn allocator(&mut self, memory: Memory) -> Value {
        self.b.int(Ty::I32, data::allocator(memory).into())
    }

    /// The stream that a statement names, or else the default one.
    pub fn stream(&mut self, named: Option<ExprId>) -> Value {
        match named {
            Some(stream) => self.long(stream),
            None => self.b.long(CUF_NO_STREAM.into()),
        }
    }
}

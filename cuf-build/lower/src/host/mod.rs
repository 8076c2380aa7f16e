//! What only host code has: C's calls, the runtime's services, and objects that the linker joins.

mod alias;
mod call;
mod cuda;
mod extremum;
mod frame;
mod globals;
mod io;
mod math;
mod mpi;
mod nest;
mod procedure;
mod types;

use std::sync::Arc;

use cuf_abi::{CUF_STOP_ERROR, CUF_STOP_HAS_CODE, CUF_STOP_QUIET};
use cuf_ir::{Abi, Behavior, Binary, Cast, FOREIGN, Loc, Op, Pass, Ty, Value};
use cuf_sema::typed::{ExprId, Type};

pub(crate) use alias::Owners;
pub(crate) use cuda::Located;
pub(crate) use cuda::{Argument, Chevrons};
pub(crate) use nest::Version;
pub(crate) use types::Wanted;

use crate::Lowerer;

/// The convention of a function of numbers and addresses.
fn plain_abi(params: impl IntoIterator<Item = Ty>, result: Ty, behavior: Behavior) -> Arc<Abi> {
    Arc::new(Abi {
        params: params.into_iter().map(Pass::Value).collect(),
        result: Pass::Value(result),
        behavior,
    })
}

impl Lowerer<'_> {
    /// Whether this is host code that may be trusted to keep the standard's rules.
    pub fn is_unchecked_host(&self) -> bool {
        self.on_host && !self.file.options.checked
    }

    /// The address of a symbol of the runtime or of the C library.
    pub fn foreign(&mut self, name: &str) -> Value {
        self.b.emit(Op::Global(format!("{FOREIGN}{name}").into()), &[], Ty::Ptr)
    }

    /// Calls a function of the runtime or of the C library.
    pub fn external(
        &mut self,
        name: &str,
        args: &[Value],
        result: Ty,
        behavior: Behavior,
    ) -> Value {
        let (function, abi) = (
            self.foreign(name),
            plain_abi(args.iter().map(|&arg| self.b.ty(arg)), result, behavior),
        );
        self.b.emit(Op::Invoke(abi), &[&[function], args].concat(), result)
    }

    /// Calls a function of the runtime that takes the file and line last, and may fault.
    pub fn fallible(&mut self, name: &str, args: &[Value], result: Ty) -> Value {
        let args = [args, &self.file_and_line()].concat();
        let result = self.external(name, &args, result, Behavior::Any);
        self.poll();
        result
    }

    /// Calls the function at an address, which has no result.
    pub fn call_address(&mut self, function: Value, args: &[Value]) {
        let abi = plain_abi(args.iter().map(|&arg| self.b.ty(arg)), Ty::Void, Behavior::Any);
        self.b.emit(Op::Invoke(abi), &[&[function], args].concat(), Ty::Void);
    }

    pub fn c_string(&mut self, text: &str) -> Value {
        self.literal(text.as_bytes()).one()
    }

    pub fn file_and_line(&mut self) -> [Value; 2] {
        let Loc { file, line } = self.b.loc;
        let file = if self.b.loc == Loc::NONE {
            "<built-in>".into()
        } else {
            self.unit.files[file as usize].clone()
        };
        [self.c_string(&file), self.b.int(Ty::I32, line.into())]
    }

    pub fn stop_host(&mut self, error: bool, code: Option<ExprId>, quiet: Option<ExprId>) {
        let mut flags = if error { CUF_STOP_ERROR } else { 0 };
        let (mut number, mut text) = (self.b.long(0), (self.b.int(Ty::Ptr, 0), self.b.long(0)));
        match code {
            Some(code) if matches!(self.body.exprs[code].ty, Type::Character(_)) => {
                text = self.scalar(code).text()
            }
            Some(code) => {
                flags |= CUF_STOP_HAS_CODE;
                number = self.long(code);
            }
            None => {}
        }
        let mut flags = self.b.int(Ty::I32, flags.into());
        if let Some(quiet) = quiet {
            let quiet = self.scalar(quiet).one();
            let quiet = self.b.cast(Cast::Unsigned, quiet, Ty::I32);
            let quiet = self.b.binary_const(Binary::Mul, quiet, CUF_STOP_QUIET.into());
            flags = self.b.binary(Binary::Or, flags, quiet);
        }
        let [file, line] = self.file_and_line();
        self.external(
            "cuf_stop",
            &[flags, number, text.0, text.1, file, line],
            Ty::Void,
            Behavior::Cold,
        );
        self.unwind();
    }
}

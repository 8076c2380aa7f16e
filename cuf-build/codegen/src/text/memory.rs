//! Loads, stores, copies and the heap, for one thread.

use cuf_ir::{Access, Hint, Op, Ty};

use super::{Reg, Writer, llvm_type};

impl Writer<'_, '_> {
    /// A `Load`, `Store`, `Copy`, `Clear`, `Allocate` or `Free`.
    pub fn memory(&mut self, op: &Op, args: &[Reg], ty: Ty) -> Reg {
        let volatile = |access: &Access| if *access == Access::Volatile { "volatile " } else { "" };
        match (op, args) {
            (Op::Load(Access::Hinted(hint)), [address]) if self.module.gpu => {
                let text = format!("ld.{}.b{} $0, [$1];", lower(hint), ty.bits());
                self.ptx(&text, &[address], ty, true)
            }
            (Op::Store(Access::Hinted(hint)), [address, value]) if self.module.gpu => {
                let text = format!("st.{}.b{} [$0], $1;", lower(hint), value.ty.bits());
                self.ptx(&text, &[address, value], ty, true)
            }
            (Op::Load(access), [address]) => {
                let (volatile, loaded, align) = (volatile(access), llvm_type(ty, 1), ty.bytes());
                let loaded = self.def(
                    ty,
                    1,
                    format_args!("load {volatile}{loaded}, {address}, align {align}"),
                );
                // To LLVM a load that races, or of unset memory, may differ at each use.
                if self.module.freezes { self.freeze(&loaded) } else { loaded }
            }
            (Op::Store(access), [address, value]) => {
                let (volatile, align) = (volatile(access), value.ty.bytes());
                self.def(ty, 1, format_args!("store {volatile}{value}, {address}, align {align}"))
            }
            (Op::Copy(align), [to, from, bytes]) => {
                self.declare("declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)".to_owned());
                let (to, from) = (&to.name, &from.name);
                self.def(ty, 1, format_args!("call void @llvm.memmove.p0.p0.i64(ptr align {align} {to}, ptr align {align} {from}, {bytes}, i1 false)"))
            }
            (Op::Clear(align), [to, bytes]) => {
                self.declare("declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)".to_owned());
                self.def(ty, 1, format_args!("call void @llvm.memset.p0.i64(ptr align {align} {}, i8 0, {bytes}, i1 false)", to.name))
            }
            // A GPU's driver gives kernels these two, as the C library does.
            (Op::Allocate, [bytes]) => {
                self.declare("declare ptr @malloc(i64)".to_owned());
                self.def(ty, 1, format_args!("call ptr @malloc({bytes})"))
            }
            (Op::Free, [address]) => {
                self.declare("declare void @free(ptr)".to_owned());
                self.def(ty, 1, format_args!("call void @free({address})"))
            }
            _ => unreachable!("the verifier rejects {op:?} here"),
        }
    }

    /// Copies a constant number of bytes.
    pub fn copy(&mut self, to: &Reg, from: &Reg, bytes: u64, align: u64) {
        let args = [to.clone(), from.clone(), Reg::constant(Ty::I64, bytes as i64)];
        self.memory(&Op::Copy(align as u32), &args, Ty::Void);
    }

    /// Some one value, where LLVM would have an undefined one.
    pub fn freeze(&mut self, value: &Reg) -> Reg {
        self.def(value.ty, value.lanes, format_args!("freeze {value}"))
    }
}

fn lower(hint: &Hint) -> String {
    format!("{hint:?}").to_lowercase()
}

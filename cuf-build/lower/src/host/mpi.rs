//! Sends the MPI calls that may touch device memory through the runtime, whatever their interface.

use cuf_ir::{FOREIGN, FaultKind, Layout, Op, Ty, Value};
use cuf_sema::mpi;
use cuf_sema::typed::{Linkage, Name, Signature};

use crate::Lowerer;
use crate::convention::{Convention, Returned, Role, own_symbol};

impl Lowerer<'_> {
    /// A copy of an argument is gone when the call returns, and a request would go on using it.
    pub fn refuse_copy_for_mpi(&mut self, callee: &Signature, copied: Value) {
        let name = &callee.name.name;
        if self.file.options.mpi
            && callee.linkage == Linkage::External
            && mpi::intercepted(name).is_some_and(|routine| routine.makes_request())
        {
            let message = format!(
                "`{name}` cannot take a section with gaps: pass its first element, and a datatype that has the gaps"
            );
            let ok = self.b.not(copied);
            self.require(ok, FaultKind::NotContiguous, "", &message, &[]);
        }
    }

    /// Makes the call and gives true, if it is one of those. `values` are the function and its arguments.
    pub fn intercept_mpi(&mut self, convention: &Convention, values: &[Value]) -> bool {
        let routine = Some(&convention.symbol)
            .filter(|_| self.file.options.mpi && convention.returned == Returned::Nothing)
            .and_then(|symbol| mpi::intercepted(symbol.strip_prefix(FOREIGN)?.strip_suffix('_')?));
        let Some(mpi::Intercepted { name, arguments }) = routine else { return false };
        let (function, words) = (values[0], &values[1..]);
        let given =
            convention.roles.iter().filter(|role| matches!(role, Role::Argument(_))).count();
        if given != arguments.len() || words[..given].iter().any(|&it| self.b.ty(it) != Ty::Ptr) {
            let message = format!(
                "`mpi_{name}` takes {} arguments by reference ({}), and this call has {given}",
                arguments.len(),
                arguments.join(", ")
            );
            let never = self.b.flag(false);
            self.require(never, FaultKind::Argument, "", &message, &[]);
            return true;
        }
        let list = self.b.slot(Layout { size: 8 * words.len() as u64, align: 8 });
        for (index, &word) in words.iter().enumerate() {
            let field = self.b.field(list, 8 * index as u64);
            self.b.store(field, word);
        }
        let services =
            own_symbol(&Name { module: Some("cuf_mpi".into()), name: "services".into() });
        let args = [
            function,
            self.c_string(name),
            self.c_string(&arguments.join(" ")),
            list,
            self.b.long(words.len() as i64),
            self.b.emit(Op::Global(services), &[], Ty::Ptr),
        ];
        self.fallible("cuf_mpi_call", &args, Ty::Void);
        true
    }
}

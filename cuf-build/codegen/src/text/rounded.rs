//! Arithmetic that is rounded in a given direction.
//!
//! A GPU has an instruction for each. The CPU changes its rounding mode, inside a function of its own, so
//! that the optimizer can move no other arithmetic in there.

use cuf_ir::{Direction, Rounded, Ty};

use super::writer::list;
use super::{Reg, Writer, llvm_type};

impl Writer<'_, '_> {
    pub fn rounded(&mut self, op: Rounded, direction: Direction, args: &[Reg], ty: Ty) -> Reg {
        let (on_gpu, in_llvm, source) = match op {
            Rounded::Add => ("add", "fadd", ""),
            Rounded::Mul => ("mul", "fmul", ""),
            Rounded::Div => ("div", "fdiv", ""),
            Rounded::Sqrt => ("sqrt", "sqrt", ""),
            Rounded::Fma => ("fma", "fma", ""),
            Rounded::Narrow => ("cvt", "fptrunc", ".f64"),
            Rounded::FromSigned => ("cvt", "sitofp", ".s64"),
            Rounded::FromUnsigned => ("cvt", "uitofp", ".u64"),
        };
        if self.module.gpu {
            let mode = ["rz", "rn", "rp", "rm"][direction as usize];
            let operands: String = (1..=args.len()).map(|at| format!(", ${at}")).collect();
            let text = format!("{on_gpu}.{mode}.{ty}{source} $0{operands};");
            return self.ptx(&text, &args.iter().collect::<Vec<_>>(), ty, false);
        }
        let source = if source.is_empty() { String::new() } else { format!(".{}", args[0].ty) };
        let (name, result) = (format!("{in_llvm}.{ty}{source}"), llvm_type(ty, 1));
        let params: Vec<_> = args
            .iter()
            .enumerate()
            .map(|(at, arg)| Reg::named(arg.ty, format!("%x{at}")))
            .collect();
        let (params, strict) =
            (list(&params), format!("{result} @llvm.experimental.constrained.{name}"));
        self.declare(
            "declare i32 @llvm.get.rounding()\ndeclare void @llvm.set.rounding(i32)".to_owned(),
        );
        self.declare(format!(
            "declare {strict}({params}, metadata, metadata)
define internal {result} @cuf$$rounded.{name}(i32 %mode, {params}) noinline nounwind strictfp {{
  %old = call i32 @llvm.get.rounding() strictfp
  call void @llvm.set.rounding(i32 %mode) strictfp
  %y = call {strict}({params}, metadata !\"round.dynamic\", metadata !\"fpexcept.strict\") strictfp
  call void @llvm.set.rounding(i32 %old) strictfp
  ret {result} %y
}}"
        ));
        let (mode, args) = (direction as u8, list(args));
        self.def(ty, 1, format_args!("call {result} @cuf$$rounded.{name}(i32 {mode}, {args})"))
    }
}

//! The IR as text, for people to read.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::sync::Arc;

use crate::*;

impl Display for Image {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_tables(f, &self.files, &self.globals)?;
        for (func, _) in self.functions.values() {
            write!(f, "\nfunction {func}")?;
        }
        for kernel in &self.kernels {
            write!(f, "\nlaunch check {}\nkernel {}", kernel.check, kernel.general)?;
            if let Some(func) = &kernel.unit_stride {
                write!(f, "\nunit-stride kernel {func}")?;
            }
            if let Some(Proved { kernel, proof, aligned: _ }) = &kernel.proved {
                write!(f, "\nproof {proof}\nproved kernel {kernel}")?;
            }
        }
        Ok(())
    }
}

impl Display for Unit {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write_tables(f, &self.files, &self.globals)?;
        self.functions.iter().try_for_each(|func| write!(f, "\nfunction {func}"))
    }
}

fn write_tables(
    f: &mut Formatter<'_>,
    files: &[Arc<str>],
    globals: &BTreeMap<Symbol, Global>,
) -> fmt::Result {
    for (index, file) in files.iter().enumerate() {
        writeln!(f, "file {index} {file:?}")?;
    }
    for (symbol, global) in globals {
        writeln!(f, "global @{symbol}: {:?}, {} bytes", global.space, global.layout.size)?;
    }
    Ok(())
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Header { symbol, params, result, .. } = &self.header;
        let params = join(params.iter().enumerate().map(|(i, ty)| format!("p{i}: {ty}")));
        writeln!(f, "@{symbol}({params}) -> {result} {{")?;
        for (index, slot) in self.slots.iter().enumerate() {
            writeln!(f, "  slot{index}: {} bytes", slot.size)?;
        }
        for block in Cfg::new(self).order {
            let data = &self[block];
            let params = join(data.params.iter().map(|&p| format!("v{}: {}", p.0, self[p].ty)));
            writeln!(f, "b{}({params}):", block.0)?;
            for &value in &data.insts {
                writeln!(f, "  {}", self.describe(value))?;
            }
            let edges =
                data.exit.edges().iter().map(|e| format!("b{}({})", e.to.0, self.list(&e.args)));
            let operands =
                join(data.exit.operand().map(|v| self.operand(v)).into_iter().chain(edges));
            match data.exit {
                Exit::Jump(_) => writeln!(f, "  jump {operands}")?,
                Exit::Branch(..) => writeln!(f, "  branch {operands}")?,
                Exit::Return(_) => writeln!(f, "  {}", format!("return {operands}").trim_end())?,
            }
        }
        writeln!(f, "}}")
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&lower(self))
    }
}

impl Function {
    /// One instruction, as a line.
    pub(crate) fn describe(&self, value: Value) -> String {
        let Inst { op, args, ty, loc } = &self[value];
        let name = match op {
            Op::Unary(op) => lower(op),
            Op::Binary(op) => lower(op),
            Op::Compare(op) => lower(op),
            Op::Load(Access::Plain | Access::Known(_)) => "load".into(),
            Op::Store(Access::Plain | Access::Known(_)) => "store".into(),
            Op::Call(symbol) => format!("call @{symbol}"),
            Op::Guard(symbol) => format!("guard @{symbol}"),
            Op::Check(site) => format!("check {:?}", site.message),
            Op::Invoke(_) => "invoke".into(),
            Op::Alloca(_) => "alloca".into(),
            _ => lower(op),
        };
        let result = if *ty == Ty::Void { String::new() } else { format!("v{}: {ty} = ", value.0) };
        format!("{result}{name} {}  ; {}:{}", self.list(args), loc.file, loc.line)
    }

    fn operand(&self, value: Value) -> String {
        match (&self[value].op, self[value].ty) {
            (Op::Const(bits), Ty::F32) => format!("{:?}", f32::from_bits(*bits as u32)),
            (Op::Const(bits), Ty::F64) => format!("{:?}", f64::from_bits(*bits as u64)),
            (Op::Const(bits), Ty::I1) => (*bits != 0).to_string(),
            (Op::Const(bits), _) => bits.to_string(),
            (Op::Param(index), _) => format!("p{index}"),
            (Op::Slot(slot), _) => format!("slot{}", slot.0),
            (Op::Global(symbol), _) => format!("@{symbol}"),
            (Op::Special(special), _) => lower(special),
            _ => format!("v{}", value.0),
        }
    }

    fn list(&self, values: &[Value]) -> String {
        join(values.iter().map(|&value| self.operand(value)))
    }
}

fn lower(name: &impl fmt::Debug) -> String {
    format!("{name:?}").to_lowercase()
}

fn join(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

//! Writes a host function and the calls that it makes, in C's calling convention.

use cuf_ir::*;

use super::Target;
use super::alias::Scopes;
use super::classify::{Convention, Way};
use crate::cpu::ATTRIBUTES;
use crate::text::{Flow, Module, Reg, Writer, line, quote, write_blocks};

pub(super) fn write(module: &mut Module<'_>, target: Target<'_>, func: &Function) {
    let header = &func.header;
    let Some(host) = &header.host else {
        unreachable!("the verifier has seen a calling convention")
    };
    let convention = Convention::new(&host.abi, target.x86);
    let (linkage, comdat) = super::linkage(module, target, &header.symbol, host.linkage);
    let mut w = Writer::new(module, &target.name(&header.symbol), header);

    let mut types = convention.param_types().into_iter();
    let mut declared = Vec::new();
    let mut receive = |ty, noalias: bool| {
        let reg = Reg::named(ty, format!("%p{}", declared.len()));
        let attribute = if noalias && ty == Ty::Ptr { " noalias" } else { "" };
        declared.push(format!("{}{attribute} {}", types.next().unwrap_or_default(), reg.name));
        reg
    };
    let mut params = Vec::new();
    match &convention.result {
        Way::Value(_) => {}
        Way::Parts(layout, _) => params.push(room(&mut w, *layout)),
        Way::Memory(_) | Way::Copy(_) => params.push(receive(Ty::Ptr, false)),
    }
    for way in &convention.params {
        let restrict = host.restrict.contains(&(params.len() as u32));
        params.push(match way {
            Way::Value(ty) => receive(*ty, restrict),
            Way::Memory(_) | Way::Copy(_) => receive(Ty::Ptr, false),
            Way::Parts(layout, parts) => {
                let whole = room(&mut w, *layout);
                for (index, part) in parts.iter().enumerate() {
                    let (value, at) = (receive(Ty::Void, false), w.at(&whole, 8 * index));
                    line!(w, "store {part} {}, {at}, align 8", value.name);
                }
                whole
            }
        });
    }
    let scopes = Scopes::declare(&mut w, func);
    write_blocks(&mut w, func, &Body { target, convention: &convention, params, scopes });

    // In a section of its own, the linker can drop it if nothing calls it.
    let section = format!(".text.{}", target.prefixes.link_name(&header.symbol));
    let inline = if header.no_inline { "noinline" } else { "" };
    w.finish(
        &format!("{linkage} {} {}", extension(&convention.result), convention.result_type()),
        &declared.join(", "),
        &format!("{inline} {ATTRIBUTES} section {} {comdat}", quote(section.as_bytes())),
    );
}

/// Memory for a structure, that can be read and written in whole parts.
fn room(w: &mut Writer<'_, '_>, layout: Layout) -> Reg {
    w.alloca(&format!("[{} x i8]", layout.size.next_multiple_of(8)), layout.align.max(8))
}

/// C widens the narrow integers that it gives. We do too, but count on it of nobody.
fn extension(way: &Way) -> &'static str {
    match way {
        Way::Value(Ty::I1) => "zeroext",
        Way::Value(Ty::I8 | Ty::I16) => "signext",
        _ => "",
    }
}

struct Body<'a> {
    target: Target<'a>,
    convention: &'a Convention,
    params: Vec<Reg>,
    scopes: Scopes,
}

impl Flow for Body<'_> {
    fn floating(&self, _: &mut Writer<'_, '_>, inst: &Inst) -> Option<Reg> {
        Some(match &inst.op {
            Op::Const(bits) => Reg::constant(inst.ty, *bits),
            Op::Param(index) => self.params[*index as usize].clone(),
            Op::Global(symbol) => Reg::named(Ty::Ptr, format!("@{}", self.target.name(symbol))),
            _ => return None,
        })
    }

    fn inst(&self, w: &mut Writer<'_, '_>, _: Value, inst: &Inst, args: &[Reg]) -> Reg {
        match &inst.op {
            Op::Invoke(abi) => self.invoke(w, abi, args, inst.ty),
            Op::Load(Access::Known(alias)) | Op::Store(Access::Known(alias)) => {
                self.scopes.access(w, *alias, args, inst.ty)
            }
            // No code, but for all that LLVM knows it keeps the address and may touch any memory.
            Op::Disown => {
                let asm = r#"asm sideeffect "", "r,~{memory}""#;
                w.def(Ty::Void, 1, format_args!("call void {asm}({}) nounwind", args[0]))
            }
            op if op.is_pure() => w.pure(op, args, inst.ty),
            op => w.memory(op, args, inst.ty),
        }
    }

    fn leave(&self, w: &mut Writer<'_, '_>, result: Option<Reg>) {
        match (&self.convention.result, result) {
            (_, Some(result)) => line!(w, "ret {result}"),
            (Way::Parts(_, parts), _) if !parts.is_empty() => {
                let value = load(w, &self.convention.result_type(), &self.params[0]);
                line!(w, "ret {} {value}", self.convention.result_type());
            }
            _ => line!(w, "ret void"),
        }
    }
}

impl Body<'_> {
    fn invoke(&self, w: &mut Writer<'_, '_>, abi: &Abi, args: &[Reg], ty: Ty) -> Reg {
        let convention = Convention::new(abi, self.target.x86);
        let (start, args) = args.split_at(args.len() - abi.params.len());
        let (callee, result) = (&start[0].name, start.get(1));
        let mut values = Vec::new();
        if let (Way::Memory(_), Some(result)) = (&convention.result, result) {
            values.push(result.name.clone());
        }
        let copy = |w: &mut Writer<'_, '_>, from, layout: Layout| {
            let copy = room(w, layout);
            w.copy(&copy, from, layout.size, layout.align);
            copy
        };
        for (way, arg) in convention.params.iter().zip(args) {
            match way {
                Way::Value(_) | Way::Memory(_) => {
                    values.push(format!("{} {}", extension(way), arg.name))
                }
                Way::Copy(layout) => values.push(copy(w, arg, *layout).name),
                Way::Parts(layout, parts) => {
                    let whole = copy(w, arg, *layout);
                    for (index, part) in parts.iter().enumerate() {
                        let at = w.at(&whole, 8 * index);
                        values.push(load(w, part, &at));
                    }
                }
            }
        }
        let mut ways = convention.params.iter().chain([&convention.result]);
        let indirect = ways.any(|way| matches!(way, Way::Memory(_) | Way::Copy(_)));
        let attributes = match (abi.behavior, indirect) {
            (Behavior::Any, _) => "",
            (Behavior::Pure, false) => "willreturn memory(none)",
            (Behavior::Reads, false) => "willreturn memory(read)",
            (Behavior::Pure | Behavior::Reads, true) => {
                "willreturn memory(read, argmem: readwrite)"
            }
            (Behavior::Cold, _) => "cold",
            (Behavior::Exits, _) => "cold noreturn",
        };
        let types = convention.param_types();
        let list: Vec<_> = types.iter().zip(values).map(|(ty, v)| format!("{ty} {v}")).collect();
        let returns = convention.result_type();
        let call = format!("call {returns} {callee}({}) nounwind {attributes}", list.join(", "));
        match (&convention.result, result) {
            (Way::Parts(layout, parts), Some(result)) if !parts.is_empty() => {
                let (value, whole) = (w.fresh("%t"), room(w, *layout));
                line!(w, "{value} = {call}");
                line!(w, "store {returns} {value}, {whole}, align 8");
                w.copy(result, &whole, layout.size, layout.align);
                Reg::named(Ty::Void, "")
            }
            _ => w.def(ty, 1, format_args!("{call}")),
        }
    }
}

/// The name of a value of one of LLVM's types, loaded from `room`.
fn load(w: &mut Writer<'_, '_>, ty: &str, from: &Reg) -> String {
    let name = w.fresh("%t");
    line!(w, "{name} = load {ty}, {from}, align 8");
    name
}

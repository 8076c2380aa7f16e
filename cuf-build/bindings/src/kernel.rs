//! The function that launches a kernel.

use std::fmt::Write;

use cuf_codegen::CompiledKernel;
use cuf_sema::typed::{Declarations, Dummy, Intent, Kernel, Passing, Type};

use crate::names::Names;
use crate::safety::Hazard;
use crate::{Types, data, docs, root};

/// Why a kernel can have no binding, if that is so.
pub(crate) fn obstacle(declarations: &Declarations, kernel: &Kernel) -> Option<String> {
    kernel.signature.dummies.iter().find_map(|Dummy { name, ty, passing, .. }| match passing {
        Passing::Deferred(_) => Some(format!("`{name}` is allocatable or a pointer")),
        _ if data::is_plain(declarations, ty) => None,
        _ => Some(format!(
            "`{name}` has allocatable or pointer components, or a type-bound assignment"
        )),
    })
}

pub(crate) fn binding(
    types: &Types<'_>,
    here: Option<&str>,
    rust: &str,
    kernel: &Kernel,
    table: &str,
    code: &CompiledKernel,
    hazard: Option<&Hazard>,
) -> String {
    let mut names = Names::default();
    let dummies = &kernel.signature.dummies;
    let arguments: Vec<_> = dummies.iter().map(|dummy| names.value(&dummy.name)).collect();
    let (launch, call) = (names.value("launch"), names.value("call"));
    let (mut params, mut body) = (String::new(), String::new());
    for (index, (dummy, name)) in dummies.iter().zip(&arguments).enumerate() {
        // A declared intent is not enough: a callee that declares none may write all the same.
        let mutable = dummy.intent != Some(Intent::In) || code.writes_argument[index];
        let (ty, push) = argument(&types.spell(&dummy.ty, here), dummy, name, mutable);
        _ = writeln!(params, "    {name}: {ty},");
        _ = writeln!(body, "    {call}.{push};");
    }
    let doc = docs::item(
        &kernel.origin,
        &format!("Launches the kernel `{}`", kernel.signature.name.name),
    );
    let list = docs::arguments(kernel);
    let mutability = if dummies.is_empty() { "" } else { "mut " };
    let (qualifier, safety) = hazard.map_or(("", String::new()), |it| ("unsafe ", it.docs()));
    format!(
        "{doc}{list}///
/// # Errors
///
/// Fails before anything runs if the launch is beyond the device's limits, or an array is too short
/// or another device's. A fault in the kernel is returned by the next wait or read.
{safety}pub {qualifier}fn {rust}(
    {launch}: ::cuf_sys::Launch<'_>,
{params}) -> ::cuf_sys::Result<()> {{
    let {mutability}{call} = ::cuf_sys::__private::Call::new({launch}, &{}{table});
{body}    // SAFETY: the arguments and the kernel's parameters come from one signature, and each argument
    // that the kernel can write is borrowed mutably.
    unsafe {{ {call}.launch() }}
}}
",
        root(here)
    )
}

/// An argument's Rust type, and the method call that hands it over.
fn argument(element: &str, dummy: &Dummy, name: &str, mutable: bool) -> (String, String) {
    let logical = matches!(dummy.ty, Type::Logical(_));
    let (kind, method, rank) = match dummy.passing {
        Passing::Value if dummy.optional => {
            return (format!("Option<{element}>"), format!("optional_value({name})"));
        }
        Passing::Value if logical => {
            return (format!("impl Into<{element}>"), format!("value::<{element}>({name}.into())"));
        }
        Passing::Value => return (element.to_owned(), format!("value({name})")),
        Passing::Reference => ("Contiguous", "scalar", 0),
        Passing::Sequence { rank } => ("Contiguous", "sequence", rank),
        Passing::AssumedShape { rank, contiguous: false } => ("Strided", "strided", rank),
        Passing::AssumedShape { rank, contiguous: true } => ("Strided", "contiguous_strided", rank),
        Passing::Deferred(_) | Passing::AssumedRank { .. } => {
            unreachable!("`obstacle` has refused it")
        }
    };
    let (borrow, kind_end, method_end) =
        if mutable { ("&mut ", "Mut", "_mut") } else { ("&", "", "") };
    let bound = format!("::cuf_sys::{kind}{kind_end}<{element}, {rank}>");
    let (ty, value) = if dummy.optional {
        (format!("Option<{borrow}dyn {bound}>"), name.to_owned())
    } else {
        (format!("{borrow}impl {bound}"), format!("Some({name})"))
    };
    (ty, format!("{method}{method_end}({:?}, {value})?", dummy.name))
}

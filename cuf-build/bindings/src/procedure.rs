//! The function that calls a host procedure.

use std::fmt::Write;

use cuf_codegen::Prefixes;
use cuf_lower::convention::{Carried, Entry, Returned, Role, carried, convention, type_code};
use cuf_sema::typed::{
    Declarations, Dummy, Intent, Kernel, Memory, Passing, Signature, Target, Type,
};

use crate::handle::Handles;
use crate::names::Names;
use crate::safety::{Facts, Safety, owns_memory};
use crate::{Types, data, docs, root, tables};

pub(crate) const HOST: &str = "::cuf_sys::__private::host";
const ADDRESS: &str = "*mut ::core::ffi::c_void";

/// Why a procedure can have no binding, if that is so.
pub(crate) fn obstacle(
    handles: &Handles<'_>,
    declarations: &Declarations,
    signature: &Signature,
) -> Option<String> {
    let of_type = |ty: &Type, by_value: bool| match ty {
        _ if handles.fits(ty) => {
            Some("has a handle, which cannot be in an array, a `value` or allocatable")
        }
        Type::Class(_) | Type::Assumed => Some("is polymorphic, and no handle has its type"),
        _ if !data::is_plain(declarations, ty) && matches!(ty, Type::Derived(_)) => {
            Some("is not plain data, and its type has no handle")
        }
        // Rust's `f16` is an integer to C.
        _ if by_value && data::has_half(declarations, ty) => Some("is a `real(2)` value"),
        _ => None,
    };
    let of_dummy = |dummy: &Dummy| match (dummy.passing, &dummy.ty, carried(signature, dummy)) {
        // Its host side would read the device's memory.
        _ if is_on_device(dummy) && signature.target == Target::HostDevice => {
            Some("is in a device's memory")
        }
        (_, ty, _)
            if is_on_device(dummy) && (matches!(ty, Type::Character(_)) || handles.fits(ty)) =>
        {
            Some("is text or a handle in a device's memory")
        }
        (Passing::Reference, ty, _) if handles.fits(ty) => None,
        (Passing::Deferred(_), ..) | (Passing::Reference, Type::Procedure, _) => {
            Some("is allocatable or a pointer")
        }
        (Passing::AssumedRank { .. }, ..) => Some("has assumed rank"),
        (Passing::Sequence { .. }, Type::Character(Some(1)), _) => None,
        (Passing::Sequence { .. } | Passing::AssumedShape { .. }, Type::Character(_), _) => {
            Some("is an array of text")
        }
        (_, Type::Character(_), Carried::Descriptor) => Some("is text in a C descriptor"),
        (_, ty, carried) => of_type(ty, carried == Carried::Value),
    };
    let mut dummies = signature.dummies.iter();
    dummies.find_map(|dummy| Some(format!("`{}` {}", dummy.name, of_dummy(dummy)?))).or_else(|| {
        let why = match signature.result.as_ref()? {
            (Type::Procedure, _) => "is a pointer",
            _ if signature.deferred_result.is_some_and(|result| result.pointer) => "is a pointer",
            (Type::Character(_), shape) if !shape.is_empty() => "is an array of text",
            (ty @ Type::Derived(name), shape)
                if handles.fits(ty) && shape.is_empty() && signature.deferred_result.is_none() =>
            {
                // C may return anything else in registers, by rules that need all its parts.
                let in_memory = owns_memory(declarations, ty) || declarations.types[name].size > 32;
                (!in_memory).then_some("is finalized, and small enough for registers")?
            }
            (ty, shape) => of_type(ty, shape.is_empty())?,
        };
        Some(format!("its result {why}"))
    })
}

fn is_on_device(dummy: &Dummy) -> bool {
    !matches!(dummy.memory, Memory::Host | Memory::Pinned)
}

/// The expression for the runtime's `Needs`. `home` is the path of the library's static.
pub(crate) fn needs(facts: &Facts, home: &str) -> String {
    let home = match facts.uses_device && facts.has_allocated_state {
        true => format!("Some(&{home})"),
        false => "None".to_owned(),
    };
    format!(
        "{HOST}::Needs {{ state: {}, managed: {}, home: {home} }}",
        facts.has_state, facts.uses_managed
    )
}

/// Writes the bindings of one file's host procedures.
pub(crate) struct Binder<'a> {
    pub types: &'a Types<'a>,
    pub declarations: &'a Declarations,
    pub safety: &'a Safety,
    pub prefixes: &'a Prefixes,
    pub here: Option<&'a str>,
}

/// One Fortran argument in Rust.
struct Argument {
    ty: String,
    /// The expression that makes what is lent to Fortran, which goes by the argument's name.
    prepared: String,
    /// The type that C takes, if it is passed by value.
    by_value: Option<String>,
}

impl Argument {
    fn lent(ty: String, prepared: String) -> Argument {
        Argument { ty, prepared, by_value: None }
    }
}

/// The expression that lends a call the handle in an `Option`.
fn lend_handle(dummy: &Dummy, call: &str, given: &str, mutable: bool) -> String {
    let method = if matches!(dummy.ty, Type::Class(_)) { "class" } else { "object" };
    let end = if mutable { "_mut" } else { "" };
    format!("{call}.{method}({:?}, {given}.map({HOST}::Object::__lend{end}))?", dummy.name)
}

impl Binder<'_> {
    /// The binding of a procedure that has no [`obstacle`], or why there is none. A method's
    /// `receiver` is the dummy that takes `self`.
    pub fn binding(
        &self,
        rust: &str,
        procedure: &Kernel,
        receiver: Option<usize>,
    ) -> Result<String, String> {
        let signature = &*procedure.signature;
        let (facts, written) =
            self.safety.of(self.declarations, signature).ok_or("no file defines it")?;
        let convention = convention(self.declarations, signature, Entry::Full);
        let mut names = Names::default();
        let own: Vec<_> = signature.dummies.iter().map(|dummy| names.value(&dummy.name)).collect();
        let [entry, result, call, stream] =
            ["entry", "result", "call", "stream"].map(|it| names.value(it));
        let (mut params, mut given) = (String::new(), "None".to_owned());
        if facts.uses_device {
            params = format!("    {stream}: &::cuf_sys::Stream,\n");
            given = format!("Some({stream})");
        }
        let needs = needs(facts, &format!("{}{}", root(self.here), tables::home()));
        let mut body = format!("    let mut {call} = {HOST}::Call::new({given}, {needs});\n");
        let mut arguments = Vec::new();
        for (position, (dummy, name)) in signature.dummies.iter().zip(&own).enumerate() {
            // A declared intent is not enough: a callee that declares none may write all the same.
            let mutable = dummy.intent != Some(Intent::In) || written[position];
            let argument = if receiver == Some(position) {
                params.insert_str(0, if mutable { "    &mut self,\n" } else { "    &self,\n" });
                Argument::lent(String::new(), lend_handle(dummy, &call, "Some(self)", mutable))
            } else {
                let argument = match self.cuda_or_handle(dummy, name, &call, mutable) {
                    Some(argument) => argument,
                    None => self.argument(signature, dummy, name, mutable),
                };
                _ = writeln!(params, "    {name}: {},", argument.ty);
                argument
            };
            _ = writeln!(body, "    let mut {name} = {};", argument.prepared);
            arguments.push(argument);
        }
        let pass = |role: &Role| match *role {
            Role::Result => (ADDRESS.to_owned(), format!("{result}.address()")),
            Role::ResultLength => ("i64".to_owned(), format!("{result}.bytes()")),
            Role::Argument(at) => match &arguments[at].by_value {
                Some(ty) => (ty.clone(), format!("{}.unwrap_or_default()", own[at])),
                None => (ADDRESS.to_owned(), format!("{}.address()", own[at])),
            },
            Role::Present(at) => ("i8".to_owned(), format!("{}.is_some().into()", own[at])),
            Role::Length(at) => match signature.dummies[at].passing {
                Passing::Sequence { .. } => ("i64".to_owned(), "1".to_owned()),
                _ if arguments[at].by_value.is_some() => ("i64".to_owned(), "1".to_owned()),
                _ => ("i64".to_owned(), format!("{}.bytes()", own[at])),
            },
            Role::Storage(at) => ("i64".to_owned(), format!("{}.bytes()", own[at])),
            Role::Frame | Role::File | Role::Line => {
                unreachable!("only public procedures are bound")
            }
        };
        let (types, values): (Vec<_>, Vec<_>) = convention.roles.iter().map(pass).unzip();
        let types: Vec<_> = types.iter().map(|ty| format!("_: {ty}")).collect();
        let run = format!("|| {entry}({})", values.join(", "));
        let call = match &signature.result {
            Some((ty, _)) if self.types.handles.fits(ty) => {
                format!("unsafe {{ {HOST}::Value::result_of({call}, {run}) }}")
            }
            _ => format!("unsafe {{ {call}.run({run}) }}"),
        };
        let Outcome { ty, from_c, room, finish } =
            self.outcome(signature, convention.returned, &result);
        let finish = match room {
            Some(room) => {
                _ = writeln!(body, "    let mut {result} = {room};");
                format!("{call}?;\n    {finish}")
            }
            None => call + &finish,
        };
        let (qualifier, safety) = match &facts.hazard {
            None => ("", String::new()),
            Some(hazard) => ("unsafe ", hazard.docs()),
        };
        let name = cuf_sema::short_name(&signature.name);
        let doc = docs::item(&procedure.origin, &format!("Calls the procedure `{name}`"));
        let list = docs::arguments(procedure);
        let lock = if facts.has_state {
            "///\n/// It uses module or saved variables, so threads take turns in it.\n"
        } else {
            ""
        };
        let lifetime = if params.contains("<'a") { "<'a>" } else { "" };
        let queued = if facts.uses_device && !facts.has_state {
            "/// Its work on the stream may not have finished, and then a kernel's fault comes from the next wait or read.\n"
        } else {
            ""
        };
        Ok(format!(
            "{doc}{list}{lock}///
/// # Errors
///
/// Fails with a fault if a check fails, or if it runs `stop` or `error stop`.
{queued}{safety}pub {qualifier}fn {rust}{lifetime}(
{params}) -> ::cuf_sys::Result<{ty}> {{
    unsafe extern \"C\" {{
        #[link_name = {:?}]
        fn {entry}({}){from_c};
    }}
{body}    // SAFETY: this call and the entry come from one description. The entry is told how much memory is
    // behind each address, and what it can write is a copy or is borrowed mutably.
    {finish}
}}
",
            self.prefixes.link_name(&convention.symbol),
            types.join(", "),
        ))
    }

    /// An argument that the call must know of: a device's array, or a handle.
    fn cuda_or_handle(
        &self,
        dummy: &Dummy,
        name: &str,
        call: &str,
        mutable: bool,
    ) -> Option<Argument> {
        let given = if dummy.optional { name.to_owned() } else { format!("Some({name})") };
        let (borrow, kind, end) = if mutable { ("&mut ", "Mut", "_mut") } else { ("&", "", "") };
        let (target, is_trait, prepared) = if self.types.handles.fits(&dummy.ty) {
            let is_class = matches!(dummy.ty, Type::Class(_));
            (self.element(&dummy.ty), is_class, lend_handle(dummy, call, &given, mutable))
        } else if is_on_device(dummy) {
            let (form, rank) = match dummy.passing {
                Passing::AssumedShape { rank, contiguous: false } => ("Strided", rank),
                Passing::AssumedShape { rank, contiguous: true } => ("ContiguousStrided", rank),
                Passing::Sequence { rank } => ("Sequence", rank),
                _ => ("Scalar", 0),
            };
            let (bound, method, code) = match dummy.passing {
                Passing::AssumedShape { .. } => {
                    ("Strided", "shaped", format!(", {}", type_code(&dummy.ty)))
                }
                _ => ("Contiguous", "flat", String::new()),
            };
            let (label, managed) = (&dummy.name, !dummy.memory.is_device());
            let declared = format!(
                "{HOST}::Dummy {{ name: {label:?}, form: {HOST}::Form::{form}, managed: {managed} }}"
            );
            let bound = format!("::cuf_sys::{bound}{kind}<{}, {rank}>", self.element(&dummy.ty));
            (bound, true, format!("{call}.{method}{end}({declared}, {given}{code})?"))
        } else {
            return None;
        };
        let ty = match (is_trait, dummy.optional) {
            (true, true) => format!("Option<{borrow}dyn {target}>"),
            (true, false) => format!("{borrow}impl {target}"),
            (false, true) => format!("Option<{borrow}{target}>"),
            (false, false) => format!("{borrow}{target}"),
        };
        Some(Argument::lent(ty, prepared))
    }

    fn argument(
        &self,
        signature: &Signature,
        dummy: &Dummy,
        name: &str,
        mutable: bool,
    ) -> Argument {
        let label = &dummy.name;
        let is_input = dummy.intent == Some(Intent::In) || dummy.passing == Passing::Value;
        let (borrow, kind, method) = if mutable { ("&mut ", "Mut", "_mut") } else { ("&", "", "") };
        let element = self.element(&dummy.ty);
        let scalar = if matches!(dummy.ty, Type::Logical(_)) { "bool" } else { &element };
        let given = if dummy.optional { name.to_owned() } else { format!("Some({name})") };
        let converted = format!("{given}.map(<{element}>::from)");
        let (mut by_value, mut required) = (None, None);
        let (ty, prepared) = match (dummy.passing, &dummy.ty) {
            _ if carried(signature, dummy) == Carried::Value => {
                by_value = Some(element.clone());
                (scalar.to_owned(), converted)
            }
            (Passing::Sequence { .. }, _) => {
                (format!("{borrow}[{element}]"), format!("{HOST}::slice{method}({given})"))
            }
            (Passing::AssumedShape { rank, contiguous }, ty) => {
                let view = format!("::cuf_sys::HostView{kind}<'a, {element}, {rank}>");
                let given = if dummy.optional { given } else { format!("Some({name}.into())") };
                required = Some(format!("impl Into<{view}>"));
                (
                    view,
                    format!(
                        "{HOST}::view{method}({label:?}, {given}, {}, {contiguous})?",
                        type_code(ty)
                    ),
                )
            }
            (_, Type::Character(length)) if is_input => {
                ("&str".to_owned(), format!("{HOST}::text({label:?}, {given}, {length:?})?"))
            }
            (_, Type::Character(length)) => (
                "&mut [u8]".to_owned(),
                format!("{HOST}::text_mut({label:?}, {given}, {length:?})?"),
            ),
            _ if is_input => (scalar.to_owned(), format!("{HOST}::Scalar({converted})")),
            _ => (
                format!("&mut {element}"),
                format!("{HOST}::slice_mut({given}.map(::core::slice::from_mut))"),
            ),
        };
        let ty = if dummy.optional { format!("Option<{ty}>") } else { required.unwrap_or(ty) };
        Argument { ty, prepared, by_value }
    }

    fn outcome(&self, signature: &Signature, returned: Returned, result: &str) -> Outcome {
        let Some((ty, shape)) = &signature.result else {
            return Outcome { ty: "()".to_owned(), ..Outcome::default() };
        };
        let (element, rank) = (self.element(ty), shape.len());
        let (scalar, convert) = match ty {
            Type::Logical(_) => ("bool".to_owned(), ".map(<bool>::from)"),
            _ => (element.clone(), ""),
        };
        let (rust, method) = match (ty, rank) {
            (Type::Derived(name), _) if self.types.handles.fits(ty) => {
                let words = self.declarations.types[name].size.div_ceil(8);
                let from_c = format!(" -> {HOST}::Returned<{words}>");
                return Outcome { ty: element, from_c, ..Outcome::default() };
            }
            _ if returned == Returned::Value => {
                let from_c = format!(" -> {element}");
                return Outcome { ty: scalar, from_c, room: None, finish: convert.to_owned() };
            }
            (Type::Character(_), _) => ("::std::string::String".to_owned(), "text()".to_owned()),
            (_, 0) => (scalar, format!("scalar(){convert}")),
            (_, 1) => (
                format!("::std::vec::Vec<{element}>"),
                "array().map(::cuf_sys::HostArray::into_vec)".to_owned(),
            ),
            _ => (format!("::cuf_sys::HostArray<{element}, {rank}>"), "array()".to_owned()),
        };
        let room = match (returned, ty) {
            (Returned::Descriptor, _) => {
                let name = cuf_sema::short_name(&signature.name);
                format!("{HOST}::Allocated::<{element}, {rank}>::new({name:?}, {})", type_code(ty))
            }
            (_, Type::Character(length)) => {
                format!("{HOST}::Room::<u8, 1>::new([{}])?", length.unwrap_or(0))
            }
            _ => format!(
                "{HOST}::Room::<{element}, {rank}>::new({:?})?",
                shape.iter().flatten().collect::<Vec<_>>()
            ),
        };
        Outcome {
            ty: rust,
            from_c: String::new(),
            room: Some(room),
            finish: format!("{result}.{method}"),
        }
    }

    pub fn element(&self, ty: &Type) -> String {
        match ty {
            Type::Character(_) => "u8".to_owned(),
            Type::Procedure => "*const ()".to_owned(),
            _ => self.types.spell(ty, self.here),
        }
    }
}

/// How a result reaches Rust.
#[derive(Default)]
struct Outcome {
    ty: String,
    /// What ends the entry's declaration.
    from_c: String,
    /// The expression that makes a place for it, unless it comes by value.
    room: Option<String>,
    /// The expression that takes it from there, or else what follows the call.
    finish: String,
}

//! The struct that owns a value of a type that is more than its bytes, and the traits for `class` dummies.

use std::collections::{BTreeMap, BTreeSet};

use cuf_sema::typed::{Component, Declarations, Handle, Kernel, Memory, Name, Type};

use crate::names::Names;
use crate::procedure::{Binder, HOST, needs, obstacle};
use crate::{File, data, docs, indent, root, tables};

/// The types that have handles.
pub(crate) struct Handles<'a> {
    pub all: BTreeMap<&'a Name, &'a Handle>,
    /// Those, and every type that one of them extends.
    ancestors: BTreeSet<&'a Name>,
}

impl<'a> Handles<'a> {
    pub fn collect(files: &[File<'a>]) -> Handles<'a> {
        let (mut all, mut ancestors) = (BTreeMap::new(), BTreeSet::new());
        for &File { declarations, .. } in files {
            for handle in declarations.modules.iter().flat_map(|module| &module.handles) {
                all.insert(&handle.name, handle);
                ancestors.extend(lineage(declarations, &handle.name));
            }
        }
        Handles { all, ancestors }
    }

    /// Whether a handle can stand for a scalar of this type.
    pub fn fits(&self, ty: &Type) -> bool {
        match ty {
            Type::Derived(name) => self.all.contains_key(name),
            Type::Class(Some(name)) => self.ancestors.contains(name),
            _ => false,
        }
    }
}

/// A type, and those that it extends.
pub(crate) fn lineage<'a>(
    declarations: &'a Declarations,
    name: &'a Name,
) -> impl Iterator<Item = &'a Name> {
    std::iter::successors(Some(name), |&name| declarations.types[name].parent())
}

/// The trait of the handles that a `class` dummy takes.
pub(crate) fn class(rust: &str, name: &Name) -> String {
    format!(
        "/// What a `class({0})` argument takes: the handle of `{0}` or of an extension.
///
/// # Safety
///
/// Only bindings implement it.
pub unsafe trait {rust}: {HOST}::Object {{}}
",
        name.name
    )
}

impl Binder<'_> {
    /// A handle's struct and all its methods. `table` is the path of its table.
    pub fn handle(&self, handle: &Handle, table: &str) -> String {
        let (rust, ty) = (&self.types.names[&handle.name], Type::Derived(handle.name.clone()));
        let facts = self.safety.of_type(&ty);
        let mut names = Names::default();
        let (new, mut items, mut missing) = (names.value("new"), Vec::new(), String::new());
        let (qualifier, safety) =
            facts.hazard.as_ref().map_or(("", String::new()), |it| ("unsafe ", it.docs()));
        let (param, stream, place) = match facts.uses_device {
            true => (
                "stream: &::cuf_sys::Stream",
                "Some(stream)",
                " It belongs to the stream's device.",
            ),
            false => ("", "None", ""),
        };
        items.push(format!(
            "/// Makes one with Fortran's default initialization.{place}
{safety}pub {qualifier}fn {new}({param}) -> ::cuf_sys::Result<Self> {{
    {HOST}::Value::initialized({stream})
}}
"
        ));
        for (name, passed, procedure) in &handle.methods {
            match self.method(&mut names, name, *passed, procedure) {
                Ok(item) => items.push(item),
                Err(why) => missing += &docs::unbound(name, &why),
            }
        }
        for component in &handle.components {
            match self.accessors(&mut names, component) {
                Some(accessors) => items.extend(accessors),
                None => missing += &docs::unbound(&component.name, "it is not plain data"),
            }
        }
        let classes = lineage(self.declarations, &handle.name)
            .filter(|name| self.types.classes.contains_key(name))
            .map(|name| self.types.spell(&Type::Class(Some(name.clone())), self.here))
            .map(|class| format!("unsafe impl {class} for {rust} {{}}\n"));
        let origin = &self.declarations.types[&handle.name].origin;
        let doc =
            docs::item(origin, &format!("Owns a value of the Fortran type `{}`", handle.name.name));
        let gap = if missing.is_empty() { "" } else { "///\n" };
        format!(
            "{doc}///
/// Dropping it finalizes and frees the value.
{gap}{missing}#[derive(Debug)]
pub struct {rust} {{
    value: {HOST}::Value,
}}

impl {rust} {{
{}}}

// SAFETY: the table, the offsets above and what the type extends come from one definition.
unsafe impl {HOST}::Owner for {rust} {{
    fn kind() -> {HOST}::Kind {{
        {HOST}::Kind {{ table: {}{table}, uses_device: {}, needs: {} }}
    }}
    unsafe fn own(value: {HOST}::Value) -> Self {{
        Self {{ value }}
    }}
}}
unsafe impl {HOST}::Object for {rust} {{
    fn __lend(&self) -> {HOST}::Lend<'_> {{
        self.value.lend()
    }}
    fn __lend_mut(&mut self) -> {HOST}::Lend<'_> {{
        self.value.lend_mut()
    }}
}}
{}",
            indent(&items.join("\n")),
            root(self.here),
            facts.uses_device,
            needs(&facts, &format!("{}{}", root(self.here), tables::home())),
            classes.collect::<String>()
        )
    }

    /// A handle's type is exactly known, so a binding is called directly.
    fn method(
        &self,
        names: &mut Names,
        name: &str,
        passed: Option<usize>,
        procedure: &Kernel,
    ) -> Result<String, String> {
        match obstacle(&self.types.handles, self.declarations, &procedure.signature) {
            Some(why) => Err(why),
            None => self.binding(&names.value(name), procedure, passed),
        }
    }

    /// The methods that lend a component, if Rust can hold its elements.
    fn accessors(&self, names: &mut Names, component: &Component) -> Option<Vec<String>> {
        let Component { name, origin, ty, dims, deferred, memory, offset, initial: _ } = component;
        if !data::is_plain(self.declarations, ty) || deferred.is_some_and(|it| it.pointer) {
            return None;
        }
        let (is_text, rank) = (matches!(ty, Type::Character(_)), deferred.map_or(0, |it| it.rank));
        let element = self.element(ty);
        let doc = docs::item(origin, &format!("The component `{name}`"));
        let part = format!("{HOST}::Part({offset}, {name:?})");
        let on_device = !matches!(memory, Memory::Host | Memory::Pinned);
        if is_text && deferred.is_some() && (rank > 0 || on_device) {
            return None;
        }
        let mut items = Vec::new();
        for (borrow, kind, end) in [("&", "", ""), ("&mut ", "Mut", "_mut")] {
            let mut add = |suffix: &str, note: &str, result: String, body: String| {
                let rust = names.value(&format!("{name}{suffix}{end}"));
                items.push(format!(
                    "{doc}{note}pub fn {rust}({borrow}self) -> {result} {{
    // SAFETY: this is the component's place and type.
    unsafe {{ {body} }}
}}
"
                ));
            };
            if deferred.is_none() {
                let whole = data::component_type(self.types, self.here, component);
                let is_small = dims.is_empty() && !is_text && !matches!(ty, Type::Derived(_));
                let (borrow, copy) =
                    if is_small && end.is_empty() { ("", "*") } else { (borrow, "") };
                add(
                    "",
                    "",
                    format!("{borrow}{whole}"),
                    format!("{copy}self.value.plain{end}({part})"),
                );
                continue;
            }
            const FAILS: &str = "///\n/// # Errors\n///\n/// Fails if it is not allocated.\n";
            let result = |ty: String| format!("::cuf_sys::Result<{ty}>");
            let slice = format!("self.value.slice{end}::<{element}, {rank}>({part})");
            let (lent, body) = match rank {
                0 if !is_text => {
                    (format!("{borrow}{element}"), format!("{slice}.map(|all| {borrow}all[0])"))
                }
                0 | 1 => (format!("{borrow}[{element}]"), slice),
                _ => (
                    format!("::cuf_sys::HostView{kind}<'_, {element}, {rank}>"),
                    format!("self.value.host{end}({part})"),
                ),
            };
            if !on_device {
                add("", FAILS, result(lent), body);
                continue;
            }
            let managed = !memory.is_device();
            let view = format!("::cuf_sys::View{kind}<'_, {element}, {rank}>");
            add("", FAILS, result(view), format!("self.value.device{end}({part}, {managed})"));
            if managed {
                let note = format!(
                    "///\n/// This waits for work on it, and lends it to the host.\n{FAILS}"
                );
                add(
                    "_host",
                    &note,
                    result(lent),
                    format!("self.value.settle({})?; {body}", !end.is_empty()),
                );
            }
        }
        Some(items)
    }
}

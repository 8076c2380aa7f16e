//! Derived types, named constants and module variables.

use std::fmt::Write;

use cuf_sema::typed::{
    Component, Constant, Declarations, DerivedType, Dim, Global, Memory, Name, NamedConstant,
    Scalar, Type,
};

use crate::names::Names;
use crate::{Types, docs, root};

pub(crate) fn structure(types: &Types<'_>, name: &Name, definition: &DerivedType) -> String {
    let (here, rust) = (name.module.as_deref(), &types.names[name]);
    let (mut fields, mut defaults) = (String::new(), String::new());
    for (component, field) in definition.components.iter().zip(field_names(definition)) {
        let doc = docs::comment(&docs::prose(&component.origin.doc));
        fields += &crate::indent(&format!(
            "{doc}pub {field}: {},\n",
            component_type(types, here, component)
        ));
        _ = writeln!(defaults, "            {field}: {},", default(types, here, component));
    }
    let DerivedType { size, align, origin, .. } = definition;
    let doc = docs::item(origin, &format!("The Fortran type `{}`", name.name));
    format!(
        "{doc}#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct {rust} {{
{fields}}}

/// Fortran's default initialization, and zero or blanks where there is none.
impl Default for {rust} {{
    fn default() -> Self {{
        Self {{
{defaults}        }}
    }}
}}

const _: () = assert!(::core::mem::size_of::<{rust}>() == {size} && ::core::mem::align_of::<{rust}>() == {align});
// SAFETY: it is `repr(C)`, and any bits are valid for each of its fields.
unsafe impl ::cuf_sys::Element for {rust} {{}}
unsafe impl ::cuf_sys::cudarc::driver::DeviceRepr for {rust} {{}}
unsafe impl ::cuf_sys::cudarc::driver::ValidAsZeroBits for {rust} {{}}
"
    )
}

pub(crate) fn constant(
    types: &Types<'_>,
    here: Option<&str>,
    rust: &str,
    constant: &NamedConstant,
) -> String {
    let NamedConstant { name, origin, value } = constant;
    let (ty, literal) = match &*value.elements {
        [Scalar::Logical(truth)] if value.dims.is_empty() => ("bool".to_owned(), truth.to_string()),
        // No `&str` can hold such text, which `char` can make.
        elements if elements.iter().any(is_binary) => (
            array_type("&[u8]".to_owned(), &value.dims),
            array(value, &value.dims, |element| match element {
                Scalar::Character(text) => format!("b\"{}\"", text.escape_ascii()),
                _ => unreachable!("the elements have one type"),
            }),
        ),
        _ => (
            array_type(types.spell(&value.ty, here), &value.dims),
            array(value, &value.dims, |element| scalar(types, here, &value.ty, element)),
        ),
    };
    format!(
        "{}pub const {rust}: {ty} = {literal};\n",
        docs::item(origin, &format!("The Fortran parameter `{name}`"))
    )
}

fn is_binary(value: &Scalar) -> bool {
    matches!(value, Scalar::Character(text) if str::from_utf8(text).is_err())
}

pub(crate) fn variable(
    types: &Types<'_>,
    here: Option<&str>,
    rust: &str,
    name: &Name,
    global: &Global,
    table: &str,
) -> String {
    let kind = if global.memory == Memory::Constant { "constant" } else { "device" };
    let doc = docs::item(
        &global.origin,
        &format!("The `{kind}` variable `{}`, to `read` and `write`", name.name),
    );
    let shape: Vec<_> = global.dims.iter().map(|dim| dim.extent).collect();
    format!(
        "{doc}pub static {rust}: ::cuf_sys::ModuleVariable<{}, {}> =
    // SAFETY: the table and this type come from one declaration.
    unsafe {{ ::cuf_sys::__private::module_variable(&{}{table}, {shape:?}) }};
",
        types.spell(&global.ty, here),
        shape.len(),
        root(here)
    )
}

/// Whether a type's values are just their bytes, which Rust may copy and make up.
pub(crate) fn is_plain(declarations: &Declarations, ty: &Type) -> bool {
    cuf_sema::typed::is_plain(ty, &|name| &declarations.types[name])
}

/// Whether a plain type has a `real(2)` in it.
pub(crate) fn has_half(declarations: &Declarations, ty: &Type) -> bool {
    match ty {
        Type::Derived(name) => {
            declarations.types[name].components.iter().any(|it| has_half(declarations, &it.ty))
        }
        ty => *ty == Type::Real(2),
    }
}

/// The Rust type of a plain component.
pub(crate) fn component_type(
    types: &Types<'_>,
    here: Option<&str>,
    component: &Component,
) -> String {
    let element = match &component.ty {
        Type::Character(length) => format!("[u8; {}]", length.unwrap_or(0)),
        ty => types.spell(ty, here),
    };
    array_type(element, &component.dims)
}

fn field_names(definition: &DerivedType) -> Vec<String> {
    let mut names = Names::default();
    definition.components.iter().map(|component| names.value(&component.name)).collect()
}

/// Fortran's `a(3, 2)` is Rust's `[[T; 3]; 2]`. The same form repeats a value.
fn array_type(element: String, dims: &[Dim]) -> String {
    dims.iter().fold(element, |inner, dim| format!("[{inner}; {}]", dim.extent))
}

fn default(types: &Types<'_>, here: Option<&str>, component: &Component) -> String {
    let blank = match component.ty {
        Type::Character(length) => format!("[b' '; {}]", length.unwrap_or(0)),
        _ => "Default::default()".to_owned(),
    };
    match &component.initial {
        Some(value) => field(types, here, value, &component.dims),
        None => array_type(blank, &component.dims),
    }
}

/// A component's value. Text there is its bytes.
fn field(types: &Types<'_>, here: Option<&str>, constant: &Constant, dims: &[Dim]) -> String {
    array(constant, dims, |element| match element {
        Scalar::Character(text) => format!("*b\"{}\"", text.escape_ascii()),
        _ => scalar(types, here, &constant.ty, element),
    })
}

/// A constant with these bounds. A scalar stands for every element.
fn array(constant: &Constant, dims: &[Dim], spell: impl Fn(&Scalar) -> String) -> String {
    fn nest(elements: &[String], dims: &[Dim]) -> String {
        let Some((outer, inner)) = dims.split_last() else { return elements[0].clone() };
        let each = elements.len() / outer.extent.max(1) as usize;
        let rows: Vec<_> = (0..outer.extent as usize)
            .map(|row| nest(&elements[row * each..][..each], inner))
            .collect();
        format!("[{}]", rows.join(", "))
    }
    let elements: Vec<_> = constant.elements.iter().map(spell).collect();
    match elements.first() {
        Some(first) if elements.iter().all(|element| element == first) => {
            array_type(first.clone(), dims)
        }
        _ => nest(&elements, dims),
    }
}

fn scalar(types: &Types<'_>, here: Option<&str>, ty: &Type, value: &Scalar) -> String {
    let real = |value: f64| {
        let single = matches!(ty, Type::Real(4) | Type::Complex(4));
        let name = if single { "f32" } else { "f64" };
        match value {
            _ if value.is_nan() => format!("{name}::NAN"),
            f64::INFINITY => format!("{name}::INFINITY"),
            f64::NEG_INFINITY => format!("{name}::NEG_INFINITY"),
            _ if single => format!("{:?}", value as f32),
            _ => format!("{value:?}"),
        }
    };
    match (value, ty) {
        (Scalar::Integer(value), _) => value.to_string(),
        (Scalar::Real(value), Type::Real(2)) => {
            format!("::cuf_sys::f16::from_f64_const({})", real(*value))
        }
        (Scalar::Real(value), _) => real(*value),
        (Scalar::Complex(re, im), _) => {
            format!("::cuf_sys::Complex::new({}, {})", real(*re), real(*im))
        }
        (Scalar::Logical(value), _) => format!("{}::new({value})", types.spell(ty, here)),
        (Scalar::Character(text), _) => format!("{:?}", String::from_utf8_lossy(text)),
        (Scalar::Derived(values), Type::Derived(name)) => {
            let definition = types.definitions[name];
            let fields =
                field_names(definition).into_iter().zip(&definition.components).zip(values);
            let fields: Vec<_> = fields
                .map(|((name, component), value)| {
                    format!("{name}: {}", field(types, here, value, &component.dims))
                })
                .collect();
            format!("{} {{ {} }}", types.spell(ty, here), fields.join(", "))
        }
        _ => unreachable!("only plain data is bound"),
    }
}

//! The rules of CUDA Fortran: where data may live, and which attributes a procedure may have.

use std::mem::discriminant;

use cuf_syntax::ast::{self, AttrKind, CudaAttr, PrefixKind};
use cuf_syntax::{Diagnostic, Span};

use super::collect::Object;
use super::scope::{Found, ScopeKind};
use super::{Checked, Checker, Failure, error, unsupported};
use crate::limits;
use crate::typed::{Memory, Target};

/// The memory that the first CUDA data attribute in a list names.
pub fn written_memory<'b>(
    attrs: impl IntoIterator<Item = &'b ast::Attr>,
) -> Option<(Memory, Span)> {
    attrs.into_iter().find_map(|attr| {
        let memory = match attr.kind {
            AttrKind::Cuda(CudaAttr::Constant) => Memory::Constant,
            AttrKind::Cuda(CudaAttr::Device | CudaAttr::Texture) => Memory::Device,
            AttrKind::Cuda(CudaAttr::Managed) => Memory::Managed,
            AttrKind::Cuda(CudaAttr::Pinned) => Memory::Pinned,
            AttrKind::Cuda(CudaAttr::Shared) => Memory::Shared,
            AttrKind::Cuda(CudaAttr::Unified) => Memory::Unified,
            _ => return None,
        };
        Some((memory, attr.span))
    })
}

pub fn in_host_memory(name: &ast::Name) -> Diagnostic {
    Diagnostic::error(
        name.span,
        format!("device code cannot use `{name}`, which is in host memory"),
    )
    .help(format!(
        "give `{name}` the `device`, `managed` or `constant` attribute, or pass it as an argument"
    ))
}

pub fn has_prefix(procedure: &ast::Procedure, kind: &PrefixKind) -> bool {
    procedure.prefixes.iter().any(|prefix| prefix.kind == *kind)
}

/// Where a procedure runs, whatever else is wrong with its prefixes.
pub fn target(procedure: &ast::Procedure) -> Target {
    let has = |kind| has_prefix(procedure, &kind);
    match (
        has(PrefixKind::Global) || has(PrefixKind::GridGlobal),
        has(PrefixKind::Device),
        has(PrefixKind::Host),
    ) {
        (true, ..) => Target::Global,
        (false, true, true) => Target::HostDevice,
        (false, true, false) => Target::Device,
        (false, false, _) => Target::Host,
    }
}

/// Checks that a component may have the CUDA data attribute that it has.
pub fn check_component(attrs: &[ast::Attr]) -> Checked<()> {
    let indirect =
        attrs.iter().any(|attr| matches!(attr.kind, AttrKind::Allocatable | AttrKind::Pointer));
    match written_memory(attrs) {
        Some((memory @ (Memory::Constant | Memory::Shared), span)) => {
            error(span, format!("a component cannot be `{}`", memory.attribute()))
        }
        Some((memory, span)) if !indirect => {
            error(span, format!("a `{}` component must be allocatable", memory.attribute()))
        }
        _ => Ok(()),
    }
}

pub fn check_prefixes(procedure: &ast::Procedure) -> Checked<()> {
    let (name, kernel) = (&procedure.name, target(procedure) == Target::Global);
    if kernel && procedure.kind == ast::ProcedureKind::Function {
        let diagnostic =
            Diagnostic::error(name.span, format!("kernel `{name}` must be a subroutine"));
        return Err(diagnostic.help("return the result through an argument").into());
    }
    let has = |kind| has_prefix(procedure, &kind);
    for (index, prefix) in procedure.prefixes.iter().enumerate() {
        let same = |other: &ast::Prefix| discriminant(&other.kind) == discriminant(&prefix.kind);
        let (word, allowed) = match &prefix.kind {
            PrefixKind::Elemental => ("elemental", !kernel),
            PrefixKind::Pure => ("pure", !kernel && !has(PrefixKind::Impure)),
            PrefixKind::Recursive => ("recursive", !kernel && !has(PrefixKind::NonRecursive)),
            PrefixKind::Impure => ("impure", true),
            PrefixKind::NonRecursive => ("non_recursive", true),
            PrefixKind::Module => ("module", true),
            PrefixKind::Host => ("host", !kernel),
            PrefixKind::Device => ("device", !kernel),
            PrefixKind::Global => ("global", !has(PrefixKind::GridGlobal)),
            PrefixKind::GridGlobal => ("grid_global", true),
            PrefixKind::LaunchBounds(_) => ("launch_bounds", kernel),
            PrefixKind::ClusterDims(_) => ("cluster_dims", kernel),
        };
        let message = match &prefix.kind {
            _ if procedure.prefixes[..index].iter().any(same) => format!("`{word}` is given twice"),
            _ if allowed => continue,
            PrefixKind::LaunchBounds(_) | PrefixKind::ClusterDims(_) => {
                format!("only a kernel can have `{word}`")
            }
            _ if kernel => format!("kernel `{name}` cannot also be `{word}`"),
            _ => format!("`{word}` conflicts with another prefix of `{name}`"),
        };
        return error(prefix.span, message);
    }
    Ok(())
}

impl<'a> Checker<'a> {
    /// Where data with no attribute lives.
    pub fn default_memory(&self) -> Memory {
        if self.is_host() { Memory::Host } else { Memory::Device }
    }

    /// The memory that an object's attribute names, if it may have that attribute where it is.
    pub fn memory_attribute(&mut self, name: &str, object: &Object<'a>) -> Checked<Option<Memory>> {
        let Some((memory, span)) = written_memory(object.attrs.iter().copied()) else {
            return Ok(None);
        };
        let mut written = object.attrs.iter().filter(|attr| matches!(attr.kind, AttrKind::Cuda(_)));
        if let Some(second) = written.clone().nth(1) {
            let diagnostic =
                Diagnostic::error(second.span, format!("`{name}` has two CUDA data attributes"));
            return Err(diagnostic.note("an object lives in one kind of memory").into());
        }
        // A texture is a device pointer that kernels only read, and today's cards cache such reads unasked.
        if written.any(|attr| matches!(attr.kind, AttrKind::Cuda(CudaAttr::Texture)))
            && !object.has(&AttrKind::Pointer)
        {
            return error(span, format!("`texture` variable `{name}` must be a pointer"));
        }
        let in_module = self.here().kind == ScopeKind::Module;
        let kernel_dummy = object.dummy.is_some() && self.frame().target == Some(Target::Global);
        let indirect = [
            (AttrKind::Allocatable, "allocatable"),
            (AttrKind::Pointer, "a pointer"),
            (AttrKind::Target, "a target"),
        ]
        .into_iter()
        .find_map(|(kind, text)| object.has(&kind).then_some(text));
        let reason = match (memory, indirect, object.overlay) {
            _ if object.has(&AttrKind::External) || object.has(&AttrKind::Intrinsic) => {
                "a procedure".to_owned()
            }
            (Memory::Pinned, _, Some((_, "`common`"))) => return Ok(None),
            (_, _, Some((_, statement))) => format!("in {statement}"),
            (Memory::Constant | Memory::Shared, Some(text), _) => text.to_owned(),
            (Memory::Shared | Memory::Unified, ..) if in_module => "a module variable".to_owned(),
            (Memory::Shared | Memory::Constant, ..) if object.result => {
                "a function's result".to_owned()
            }
            (Memory::Shared, ..) if object.has(&AttrKind::Value) => "passed by value".to_owned(),
            (Memory::Shared, ..) if kernel_dummy => {
                return unsupported(span, "`shared` arguments of a kernel");
            }
            (Memory::Shared, ..) if self.is_host() && object.dummy.is_none() => {
                "in host code".to_owned()
            }
            (Memory::Unified, ..) if !self.is_host() => "in device code".to_owned(),
            (Memory::Pinned, ..)
                if self.is_host()
                    && (object.has(&AttrKind::Allocatable) || object.dummy.is_some()) =>
            {
                return Ok(Some(memory));
            }
            (Memory::Pinned | Memory::Constant, ..) if memory == Memory::Pinned || kernel_dummy => {
                self.warn(Diagnostic::warning(
                    span,
                    format!("`{}` has no effect on `{name}`", memory.attribute()),
                ));
                return Ok(None);
            }
            _ => return Ok(Some(memory)),
        };
        error(span, format!("`{name}` cannot be `{}`, since it is {reason}", memory.attribute()))
    }

    pub fn reserve_shared(&mut self, name: &str, bytes: u64, span: Span) -> Checked<()> {
        let (total, limit) =
            (self.frame().shared_bytes.saturating_add(bytes), limits::SHARED_BYTES);
        if total > limit {
            let message = format!(
                "`{name}` brings this procedure's fixed `shared` data to {total} bytes, and the limit is {limit}"
            );
            let help =
                format!("declare it as `{name}(*)`, and give its size in bytes at the launch");
            return Err(Diagnostic::error(span, message).help(help).into());
        }
        self.frame_mut().shared_bytes = total;
        Ok(())
    }

    /// The failure for device code that reads or writes a variable in host memory.
    pub fn host_variable(&mut self, name: &'a ast::Name, found: &Found) -> Failure {
        self.refuse(name, found.explain(in_host_memory(name), name))
    }

    /// The operands of `launch_bounds` or `cluster_dims`, which takes from `fewest` to three.
    pub fn launch_operands(
        &mut self,
        word: &str,
        operands: &[ast::ExprId],
        fewest: usize,
        span: Span,
    ) -> Checked<Vec<u32>> {
        if !(fewest..=3).contains(&operands.len()) {
            let wanted = if fewest == 3 { "3" } else { "2 or 3" };
            return error(span, format!("`{word}` takes {wanted} integer constants"));
        }
        let operand = |(index, operand): (usize, &ast::ExprId)| {
            let most = if word == "launch_bounds" && index == 0 { 1024 } else { u16::MAX.into() };
            match self.constant_integer(*operand)? {
                value if (1..=most).contains(&value) => Ok(value as u32),
                _ => error(
                    self.file[*operand].span,
                    format!("this operand of `{word}` must be from 1 to {most}"),
                ),
            }
        };
        operands.iter().enumerate().map(operand).collect()
    }
}

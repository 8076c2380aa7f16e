//! The I/O statements of host code.
//!
//! This checks types, and which specifiers go together. Their values, formats included, are the
//! runtime's to judge, since a program may ask for its verdict with `iostat=`.

mod device;
mod specifiers;

use cuf_syntax::ast::{self, IoKind};
use cuf_syntax::{Diagnostic, Span};

use super::assign::Change;
use super::{Checked, Checker, error, unsupported};
use crate::typed::{ExprId, Io, Item, Name, StmtKind, Type};
use crate::types::describe;
use specifiers::{Specifier, Value, specifiers};

/// Specifiers of a data transfer that cannot stand together. `list` is `fmt=*`, `default` is `unit=*`,
/// `internal` is a unit of text, and `unformatted` is the lack of a format.
const CONFLICTS: [(&str, &str); 6] = [
    ("rec", "end list nml pos default internal advance"),
    ("pos", "default internal"),
    ("advance", "list nml unformatted"),
    ("nml", "fmt list"),
    ("unformatted", "default internal blank decimal delim pad round sign"),
    ("delim", "fmt"),
];

impl Io {
    /// A statement with no specifiers or items.
    fn new(kind: IoKind) -> Io {
        let (specifiers, namelist, items) = Default::default();
        Io { kind, specifiers, list_directed: false, namelist, items, branches: [None; 3] }
    }
}

impl<'a> Checker<'a> {
    pub fn io_statement(
        &mut self,
        kind: IoKind,
        specs: &'a [ast::Arg],
        items: &'a [ast::ExprId],
        span: Span,
    ) -> Checked<StmtKind> {
        let mut io = Io::new(kind);
        let mut given = Vec::new();
        for spec in specs {
            let specifier = find_specifier(kind, spec)?;
            given.push((self.specifier(&mut io, specifier, spec)?, spec.span));
        }
        check_combination(kind, specs, given, !items.is_empty(), span)?;
        io.items = self.items(items, false)?;
        let is_formatted = io.list_directed || io.specifiers.iter().any(|(key, _)| *key == "fmt");
        self.check_items(&io.items, kind, is_formatted)?;
        for (_, object) in &io.namelist {
            self.check_item(*object, kind, true)?;
        }
        Ok(StmtKind::Io(Box::new(io)))
    }

    /// Adds a specifier to `io`, and gives its name in `CONFLICTS`.
    fn specifier(
        &mut self,
        io: &mut Io,
        Specifier { keyword, value: wanted, is_set }: Specifier,
        spec: &'a ast::Arg,
    ) -> Checked<&'static str> {
        let source = match (spec.value, wanted, keyword) {
            (ast::ArgValue::Star, Value::Special, "unit") => return Ok("default"),
            (ast::ArgValue::Star, Value::Special, "fmt") => {
                io.list_directed = true;
                return Ok("list");
            }
            (ast::ArgValue::Expr(source), ..) => source,
            _ => return error(spec.span, format!("expected a value for `{keyword}=`")),
        };
        let (keyword, value) = match wanted {
            Value::Branch(index) => {
                let Some(label) = self.as_label(source) else {
                    return error(spec.span, format!("`{keyword}=` takes a label"));
                };
                io.branches[index] = Some(self.jump_target(label));
                return Ok(keyword);
            }
            Value::Special if keyword == "unit" => (keyword, self.transfer_unit(source, io.kind)?),
            Value::Special => self.format(io, keyword, source)?,
            Value::Integer | Value::Logical | Value::Text => {
                let value = self.expr(source)?;
                let (fits, what) = match wanted {
                    Value::Integer => (matches!(self.ty(value), Type::Integer(_)), "an integer"),
                    Value::Logical => (matches!(self.ty(value), Type::Logical(_)), "a logical"),
                    _ => (matches!(self.ty(value), Type::Character(_)), "a string"),
                };
                self.expect(value, fits, &format!("{what} for `{keyword}=`"))?;
                if is_set {
                    self.check_definable(value, Change::Assignment)?;
                }
                (keyword, self.expect_scalar(value)?)
            }
        };
        io.specifiers.push((keyword, value));
        let is_internal = keyword == "unit" && matches!(self.ty(value), Type::Character(_));
        Ok(if is_internal { "internal" } else { keyword })
    }

    fn as_label(&self, source: ast::ExprId) -> Option<ast::Label> {
        let ast::Expr { kind: ast::ExprKind::Int { value, kind: None }, span } = self.file[source]
        else {
            return None;
        };
        Some(ast::Label { value: value.try_into().ok()?, span })
    }

    fn transfer_unit(&mut self, source: ast::ExprId, kind: IoKind) -> Checked<ExprId> {
        let unit = self.expr(source)?;
        match self.ty(unit) {
            Type::Character(_) if kind == IoKind::Read => Ok(unit),
            Type::Character(_) => {
                self.check_definable(unit, Change::Argument("unit")).map(|()| unit)
            }
            ty => {
                let is_integer = matches!(ty, Type::Integer(_));
                self.expect(unit, is_integer, "a unit number or a character variable")?;
                self.expect_scalar(unit)
            }
        }
    }

    /// `fmt` or `nml`, as the second specifier turns out to be, and its text.
    fn format(
        &mut self,
        io: &mut Io,
        keyword: &str,
        source: ast::ExprId,
    ) -> Checked<(&'static str, ExprId)> {
        let span = self.file[source].span;
        if let ast::ExprKind::Name(name) = &self.file[source].kind
            && let Some((group, objects)) = self.namelist(name)?
        {
            io.namelist = objects;
            return Ok(("nml", self.string_node(group.into_bytes(), span)?));
        }
        if keyword == "nml" {
            return error(span, "expected the name of a namelist group");
        }
        let text = match self.as_label(source) {
            Some(ast::Label { value, .. }) => match self.frame().formats.get(&value) {
                Some(text) => self.string_node(text.clone().into_bytes(), span)?,
                None => return error(span, format!("no `format` statement has label {value}")),
            },
            None => self.expr(source)?,
        };
        let text = self.assigned_format(text).unwrap_or(text);
        if matches!(self.ty(text), Type::Integer(_) | Type::Real(_)) && self.is_variable(text) {
            return unsupported(
                span,
                "a format held in a variable that is not of type `character`",
            );
        }
        let is_text = matches!(self.ty(text), Type::Character(_));
        Ok(("fmt", self.expect(text, is_text, "a format")?))
    }

    /// Checks that each value of a list can be transferred as its bytes or its components.
    fn check_items(&mut self, items: &[Item], kind: IoKind, formatted: bool) -> Checked<()> {
        items.iter().try_for_each(|item| match item {
            Item::Value(value) => self.check_item(*value, kind, formatted),
            Item::Loop(_, items) => self.check_items(items, kind, formatted),
        })
    }

    fn check_item(&mut self, value: ExprId, kind: IoKind, formatted: bool) -> Checked<()> {
        let (ty, span) = (self.ty(value).clone(), self.span(value));
        self.check_sized(value)?;
        if kind == IoKind::Read {
            self.check_definable(value, Change::Assignment)?;
        }
        let verb = if kind == IoKind::Read { "read" } else { "write" };
        let generic = format!("{verb}({}formatted)", if formatted { "" } else { "un" });
        let obstacle = match &ty {
            Type::Derived(name) => self.opaque_component(name, &generic, span)?,
            Type::Class(Some(name)) => {
                self.opaque_component(name, &generic, span)?;
                Some("it is polymorphic".to_owned())
            }
            Type::Class(None) | Type::Assumed | Type::Procedure => {
                Some(format!("it is {}", describe(&ty)))
            }
            _ => None,
        };
        match obstacle {
            Some(reason) => error(span, format!("cannot {verb} `{}`: {reason}", self.text(value))),
            None => Ok(()),
        }
    }

    /// Why a type is not just the values of its components. One that has a procedure of its own for
    /// `generic`, at any depth, must not be transferred as if it had none.
    fn opaque_component(
        &mut self,
        ty: &Name,
        generic: &str,
        span: Span,
    ) -> Checked<Option<String>> {
        let interfaces = self.generic(generic, span)?;
        let mut pending = vec![ty.clone()];
        let mut seen = pending.clone();
        let mut reason = None;
        while let Some(ty) = pending.pop() {
            let takes_it = |dummy: &Type| matches!(dummy, Type::Derived(name) | Type::Class(Some(name)) if *name == ty);
            let has_interface = interfaces.iter().flatten().any(|callee| {
                let first = callee.callee.signature.as_ref().ok().and_then(|it| it.dummies.first());
                first.is_none_or(|dummy| takes_it(&dummy.ty))
            });
            if has_interface || self.has_binding(&ty, generic) {
                return unsupported(span, "derived-type I/O procedures");
            }
            for component in &self.types.get(&ty).layout.components {
                match &component.ty {
                    ty if component.deferred.is_some() || *ty == Type::Procedure => {
                        let name = &component.name;
                        reason = Some(format!("component `{name}` is allocatable or a pointer"));
                    }
                    Type::Derived(inner) if !seen.contains(inner) => {
                        seen.push(inner.clone());
                        pending.push(inner.clone());
                    }
                    _ => {}
                }
            }
        }
        Ok(reason)
    }

    fn has_binding(&self, ty: &Name, generic: &str) -> bool {
        self.types.get(ty).bindings.iter().any(|name| name == generic)
    }
}

fn statement_name(kind: IoKind) -> String {
    format!("{kind:?}").to_lowercase()
}

fn find_specifier(kind: IoKind, spec: &ast::Arg) -> Checked<Specifier> {
    let keyword = match spec.keyword.as_ref().map_or("", ast::Name::as_str) {
        "name" if kind == IoKind::Open => "file",
        keyword if specifiers::is_extension(keyword) => {
            return unsupported(spec.span, format!("`{keyword}=`"));
        }
        keyword => keyword,
    };
    specifiers(kind).find(|it| it.keyword == keyword).ok_or_else(|| {
        let message = format!("`{}` has no specifier `{keyword}=`", statement_name(kind));
        let known = specifiers(kind).map(|it| it.keyword);
        Diagnostic::error(spec.span, message).suggest(keyword, known).into()
    })
}

fn check_combination(
    kind: IoKind,
    specs: &[ast::Arg],
    mut given: Vec<(&str, Span)>,
    has_items: bool,
    span: Span,
) -> Checked<()> {
    let count = |keywords: &[&str]| given.iter().filter(|(it, _)| keywords.contains(it)).count();
    // `print` and the short `read` have only a format.
    let is_short = matches!(kind, IoKind::Print | IoKind::Read) && specs.len() == 1;
    let (units, wanted): (&[&str], _) = match kind {
        IoKind::Open => (&["unit", "newunit"], "one of `unit=` and `newunit=`"),
        IoKind::Inquire => {
            (&["unit", "file", "iolength"], "one of `unit=`, `file=` and `iolength=`")
        }
        _ => (&["unit", "default", "internal"], "a unit"),
    };
    if count(units) != 1 && !is_short {
        return error(span, format!("`{}` needs {wanted}", statement_name(kind)));
    }
    if count(&["iolength"]) == 1 && specs.len() > 1 {
        return error(span, "`iolength=` cannot stand with any other specifier");
    }
    if has_items && (count(&["nml"]) > 0 || kind == IoKind::Inquire && count(&["iolength"]) == 0) {
        return error(span, "this statement cannot have a list of items");
    }
    if !matches!(kind, IoKind::Read | IoKind::Write | IoKind::Print) {
        return Ok(());
    }
    if count(&["fmt", "list", "nml"]) == 0 {
        given.push(("unformatted", span));
    }
    let place = |keyword: &str| given.iter().find(|(it, _)| *it == keyword).map(|(_, span)| *span);
    for (first, others) in CONFLICTS {
        if let Some(span) = place(first)
            && let Some(second) = others.split(' ').find(|other| place(other).is_some())
        {
            let [first, second] = [first, second].map(|keyword| match keyword {
                "list" => "the format `*`".to_owned(),
                "default" => "the unit `*`".to_owned(),
                "internal" => "an internal file".to_owned(),
                "unformatted" => "unformatted I/O".to_owned(),
                keyword => format!("`{keyword}=`"),
            });
            return error(span, format!("{first} cannot go with {second}"));
        }
    }
    Ok(())
}

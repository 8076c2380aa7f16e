//! Intrinsic procedures: one matcher checks a call against the rows of the table, and builds its node.

mod choice;
mod cuda;
mod device;
mod host;
mod ieee;
mod inquiry;
mod matching;
mod objects;
mod rewrite;
mod row;
mod runtime;
mod shapes;
mod standard;
mod text;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use cuf_syntax::{Span, ast};

use super::call::Actual;
use super::scope::ScopeKind;
use super::{Checked, Checker, Failure, error, unsupported};
use crate::interface::Entity;
use crate::typed::{
    ArrayOp, BinaryOp, DeviceOp, Elemental, ExprId, ExprKind, Geometry, Intrinsic, Name, StmtKind,
    Storage, Target, Type,
};
use crate::types::INTEGER;
use matching::{Fit, is_handle};
use row::{Arg, Matched, Op, Returns, Row};

pub const WARP_SIZE: i64 = 32;

/// All that the table says of one name. A name with no rows is not supported yet.
#[derive(Clone, Default)]
struct Entry {
    /// The name in the rows, which for an old specific name is that of its generic.
    generic: &'static str,
    rows: Vec<&'static Row>,
    /// What an old specific name asks of every argument.
    only: Option<Arg>,
    converted: Option<Returns>,
    home: Home,
}

/// Which code an intrinsic procedure is meant for.
#[derive(Clone, Copy, Default, PartialEq)]
enum Home {
    #[default]
    Any,
    /// Device code may use it only where it folds.
    Host,
    /// In host code the name is free for an external procedure.
    Device,
}

static TABLE: LazyLock<BTreeMap<&'static str, Entry>> = LazyLock::new(|| {
    let mut table = BTreeMap::<_, Entry>::new();
    let tables = [
        (standard::ROWS, Home::Any),
        (host::ROWS, Home::Host),
        (host::SHARED_ROWS, Home::Any),
        (ieee::ROWS, Home::Host),
        (device::ROWS, Home::Device),
    ];
    for (rows, home) in tables {
        for row in rows {
            for generic in row.names.split(' ') {
                let new = || Entry { generic, home, ..Entry::default() };
                table.entry(generic).or_insert_with(new).rows.push(row);
            }
        }
    }
    for (only, pairs) in standard::SPECIFICS {
        for (name, generic) in pairs.split(' ').filter_map(|pair| pair.split_once(':')) {
            table.insert(name, Entry { only: Some(*only), ..table[generic].clone() });
        }
    }
    for (name, only, generic, result) in standard::CONVERTING {
        table.insert(
            name,
            Entry { only: Some(*only), converted: Some(*result), ..table[generic].clone() },
        );
    }
    for (names, home) in [(standard::PENDING, Home::Any), (device::PENDING, Home::Device)] {
        table.extend(names.split(' ').map(|name| (name, Entry { home, ..Entry::default() })));
    }
    table
});

pub fn geometry(name: &str) -> Option<Geometry> {
    Some(match name {
        "threadidx" => Geometry::ThreadIdx,
        "blockidx" => Geometry::BlockIdx,
        "blockdim" => Geometry::BlockDim,
        "griddim" => Geometry::GridDim,
        _ => return None,
    })
}

pub fn is_variable(name: &str) -> bool {
    name == "warpsize" || geometry(name).is_some()
}

pub fn is_known(name: &str) -> bool {
    is_variable(name) || TABLE.contains_key(name)
}

/// Whether this is an intrinsic procedure that needs no `use`.
pub fn is_global(name: &str) -> bool {
    let in_module = ["ieee_", "c_", "compiler_"].iter().any(|prefix| name.starts_with(prefix));
    is_known(name) && !is_variable(name) && !in_module
}

fn is_pending(name: &str) -> bool {
    TABLE.get(name).is_none_or(|entry| entry.rows.is_empty())
}

/// The names that need no declaration, for suggestions.
pub fn names() -> impl Iterator<Item = &'static str> {
    let procedures = TABLE.keys().copied().filter(|name| is_global(name) && !is_pending(name));
    procedures.chain(["threadidx", "blockidx", "blockdim", "griddim", "warpsize"])
}

impl<'a> Checker<'a> {
    /// Whether a call of a name that is not declared is of an intrinsic procedure. `in_file` says that
    /// the file has an external procedure of that name.
    pub fn means_intrinsic(&self, name: &str, function: bool, in_file: bool) -> bool {
        // A name that only some compilers have as an intrinsic may well be the user's own.
        let is_extension = standard::EXTENSIONS.split(' ').any(|it| it == name);
        if !is_global(name) || in_file && (is_extension || is_pending(name)) {
            return false;
        }
        let Some(entry) = TABLE.get(name).filter(|_| self.is_host()) else { return true };
        let Some(row) = entry.rows.iter().find(|row| row.is_function() == function) else {
            return entry.rows.is_empty() && entry.home != Home::Device;
        };
        let only_on_host = self.frame().target != Some(Target::HostDevice)
            && self.here().kind != ScopeKind::Module;
        // Host code that reaches for the device is better told so than left to the linker.
        let is_misplaced = matches!(row.op, Op::Device(_) | Op::Maskless(_) | Op::Subroutine(_));
        entry.home != Home::Device
            || !only_on_host
            || name.starts_with("__")
            || is_misplaced && !in_file
    }

    pub fn intrinsic_function(
        &mut self,
        name: &str,
        args: &'a [ast::Arg],
        actuals: Option<Vec<Actual<'a>>>,
        span: Span,
    ) -> Checked<ExprId> {
        let entry = entry(name, true, span)?;
        if let (None, Op::Inquiry(_), [first, rest @ ..]) = (&actuals, entry.rows[0].op, args)
            && let ast::ArgValue::Expr(subject) = first.value
            && let ast::ExprKind::Name(subject) = &self.file[subject].kind
            && let Some(found) = self.lookup(subject)?
            && let Entity::Opaque { ty, dims, .. } = &found.entity
        {
            // A stand-in answers for a variable whose value is out of reach, if the answer is a constant.
            let bounds: Vec<_> = dims.iter().map(|dim| (dim.lower, dim.upper())).collect();
            let var = self.add_fixed(subject, ty.clone(), &bounds);
            let mut actuals = vec![Actual {
                keyword: first.keyword.as_ref(),
                value: self.variable_node(var, subject.span),
            }];
            actuals.extend(self.actuals(rest)?);
            let answer = self.intrinsic_function(name, args, Some(actuals), span)?;
            return if self.known(answer).is_some() {
                Ok(answer)
            } else {
                self.entity_value(subject, &found)
            };
        }
        let actuals = actuals.map_or_else(|| self.actuals(args), Ok)?;
        let value = self.placed_intrinsic(name, actuals, |this, actuals| {
            let fit = this.match_rows(name, entry, true, actuals, span)?;
            this.every_form(&fit)
        })?;
        self.check_repetition(value)?;
        if entry.home == Home::Host {
            self.host_only(value, name)?;
        }
        match entry.converted {
            Some(result) => self.convert(value, &self.result_type(result, &[])),
            None => Ok(value),
        }
    }

    pub fn intrinsic_subroutine(
        &mut self,
        name: &str,
        args: &'a [ast::Arg],
        actuals: Option<Vec<Actual<'a>>>,
        span: Span,
    ) -> Checked<StmtKind> {
        let entry = entry(name, false, span)?;
        if entry.home == Home::Host && !self.is_host() {
            return not_on_device(name, span);
        }
        let actuals = actuals.map_or_else(|| self.actuals(args), Ok)?;
        let fit = self.match_rows(name, entry, false, &actuals, span)?;
        let call = self.converted(&fit)?;
        match fit.row.op {
            Op::Subroutine(_) if self.is_host() => {
                self.device_only(&call).and_then(|it| self.discard(it))
            }
            Op::Subroutine(op) => Ok(StmtKind::Intrinsic { op, args: call.values }),
            Op::Statement(rewrite) => rewrite(self, &call),
            Op::Runtime => Ok(StmtKind::Call(runtime::described(&fit.wanted, &call, None))),
            Op::Status => self.runtime_status(&fit.wanted, &call),
            _ => Err(Failure::Reported),
        }
    }

    /// `==` or `/=`, if both operands have a built-in module's type that can be compared.
    pub fn compare_handles(
        &mut self,
        op: &ast::Operator,
        operands: [ExprId; 2],
        span: Span,
    ) -> Checked<Option<ExprId>> {
        let [left, right] = operands;
        let op = match op {
            ast::Operator::Eq => BinaryOp::Eq,
            ast::Operator::Ne => BinaryOp::Ne,
            _ => return Ok(None),
        };
        let comparable = "ieee_class_type ieee_round_type c_ptr c_funptr c_devptr";
        if self.ty(left) != self.ty(right) || !is_handle(self.ty(left), comparable) {
            return Ok(None);
        }
        let (left, right) = (self.handle_number(left)?, self.handle_number(right)?);
        self.binary(op, left, right, span).map(Some)
    }

    fn host_only(&self, value: ExprId, name: &str) -> Checked<()> {
        let is_fine = self.is_host() || self.known(value).is_some();
        if is_fine { Ok(()) } else { not_on_device(name, self.span(value)) }
    }

    fn one_form(&mut self, fit: &Fit) -> Checked<ExprId> {
        let call = self.converted(fit)?;
        let value = self.build(fit, &call)?;
        let Returns::Handle(module, name) = fit.row.result else { return Ok(value) };
        let ty = Type::Derived(Name { module: Some(module.into()), name: name.into() });
        self.adopt_type(&ty, fit.span)?;
        let kind = match self.rank(value) {
            // The number of a `c_devptr` is within a `c_ptr`.
            0 if name != "c_devptr" => ExprKind::Structure(vec![value]),
            0 | 1 => {
                let op = Intrinsic::Array(ArrayOp::Transfer);
                ExprKind::Intrinsic { op, args: vec![Some(value), None] }
            }
            _ => return unsupported(fit.span, format!("`{}` of a rank above 1", fit.name)),
        };
        self.node(kind, ty, self.shape(value).clone(), fit.span)
    }

    fn build(&mut self, fit: &Fit, call: &Matched<'static>) -> Checked<ExprId> {
        let op = fit.row.op;
        let Matched { name, args, values, ty, span, dim } = call;
        let (ty, span) = (ty.clone(), *span);
        match op {
            Op::Elemental(op @ Elemental::Whole(_)) => {
                let whole = self.elemental(op, values, &self.ty(values[0]).clone(), span)?;
                self.convert(whole, &ty)
            }
            Op::Elemental(op @ (Elemental::Max | Elemental::Min)) => {
                self.elemental(op, values, &ty, span)
            }
            Op::Elemental(op) => self.elementwise(
                ExprKind::Intrinsic { op: Intrinsic::Elemental(op), args: args.clone() },
                ty,
                span,
            ),
            Op::Math if *name == "atan" && values.len() == 2 => {
                self.math("atan2", values, &ty, span)
            }
            Op::Math if *name == "ieee_scalb" => self.math("scale", values, &ty, span),
            Op::Math => self.math(name, values, &ty, span),
            // Even a conversion that changes nothing makes a value of a variable, with bounds from 1.
            Op::Convert => match self.convert(values[0], &ty)? {
                value if value == values[0] || self.rank(value) > 0 => {
                    self.parenthesize(value, span)
                }
                converted => {
                    self.frame_mut().body.exprs[converted].span = span;
                    Ok(converted)
                }
            },
            Op::Array(op) => self.array_function(op(*dim), call),
            Op::Text(op) => self.text_function(op, call),
            Op::Runtime => self.runtime_function(&fit.wanted, call),
            Op::Device(_) | Op::Maskless(_) if self.is_host() => self.device_only(call),
            Op::Device(device) | Op::Maskless(device) => {
                if matches!(device, DeviceOp::Atomic(_) | DeviceOp::CompareAndSwap)
                    && let ExprKind::Var(var) = self.kind(self.root(values[0]))
                    && (self.frame().device || self.is_loop_local(*var))
                    && self.is_private(*var)
                {
                    let message = format!(
                        "`{name}` needs device or shared memory, but `{}` is private to its thread",
                        self.text(values[0])
                    );
                    return error(self.span(values[0]), message);
                }
                let mask = matches!(op, Op::Maskless(_)).then_some(None);
                let args = mask.into_iter().chain(args.iter().copied()).collect();
                Ok(self.leaf(
                    ExprKind::Intrinsic { op: Intrinsic::Device(device), args },
                    ty,
                    Vec::new(),
                    span,
                ))
            }
            Op::Function(build) | Op::Inquiry(build) => build(self, call),
            Op::Subroutine(_) | Op::Statement(_) | Op::Status => Err(Failure::Reported),
        }
    }

    fn is_private(&self, var: crate::typed::VarId) -> bool {
        self.frame().body.vars[var].storage == Storage::Local || self.frame().facts[var].by_value
    }

    /// A function of the math modules, which have none for `real(2)`.
    fn math(
        &mut self,
        name: &'static str,
        values: &[ExprId],
        ty: &Type,
        span: Span,
    ) -> Checked<ExprId> {
        let widen = |ty: &Type| if *ty == Type::Real(2) { Type::Real(4) } else { ty.clone() };
        if matches!(name, "nearest" | "spacing" | "rrspacing") && *ty == Type::Real(2) {
            return unsupported(span, format!("`{name}` of `real(2)`"));
        }
        let args = values
            .iter()
            .map(|value| self.convert(*value, &widen(self.ty(*value))).map(Some))
            .collect::<Checked<_>>()?;
        // The modules have the usual default integer, whatever the program has.
        let returned = if let Type::Integer(_) = ty { INTEGER } else { widen(ty) };
        let kind = ExprKind::Intrinsic { op: Intrinsic::Math(name), args };
        let wide = self.elementwise(kind, returned, span)?;
        self.convert(wide, ty)
    }
}

fn entry(name: &str, function: bool, span: Span) -> Checked<&'static Entry> {
    match TABLE.get(name).filter(|entry| !entry.rows.is_empty()) {
        None => unsupported(span, format!("intrinsic `{name}`")),
        Some(entry) if entry.rows.iter().any(|row| row.is_function() == function) => Ok(entry),
        Some(_) if function => error(span, format!("`{name}` is a subroutine, not a function")),
        Some(_) => error(span, format!("`{name}` is a function, not a subroutine")),
    }
}

fn not_on_device<T>(name: &str, span: Span) -> Checked<T> {
    unsupported(span, format!("intrinsic `{name}` in device code"))
}

//! Readies a loop nest of unchecked host code for vectors, if it does nothing but compute.
//!
//! It gets a second version for when its assumed-shape arrays and pointers have adjacent elements
//! along their first dimension, and each `s = max(s, x)` in it becomes an `Extremum`.

use cuf_ir::{Binary, Compare, Op};
use cuf_sema::typed::{
    Elemental, ExprId, ExprKind, Intrinsic, Linkage, LoopControl, Stmt, StmtKind, Storage, Type,
    VarId,
};

use super::extremum::Extremum;
use crate::inspect::Root;
use crate::place::Place;
use crate::{Lowerer, data};

/// What holds in one version of a nest.
#[derive(Clone, Default)]
pub(crate) struct Version {
    unit_strides: Vec<ExprId>,
    /// The variables that get their values only as the nest is left.
    extrema: Vec<(VarId, Extremum)>,
}

/// What is in a statement that only computes.
#[derive(Default)]
struct Nest {
    exprs: Vec<ExprId>,
    has_loop: bool,
    /// The variable of each `s = max(s, x)` or `s = min(s, x)`, and whether it is the first.
    extrema: Vec<(VarId, bool)>,
    /// Whether it might point a pointer elsewhere, or use a variable that it does not name.
    is_opaque: bool,
}

impl<'a> Lowerer<'a> {
    /// Writes a statement with `write`, twice if that pays.
    pub fn in_versions(&mut self, stmt: &'a Stmt, write: impl Fn(&mut Self)) {
        let mut nest = Nest::default();
        if !self.is_unchecked_host()
            || self.version.is_some()
            || matches!(
                stmt.kind,
                StmtKind::If { .. } | StmtKind::Select { .. } | StmtKind::Block { .. }
            )
            || self.survey(std::slice::from_ref(stmt), &mut nest).is_none()
        {
            return write(self);
        }
        let (mut arrays, mut all) = (Vec::new(), self.b.flag(true));
        for &id in nest.exprs.iter().filter(|_| nest.has_loop) {
            if arrays.iter().any(|&seen| self.equal(seen, id)) {
                continue;
            }
            let Some(place) = self.strided(id, nest.is_opaque) else { continue };
            let size = self.element_bytes(&place);
            let unit = self.b.compare(Compare::Eq, place.dims[0].stride, size);
            let short = self.b.compare_const(Compare::Le, place.dims[0].extent, 1);
            let fits = self.b.binary(Binary::Or, unit, short);
            all = self.b.binary(Binary::And, all, fits);
            arrays.push(id);
        }
        let is_loop = matches!(stmt.kind, StmtKind::Do { .. });
        let extrema =
            if is_loop && !nest.is_opaque { self.start_extrema(&nest) } else { Vec::new() };
        let version = |l: &mut Self, unit_strides| {
            l.version = Some(Version { unit_strides, extrema: extrema.clone() });
            write(l);
        };
        self.either(all, |l| version(l, arrays), |l| version(l, Vec::new()));
        self.version = None;
    }

    /// Starts one for each variable that the nest uses only to keep an extremum in.
    fn start_extrema(&mut self, nest: &Nest) -> Vec<(VarId, Extremum)> {
        let mut extrema: Vec<(VarId, Extremum)> = Vec::new();
        for &(var, greatest) in &nest.extrema {
            let updates = nest.extrema.iter().filter(|&&it| it == (var, greatest)).count();
            let uses = nest.exprs.iter().filter(|&&id| self.root(id) == Some(Root::Var(var)));
            let is_new = extrema.iter().all(|it| it.0 != var);
            let Some(place) =
                self.places.get(&var).filter(|_| is_new && uses.count() == 2 * updates).cloned()
            else {
                continue;
            };
            let extremum = self.start_extremum(data::working(&place.ty), greatest);
            self.defer(move |l| {
                let (any, best) = l.end_extremum(extremum);
                l.when(any, |l| {
                    let before = l.load(&place).one();
                    let after = l.b.binary(extremum.op(), before, best);
                    l.store(&place, after.into());
                });
            });
            extrema.push((var, extremum));
        }
        extrema
    }

    /// Does an assignment that keeps an extremum of the nest, and says whether it was one.
    pub fn feed_extremum(&mut self, target: ExprId, value: ExprId) -> bool {
        let kept = self
            .version
            .iter()
            .flat_map(|it| &it.extrema)
            .find(|it| matches!(self.kind(target), ExprKind::Var(var) if *var == it.0));
        let Some(&(_, extremum)) = kept else { return false };
        for operand in self.children(value) {
            if !self.equal(target, operand) {
                let x = self.scalar(operand).one();
                self.add_to_extremum(extremum, x);
            }
        }
        true
    }

    /// The variable of `s = max(s, ...)` or `s = min(s, ...)`, if only that name can reach it.
    fn keeps_extremum(&self, target: ExprId, value: ExprId) -> Option<(VarId, bool)> {
        let (&ExprKind::Var(id), ExprKind::Intrinsic { op: Intrinsic::Elemental(op), args }) =
            (self.kind(target), self.kind(value))
        else {
            return None;
        };
        let var = &self.body.vars[id];
        let is_private =
            matches!(var.storage, Storage::Local | Storage::Dummy(_) | Storage::Host(_))
                && !(var.target || var.volatile || var.deferred.is_some());
        let fits = matches!(op, Elemental::Max | Elemental::Min)
            && matches!(var.ty, Type::Real(4 | 8))
            && self.body.exprs[target].shape.is_empty()
            && args.iter().flatten().all(|&arg| self.body.exprs[arg].ty == var.ty)
            && args.iter().flatten().any(|&arg| self.equal(target, arg));
        (is_private && fits).then_some((id, *op == Elemental::Max))
    }

    /// Gives an array the stride that it is known to have in this version.
    pub fn apply_unit_stride(&mut self, id: ExprId, place: &mut Place<'a>) {
        if self.version.iter().flat_map(|it| &it.unit_strides).any(|&array| self.equal(array, id)) {
            place.dims[0].stride = self.element_bytes(&*place);
        }
    }

    /// An array of numbers whose first stride is not constant, but can be read before the nest.
    fn strided(&mut self, id: ExprId, is_opaque: bool) -> Option<Place<'a>> {
        let expr = &self.body.exprs[id];
        if expr.shape.is_empty() || data::is_pointed_at(&expr.ty) {
            return None;
        }
        let place = match (self.deferred(id), &expr.kind) {
            (None, ExprKind::Var(var)) => self.places.get(var)?.clone(),
            (Some(deferred), _)
                if !deferred.contiguous && !is_opaque && self.is_always_there(id) =>
            {
                let held = self.held(id)?;
                self.contents(&held)
            }
            _ => return None,
        };
        matches!(self.b.func()[place.dims.first()?.stride].op, Op::Load(_)).then_some(place)
    }

    /// Whether a designator needs no subscript, no other pointer or allocatable, and nothing optional.
    fn is_always_there(&self, id: ExprId) -> bool {
        match self.kind(id) {
            ExprKind::Var(var) => {
                (self.places.contains_key(var) || self.descriptors.contains_key(var))
                    && !self.present.contains_key(var)
                    && !self.body.vars[*var].volatile
            }
            ExprKind::Global(name) => !self.file.declarations.globals[name].volatile,
            ExprKind::Component { base, .. } => {
                self.deferred(*base).is_none() && self.is_always_there(*base)
            }
            _ => false,
        }
    }

    /// Gives nothing if the statements do more than compute, or cannot be written twice.
    fn survey(&self, stmts: &[Stmt], nest: &mut Nest) -> Option<()> {
        for stmt in stmts {
            let (mut exprs, mut inner): (Vec<ExprId>, Vec<&[Stmt]>) = Default::default();
            match &stmt.kind {
                StmtKind::Assign { target, value } => {
                    let ty = &self.body.exprs[*target].ty;
                    nest.is_opaque |= matches!(ty, Type::Derived(_) | Type::Class(_));
                    nest.extrema.extend(self.keeps_extremum(*target, *value));
                    exprs.extend([target, value]);
                }
                StmtKind::If { arms, otherwise } => {
                    exprs.extend(arms.iter().map(|arm| arm.0));
                    inner.extend(arms.iter().map(|arm| &arm.1[..]).chain([&otherwise[..]]));
                }
                StmtKind::Select { selector, cases, default } => {
                    exprs.push(*selector);
                    inner.extend(cases.iter().map(|case| &case.1[..]).chain([&default[..]]));
                }
                StmtKind::Where { mask, then, otherwise } => {
                    exprs.push(*mask);
                    inner.extend([&then[..], otherwise]);
                }
                StmtKind::Do { control, body, .. } => {
                    nest.has_loop = true;
                    match control {
                        LoopControl::Counted(it) => {
                            exprs.extend([it.first, it.last].into_iter().chain(it.step))
                        }
                        LoopControl::While(condition) => exprs.push(*condition),
                        LoopControl::Forever => {}
                    }
                    inner.push(body);
                }
                StmtKind::Forall { counters, mask, body } => {
                    nest.has_loop = true;
                    exprs.extend(
                        counters
                            .iter()
                            .flat_map(|it| [Some(it.first), Some(it.last), it.step])
                            .flatten(),
                    );
                    exprs.extend(mask);
                    inner.push(body);
                }
                StmtKind::Block { scope, .. } => {
                    for var in scope.vars.iter().map(|&var| &self.body.vars[var]) {
                        // Its bounds, its length or its end may call anything.
                        nest.is_opaque |= !var.dims.is_empty() || data::is_pointed_at(&var.ty);
                        if let Storage::Associate(selector) = var.storage {
                            exprs.push(selector);
                        }
                    }
                    inner.push(&scope.stmts);
                }
                StmtKind::Exit(_) | StmtKind::Cycle(_) | StmtKind::Goto(_) | StmtKind::Return => {}
                StmtKind::Stop { code, quiet, .. } => exprs.extend(code.iter().chain(quiet)),
                _ => return None,
            }
            while let Some(id) = exprs.pop() {
                if self.memory_of(id).is_device()
                    || matches!(self.kind(id), ExprKind::DeviceReduction(_))
                {
                    return None;
                }
                nest.is_opaque |= match self.kind(id) {
                    ExprKind::Call(call) => !matches!(call.callee.linkage, Linkage::Runtime { .. }),
                    ExprKind::Var(var) => {
                        matches!(self.body.vars[*var].storage, Storage::Pointee(_))
                    }
                    _ => false,
                };
                let is_subscripted = |child: ExprId| self.parent(id) == Some(child);
                let children = self.children(id);
                nest.has_loop |= children.iter().any(|&child| {
                    !is_subscripted(child) && !self.body.exprs[child].shape.is_empty()
                });
                nest.exprs.push(id);
                exprs.extend(children);
            }
            if let StmtKind::Assign { target, .. } = stmt.kind {
                nest.has_loop |= !self.body.exprs[target].shape.is_empty();
            }
            inner.into_iter().try_for_each(|stmts| self.survey(stmts, nest))?;
        }
        Some(())
    }
}

//! Intrinsics that ask about an object without reading its elements.

use std::mem::offset_of;

use cuf_abi::CufType;
use cuf_ir::{Binary, Cast, Compare, Edge, FaultKind, Ty, Value};
use cuf_sema::typed::{ArrayOp, ExprId, ExprKind, Inquiry, Type};

use crate::array::Array;
use crate::descriptor::Descriptor;
use crate::mold::Mold;
use crate::place::Dim;
use crate::{Lowerer, data};

impl<'a> Lowerer<'a> {
    pub fn inquiry(&mut self, op: Inquiry, args: &[Option<ExprId>], ty: &Type) -> Value {
        let given = |index: usize| args[index].expect("the argument is required");
        let number = match op {
            Inquiry::Allocated => return self.holds_something(given(0)),
            Inquiry::Associated => return self.associated(given(0), given(1)),
            Inquiry::SameType | Inquiry::Extends => {
                let [a, b] = [0, 1].map(|index| self.class_of(given(index)));
                if op == Inquiry::Extends {
                    return self.extends(a, b);
                }
                let (same, known) =
                    (self.b.compare(Compare::Eq, a, b), self.b.compare_const(Compare::Ne, a, 0));
                return self.b.binary(Binary::And, same, known);
            }
            Inquiry::IsAssumedSize => {
                let Some(descriptor) = self.any_rank(given(0)) else { return self.b.flag(false) };
                let (rank, no) = (self.rank_of(descriptor), self.b.flag(false));
                let array = self.b.compare_const(Compare::Ne, rank, 0);
                let open_ended = |l: &mut Self| {
                    let last = l.b.binary_const(Binary::Sub, rank, 1);
                    let extent = l.dim_of(descriptor, last).extent;
                    l.b.compare_const(Compare::Eq, extent, -1)
                };
                return self.pick(array, open_ended, no);
            }
            Inquiry::Length | Inquiry::ElementBytes => {
                let mold = self.mold_of(given(0));
                self.element_bytes(mold)
            }
            Inquiry::Address => {
                let address = match self.body.exprs[given(0)].ty {
                    Type::Procedure => self.scalar(given(0)).one(),
                    _ => self.target_place(given(0)).address,
                };
                self.b.cast(Cast::Bits, address, Ty::I64)
            }
            Inquiry::Rank => match self.any_rank(given(0)) {
                Some(descriptor) => self.rank_of(descriptor),
                None => self.b.long(self.body.exprs[given(0)].shape.len() as i64),
            },
        };
        self.b.cast(Cast::Signed, number, data::working(ty))
    }

    /// The elements of an expression, which need not be allocated.
    pub fn mold_of(&mut self, id: ExprId) -> Mold {
        let ty = &self.body.exprs[id].ty;
        if !crate::mold::is_unsized(ty) {
            return ty.into();
        }
        if let ExprKind::Var(var) = *self.kind(id)
            && self.body.vars[var].length.is_some()
            && let Some(place) = self.places.get(&var)
        {
            return place.into();
        }
        let Some(held) = self.held(id) else {
            return if self.is_designator(id) {
                (&self.place(id)).into()
            } else {
                (&self.value(id)).into()
            };
        };
        (&self.contents(&held)).into()
    }

    fn class_of(&mut self, id: ExprId) -> Value {
        let mold = self.mold_of(id);
        self.dynamic_type(mold)
    }

    /// A guard of `select type`.
    pub fn has_type(&mut self, id: ExprId, ty: &Type) -> Value {
        let (class, wanted) = (self.class_of(id), self.type_table(ty));
        match ty {
            Type::Class(_) => self.extends(class, wanted),
            _ => self.b.compare(Compare::Eq, class, wanted),
        }
    }

    /// Whether one dynamic type is or extends another. Every type extends the null one.
    fn extends(&mut self, class: Value, ancestor: Value) -> Value {
        let (test, climb, after) = (self.b.block(&[Ty::Ptr]), self.b.block(&[]), self.b.block(&[]));
        self.b.jump(test, &[class]);
        let class = self.b.enter(test)[0];
        let (found, top) = (
            self.b.compare(Compare::Eq, class, ancestor),
            self.b.compare_const(Compare::Eq, class, 0),
        );
        let done = self.b.binary(Binary::Or, found, top);
        self.b.branch(done, after, climb);
        self.b.enter(climb);
        let parent = self.get(class, offset_of!(CufType, parent) as u64, Ty::Ptr);
        self.b.exit(cuf_ir::Exit::Jump(Edge { to: test, args: vec![parent] }));
        self.b.enter(after);
        found
    }

    /// `size`, `shape`, `lbound`, `ubound` or `is_contiguous`.
    pub fn inquire(&mut self, op: ArrayOp, array: ExprId, ty: &Type) -> Array<'a> {
        let name = self.name_of(array);
        if let Some(descriptor) = self.any_rank(array) {
            return self.inquire_any_rank(op, descriptor, self.deferred(array).is_some(), ty, name);
        }
        let one = self.b.long(1);
        let (dims, contiguous): (Vec<_>, _) = if self.is_designator(array) {
            let mut place = self.place(array);
            self.rebase(&mut place, array);
            let contiguous = self.is_contiguous(&place);
            (place.dims, contiguous)
        } else {
            let dim = |extent| Dim { lower: one, extent, stride: one, vector: None };
            (self.value(array).extents.into_iter().map(dim).collect(), self.b.flag(true))
        };
        match op {
            ArrayOp::IsContiguous => Array::scalar(ty, contiguous),
            ArrayOp::Size(None) => {
                let size = self.product(&dims.iter().map(|dim| dim.extent).collect::<Vec<_>>());
                Array::scalar(ty, self.narrow(size, ty, &name))
            }
            ArrayOp::Size(Some(dim))
            | ArrayOp::LowerBound(Some(dim))
            | ArrayOp::UpperBound(Some(dim)) => {
                Array::scalar(ty, self.answer(op, &dims[dim], ty, &name))
            }
            _ => {
                let rank = self.b.long(dims.len() as i64);
                let result = self.temporary_array(ty, &[rank]);
                for (index, dim) in (0..).zip(&dims) {
                    let (index, answer) = (self.b.long(index), self.answer(op, dim, ty, &name));
                    let element = self.element(&result, &[index]);
                    self.store(&element, answer.into());
                }
                self.read(result)
            }
        }
    }

    fn inquire_any_rank(
        &mut self,
        op: ArrayOp,
        descriptor: Descriptor,
        own_bounds: bool,
        ty: &Type,
        name: String,
    ) -> Array<'a> {
        match op {
            ArrayOp::IsContiguous => Array::scalar(ty, self.is_any_rank_contiguous(descriptor)),
            ArrayOp::Size(None) => {
                let size = self.size_of_any_rank(descriptor);
                Array::scalar(ty, self.narrow(size, ty, &name))
            }
            _ => {
                let (rank, result) = (self.rank_of(descriptor), ty.clone());
                let all = Array::new(ty, vec![rank], move |l, at| {
                    let mut dim = l.dim_of(descriptor, at[0]);
                    if !own_bounds {
                        dim.lower = l.b.long(1);
                    }
                    l.answer(op, &dim, &result, &name).into()
                });
                match op {
                    ArrayOp::Size(Some(dim))
                    | ArrayOp::LowerBound(Some(dim))
                    | ArrayOp::UpperBound(Some(dim)) => {
                        let dim = self.b.long(dim as i64);
                        Array::scalar(ty, all.at(self, &[dim]))
                    }
                    _ => all,
                }
            }
        }
    }

    /// What an inquiry says of one dimension.
    fn answer(&mut self, op: ArrayOp, dim: &Dim<'a>, ty: &Type, name: &str) -> Value {
        let (empty, one) = (self.b.compare_const(Compare::Eq, dim.extent, 0), self.b.long(1));
        let lower = self.b.select(empty, one, dim.lower);
        let answer = match op {
            ArrayOp::LowerBound(_) => lower,
            ArrayOp::UpperBound(_) => self.upper(&Dim { lower, ..dim.clone() }),
            _ => dim.extent,
        };
        self.narrow(answer, ty, name)
    }

    /// A size or bound in the kind that was asked for, checked to fit.
    fn narrow(&mut self, value: Value, ty: &Type, name: &str) -> Value {
        let narrow = self.b.cast(Cast::Signed, value, data::working(ty));
        if self.bits(value) >= self.b.ty(narrow).bits() {
            let back = self.b.cast(Cast::Signed, narrow, Ty::I64);
            let fits = self.b.compare(Compare::Eq, back, value);
            let message = format!(
                "a size or bound of `{name}` is {{0}}, which is too large for its kind; ask for it with `kind=8`"
            );
            self.check(fits, FaultKind::Overflow, name, &message, &[value]);
        }
        narrow
    }
}

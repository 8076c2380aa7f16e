//! The range of a value that is no sum, from the operation that gives it.

use super::facts::{Context, Says};
use super::ranges::{Bound, Range, Ranges};
use crate::*;

impl Ranges<'_> {
    pub fn atom(&mut self, atom: Value, context: Context) -> [Option<Bound>; 2] {
        let func = self.func;
        let is_fixed = self.host.is_uniform(atom)
            || matches!(func[atom].op, Op::Special(Special::ThreadIdx(_)) | Op::BlockParam);
        let key = (atom, context.filter(|_| !is_fixed));
        if let Some(known) = self.atoms.get(&key) {
            return known.clone();
        }
        self.atoms.insert(key, [None, None]);
        let sides = match (&func[atom].op, &func[atom].args[..]) {
            _ if self.host.is_uniform(atom) => {
                let bound = Bound { value: self.host.long(func, atom), ..self.exactly(0) };
                [Some(bound.clone()), Some(bound)]
            }
            (&Op::Special(Special::ThreadIdx(axis)), _) => {
                self.below(Special::BlockDim(axis), false)
            }
            (&Op::Special(Special::BlockIdx(axis)), _) => {
                // A grid is rounded up, and such a test may be all that keeps its last threads out.
                self.below(Special::GridDim(axis), self.obscure(context) & (1 << axis) != 0)
            }
            (Op::BlockParam, _) => self.of_parameter(atom),
            (Op::Cast(Cast::Signed | Cast::Index), &[a]) if func[a].ty < func[atom].ty => {
                self.sides(a, context)
            }
            (Op::Cast(Cast::Unsigned), &[a]) if func[a].ty == Ty::I1 => {
                [0, 1].map(|end| Some(Bound { doubtful: true, ..self.exactly(end) }))
            }
            (Op::Select, &[condition, a, b]) => {
                let arms = [(a, true), (b, false)]
                    .map(|(arm, truth)| (arm, self.given(condition, truth, context)));
                self.of_choice(&arms, context)
            }
            (&Op::Binary(op @ (Binary::Min | Binary::Max)), &[a, b]) => {
                self.of_extreme(op, [a, b], context)
            }
            (&Op::Binary(op), &[a, b]) => {
                self.of_binary(op, a, b, context).map_or([None, None], |it| it.map(Some))
            }
            _ => [None, None],
        };
        self.atoms.insert(key, sides.clone());
        sides
    }

    fn below(&mut self, extent: Special, doubtful: bool) -> [Option<Bound>; 2] {
        let extent = self.host.b.special(extent);
        let extent = self.host.emit(Op::Cast(Cast::Signed), &[extent], Ty::I64);
        let last = self.host.binary_const(Binary::Add, extent, -1);
        [Some(self.exactly(0)), Some(Bound { value: last, doubtful, ..self.exactly(0) })]
    }

    /// Of a value that is one of several, each with its own facts beyond those of `common`.
    pub fn of_choice(&mut self, arms: &[(Value, Context)], common: Context) -> [Option<Bound>; 2] {
        // The test may be there to make up for another term, unless it is about what it chooses.
        let (mut explained, mut unread) = (false, false);
        for &(arm, context) in arms {
            let (sum, own) = (self.sum(arm), self.known(context));
            for fact in &own[..own.len().saturating_sub(self.known(common).len())] {
                let is_about =
                    |side| self.varying(&self.sum(side)).any(|it| sum.atoms.contains_key(&it.0));
                match fact.says {
                    Says::AtMost { low: a, high: b, .. } | Says::Differ(a, b) => {
                        explained |= is_about(a) || is_about(b)
                    }
                    Says::Uniform | Says::Other => unread = true,
                }
            }
        }
        let doubtful = unread || !explained;
        let all: Vec<_> = arms.iter().map(|&(arm, context)| self.sides(arm, context)).collect();
        [(0, Binary::Min), (1, Binary::Max)].map(|(side, op)| {
            let first = Bound { doubtful, ..all.first()?[side].clone()? };
            all.iter()
                .try_fold(first, |total, arm| Some(self.combine(op, &total, arm[side].as_ref()?)))
        })
    }

    /// One operand is enough to bound a minimum from above, or a maximum from below.
    fn of_extreme(
        &mut self,
        op: Binary,
        operands: [Value; 2],
        context: Context,
    ) -> [Option<Bound>; 2] {
        let [a, b] = operands.map(|operand| self.sides(operand, context));
        [0, 1].map(|side| {
            let clamps = (side == 1) == (op == Binary::Min);
            match (&a[side], &b[side]) {
                (Some(a), Some(b)) if clamps => {
                    Some(Bound { doubtful: a.doubtful && b.doubtful, ..self.combine(op, a, b) })
                }
                (Some(a), Some(b)) => Some(self.combine(op, a, b)),
                (a, b) => a.clone().or(b.clone()).filter(|_| clamps),
            }
        })
    }

    fn of_product(&mut self, a: Value, b: Value, context: Context) -> Option<Range> {
        let (a, b) = if self.host.is_uniform(a) { (b, a) } else { (a, b) };
        let (left, right) = (self.range(a, context)?, self.range(b, context)?);
        let is_count =
            matches!(self.func[b].op, Op::Special(Special::BlockDim(_) | Special::GridDim(_)));
        let corner = |(i, j): (usize, usize)| self.combine(Binary::Mul, &left[i], &right[j]);
        let mut corners = [(0, 0), (1, 1), (0, 1), (1, 0)].map(corner);
        // A product that wraps may be outside either bound.
        let mut needs = &corners[0].needs | &corners[1].needs;
        needs.extend(corners.iter().map(|corner| self.host.fits(corner.value, self.func[a].ty)));
        corners.iter_mut().for_each(|corner| corner.needs.clone_from(&needs));
        if is_count {
            return Some([corners[0].clone(), corners[1].clone()]);
        }
        // Factors are seldom negative, so each end is as doubtful as its own corner.
        let extreme = |(op, own): (Binary, usize)| {
            let best = corners.iter().fold(corners[0].clone(), |a, b| self.combine(op, &a, b));
            Bound { doubtful: corners[own].doubtful, ..best }
        };
        Some([(Binary::Min, 0), (Binary::Max, 1)].map(extreme))
    }

    /// Of an operation other than a sum or an extreme. Apart from a product's, its second operand must be uniform.
    fn of_binary(&mut self, op: Binary, a: Value, b: Value, context: Context) -> Option<Range> {
        if op == Binary::Mul {
            return self.of_product(a, b, context);
        }
        self.host.is_uniform(b).then_some(())?;
        let (ty, zero, [_, mut right]) =
            (self.func[a].ty, self.exactly(0), self.range(b, context)?);
        let smallest = self.host.b.long(i64::from(matches!(op, Binary::Div | Binary::Rem)));
        right.needs.insert(self.host.compare(Compare::Le, smallest, right.value));
        match op {
            Binary::And => {
                let mut high = right.clone();
                if let Some([low, own]) = self.range(a, context) {
                    // Nor can it exceed an operand that is not negative.
                    let natural = self.host.compare(Compare::Le, zero.value, low.value);
                    let both = self.combine(Binary::Min, &own, &right);
                    high.value =
                        self.host.emit(Op::Select, &[natural, both.value, right.value], Ty::I64);
                    high.needs = &both.needs | &low.needs;
                }
                Some([Bound { value: zero.value, ..right }, high])
            }
            Binary::Div => Some(self.range(a, context)?.map(|end| self.combine(op, &end, &right))),
            Binary::AShr | Binary::LShr => {
                let [low, high] = self.range(a, context)?;
                right.needs.insert(self.host.compare_const(
                    Compare::Lt,
                    right.value,
                    ty.bits().into(),
                ));
                if op == Binary::LShr {
                    right.needs.insert(self.host.compare(Compare::Le, zero.value, low.value));
                    right.needs.extend(&low.needs);
                }
                Some([low, high].map(|end| self.combine(Binary::AShr, &end, &right)))
            }
            Binary::Rem => {
                let [low, high] = self.range(a, context)?;
                let most =
                    Bound { value: self.host.binary_const(Binary::Add, right.value, -1), ..right };
                let (low, high) = (
                    self.combine(Binary::Min, &low, &zero),
                    self.combine(Binary::Max, &high, &zero),
                );
                Some([
                    Bound { needs: &low.needs | &most.needs, ..low },
                    Bound { doubtful: false, ..self.combine(Binary::Min, &high, &most) },
                ])
            }
            _ => None,
        }
    }
}

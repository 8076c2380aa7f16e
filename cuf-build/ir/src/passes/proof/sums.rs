//! An integer as a sum of multiples of other values, its *atoms*.
//!
//! The sum is taken in whole numbers, so it equals the value only up to wrapping. It is exact wherever the
//! sum's range fits the value's type.

use std::collections::BTreeMap;

use super::ranges::Ranges;
use crate::*;

/// These keep the sum of a launch's bounds, each of 32 bits, far from wrapping in 64.
const LARGEST_FACTOR: i64 = 1 << 20;
const LARGEST_CONSTANT: i64 = 1 << 40;
const MOST_ATOMS: usize = 12;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Sum {
    pub atoms: BTreeMap<Value, i64>,
    pub constant: i64,
}

impl Sum {
    pub fn of(atom: Value) -> Sum {
        Sum { atoms: [(atom, 1)].into(), constant: 0 }
    }

    pub fn constant(constant: i64) -> Sum {
        Sum { atoms: BTreeMap::new(), constant }
    }

    /// `self + factor*other`, unless that is too large to reason about.
    pub fn plus(&self, factor: i64, other: &Sum) -> Option<Sum> {
        let add = |to: i64, term: i64, most: i64| {
            to.checked_add(term.checked_mul(factor)?).filter(|sum| (-most..=most).contains(sum))
        };
        let mut sum = self.clone();
        sum.constant = add(sum.constant, other.constant, LARGEST_CONSTANT)?;
        for (&atom, &term) in &other.atoms {
            let own = sum.atoms.entry(atom).or_default();
            *own = add(*own, term, LARGEST_FACTOR)?;
        }
        sum.atoms.retain(|_, factor| *factor != 0);
        (sum.atoms.len() <= MOST_ATOMS).then_some(sum)
    }

    pub fn times(&self, factor: i64) -> Option<Sum> {
        Sum::default().plus(factor, self)
    }
}

impl Ranges<'_> {
    pub fn sum(&self, value: Value) -> Sum {
        match (self.func.constant(value), &self.sums[value.index()]) {
            (Some(constant), _) if constant.unsigned_abs() <= LARGEST_CONSTANT as u64 => {
                Sum::constant(constant)
            }
            (_, Some(sum)) => sum.clone(),
            (_, None) => Sum::of(value),
        }
    }

    /// The sum for an instruction whose operands have theirs. A uniform value stays an atom: the host
    /// computes it as it is.
    pub fn expand(&self, value: Value) -> Option<Sum> {
        let func = self.func;
        match (&func[value].op, &func[value].args[..]) {
            _ if self.host.is_uniform(value) || !(Ty::I32..=Ty::I64).contains(&func[value].ty) => {
                None
            }
            (Op::Binary(Binary::Add), &[a, b]) => self.sum(a).plus(1, &self.sum(b)),
            (Op::Binary(Binary::Sub), &[a, b]) => self.sum(a).plus(-1, &self.sum(b)),
            (Op::Binary(Binary::Mul), &[a, b]) => self.sum(a).times(func.constant(b)?),
            (Op::Binary(Binary::Shl), &[a, b]) => {
                self.sum(a).times(1 << func.constant(b).filter(|count| (0..31).contains(count))?)
            }
            (Op::Cast(Cast::Signed | Cast::Index), &[a]) if func[a].ty > func[value].ty => {
                Some(self.sum(a))
            }
            _ => None,
        }
    }

    /// The atoms that are not uniform, with their factors.
    pub fn varying<'s>(&'s self, sum: &'s Sum) -> impl Iterator<Item = (Value, i64)> + 's {
        let atoms = sum.atoms.iter().map(|(&atom, &factor)| (atom, factor));
        atoms.filter(|&(atom, _)| !self.host.is_uniform(atom))
    }
}

//! The greatest or least of many reals, kept so that a loop may take them in any order, and so in
//! vectors. A NaN still gives way to any number, because whether there was a number is kept apart.

use cuf_ir::{Binary, Compare, Layout, Ty, Value};

use crate::Lowerer;

/// What has been met, as bits: an element, and an element that is a number.
const NOTHING: i64 = 0;
const NAN: i64 = 1;
const NUMBER: i64 = 3;

/// An extremum that is being found.
#[derive(Clone, Copy)]
pub(crate) struct Extremum {
    pub greatest: bool,
    ty: Ty,
    best: Value,
    met: Value,
}

impl Extremum {
    /// As wide as an element, so that vectors of the two have the same lanes.
    fn word(self) -> Ty {
        Ty::int(self.ty.bytes())
    }

    /// The operation that it repeats.
    pub fn op(self) -> Binary {
        if self.greatest { Binary::FMax } else { Binary::FMin }
    }
}

impl Lowerer<'_> {
    pub fn start_extremum(&mut self, ty: Ty, greatest: bool) -> Extremum {
        let [best, met] = [(); 2].map(|()| self.b.slot(Layout::of(ty)));
        let it = Extremum { greatest, ty, best, met };
        let (worst, nothing) = (self.utmost(ty, !greatest), self.b.int(it.word(), NOTHING));
        self.b.store(best, worst);
        self.b.store(met, nothing);
        it
    }

    pub fn add_to_extremum(&mut self, it: Extremum, x: Value) {
        let [nan, number] = [NAN, NUMBER].map(|bits| self.b.int(it.word(), bits));
        let is_number = self.b.compare(Compare::Eq, x, x);
        let (before, this) =
            (self.b.load(it.met, it.word()), self.b.select(is_number, number, nan));
        let met = self.b.binary(Binary::Or, before, this);
        self.b.store(it.met, met);
        let worst = self.utmost(it.ty, !it.greatest);
        let (best, x) = (self.b.load(it.best, it.ty), self.b.binary(it.op(), x, worst));
        let best =
            self.b.binary(if it.greatest { Binary::FGreater } else { Binary::FLesser }, best, x);
        self.b.store(it.best, best);
    }

    /// Whether there was any element, and the result, which is a NaN unless there was a number.
    pub fn end_extremum(&mut self, it: Extremum) -> (Value, Value) {
        let (met, best) = (self.b.load(it.met, it.word()), self.b.load(it.best, it.ty));
        let (has_number, nan) =
            (self.b.compare_const(Compare::Eq, met, NUMBER), self.b.float(it.ty, f64::NAN));
        (self.b.compare_const(Compare::Ne, met, NOTHING), self.b.select(has_number, best, nan))
    }
}

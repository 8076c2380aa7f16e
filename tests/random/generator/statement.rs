//! Chooses statements, and writes those that hold no others.

use fastrand::Rng;

use super::array::Length;
use super::variables::{Array, INTEGER, LOGICAL, Spread};
use super::{INPUTS, Procedure, Want};

/// There are counters for this many loops.
pub const MAX_LOOPS: usize = 3;
const MAX_NESTING: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Scalar,
    Element,
    Guarded,
    Array,
    Call,
    Jump,
    If,
    Select,
    Skip,
    Do,
    While,
    GotoLoop,
}

impl Kind {
    /// A few kinds, each as often as it should be chosen.
    pub fn some(rng: &mut Rng) -> Vec<Kind> {
        use Kind::*;
        let mut kinds = vec![Scalar, Scalar, Scalar, Element, Call, Jump, If];
        let optional = [Guarded, Array, Array, Jump, If, Select, Skip, Do, Do, While, GotoLoop];
        for kind in optional {
            kinds.extend(std::iter::repeat_n(kind, rng.usize(..4).saturating_sub(1)));
        }
        kinds
    }
}

impl Procedure {
    pub(super) fn statement(&mut self) {
        self.budget = self.budget.saturating_sub(1);
        let nests = self.budget > 0 && self.nesting < MAX_NESTING;
        let loops = nests && self.loops < MAX_LOOPS;
        let array = (!self.arrays.is_empty()).then(|| self.pick(&self.arrays.clone()));
        match (self.pick(&self.kinds.clone()), array) {
            (Kind::Element, Some(array)) => {
                let element = self.element(array);
                let spread = self.spread();
                self.assign_scalar(&element, array.ty, spread);
            }
            (Kind::Array, Some(array)) => self.array_statement(array),
            (Kind::Call, Some(array)) if array.ty == INTEGER => self.call(array),
            (Kind::Guarded, _) => self.guarded(array),
            (Kind::Jump, _) if self.nesting > 0 && !self.jumps.is_empty() => self.jump(),
            (Kind::If, _) if nests => self.if_construct(),
            (Kind::Select, _) if nests => self.select_case(),
            (Kind::Skip, _) if nests => self.skip(),
            (Kind::Do, _) if loops => self.counted_loop(),
            (Kind::While, _) if loops => self.while_loop(),
            (Kind::GotoLoop, _) if loops => self.goto_loop(),
            _ => self.assignment(),
        }
    }

    pub(super) fn assignment(&mut self) {
        let scalar = self.pick(&self.scalars.clone());
        self.assign_scalar(scalar.name, scalar.ty, scalar.spread);
    }

    /// Writes a line from a pattern with default integers for operands.
    pub(super) fn pattern(&mut self, pattern: &str) {
        let line = self.fill(pattern, INTEGER, Want::scalar(Spread::Varying, 0));
        self.line(line);
    }

    pub(super) fn condition(&mut self) -> String {
        let want = Want::scalar(self.spread(), self.pick(&[1, 1, 1, 2]));
        if self.chance(50) {
            let pattern = self.pick(&["btest({i}, 0)", "btest({i}, 1)", "modulo({i}, 3) == 1"]);
            return self.fill(pattern, INTEGER, Want { depth: want.depth - 1, ..want });
        }
        self.expr(LOGICAL, want)
    }

    pub(super) fn has_array_statements(&self) -> bool {
        self.kinds.contains(&Kind::Array)
    }

    /// An evenly spaced subscript, which is out of bounds in the threads that skip it.
    fn guarded(&mut self, array: Option<Array>) {
        let mut scalars = self.scalars.clone();
        scalars.retain(|scalar| scalar.spread == Spread::Linear);
        let index = self.pick(&scalars).name;
        let (first, last, access) = match array.filter(|_| self.chance(50)) {
            Some(array) => {
                let element = self.designator(array, index);
                let store = format!("{element} = {element} + v1");
                (array.lower, array.lower + array.extent - 1, store)
            }
            None => (1, 512, format!("v1 = v1 + xs({index})")),
        };
        self.line(format!("if ({index} >= {first} .and. {index} <= {last}) {access}"));
    }

    fn call(&mut self, array: Array) {
        let Some(callee) = self.callees.iter().rfind(|callee| callee.result.is_none()).cloned()
        else {
            return self.assignment();
        };
        // What the callee writes must not overlap.
        let mut places: Vec<_> = (self.scalars.iter())
            .filter(|scalar| scalar.ty == INTEGER)
            .map(|scalar| scalar.name.to_owned())
            .collect();
        for other in self.arrays.clone() {
            if other.ty == INTEGER && other.name != array.name {
                places.push(self.element(other));
            }
        }
        let (place, section) = (self.pick(&places), self.section(array, Length::Fixed(4)));
        // gfortran 12 copies a section of components back through subscripts that it evaluates
        // again after the call, so the callee must not change them.
        let section = if array.name == "q" { section.replace(&place, "t") } else { section };
        self.pattern(&format!("call {}({INPUTS}, ({{s}}), {place}, {section})", callee.name));
    }
}

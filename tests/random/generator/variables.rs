//! Types, the variables that a procedure may have, and their declarations and first values.

use std::collections::BTreeSet;

use super::Procedure;

pub const INTEGER: Ty = Ty::Integer(4);
pub const LOGICAL: Ty = Ty::Logical(4);

/// A type and its kind.
#[derive(Clone, Copy, PartialEq)]
pub enum Ty {
    Integer(u32),
    Real(u32),
    Complex(u32),
    Logical(u32),
}

/// How a value is meant to differ among neighbouring threads, which the CPU's vectorizer tracks.
/// It is only an aim: a uniform value that is assigned in a divergent branch varies afterwards.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Spread {
    Uniform,
    Linear,
    Varying,
}

#[derive(Clone, Copy)]
pub struct Scalar {
    pub name: &'static str,
    pub ty: Ty,
    pub spread: Spread,
}

/// Every procedure has the first three.
pub const SCALARS: &[Scalar] = &[
    scalar("u1", INTEGER, Spread::Uniform),
    scalar("e1", INTEGER, Spread::Linear),
    scalar("v1", INTEGER, Spread::Varying),
    scalar("u2", INTEGER, Spread::Uniform),
    scalar("u3", Ty::Integer(8), Spread::Uniform),
    scalar("u4", Ty::Real(4), Spread::Uniform),
    scalar("u5", LOGICAL, Spread::Uniform),
    scalar("u6", Ty::Integer(1), Spread::Uniform),
    scalar("e2", INTEGER, Spread::Linear),
    scalar("e3", Ty::Integer(8), Spread::Linear),
    scalar("e4", Ty::Integer(2), Spread::Linear),
    scalar("v2", INTEGER, Spread::Varying),
    scalar("v3", Ty::Integer(8), Spread::Varying),
    scalar("v4", Ty::Integer(2), Spread::Varying),
    scalar("v5", Ty::Integer(1), Spread::Varying),
    scalar("x1", Ty::Real(4), Spread::Varying),
    scalar("x2", Ty::Real(8), Spread::Varying),
    scalar("z1", Ty::Complex(4), Spread::Varying),
    scalar("l1", LOGICAL, Spread::Varying),
    scalar("l2", Ty::Logical(1), Spread::Varying),
    scalar("p%k", INTEGER, Spread::Varying),
    scalar("p%x", Ty::Real(8), Spread::Varying),
    scalar("p%b", Ty::Integer(1), Spread::Varying),
];

/// A variable that has elements.
#[derive(Clone, Copy)]
pub struct Array {
    pub name: &'static str,
    pub ty: Ty,
    declaration: &'static str,
    /// Ways to see it as a vector. `*` is the subscript, and `?` any number from 1 to 4.
    pub vectors: &'static [&'static str],
    pub lower: i32,
    pub extent: i32,
    /// A scalar that depends on all elements, in one thread or another.
    pub summary: &'static str,
}

pub const ARRAYS: &[Array] = &[
    Array {
        name: "a",
        declaration: "integer :: a(8)",
        vectors: &["a(*)"],
        summary: "sum(a*[1, 3, 5, 7, 11, 13, 17, 19])",
        ..Array::GLOBAL
    },
    Array {
        name: "b",
        ty: Ty::Integer(2),
        declaration: "integer(2) :: b(-2:4)",
        vectors: &["b(*)"],
        lower: -2,
        extent: 7,
        summary: "b(mod(t, 7) - 2)",
    },
    Array {
        name: "c",
        ty: Ty::Integer(8),
        declaration: "integer(8) :: c(0:3)",
        vectors: &["c(*)"],
        lower: 0,
        extent: 4,
        summary: "c(0) + 3*c(1) + 5*c(2) + 7*c(3)",
    },
    Array {
        name: "r",
        ty: Ty::Real(4),
        declaration: "real :: r(0:5)",
        vectors: &["r(*)"],
        lower: 0,
        extent: 6,
        summary: "r(mod(t, 6))",
    },
    Array {
        name: "m",
        declaration: "integer :: m(4, 4)",
        vectors: &["m(*, ?)", "m(?, *)"],
        extent: 4,
        summary: "m(mod(t, 4) + 1, mod(t/4, 4) + 1) + sum(m)",
        ..Array::GLOBAL
    },
    Array {
        name: "q",
        declaration: "type(record) :: q(4)",
        vectors: &["q(*)%k", "q(?)%v(*)", "q(*)%v(?)"],
        extent: 4,
        summary: "q(mod(t, 4) + 1)%k + 3*sum(q(mod(t/4, 4) + 1)%v*[1, 5, 7, 11])",
        ..Array::GLOBAL
    },
];

const fn scalar(name: &'static str, ty: Ty, spread: Spread) -> Scalar {
    Scalar { name, ty, spread }
}

impl Array {
    /// The thread's own row of a kernel argument.
    pub const GLOBAL: Array = Array {
        name: "g",
        ty: INTEGER,
        declaration: "",
        vectors: &["g(t, *)"],
        lower: 1,
        extent: 8,
        summary: "",
    };

    pub fn dummy(lower: i32) -> Array {
        Array { name: "d", vectors: &["d(*)"], lower, extent: 4, ..Array::GLOBAL }
    }
}

impl Ty {
    pub fn kind(self) -> u32 {
        let (Ty::Integer(kind) | Ty::Real(kind) | Ty::Complex(kind) | Ty::Logical(kind)) = self;
        kind
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Ty::Integer(_))
    }

    /// An expression of this type that depends on `value`.
    pub fn convert(self, value: &str, from: Ty) -> String {
        let kind = self.kind();
        match (from, self) {
            _ if from == self => value.to_owned(),
            (Ty::Logical(_), Ty::Logical(_)) => format!("logical({value}, {kind})"),
            (Ty::Logical(_), _) => self.convert(&format!("merge(5, -2, {value})"), INTEGER),
            (Ty::Complex(part), _) => self.convert(&format!("aimag({value})"), Ty::Real(part)),
            (_, Ty::Logical(_)) => self.convert(&format!("({value} > 2)"), LOGICAL),
            (Ty::Real(_), Ty::Integer(_)) => format!("int(tame({value}), {kind})"),
            (Ty::Integer(_), Ty::Integer(_)) => format!("int({value}, {kind})"),
            (_, Ty::Real(_)) => format!("real({value}, {kind})"),
            (_, Ty::Complex(_)) => format!("cmplx({value}, 0.75, {kind})"),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Ty::Integer(_) => "integer",
            Ty::Real(_) => "real",
            Ty::Complex(_) => "complex",
            Ty::Logical(_) => "logical",
        }
    }
}

impl Procedure {
    pub(super) fn declare(&mut self, dummies: &[&str]) {
        let scalars = self.locals(dummies).into_iter().map(|Scalar { name, ty, .. }| {
            match name.split_once('%') {
                Some((record, _)) => format!("type(record) :: {record}"),
                None => format!("{}({}) :: {name}", ty.name(), ty.kind()),
            }
        });
        let arrays = self.arrays.iter().map(|array| array.declaration.to_owned());
        let declarations: BTreeSet<_> = scalars.chain(arrays).collect();
        declarations.iter().for_each(|line| self.line(line));
        self.line("integer :: i1, i2, i3, w1, w2, w3, length");
    }

    /// Derived types have default values, so they need none.
    pub(super) fn initialize(&mut self, dummies: &[&str]) {
        self.line("i1 = 1; i2 = 2; i3 = 3; w1 = 0; w2 = 0; w3 = 0");
        for Scalar { name, ty, spread } in self.locals(dummies) {
            let value = if self.chance(25) { self.literal(ty) } else { self.input(ty, spread) };
            if !name.contains('%') {
                self.line(format!("{name} = {value}"));
            }
        }
        for Array { name, ty, extent, .. } in self.arrays.clone() {
            let data = if ty.is_integer() { "xs" } else { "ys" };
            let first = self.pick(&["t", "blockIdx%x"]);
            match name {
                "q" => self.line("q%k = xs(t:t + 3)"),
                "m" => self.line(format!("m = reshape(xs({first}:{first} + 15), [4, 4])")),
                _ if self.chance(20) => {
                    let value = self.input(ty, Spread::Varying);
                    self.line(format!("{name} = {value}"));
                }
                _ => self.line(format!("{name} = {data}({first} + 1:{first} + {extent})")),
            }
        }
    }

    fn locals(&self, dummies: &[&str]) -> Vec<Scalar> {
        self.scalars.iter().filter(|scalar| !dummies.contains(&scalar.name)).copied().collect()
    }

    pub(super) fn scalar_type(&mut self) -> Ty {
        self.pick(&self.scalars.clone()).ty
    }

    /// The same type, with any kind.
    pub(super) fn same_class(&mut self, ty: Ty) -> Ty {
        match ty {
            Ty::Integer(_) => Ty::Integer(self.pick(&[1, 2, 4, 4, 8])),
            Ty::Real(_) => Ty::Real(self.pick(&[4, 8])),
            Ty::Complex(_) => Ty::Complex(self.pick(&[4, 8])),
            Ty::Logical(_) => Ty::Logical(self.pick(&[1, 4, 8])),
        }
    }
}

//! Elements, sections, array intrinsics and array statements.

use super::variables::{Array, INTEGER, LOGICAL, Spread, Ty};
use super::{Procedure, Want};

/// Statements on all of the matrix `m` or of the array of records `q`.
const WHOLE: &[(&str, &str)] = &[
    ("m", "m = transpose(m) + {s}"),
    ("m", "m = matmul(m, m)"),
    ("m", "m = cshift(m, mod({s}, 9), 2)"),
    ("m", "m = cshift(m, mod(m(1, :), 9), 1)"),
    ("m", "m = eoshift(m, mod({s}, 6), {s}, 2)"),
    ("m", "m(2:4, 1:3) = m(1:3, 4:2:-1) - m(2:4, 2:4)"),
    ("m", "m(::2, :) = m(4:1:-2, :)"),
    ("m", "m(2, :) = sum(m, 2)"),
    ("m", "m(:, 3) = maxval(m, 1, m < {s})"),
    ("m", "m(1:2, 1) = minloc(m)"),
    ("m", "m(:, 1) = matmul(m(2, :), m)"),
    ("m", "m = m + spread(m(:, 2), 1, 4)"),
    ("m", "where (m > {s}) m = transpose(m)"),
    ("q", "q(iand({s}, 3) + 1) = q(iand({s}, 3) + 1)"),
    ("m", "m(modulo(xs(t) + [0, 1, 2], 4) + 1, 2) = m(3, 1:3)"),
    ("q", "q = q(iand({s}, 3) + 1)"),
    ("q", "q%v(2) = q(3)%v"),
    ("q", "q(2:4) = q(1:3)"),
    ("q", "q = q(4:1:-1)"),
    ("q", "q(2) = record(1_1, 2d0, q(2)%v(1), [q(2)%k, {s}, q(2)%v(2:3)])"),
    ("q", "q(1) = merge(q(2), q(3), btest({s}, 0))"),
];

/// The size of an array expression.
#[derive(Clone, Copy)]
pub enum Length {
    /// At most 4.
    Fixed(i32),
    /// The variable `length`, which is from 0 to 4.
    Variable,
}

impl Procedure {
    pub(super) fn element(&mut self, array: Array) -> String {
        let subscript = self.within(array.lower, array.extent);
        self.designator(array, &subscript)
    }

    /// A section of either direction, whose start may be known only at run time.
    pub(super) fn section(&mut self, array: Array, length: Length) -> String {
        let (most, steps) = match length {
            Length::Fixed(length) => (length, (length - 1).to_string()),
            Length::Variable => (4, "(length - 1)".to_owned()),
        };
        let stride = self.pick(&[1, 1, 2, 3]).min((array.extent - 1) / (most - 1).max(1));
        let span = stride * (most - 1);
        let triplet = if self.chance(30) {
            let first = self.within(array.lower + span, array.extent - span);
            format!("{first}:{first} - {stride}*{steps}:-{stride}")
        } else {
            let first = self.within(array.lower, array.extent - span);
            let step = if stride == 1 { String::new() } else { format!(":{stride}") };
            format!("{first}:{first} + {stride}*{steps}{step}")
        };
        self.designator(array, &triplet)
    }

    pub(super) fn designator(&mut self, array: Array, subscript: &str) -> String {
        let other = self.within(1, 4);
        self.pick(array.vectors).replace('?', &other).replace('*', subscript)
    }

    /// One of `count` numbers from `first` on.
    fn within(&mut self, first: i32, count: i32) -> String {
        if count == 1 || self.chance(50) {
            return self.rng.i32(first..first + count).to_string();
        }
        let value = self.pick(&["u1", "i1", "i2", "e1", "v1", "t", "u"]);
        format!("modulo({value}, {count}) + ({first})")
    }

    pub(super) fn array_leaf(&mut self, ty: Ty, length: Length) -> String {
        let count = length.text();
        match length {
            _ if self.arrays.is_empty() || self.chance(10) => {
                ty.convert(&format!("xs(t + 1:t + {count})"), INTEGER)
            }
            Length::Fixed(count) if self.chance(15) => {
                let items = vec!["{x}"; count as usize].join(", ");
                self.fill(&format!("[{items}]"), ty, Want::scalar(Spread::Varying, 0))
            }
            _ => {
                let array = self.pick(&self.arrays.clone());
                if array.name != "q" && self.chance(10) {
                    let Array { extent, lower, .. } = array;
                    let subscripts = format!("modulo(xs(t + 1:t + {count}), {extent}) + ({lower})");
                    return ty.convert(&self.designator(array, &subscripts), array.ty);
                }
                ty.convert(&self.section(array, length), array.ty)
            }
        }
    }

    /// An array that an intrinsic makes from another of the same size.
    pub(super) fn transformation(&mut self, ty: Ty, length: Length, want: Want) -> String {
        let array = self.expr(ty, want);
        let pattern = match self.rng.u8(..5) {
            0 | 1 => format!("cshift({array}, mod({{s}}, 7))"),
            2 => format!("eoshift({array}, mod({{s}}, 4), {{c}})"),
            3 => format!("pack({array}, {{l}}, spread({{c}}, 1, {}))", length.text()),
            _ => format!("unpack({array}, {{l}}, {{c}})"),
        };
        self.fill(&pattern, ty, Want { depth: 0, ..want })
    }

    /// Only integers and logicals are reduced, since the order of a real sum is open.
    pub(super) fn reduction(&mut self, ty: Ty, want: Want) -> String {
        let of = if ty.is_integer() { ty } else { INTEGER };
        let (pattern, result) = self.pick(&[
            ("sum({x})", of),
            ("sum({x}, mask={l})", of),
            ("product({x})", of),
            ("maxval({x})", of),
            ("minval({x}, mask={l})", of),
            ("iany({x})", of),
            ("iparity({x})", of),
            ("maxloc({x}, 1)", INTEGER),
            ("minloc({x}, 1, back=.true.)", INTEGER),
            ("findloc(iand({i}, 3), 1, 1)", INTEGER),
            ("count({l})", INTEGER),
            ("any({l})", LOGICAL),
            ("all({l})", LOGICAL),
        ]);
        let length = Some(Length::Fixed(self.rng.i32(1..=4)));
        ty.convert(&self.fill(pattern, of, Want { length, ..want }), result)
    }

    pub(super) fn array_statement(&mut self, array: Array) {
        let whole: Vec<_> = WHOLE.iter().filter(|(name, _)| *name == array.name).collect();
        if !whole.is_empty() && self.chance(50) {
            let (_, pattern) = self.pick(&whole);
            return self.pattern(pattern);
        }
        let length = if self.chance(25) {
            self.pattern("length = modulo({s}, 5)");
            Length::Variable
        } else {
            Length::Fixed(self.rng.i32(2..=4))
        };
        let want = Want { spread: Spread::Varying, depth: 1, length: Some(length) };
        let assign = |this: &mut Procedure| {
            let depth = this.rng.u32(..2);
            let (to, value) =
                (this.section(array, length), this.expr(array.ty, Want { depth, ..want }));
            let old = if this.chance(25) { format!("{to} - ") } else { String::new() };
            this.line(format!("{to} = {old}{value}"));
        };
        if self.chance(70) {
            return assign(self);
        }
        let mask = self.expr(LOGICAL, want);
        self.line(format!("where ({mask})"));
        assign(self);
        if self.chance(50) {
            self.line("elsewhere");
            assign(self);
        }
        self.line("end where");
    }
}

impl Length {
    fn text(self) -> String {
        match self {
            Length::Fixed(length) => length.to_string(),
            Length::Variable => "length".to_owned(),
        }
    }
}

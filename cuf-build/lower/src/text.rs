//! Character values: substrings, concatenation, comparison and the intrinsics that give text.

use cuf_ir::{Behavior, Binary, Cast, Compare, FaultKind, Ty, Value};
use cuf_sema::typed::{BinaryOp, ExprId, ExprKind, Intrinsic, TextOp, Type};

use crate::array::{Array, Scalar};
use crate::mold::Mold;
use crate::place::Place;
use crate::{Lowerer, data};

/// A constant is padded to no more than this for a comparison.
const LONGEST_PADDED: usize = 256;

impl Scalar {
    /// The address and the length of text.
    pub fn text(self) -> (Value, Value) {
        match self {
            Scalar::Text(address, length) => (address, length),
            _ => unreachable!("the value is not text"),
        }
    }
}

impl<'a> Lowerer<'a> {
    pub fn literal(&mut self, text: &[u8]) -> Scalar {
        // The NUL is for C functions that are given a literal without one.
        let address = self.table([text, &[0]].concat().into(), Some("text"));
        Scalar::Text(address, self.b.long(text.len() as i64))
    }

    /// Text of a declared length. A negative one is 0.
    pub fn text_mold(&mut self, length: ExprId) -> Mold {
        let length = self.long(length);
        Mold::text(self.b.binary_const(Binary::Max, length, 0))
    }

    /// Stores text, cut or padded. The two may overlap.
    pub fn store_text(&mut self, place: &Place<'a>, value: Scalar) {
        let ((from, length), room) = (value.text(), self.element_bytes(place));
        let kept = match (self.b.known(length), self.b.known(room)) {
            (Some(length), Some(room)) => self.b.long(length.min(room)),
            _ if length == room => room,
            _ => self.b.binary(Binary::Min, length, room),
        };
        if self.b.known(kept) == Some(1) {
            let byte = self.b.load(from, Ty::I8);
            self.store_leaf(place, 0, byte);
        } else {
            self.copy_bytes(place.address, from, kept, 1);
        }
        let (rest, blanks) =
            (self.b.offset(place.address, kept), self.b.binary(Binary::Sub, room, kept));
        self.set_bytes(rest, b' ', blanks);
    }

    pub fn set_bytes(&mut self, address: Value, byte: u8, count: Value) {
        if self.b.known(count) != Some(0) {
            let byte = self.b.int(Ty::I32, byte.into());
            self.external("memset", &[address, byte, count], Ty::Ptr, Behavior::Any);
        }
    }

    pub fn substring(
        &mut self,
        whole: Place<'a>,
        first: Option<ExprId>,
        last: Option<ExprId>,
        name: &str,
    ) -> Place<'a> {
        let (one, length) = (self.b.long(1), self.element_bytes(&whole));
        // A checked build allows for a bound that wraps.
        let excess = first.zip(last).and_then(|(first, last)| self.excess(first, last));
        let excess = excess.filter(|&excess| excess == 0 || !self.file.options.checked);
        let (first, last) =
            (first.map_or(one, |id| self.long(id)), last.map_or(length, |id| self.long(id)));
        let kept = match excess {
            Some(excess) => self.b.long((excess + 1).max(0)),
            None => self.trips(first, last, one),
        };
        let before = self.b.binary_const(Binary::Sub, first, 1);
        if self.file.options.checked {
            let [starts, ends, empty] = [(one, first), (last, length), (first, last)]
                .map(|(a, b)| self.b.compare(Compare::Le, a, b));
            let (inside, empty) = (self.b.binary(Binary::And, starts, ends), self.b.not(empty));
            let ok = self.b.binary(Binary::Or, inside, empty);
            let message = format!("substring {{0}}:{{1}} of `{name}` is outside its length {{2}}");
            self.check(ok, FaultKind::Bounds, name, &message, &[first, last, length]);
        }
        let address = self.b.offset(whole.address, before);
        Place { address, ..whole.with(Mold::text(kept)) }
    }

    /// A chain of `//`, with one temporary.
    pub fn concatenate(&mut self, id: ExprId) -> Array<'a> {
        let (mut parts, mut work) = (Vec::new(), vec![id]);
        while let Some(id) = work.pop() {
            match self.body.exprs[id].kind {
                ExprKind::Binary(BinaryOp::Concat, a, b) => work.extend([b, a]),
                _ => parts.push(self.value(id)),
            }
        }
        let mut total = self.b.long(0);
        for part in &parts {
            let length = self.element_bytes(part);
            total = self.b.binary(Binary::Add, total, length);
        }
        self.make_text(total, parts, |l, mut to, parts| {
            for (from, length) in parts.iter().map(|part| part.text()) {
                l.copy_bytes(to, from, length, 1);
                to = l.b.offset(to, length);
            }
        })
    }

    /// Elementwise text of this length, which `write` puts at an address.
    fn make_text(
        &mut self,
        length: Value,
        operands: Vec<Array<'a>>,
        write: impl Fn(&mut Self, Value, &[Scalar]) + 'a,
    ) -> Array<'a> {
        self.elementwise(Mold::text(length), operands, move |l, operands| {
            let address = l.temporary(Mold::text(length)).address;
            write(l, address, operands);
            Scalar::Text(address, length)
        })
    }

    /// Text cut or padded to a length.
    pub fn resize(&mut self, text: Array<'a>, mold: Mold) -> Array<'a> {
        let length = self.element_bytes(mold);
        self.make_text(length, vec![text], move |l, to, text| {
            l.store_text(&Place::scalar(to, Mold::text(length)), text[0])
        })
    }

    /// An `I32` that is negative, zero or positive.
    pub fn compare_text(&mut self, a: Scalar, b: Scalar) -> Value {
        let ((a, a_length), (b, b_length)) = (a.text(), b.text());
        if [a_length, b_length].map(|length| self.b.known(length)) == [Some(1); 2] {
            let [a, b] = [a, b].map(|address| self.code_at(address, Ty::I32));
            return self.b.binary(Binary::Sub, a, b);
        }
        let alike = self.b.compare(Compare::Eq, a_length, b_length);
        let length = if self.b.known(a_length).is_some() { a_length } else { b_length };
        let in_full = |l: &mut Self| {
            l.pick_either(
                alike,
                Ty::I32,
                |l| l.external("memcmp", &[a, b, length], Ty::I32, Behavior::Reads),
                |l| {
                    l.external(
                        "cuf_compare_text",
                        &[a, a_length, b, b_length],
                        Ty::I32,
                        Behavior::Reads,
                    )
                },
            )
        };
        if self.surely(alike) && self.b.known(length).is_some() {
            return in_full(self);
        }
        // The first characters mostly decide, which saves a call.
        let [first, second] = [(a, a_length), (b, b_length)].map(|(address, length)| {
            let (some, blank) =
                (self.b.compare_const(Compare::Ne, length, 0), self.b.int(Ty::I32, b' '.into()));
            self.pick(some, |l| l.code_at(address, Ty::I32), blank)
        });
        let (order, same) =
            (self.b.binary(Binary::Sub, first, second), self.b.compare(Compare::Eq, first, second));
        self.pick(same, in_full, order)
    }

    /// The operands of a comparison of text, which `trim` cannot change. A short constant is given
    /// the length of the other, if that is constant too.
    pub fn compared_texts(&mut self, operands: [ExprId; 2]) -> Vec<Array<'a>> {
        let operands = operands.map(|id| match self.kind(id) {
            ExprKind::Intrinsic { op: Intrinsic::Text(TextOp::Trim), args } => {
                args[0].unwrap_or(id)
            }
            _ => id,
        });
        let lengths = operands.map(|id| match self.body.exprs[id].ty {
            Type::Character(length) => length.map(|length| length as usize),
            _ => None,
        });
        let longest = lengths[0].max(lengths[1]).filter(|&length| length <= LONGEST_PADDED);
        let value = |id| match (self.text(id), longest) {
            (Some(text), Some(length)) if self.body.exprs[id].shape.is_empty() => {
                let mut text = text.to_vec();
                text.resize(length, b' ');
                let text = self.literal(&text);
                Array::scalar(Mold::text(text.text().1), text)
            }
            _ => self.value(id),
        };
        operands.map(value).into()
    }

    fn code_at(&mut self, address: Value, ty: Ty) -> Value {
        let byte = self.b.load(address, Ty::I8);
        self.b.cast(Cast::Unsigned, byte, ty)
    }

    fn trimmed_length(&mut self, text: Scalar) -> Value {
        let (address, length) = text.text();
        self.external("cuf_trimmed_length", &[address, length], Ty::I64, Behavior::Reads)
    }

    /// Whichever of two texts is greater, or less. The first wins a tie.
    pub fn extreme_text(&mut self, a: Scalar, b: Scalar, greatest: bool) -> Scalar {
        let order = if greatest { self.compare_text(a, b) } else { self.compare_text(b, a) };
        let second = self.b.compare_const(Compare::Lt, order, 0);
        self.zip_parts(b, a, |l, b, a| l.b.select(second, b, a))
    }

    /// `max` or `min`.
    pub fn extreme_texts(&mut self, operands: Vec<Array<'a>>, greatest: bool) -> Array<'a> {
        let mut length = self.b.long(0);
        for operand in &operands {
            let own = self.element_bytes(operand);
            length = self.b.binary(Binary::Max, length, own);
        }
        self.make_text(length, operands, move |l, to, texts| {
            let best = texts[1..]
                .iter()
                .fold(texts[0], |best, &text| l.extreme_text(best, text, greatest));
            l.store_text(&Place::scalar(to, Mold::text(length)), best);
        })
    }

    pub fn text_function(
        &mut self,
        op: TextOp,
        args: &[Option<ExprId>],
        ty: &'a Type,
    ) -> Array<'a> {
        let given = |index: usize| args[index].expect("the argument is required");
        let first = self.value(given(0));
        match op {
            TextOp::Trim => {
                let text = first.at(self, &[]);
                let length = self.trimmed_length(text);
                Array::scalar(Mold::text(length), Scalar::Text(text.one(), length))
            }
            TextOp::Repeat => {
                let (copies, each) = (self.long(given(1)), self.element_bytes(&first));
                let counted = self.b.compare_const(Compare::Below, copies, i64::MAX);
                self.require(
                    counted,
                    FaultKind::Argument,
                    "",
                    "`repeat` cannot make {0} copies",
                    &[copies],
                );
                let length = self.product(&[copies, each]);
                self.make_text(length, vec![first], move |l, to, text| {
                    let all = l.one_based(to, Mold::text(each), &[copies]);
                    l.each_place(&all, |l, copy| l.store_text(copy, text[0]));
                })
            }
            TextOp::AdjustLeft | TextOp::AdjustRight => {
                let (length, right) = (
                    self.element_bytes(&first),
                    self.b.int(Ty::I32, (op == TextOp::AdjustRight).into()),
                );
                self.make_text(length, vec![first], move |l, to, text| {
                    l.external(
                        "cuf_adjust",
                        &[to, text[0].one(), length, right],
                        Ty::Void,
                        Behavior::Any,
                    );
                })
            }
            TextOp::TrimmedLength => self.elementwise(ty, vec![first], |l, text| {
                let length = l.trimmed_length(text[0]);
                l.b.cast(Cast::Signed, length, data::working(ty)).into()
            }),
            TextOp::Character => {
                let one = self.b.long(1);
                self.make_text(one, vec![first], |l, to, code| {
                    let byte = l.b.cast(Cast::Signed, code[0].one(), Ty::I8);
                    l.b.store(to, byte);
                })
            }
            TextOp::Code => self.elementwise(ty, vec![first], |l, text| {
                let (address, length) = text[0].text();
                let some = l.b.compare_const(Compare::Ne, length, 0);
                l.check(some, FaultKind::Argument, "", "empty text has no character code", &[]);
                l.code_at(address, data::working(ty)).into()
            }),
            TextOp::Resize => {
                let mold = self.text_mold(given(1));
                self.resize(first, mold)
            }
        }
    }
}

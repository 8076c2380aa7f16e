//! `print` in device code: values go to the stream's `CufLog`, and the host formats them.

use std::mem::offset_of;

use cuf_abi::*;
use cuf_ir::{Atomic, Binary, Cast, Compare, Op, Special, Ty, Value};
use cuf_sema::typed::{ExprId, Item, Type};

use crate::Lowerer;
use crate::array::Scalar;
use crate::data::Types;
use crate::items::Tally;
use crate::place::Place;

/// The items that one statement has reserved.
#[derive(Clone, Copy)]
struct Line {
    first: Value,
    count: Value,
    written: Tally,
}

impl<'a> Lowerer<'a> {
    pub fn print(&mut self, format: Option<ExprId>, items: &'a [Item]) {
        let (list, types) = (self.list(items), self.types);
        let count = self.weigh(&list, &|ty| types.log_items(ty));
        let format = format.map(|id| (self.scalar(id), &self.body.exprs[id].ty));
        let before = 1 + format.map_or(0, |(_, ty)| types.log_items(ty));
        let count = self.b.binary_const(Binary::Add, count, before as i64);
        let log = self.b.special(Special::Log);
        let [used, capacity, lost] =
            [offset_of!(CufLog, used), offset_of!(CufLog, capacity), offset_of!(CufLog, lost)]
                .map(|at| self.b.field(log, at as u64));
        let capacity = self.b.load(capacity, Ty::I64);
        // A request for more than there can ever be must not wrap `used` round.
        let possible = self.b.compare(Compare::BelowEq, count, capacity);
        let zero = self.b.long(0);
        let request = self.b.select(possible, count, zero);
        let start = self.b.emit(Op::Atomic(Atomic::Add), &[used, request], Ty::I64);
        let end = self.b.binary(Binary::Add, start, count);
        let room = self.b.compare(Compare::BelowEq, end, capacity);
        let fits = self.b.binary(Binary::And, possible, room);
        let write = |l: &mut Self| {
            let offset = l.b.binary_const(Binary::Mul, start, size_of::<CufItem>() as i64);
            let items = l.b.field(log, size_of::<CufLog>() as u64);
            let line = Line { first: l.b.offset(items, offset), count, written: l.tally(0) };
            l.log(line, CUF_ITEM_LINE, format.is_some().into(), count);
            format.into_iter().for_each(|(text, ty)| l.log_value(line, text, ty));
            l.each_element(&list, &mut |l, value, ty| l.log_value(line, value, ty));
        };
        self.either(fits, write, |l| {
            let one = l.b.long(1);
            l.b.emit(Op::Atomic(Atomic::Add), &[lost, one], Ty::I64);
        });
    }

    fn log_value(&mut self, line: Line, value: Scalar, ty: &Type) {
        let double = |l: &mut Self, part| {
            let wide = l.b.cast(Cast::Float, part, Ty::F64);
            l.b.cast(Cast::Bits, wide, Ty::I64)
        };
        let (tag, kind, bits) = match (ty, value) {
            (Type::Integer(kind), _) => {
                (CUF_ITEM_INTEGER, kind, self.b.cast(Cast::Signed, value.one(), Ty::I64))
            }
            (Type::Logical(kind), _) => {
                (CUF_ITEM_LOGICAL, kind, self.b.cast(Cast::Unsigned, value.one(), Ty::I64))
            }
            (Type::Complex(kind), Scalar::Complex(re, im)) => {
                let re = double(self, re);
                self.log(line, CUF_ITEM_COMPLEX, (*kind).into(), re);
                (CUF_ITEM_REAL, kind, double(self, im))
            }
            (Type::Real(kind) | Type::Complex(kind), _) => {
                (CUF_ITEM_REAL, kind, double(self, value.one()))
            }
            (Type::Character(length), _) => {
                return self.log_text(line, value.one(), length.unwrap_or(0));
            }
            (Type::Derived(_), _) => {
                for index in 0..self.types.components(ty).len() {
                    let component = self.component(Place::scalar(value.one(), ty), index);
                    let component = self.read(component);
                    self.for_each(&component.extents, &mut |l, index| {
                        let element = component.at(l, index);
                        l.log_value(line, element, &component.ty);
                    });
                }
                return;
            }
            _ => unreachable!("only host code has this"),
        };
        self.log(line, tag, (*kind).into(), bits);
    }

    fn log_text(&mut self, line: Line, address: Value, length: u32) {
        let text = Place::scalar(address, Type::Character(Some(length)));
        for start in (0..length.max(1)).step_by(8) {
            let size = (length - start).min(8);
            let mut bits = self.b.long(0);
            for index in 0..size {
                let byte = self.load_leaf(&text, (start + index).into(), Ty::I8);
                let byte = self.b.cast(Cast::Unsigned, byte, Ty::I64);
                let byte = self.b.binary_const(Binary::Shl, byte, (8 * index).into());
                bits = self.b.binary(Binary::Or, bits, byte);
            }
            self.log(line, if start == 0 { CUF_ITEM_TEXT } else { CUF_ITEM_MORE_TEXT }, size, bits);
        }
    }

    fn log(&mut self, line: Line, tag: u32, size: u32, bits: Value) {
        let position = self.next_below(
            line.written,
            line.count,
            "an output list has more values than were counted",
        );
        let offset = self.b.binary_const(Binary::Mul, position, size_of::<CufItem>() as i64);
        let item = self.b.offset(line.first, offset);
        let [tag, size] = [tag, size].map(|word| self.b.int(Ty::I32, word.into()));
        for (offset, value) in [
            (offset_of!(CufItem, tag), tag),
            (offset_of!(CufItem, size), size),
            (offset_of!(CufItem, bits), bits),
        ] {
            let field = self.b.field(item, offset as u64);
            self.b.store(field, value);
        }
    }
}

impl Types<'_> {
    /// How many `CufItem`s a value takes.
    fn log_items(self, ty: &Type) -> u64 {
        match ty {
            Type::Complex(_) => 2,
            Type::Character(length) => length.unwrap_or(0).div_ceil(8).max(1).into(),
            Type::Derived(_) => self
                .components(ty)
                .iter()
                .map(|part| cuf_sema::element_count(&part.dims) * self.log_items(&part.ty))
                .sum(),
            _ => 1,
        }
    }
}

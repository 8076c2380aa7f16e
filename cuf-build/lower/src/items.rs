//! The lists of array constructors and output statements, which must be counted before they are used.

use cuf_ir::{Binary, Compare, FaultKind, Ty, Value};
use cuf_sema::typed::{Expr, ExprKind, Item, Type};

use crate::Lowerer;
use crate::array::{Array, Scalar};
use crate::mold::{Mold, is_unsized};

/// A list whose entries outside any implied loop have been evaluated, once.
pub(crate) struct List<'a> {
    items: &'a [Item],
    values: Vec<Option<Array<'a>>>,
}

/// A running count.
#[derive(Clone, Copy)]
pub(crate) struct Tally(pub Value);

impl<'a> Lowerer<'a> {
    pub fn list(&mut self, items: &'a [Item]) -> List<'a> {
        let evaluate =
            |item: &Item| if let Item::Value(id) = item { Some(self.value(*id)) } else { None };
        List { items, values: items.iter().map(evaluate).collect() }
    }

    /// The sum of the weights of a list's elements.
    pub fn weigh(&mut self, list: &List<'a>, weight: &dyn Fn(&Type) -> u64) -> Value {
        let total = self.tally(0);
        self.each_entry(list, true, &mut |l, value| {
            let each = l.b.long(weight(&value.ty) as i64);
            let amount = l.product(&[&value.extents[..], &[each]].concat());
            l.count(total, amount);
        });
        let zero = self.b.long(0);
        self.count(total, zero)
    }

    /// Runs `body` on each element of a list, in order.
    pub fn each_element(
        &mut self,
        list: &List<'a>,
        body: &mut dyn FnMut(&mut Self, Scalar, &Type),
    ) {
        self.each_entry(list, false, &mut |l, value| {
            l.for_each(&value.extents, &mut |l, index| {
                let element = value.at(l, index);
                body(l, element, &value.ty);
            });
        });
    }

    /// With `shapes_only`, the entries that `body` gets have the right extents but no values.
    fn each_entry(
        &mut self,
        list: &List<'a>,
        shapes_only: bool,
        body: &mut dyn FnMut(&mut Self, &Array<'a>),
    ) {
        for (item, value) in list.items.iter().zip(&list.values) {
            match value {
                Some(value) => body(self, value),
                None => self.entry(item, shapes_only, body),
            }
        }
    }

    fn entry(
        &mut self,
        item: &Item,
        shapes_only: bool,
        body: &mut dyn FnMut(&mut Self, &Array<'a>),
    ) {
        match item {
            Item::Loop(counter, items) => self.counted(counter, |l| {
                items.iter().for_each(|item| l.entry(item, shapes_only, body))
            }),
            Item::Value(id) => {
                let Expr { ty, shape, .. } = &self.body.exprs[*id];
                let value = if shapes_only && !shape.contains(&None) {
                    let extents = self.constant_extents(shape);
                    Array::new(ty.clone(), extents, |l, _| l.b.long(0).into())
                } else {
                    self.value(*id)
                };
                body(self, &value);
            }
        }
    }

    pub fn tally(&mut self, start: i64) -> Tally {
        let (address, start) = (self.temporary(Type::Integer(8)).address, self.b.long(start));
        self.b.store(address, start);
        Tally(address)
    }

    /// Adds to a count, and gives what it was.
    pub fn count(&mut self, tally: Tally, amount: Value) -> Value {
        let before = self.b.load(tally.0, Ty::I64);
        let after = self.b.binary(Binary::Add, before, amount);
        self.b.store(tally.0, after);
        before
    }

    /// The next position of a count, which is checked to be below `limit`.
    pub fn next_below(&mut self, tally: Tally, limit: Value, message: &str) -> Value {
        let one = self.b.long(1);
        let position = self.count(tally, one);
        let room = self.b.compare(Compare::Below, position, limit);
        self.check(room, FaultKind::Shape, "", message, &[limit]);
        position
    }

    /// An array constructor.
    pub fn construct(&mut self, items: &'a [Item], expr: &Expr) -> Array<'a> {
        let list = self.list(items);
        let mold = match list.values.first() {
            _ if !is_unsized(&expr.ty) => Mold::from(&expr.ty),
            Some(Some(first)) => self.recast(first, &expr.ty),
            _ => Mold::text(self.first_length(items)),
        };
        let size = match expr.shape[0] {
            Some(size) => self.b.long(size as i64),
            None if self.on_host && self.counting_calls(items, false) => {
                return self.gather(&list, &mold);
            }
            None => {
                let size = self.weigh(&list, &|_| 1);
                self.b.binary_const(Binary::Max, size, 0)
            }
        };
        let (place, filled) = (self.temporary_array(mold, &[size]), self.tally(0));
        self.each_element(&list, &mut |l, value, _| {
            let position = l.next_below(
                filled,
                size,
                "an array constructor has more than the {0} values that were counted",
            );
            let element = l.element(&place, &[position]);
            l.store(&element, value);
        });
        self.read_temporary(place)
    }

    /// Whether counting a list's elements would call a function, which might then give another answer.
    fn counting_calls(&self, items: &[Item], in_loop: bool) -> bool {
        let calls = |id| self.contains(id, &|part| matches!(self.kind(part), ExprKind::Call(_)));
        items.iter().any(|item| match item {
            Item::Value(id) => in_loop && self.body.exprs[*id].shape.contains(&None) && calls(*id),
            Item::Loop(counter, items) => {
                [counter.first, counter.last].into_iter().chain(counter.step).any(calls)
                    || self.counting_calls(items, true)
            }
        })
    }

    /// The elements of a list, in one pass. Each entry waits in a chain, after its size in bytes.
    fn gather(&mut self, list: &List<'a>, mold: &Mold) -> Array<'a> {
        let (pieces, total, filled) = (self.chain(|_, _| {}), self.tally(0), self.tally(0));
        self.each_entry(list, false, &mut |l, value| {
            let count = l.product(&value.extents);
            let bytes = l.bytes(mold, count);
            let room = l.b.binary_const(Binary::Add, bytes, 8);
            let piece = l.append(pieces, room);
            l.b.store(piece, bytes);
            let elements = l.b.field(piece, 8);
            let place = l.one_based(elements, mold, &value.extents);
            l.fill(&place, value);
            l.count(total, count);
        });
        let size = self.b.load(total.0, Ty::I64);
        let place = self.temporary_array(mold, &[size]);
        self.each_in_chain(pieces, |l, piece| {
            let (bytes, from) = (l.b.load(piece, Ty::I64), l.b.field(piece, 8));
            let before = l.count(filled, bytes);
            let to = l.b.offset(place.address, before);
            l.copy_bytes(to, from, bytes, 1);
        });
        self.read_temporary(place)
    }

    /// The length of the first text in a list, or 0 if an implied loop gives none.
    fn first_length(&mut self, items: &[Item]) -> Value {
        let zero = self.b.long(0);
        match items.first() {
            None => zero,
            Some(Item::Value(id)) => self.scoped(|l| {
                let mold = l.mold_of(*id);
                l.element_bytes(mold)
            }),
            Some(Item::Loop(counter, items)) => {
                let (length, after) = (self.tally(0), self.b.block(&[]));
                let done = self.target(after);
                self.scoped(|l| {
                    l.counted(counter, |l| {
                        let first = l.first_length(items);
                        l.b.store(length.0, first);
                        l.leave(done);
                    });
                });
                self.fall_into(after);
                self.b.load(length.0, Ty::I64)
            }
        }
    }
}

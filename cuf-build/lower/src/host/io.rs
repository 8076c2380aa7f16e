//! I/O statements, as calls of the runtime: the specifiers, then each run of elements.

use cuf_abi::*;
use cuf_ir::{Behavior, Binary, Cast, Compare, Ty, Value};
use cuf_sema::typed::{Counter, ExprId, ExprKind, Io, Item, Memory, Subscript, Type};
use cuf_syntax::ast::IoKind;

use crate::cleanup::Target;
use crate::place::{Dim, Place};
use crate::{Lowerer, data};

/// A statement whose items are being transferred.
#[derive(Clone, Copy)]
struct Transfer {
    handle: Value,
    /// Where input goes on after a failure, since a later item may depend on one that was not read.
    failed: Option<Target>,
    /// Whether the program goes on after a failure, and might ask a counter how far it got.
    is_handled: bool,
}

impl<'a> Lowerer<'a> {
    pub fn io(&mut self, io: &'a Io) {
        let mut stand_ins = Vec::new();
        let mut specifiers = Vec::new();
        for &(keyword, id) in &io.specifiers {
            let (place, written) = (self.io_place(id), self.is_definable(id));
            specifiers.push((
                keyword,
                self.adjacent(
                    place,
                    cuf_sema::typed::Memory::Host,
                    None,
                    written.then_some(&mut stand_ins),
                ),
            ));
        }
        let branches = [CUF_IO_ERR, CUF_IO_END, CUF_IO_EOR].into_iter().zip(io.branches);
        let branches: Vec<_> = branches.filter_map(|(bit, label)| Some((bit, label?))).collect();
        let [statement, handled] = [statement(io.kind), branches.iter().map(|(bit, _)| bit).sum()]
            .map(|number| self.b.int(Ty::I32, number.into()));
        let [file, line] = self.file_and_line();
        let handle = self.external(
            "cuf_io_begin",
            &[statement, handled, file, line],
            Ty::Ptr,
            Behavior::Any,
        );
        let end = move |l: &mut Self| l.external("cuf_io_end", &[handle], Ty::I32, Behavior::Any);
        self.defer(move |l| _ = end(l));
        if io.list_directed {
            let nothing = Place::scalar(self.b.int(Ty::Ptr, 0), Type::Character(Some(0)));
            specifiers.push(("list", nothing));
        }
        for (keyword, place) in specifiers {
            let (keyword, [code, bytes]) = (self.c_string(keyword), self.code_and_bytes(&place));
            let args = [handle, keyword, place.address, code, bytes, self.size(&place)];
            self.external("cuf_io_specify", &args, Ty::Void, Behavior::Any);
        }
        let done = self.b.block(&[]);
        let is_handled = !branches.is_empty() || io.specifiers.iter().any(|it| it.0 == "iostat");
        let transfer = Transfer {
            handle,
            failed: (io.kind == IoKind::Read).then(|| self.target(done)),
            is_handled,
        };
        for (name, object) in &io.namelist {
            self.scoped(|l| {
                let place = l.place(*object);
                l.namelist_object(handle, name, &place);
            });
        }
        self.transfer_items(transfer, &io.items);
        self.fall_into(done);
        self.cleanups.pop();
        let met = end(self);
        self.poll();
        stand_ins.iter().for_each(|stand_in| self.copy_back(stand_in));
        for (bit, label) in branches {
            let other = self.b.compare_const(Compare::Ne, met, bit.into());
            self.unless(other, |l| l.goto(label));
        }
    }

    /// Where a value is, for the runtime to read it, or to set it if it is a variable.
    fn io_place(&mut self, id: ExprId) -> Place<'a> {
        if self.is_designator(id) {
            return self.place(id);
        }
        let value = self.value(id);
        match self.body.exprs[id].kind {
            _ if !value.extents.is_empty() || !data::is_pointed_at(&value.ty) => {
                self.in_memory(&value)
            }
            ExprKind::Paren(_) => self.materialize(&value),
            _ => Place::scalar(value.at(self, &[]).one(), &value),
        }
    }

    fn code_and_bytes(&mut self, place: &Place<'a>) -> [Value; 2] {
        [self.b.int(Ty::I32, data::code(&place.ty)), self.element_bytes(place)]
    }

    fn namelist_object(&mut self, handle: Value, name: &str, place: &Place<'a>) {
        let args = [handle, self.c_string(name), self.describe(place, &place.ty, Memory::Host)];
        self.external("cuf_io_object", &args, Ty::Void, Behavior::Any);
        self.namelist_components(handle, name, &Place::scalar(place.address, place));
    }

    fn namelist_components(&mut self, handle: Value, name: &str, first: &Place<'a>) {
        for (index, part) in self.types.components(&first.ty).iter().enumerate() {
            let field = self.component(first.clone(), index);
            if index == 0 && self.types.parent(&first.ty).is_some() {
                self.namelist_components(handle, name, &field);
            } else {
                self.namelist_object(handle, &format!("{name}%{}", part.name), &field);
            }
        }
    }

    fn transfer_items(&mut self, transfer: Transfer, items: &[Item]) {
        for item in items {
            self.scoped(|l| match *item {
                Item::Loop(ref counter, ref items) => match items[..] {
                    [Item::Value(id)] if l.transfer_section(transfer, counter, id) => {}
                    _ => l.counted(counter, |l| l.transfer_items(transfer, items)),
                },
                Item::Value(id) => {
                    let expr = &l.body.exprs[id];
                    let name = if l.is_variable(id) { l.name_of(id) } else { String::new() };
                    // A number is output from a copy, so that its variable can stay in a register.
                    let copied = transfer.failed.is_none()
                        && expr.shape.is_empty()
                        && !data::is_pointed_at(&expr.ty);
                    let place = if copied { l.copy_of(id) } else { l.io_place(id) };
                    l.transfer_place(transfer, &place, &name);
                }
            });
        }
    }

    /// Transfers `(a(i, j), i = ...)` as the section that it is, and says whether it was one.
    fn transfer_section(&mut self, transfer: Transfer, counter: &Counter, id: ExprId) -> bool {
        let ExprKind::Index { base, subscripts } = self.kind(id) else { return false };
        let counts = |it: &Subscript| matches!(*it, Subscript::Element(index) if self.equal(counter.var, index));
        let varies = |part| {
            matches!(self.kind(part), ExprKind::Call(_))
                || (self.is_variable(part) && self.may_share(counter.var, part))
        };
        let is_fixed = |part| {
            !self.contains(part, &varies)
                && !self.contains(part, &|it| self.is_variable(it) && self.may_share(id, it))
        };
        let Some(axis) = subscripts.iter().position(counts) else { return false };
        let links = std::iter::successors(Some(id), |&link| self.parent(link));
        let subscripts = links.flat_map(|link| self.children(link).into_iter().skip(1));
        if !self.is_unchecked_host()
            || transfer.is_handled
            || !self.body.exprs[id].shape.is_empty()
            || self.contains(*base, &varies)
            || subscripts.filter(|&it| !is_fixed(it)).count() != 1
        {
            return false;
        }
        let (first, last, one) =
            (self.long(counter.first), self.long(counter.last), self.b.long(1));
        let step = counter.step.map_or(one, |step| self.long(step));
        let (extent, var) = (self.trips(first, last, step), self.place(counter.var));
        let set = |l: &mut Self, value| {
            let value = l.b.cast(Cast::Signed, value, data::working(&var.ty));
            l.store(&var, value.into());
        };
        set(self, first);
        let any = self.b.compare_const(Compare::Ne, extent, 0);
        self.when(any, |l| {
            let (stride, mut section) = (l.place(*base).dims[axis].stride, l.place(id));
            let stride = l.b.binary(Binary::Mul, stride, step);
            section.dims = vec![Dim { lower: one, extent, stride, vector: None }];
            l.transfer_place(transfer, &section, &l.name_of(id));
        });
        let distance = self.b.binary(Binary::Mul, extent, step);
        let end = self.b.binary(Binary::Add, first, distance);
        set(self, end);
        true
    }

    fn transfer_place(&mut self, transfer: Transfer, place: &Place<'a>, name: &str) {
        if self.types.derived(&place.ty).is_some() {
            return self.each_place(place, |l, element| {
                for index in 0..l.types.components(&element.ty).len() {
                    let field = l.component(element.clone(), index);
                    l.transfer_place(transfer, &field, name);
                }
            });
        }
        let ([code, bytes], contiguous) = (self.code_and_bytes(place), self.is_contiguous(place));
        let mut runs = place.clone();
        let (count, stride) = match place.dims.first() {
            _ if self.surely(contiguous) => {
                runs.dims.clear();
                (self.size(place), bytes)
            }
            Some(dim) if dim.vector.is_none() => {
                runs.dims.remove(0);
                (dim.extent, dim.stride)
            }
            _ => (self.b.long(1), bytes),
        };
        let name = self.c_string(name);
        self.each_place(&runs, |l, first| {
            let args = [transfer.handle, first.address, code, bytes, count, stride, name];
            let going = l.external("cuf_io_item", &args, Ty::I32, Behavior::Any);
            if let Some(failed) = transfer.failed {
                let going = l.b.compare_const(Compare::Ne, going, 0);
                l.unless(going, |l| l.leave(failed));
            }
        });
    }
}

fn statement(kind: IoKind) -> CufIoStatement {
    match kind {
        IoKind::Backspace => CUF_IO_BACKSPACE,
        IoKind::Close => CUF_IO_CLOSE,
        IoKind::Endfile => CUF_IO_ENDFILE,
        IoKind::Flush => CUF_IO_FLUSH,
        IoKind::Inquire => CUF_IO_INQUIRE,
        IoKind::Open => CUF_IO_OPEN,
        IoKind::Print | IoKind::Write => CUF_IO_WRITE,
        IoKind::Read => CUF_IO_READ,
        IoKind::Rewind => CUF_IO_REWIND,
        IoKind::Wait => CUF_IO_WAIT,
    }
}

//! The device's heap, from which device code allocates, and the routines that copy and free what it holds.
//!
//! Device code calls no runtime and needs no test of whether the device is alive. Every way out of a scope
//! frees what the scope owns: the ordinary ones by its clean-ups, and a fault by an `Op::Guard`.

use std::mem::offset_of;

use cuf_abi::{CUF_ON_DEVICE_HEAP, CufDescriptor};
use cuf_ir::{Binary, Cast, Compare, FaultKind, Header, Layout, Op, Symbol, Ty, Value};
use cuf_sema::typed::{ExprId, ExprKind, Memory, Type};

use crate::Lowerer;
use crate::descriptor::{Held, allocatable};
use crate::lifetime::Routine;
use crate::place::Place;

const EXTRA: u64 = offset_of!(CufDescriptor, extra) as u64;
const WORD: i64 = 8;

/// A device function that the compiler writes for a type. Each file has its own copy.
#[derive(Clone, Copy, Debug)]
enum Helper {
    /// `Routine::Detach` also takes the address of a flag, which it sets if the heap runs out.
    Routine(Routine),
    /// A guard, whose cell has the address of an allocatable of this rank.
    Free(usize),
    /// A guard, whose cell has the address and the number of some values.
    Drop,
}

/// The helpers that are still to be written.
#[derive(Default)]
pub(crate) struct Helpers {
    work: Vec<(Helper, Type)>,
    /// The flag of the `Routine::Detach` that is being written.
    exhausted: Option<Value>,
}

fn header(helper: Helper, ty: &Type) -> Header {
    let owner = match ty {
        Type::Derived(name) => crate::symbol(name),
        _ => "_".into(),
    };
    let (name, params) = match helper {
        Helper::Routine(Routine::Detach) => ("detach".to_owned(), &[Ty::Ptr; 2][..]),
        Helper::Routine(routine) => (format!("{routine:?}").to_lowercase(), routine.params()),
        Helper::Free(rank) => (format!("free{rank}"), &[Ty::Ptr][..]),
        Helper::Drop => ("drop".to_owned(), &[Ty::Ptr][..]),
    };
    let symbol = format!("{owner}.{name}.");
    Header {
        symbol: symbol.as_str().into(),
        name: symbol,
        params: [&[Ty::I64], params].concat(),
        ..Header::default()
    }
}

impl<'a> Lowerer<'a> {
    /// Memory of the heap, or null. In a checked build it starts as zeros.
    pub fn acquire_on_device(&mut self, bytes: Value) -> Value {
        let bytes = self.b.binary_const(Binary::Max, bytes, 1);
        let words = self.b.binary_const(Binary::Add, bytes, WORD - 1);
        let words = self.b.binary_const(Binary::LShr, words, WORD.ilog2().into());
        let bytes = self.b.binary_const(Binary::Mul, words, WORD);
        let address = self.b.emit(Op::Allocate, &[bytes], Ty::Ptr);
        if self.file.options.checked {
            // LLVM would clear a byte at a time.
            let all = self.one_based(address, Type::Integer(WORD as u8), &[words]);
            let (found, zero) = (self.b.compare_const(Compare::Ne, address, 0), self.b.long(0));
            self.when(found, |l| l.each_place(&all, |l, word| l.b.store(word.address, zero)));
        }
        address
    }

    /// Whether an allocatable is one whose memory only the host chooses, so that assignment keeps it.
    pub fn is_allocated_by_host(&self, id: ExprId) -> bool {
        !self.on_host
            && (matches!(self.kind(id), ExprKind::Global(_)) || self.is_kernel_argument(id))
    }

    /// Whether device code allocated what an allocatable holds.
    pub fn is_on_heap(&mut self, held: &Held) -> Value {
        let extra = self.get(held.descriptor.address, EXTRA, Ty::I8);
        let bit = self.b.binary_const(Binary::And, extra, CUF_ON_DEVICE_HEAP.into());
        self.b.compare_const(Compare::Ne, bit, 0)
    }

    pub fn set_on_heap(&mut self, held: &Held, holds: Value) {
        if self.on_host || held.deferred.pointer {
            return;
        }
        let extra = self.get(held.descriptor.address, EXTRA, Ty::I8);
        let rest = self.b.binary_const(Binary::And, extra, !i64::from(CUF_ON_DEVICE_HEAP));
        let bit = self.b.cast(Cast::Unsigned, holds, Ty::I8);
        let bit = self.b.binary_const(Binary::Mul, bit, CUF_ON_DEVICE_HEAP.into());
        let extra = self.b.binary(Binary::Or, rest, bit);
        self.put(held.descriptor.address, EXTRA, extra);
    }

    /// Checks that device code may free an allocatable, as it is about to.
    pub fn take_off_heap(&mut self, held: &Held) {
        if !self.on_host && !held.deferred.pointer {
            let (ours, no) = (self.is_on_heap(held), self.b.flag(false));
            let message =
                "device code cannot free or reallocate an allocatable that the host allocated";
            self.require(ours, FaultKind::Allocation, "", message, &[]);
            self.set_on_heap(held, no);
        }
    }

    /// Replaces what an allocatable shares with a copy, or with nothing if there is no room. A fault here
    /// would leave the other components shared, to be freed twice.
    pub fn clone_on_device(&mut self, held: &Held, shared: Place<'a>, bytes: Value) {
        let exhausted = self.helpers.exhausted.expect("only `Routine::Detach` clones");
        let address = self.acquire_on_device(bytes);
        let (found, yes) = (self.b.compare_const(Compare::Ne, address, 0), self.b.int(Ty::I8, 1));
        self.b.store(held.descriptor.address, address);
        self.set_on_heap(held, found);
        let copy = |l: &mut Self| {
            l.copy_bytes(address, shared.address, bytes, l.types.layout(&held.ty).align);
            l.detach(&Place { address, ..shared });
        };
        self.either(found, copy, |l| l.b.store(exhausted, yes));
    }

    pub fn call_device_routine(&mut self, routine: Routine, ty: &Type, args: &[Value]) {
        let (symbol, mut args) =
            (self.helper(Helper::Routine(routine), ty), [&[self.stack], args].concat());
        let own = (routine == Routine::Detach && self.helpers.exhausted.is_none()).then(|| {
            let (flag, no) = (self.b.slot(Layout::of(Ty::I8)), self.b.int(Ty::I8, 0));
            self.b.store(flag, no);
            flag
        });
        args.extend(own.or(self.helpers.exhausted));
        self.b.emit(Op::Call(symbol), &args, Ty::Void);
        if let Some(flag) = own {
            let exhausted = self.b.load(flag, Ty::I8);
            let ok = self.b.compare_const(Compare::Eq, exhausted, 0);
            let message =
                "out of memory: the device's heap has no room to copy an allocatable component";
            self.require(ok, FaultKind::OutOfMemory, "", message, &[]);
        }
    }

    /// Has a fault free an allocatable, until the current scope ends.
    pub fn guard_held(&mut self, held: &Held) {
        let (rank, ty) = match self.types.owns(&held.ty) {
            true => (held.deferred.rank.into(), &held.ty),
            false => (0, &Type::Integer(1)),
        };
        self.guard(Helper::Free(rank), ty, |_| vec![held.descriptor.address]);
    }

    /// The same for the allocatable components of adjacent values.
    pub fn guard_values(&mut self, place: &Place<'a>) {
        self.guard(Helper::Drop, &place.ty, |l| vec![place.address, l.size(place)]);
    }

    fn guard(&mut self, helper: Helper, ty: &Type, words: impl FnOnce(&mut Self) -> Vec<Value>) {
        if self.on_host {
            return;
        }
        let (symbol, words) = (self.helper(helper, ty), words(self));
        let cell = self.b.slot(Layout { size: 8 * words.len() as u64, align: 8 });
        let (no_stack, null) = (self.b.long(0), self.b.int(Ty::Ptr, 0));
        self.b.emit(Op::Guard(symbol), &[no_stack, cell], Ty::Void);
        (0..).zip(words).for_each(|(index, word)| self.put(cell, 8 * index, word));
        self.defer(move |l| l.b.store(cell, null));
    }

    fn helper(&mut self, helper: Helper, ty: &Type) -> Symbol {
        let header = header(helper, ty);
        self.helpers.work.push((helper, ty.clone()));
        self.import(&header);
        header.symbol
    }

    pub fn define_helpers(&mut self) {
        while let Some((helper, ty)) = self.helpers.work.pop() {
            let header = header(helper, &ty);
            if self.unit.functions.iter().any(|known| known.header.symbol == header.symbol) {
                continue;
            }
            let count = header.params.len() as u32;
            self.start(header);
            let args: Vec<_> = (1..count).map(|index| self.b.param(index)).collect();
            self.helpers.exhausted =
                matches!(helper, Helper::Routine(Routine::Detach)).then(|| args[1]);
            self.scoped(|l| match helper {
                Helper::Routine(routine) => l.routine(routine, &ty, &args),
                Helper::Free(rank) => l.empty_cell(args[0], |l, address, no| {
                    l.deallocate_if_allocated(
                        &Held::new(address, &ty, allocatable(rank), Memory::Device),
                        no,
                    )
                }),
                Helper::Drop => l.empty_cell(args[0], |l, address, no| {
                    let count = l.get(args[0], 8, Ty::I64);
                    let values = l.one_based(address, &ty, &[count]);
                    l.destroy(&values, no);
                }),
            });
            self.finish(None);
        }
    }

    /// Runs `free` on any address that a guard's cell has, with the flag that says not to finalize.
    fn empty_cell(&mut self, cell: Value, free: impl FnOnce(&mut Self, Value, Value)) {
        let (address, null) = (self.b.load(cell, Ty::Ptr), self.b.int(Ty::Ptr, 0));
        let (armed, no) = (self.b.compare(Compare::Ne, address, null), self.b.flag(false));
        self.b.store(cell, null);
        self.when(armed, |l| free(l, address, no));
    }
}

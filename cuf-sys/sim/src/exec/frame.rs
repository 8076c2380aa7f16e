//! A warp's registers in one call of one function, and how unset values travel through them.
//!
//! Copying, masking and selecting an unset value is harmless and is followed byte by byte. Any
//! other operation on one makes the whole result unset, and marks it as computed.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use crate::program::{Alu, Function, Mask, Program, Reg, Row, SiteId, WARP, lanes};

/// What is unset in a value.
#[derive(Clone, Copy, Default)]
pub struct Taint {
    /// One bit for each byte.
    pub bytes: u8,
    pub computed: bool,
    /// The instruction that brought it into a register.
    pub origin: SiteId,
}

impl Taint {
    pub fn is_unset(self) -> bool {
        self.bytes != 0
    }

    /// Keeps what concerns the low `bytes` bytes.
    pub fn within(self, bytes: usize) -> Taint {
        Taint { bytes: self.bytes & (0xff >> (8 - bytes)), ..self }
    }

    /// The taint of anything calculated from a value with this one.
    pub fn spread(self) -> Taint {
        if self.is_unset() { Taint { bytes: 0xff, computed: true, ..self } } else { self }
    }
}

#[derive(Default)]
pub struct Register {
    pub row: Row,
    /// The lanes that have an unset byte. The fields below mean nothing in other lanes.
    pub unset: Cell<Mask>,
    computed: Cell<Mask>,
    origin: Cell<SiteId>,
    unset_bytes: [Cell<u8>; WARP],
}

impl Register {
    #[inline]
    pub fn get(&self, lane: usize) -> u64 {
        self.row[lane].get()
    }

    #[inline]
    pub fn taint(&self, lane: usize) -> Taint {
        if self.unset.get() >> lane & 1 == 0 {
            return Taint::default();
        }
        let computed = self.computed.get() >> lane & 1 == 1;
        Taint { bytes: self.unset_bytes[lane].get(), computed, origin: self.origin.get() }
    }

    #[inline]
    pub fn set(&self, lane: usize, value: u64, taint: Taint) {
        self.row[lane].set(value);
        if taint.is_unset() {
            self.unset.update(|unset| unset | 1 << lane);
            self.computed.update(|all| all & !(1 << lane) | Mask::from(taint.computed) << lane);
            self.unset_bytes[lane].set(taint.bytes);
            self.origin.set(taint.origin);
        } else if self.unset.get() != 0 {
            self.unset.update(|unset| unset & !(1 << lane));
        }
    }

    #[inline]
    pub fn fill(&self, mask: Mask, value: impl Fn(usize) -> u64) {
        if mask == Mask::MAX {
            (0..WARP).for_each(|lane| self.row[lane].set(value(lane)));
        } else {
            lanes(mask).for_each(|lane| self.row[lane].set(value(lane)));
        }
        self.unset.update(|unset| unset & !mask);
    }

    /// Gives each lane in `mask` what the lane before it holds.
    pub fn echo(&self, mask: Mask) {
        if self.unset.get() == 0 {
            lanes(mask).for_each(|lane| self.row[lane].set(self.get(lane - 1)));
        } else {
            lanes(mask).for_each(|lane| self.set(lane, self.get(lane - 1), self.taint(lane - 1)));
        }
    }

    /// The lanes in which this predicate is true.
    #[inline]
    pub fn truth(&self) -> Mask {
        (0..WARP).fold(0, |mask, lane| mask | (self.get(lane) as Mask & 1) << lane)
    }
}

/// Spare register files for each function, with their constants already in place.
pub struct Pool<'l> {
    program: &'l Program,
    spare: RefCell<Vec<Vec<Box<[Register]>>>>,
}

impl<'l> Pool<'l> {
    pub fn new(program: &'l Program) -> Self {
        Pool {
            program,
            spare: RefCell::new(program.functions.iter().map(|_| Vec::new()).collect()),
        }
    }

    pub fn frame(&'l self, index: usize, caller: Option<(Rc<Frame<'l>>, usize)>) -> Rc<Frame<'l>> {
        let function = &self.program.functions[index];
        let registers = self.spare.borrow_mut()[index].pop().unwrap_or_else(|| {
            let filled =
                |&value| Register { row: [value; WARP].map(Cell::new), ..Register::default() };
            function.registers.iter().map(filled).collect()
        });
        registers.iter().for_each(|register| register.unset.set(0));
        let depth = caller.as_ref().map_or(0, |(caller, _)| caller.depth + 1);
        Rc::new(Frame { function, index, registers, depth, caller, pool: self })
    }
}

pub struct Frame<'l> {
    pub function: &'l Function,
    pub depth: u32,
    /// The calling frame, and the place of the call in its code.
    pub caller: Option<(Rc<Frame<'l>>, usize)>,
    index: usize,
    registers: Box<[Register]>,
    pool: &'l Pool<'l>,
}

impl std::ops::Index<Reg> for Frame<'_> {
    type Output = Register;

    #[inline]
    fn index(&self, register: Reg) -> &Register {
        &self.registers[register.0 as usize]
    }
}

impl Drop for Frame<'_> {
    fn drop(&mut self) {
        self.pool.spare.borrow_mut()[self.index].push(std::mem::take(&mut self.registers));
        // A loop, since deep recursion in a kernel must not overflow the host's stack.
        let mut next = self.caller.take();
        while let Some(mut caller) = next.and_then(|(caller, _)| Rc::into_inner(caller)) {
            next = caller.caller.take();
        }
    }
}

impl Frame<'_> {
    #[inline]
    pub fn compute(&self, alu: &Alu, to: Reg, [a, b, c, d]: [Reg; 4], mask: Mask) {
        let (to, from) = (&self[to], [&self[a], &self[b], &self[c], &self[d]]);
        let unset = from.iter().fold(0, |unset, register| unset | register.unset.get()) & mask;
        if unset != 0 {
            return compute_unset(alu, to, from, mask, unset);
        }
        (alu.run)(&to.row, from.map(|register| &register.row), mask);
        to.unset.update(|unset| unset & !mask);
    }
}

#[cold]
fn compute_unset(alu: &Alu, to: &Register, from: [&Register; 4], mask: Mask, unset: Mask) {
    let actual = Row::default();
    (alu.run)(&actual, from.map(|register| &register.row), mask);

    // A result's bit is unset if it changes with whether each source's unset bytes are 0 or 0xff.
    let mut changed = [if alu.moves_bits { 0 } else { u64::MAX }; WARP];
    let suspects = (0..4).fold(0, |all, i| all | u8::from(from[i].unset.get() & unset != 0) << i);
    for ones in (0..16).filter(|ones| alu.moves_bits && ones & !suspects == 0) {
        let (trial, sources) = (Row::default(), from.map(|register| register.row.clone()));
        for (index, register) in from.iter().enumerate() {
            for lane in lanes(register.unset.get() & unset) {
                let bytes = register.taint(lane).bytes;
                let bits =
                    u64::from_le_bytes(std::array::from_fn(|byte| (bytes >> byte & 1) * 0xff));
                sources[index][lane]
                    .update(|v| if ones >> index & 1 == 1 { v | bits } else { v & !bits });
            }
        }
        (alu.run)(&trial, sources.each_ref(), unset);
        lanes(unset).for_each(|lane| changed[lane] |= trial[lane].get() ^ actual[lane].get());
    }

    for lane in lanes(mask) {
        let sources = from.iter().map(|register| register.taint(lane)).filter(|t| t.is_unset());
        let taint = sources.max_by_key(|taint| taint.computed).map_or(Taint::default(), |worst| {
            let changed = changed[lane].to_le_bytes();
            let bytes = (0..8).fold(0, |bytes, byte| bytes | u8::from(changed[byte] != 0) << byte);
            let scales = alu.scales_bytes.is_some_and(|width| {
                from[0].taint(lane).within(width).bytes.count_ones() as usize == width
            });
            Taint { bytes, computed: worst.computed || !alu.moves_bits || scales, ..worst }
        });
        to.set(lane, actual[lane].get(), taint);
    }
}

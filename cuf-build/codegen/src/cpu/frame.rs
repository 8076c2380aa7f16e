//! The memory that a group of threads keeps while a block runs.

use std::collections::BTreeMap;

use cuf_abi::CUF_BLOCK_ALIGN;
use cuf_ir::lanes::Plan;
use cuf_ir::*;

use super::vector::{Lanes, Mask};
use crate::text::{Reg, Writer};

/// Where each slot and each saved value lies in a group's frame. Each has room for every lane.
pub(super) struct Frame {
    pub slots: Vec<u64>,
    /// For each block that stops, the values to keep.
    pub saved: BTreeMap<Block, Vec<Value>>,
    places: BTreeMap<Value, u64>,
    pub bytes: u64,
    lanes: Lanes,
}

impl Frame {
    pub fn new(plan: &Plan, lanes: Lanes) -> Frame {
        let mut end = 0;
        let mut place = |one: Layout| {
            let size = one.size * u64::from(lanes.0);
            Layout {
                size,
                align: one.align.max(size.next_power_of_two().min(CUF_BLOCK_ALIGN.into())),
            }
            .place(&mut end)
        };
        let slots = plan.func.slots.iter().map(|&slot| place(slot)).collect();
        let saved = plan.saved();
        let mut places = BTreeMap::new();
        for &value in saved.values().flatten().filter(|&&value| !plan.is_recomputed(value)) {
            places.entry(value).or_insert_with(|| place(Layout::of(plan.func[value].ty)));
        }
        Frame { slots, saved, places, bytes: end.next_multiple_of(CUF_BLOCK_ALIGN.into()), lanes }
    }

    /// Keeps a value for the lanes in `mask`.
    pub fn save(&self, w: &mut Writer<'_, '_>, frame: &Reg, value: Value, reg: &Reg, mask: &Mask) {
        let reg = if reg.ty == Ty::I1 { w.convert("zext", reg, Ty::I8) } else { reg.clone() };
        let address = self.address(w, frame, value, reg.ty, reg.lanes, &mask.bits);
        if reg.lanes == 1 {
            return w.store(&address, &reg);
        }
        self.lanes.blend(w, &address, &reg, mask);
    }

    /// What `save` kept.
    pub fn restore(
        &self,
        w: &mut Writer<'_, '_>,
        frame: &Reg,
        value: Value,
        ty: Ty,
        lanes: u32,
        mask: &Reg,
    ) -> Reg {
        let stored = if ty == Ty::I1 { Ty::I8 } else { ty };
        let address = self.address(w, frame, value, stored, lanes, mask);
        let reg = w.load(&address, stored, lanes);
        w.resize("zext", &reg, ty)
    }

    /// Two cohorts of a group may have different scalars, so each keeps its own at its first lane.
    fn address(
        &self,
        w: &mut Writer<'_, '_>,
        frame: &Reg,
        value: Value,
        ty: Ty,
        lanes: u32,
        mask: &Reg,
    ) -> Reg {
        let address = w.at(frame, self.places[&value] as usize);
        if lanes == self.lanes.0 {
            return address;
        }
        let leader = self.lanes.first(w, mask);
        self.lanes.pick(w, &address, ty.bytes() as i64, &leader)
    }
}

//! Loads, stores and atomics, lane by lane, with the checks and counts that go with each.

use super::Result;
use super::frame::{Frame, Taint};
use super::place::{Intent, Place};
use super::race::Role;
use super::warp::Step;
use crate::program::{Access, Atomic, AtomicKind, Mask, WARP, lanes};
use crate::ptx::Space;

impl Step<'_, '_> {
    pub fn load(&mut self, frame: &Frame, access: &Access, active: Mask) -> Result<()> {
        let (ty, bytes) = (access.ty, access.ty.bytes());
        let checks_unset = self.machine.config.checks_unset;
        self.each_place(frame, access, active, Intent::Read, |step, lane, place| {
            if access.strong {
                step.warp.poll(place.address);
                step.acquire(place);
            } else {
                step.check_race(lane, place, Role::Read)?;
            }
            for (index, &to) in access.values.iter().enumerate() {
                let (mut value, mut taint) = place.read(index, bytes, step.site);
                if ty.is_signed() {
                    value = ty.extend(value);
                    taint.bytes |= (taint.bytes >> (bytes - 1)) * (0xff << (bytes - 1));
                }
                frame[to].set(lane, value, if checks_unset { taint } else { Taint::default() });
            }
            Ok(())
        })
    }

    pub fn store(&mut self, frame: &Frame, access: &Access, active: Mask) -> Result<()> {
        let bytes = access.ty.bytes();
        self.each_place(frame, access, active, Intent::Write, |step, lane, place| {
            let mut changed = false;
            for (index, &from) in access.values.iter().enumerate() {
                let taint = frame[from].taint(lane).within(bytes);
                step.check_result(lane, place, taint)?;
                changed |= place.write(index, bytes, frame[from].get(lane), taint);
            }
            if place.space == Space::Local {
                return Ok(());
            }
            step.machine.progress += u64::from(changed);
            if access.strong || step.warp.order.may_release() {
                // CUDA code often unlocks with a plain store, to a word that atomics lock.
                if access.strong || place.words().first().is_some_and(|word| word.is_flag()) {
                    step.release(lane, place, changed);
                    return step.check_race(lane, place, Role::Flag);
                }
            }
            step.check_race(lane, place, if changed { Role::Write } else { Role::SameValue })
        })
    }

    pub fn atomic(&mut self, frame: &Frame, atomic: &Atomic, active: Mask) -> Result<()> {
        let Atomic { access, operands: [a, b], kind, update } = atomic;
        let bytes = access.ty.bytes();
        let checks_unset = self.machine.config.checks_unset;
        self.each_place(frame, access, active, Intent::Update, |step, lane, place| {
            let (old, held) = place.read(0, bytes, step.site);
            let held = if checks_unset { held } else { Taint::default() };
            let [first, second] = [a, b].map(|&operand| frame[operand].taint(lane).within(bytes));
            let taint = match kind {
                AtomicKind::Exchange => first,
                _ => [held, first, second]
                    .into_iter()
                    .find(|t| t.is_unset())
                    .unwrap_or_default()
                    .spread(),
            };
            step.check_result(lane, place, taint)?;
            let changed =
                place.write(0, bytes, update(old, frame[*a].get(lane), frame[*b].get(lane)), taint);
            frame[access.values[0]].set(lane, old, held);

            step.machine.progress += u64::from(changed);
            step.warp.poll(place.address);
            step.acquire(place);
            let swaps = matches!(kind, AtomicKind::Exchange | AtomicKind::CompareAndSwap);
            if !step.release(lane, place, changed) && changed && swaps {
                step.warp.order.lock(lane, step.block.order.location(place));
            }
            let is_tally = *kind == AtomicKind::Add && place.space == Space::Shared && changed;
            step.check_race(lane, place, if is_tally { Role::Tally } else { Role::Flag })
        })
    }

    #[inline(always)]
    fn each_place(
        &mut self,
        frame: &Frame,
        access: &Access,
        active: Mask,
        intent: Intent,
        mut visit: impl FnMut(&mut Self, usize, &mut Place) -> Result<()>,
    ) -> Result<()> {
        let (base, bytes) = (&frame[access.base], access.ty.bytes() * access.values.len());
        self.require_set(
            base,
            active,
            if access.space == Space::Shared { 4 } else { 8 },
            "decides an address",
        )?;
        let mut touched = self.machine.counts.is_some().then(|| Box::new([[None; WARP]; 2]));
        for lane in lanes(active) {
            let address = base.get(lane).wrapping_add_signed(access.offset);
            let mut place = self.locate(frame, lane, access.space, address, bytes, intent)?;
            visit(self, lane, &mut place)?;
            match (&mut touched, place.space) {
                (Some(touched), Space::Global) if access.space != Space::Const => {
                    touched[0][lane] = Some(place.address);
                }
                (Some(touched), Space::Shared) => touched[1][lane] = Some(place.address),
                _ => {}
            }
        }
        if let (Some(counts), Some(touched)) = (&mut self.machine.counts, touched) {
            counts[self.site as usize].global(&touched[0], bytes);
            counts[self.site as usize].shared(&touched[1], bytes);
        }
        Ok(())
    }

    /// Fails if a value on its way to global memory is more than a copy of what may be padding.
    #[inline]
    fn check_result(&self, lane: usize, place: &Place, taint: Taint) -> Result<()> {
        if !taint.is_unset() || place.space != Space::Global {
            Ok(())
        } else if taint.computed {
            Err(self.unset_fault(lane, taint, "goes into a result in global memory"))
        } else if taint.bytes == 0xff && place.is_host_memory() {
            Err(self.unset_fault(lane, taint, "reaches the host"))
        } else {
            Ok(())
        }
    }

    fn acquire(&mut self, place: &Place) {
        if matches!(place.space, Space::Global | Space::Shared) {
            let location = self.block.order.location(place);
            self.machine.order.acquire(
                &self.block.order,
                &mut self.warp.order,
                self.warp.first,
                location,
            );
        }
    }

    /// Publishes what this lane has fenced, or did under a lock here. Says whether it held that lock.
    fn release(&mut self, lane: usize, place: &Place, changed: bool) -> bool {
        let location = self.block.order.location(place);
        let unlocks = changed && self.warp.order.unlock(lane, location);
        self.machine.order.release(
            &self.block.order,
            &self.warp.order,
            self.warp.first,
            location,
            unlocks,
        );
        if changed {
            // Sleepers go first again, so that a warp reconverges once all have had the lock.
            self.warp.wake();
        }
        unlocks
    }
}

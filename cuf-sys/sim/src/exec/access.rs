//! Loads, stores and atomics, lane by lane, with the checks and counts that go with each.

use super::Result;
use super::frame::{Frame, Taint};
use super::locate::Intent;
use super::place::Place;
use super::race::Role;
use super::warp::Step;
use crate::program::{Access, Atomic, AtomicKind, LOCAL_WINDOW, Mask, WARP, lanes};
use crate::ptx::Space;

/// Calls the version of a method that is compiled for the access's element size, and for a
/// scalar of a common size. The loops over words and elements then fold away.
macro_rules! with_element_size {
    ($step:ident.$method:ident($frame:ident, $access:ident, $active:ident)) => {
        match ($access.ty.bytes(), $access.values.len()) {
            (4, 1) => $step.$method::<4, true>($frame, $access, $active),
            (8, 1) => $step.$method::<8, true>($frame, $access, $active),
            (1, _) => $step.$method::<1, false>($frame, $access, $active),
            (2, _) => $step.$method::<2, false>($frame, $access, $active),
            (4, _) => $step.$method::<4, false>($frame, $access, $active),
            _ => $step.$method::<8, false>($frame, $access, $active),
        }
    };
}

impl Step<'_, '_> {
    pub fn load(&mut self, frame: &Frame, access: &Access, active: Mask) -> Result<()> {
        let echoes = self.echoes(frame, access, active);
        let readers = active & !echoes;
        with_element_size!(self.load_sized(frame, access, readers))?;
        for register in access.values.iter().map(|&to| &frame[to]).filter(|_| echoes != 0) {
            register.echo(echoes);
        }
        Ok(())
    }

    /// The lanes that read the same address as both their neighbours. They can copy the lane before,
    /// and would add nothing to the two reads that a word remembers.
    fn echoes(&self, frame: &Frame, access: &Access, active: Mask) -> Mask {
        let base = &frame[access.base];
        let is_common = match access.space {
            Space::Local => false,
            Space::Generic => lanes(active).all(|lane| base.get(lane) >> 32 != LOCAL_WINDOW >> 32),
            _ => true,
        };
        if !is_common || base.unset.get() != 0 || self.machine.counts.is_some() {
            return 0;
        }
        let as_before = (1..WARP)
            .fold(0, |mask, lane| mask | Mask::from(base.get(lane) == base.get(lane - 1)) << lane);
        let as_before = as_before & active & active << 1;
        as_before & as_before >> 1
    }

    pub fn store(&mut self, frame: &Frame, access: &Access, active: Mask) -> Result<()> {
        with_element_size!(self.store_sized(frame, access, active))
    }

    #[inline(never)]
    fn load_sized<const BYTES: usize, const SCALAR: bool>(
        &mut self,
        frame: &Frame,
        access: &Access,
        active: Mask,
    ) -> Result<()> {
        let sign = u64::from(access.ty.is_signed()) << (8 * BYTES - 1);
        let values = if SCALAR { &access.values[..1] } else { &access.values };
        self.each_place(
            frame,
            access,
            BYTES * values.len(),
            active,
            Intent::Read,
            #[inline(always)]
            |step, lane, place| {
                if access.strong {
                    step.warp.poll(place.address);
                    step.acquire(place);
                } else {
                    step.check_race(lane, place, Role::Read)?;
                }
                for (index, &to) in values.iter().enumerate() {
                    let (value, mut taint) = place.read(index, BYTES, step.site);
                    if taint.is_unset() {
                        let extends = sign != 0 && taint.bytes >> (BYTES - 1) != 0;
                        taint.bytes |= if extends { 0xff << (BYTES - 1) } else { 0 };
                        taint.bytes *= u8::from(step.machine.config.checks_unset);
                    }
                    frame[to].set(lane, (value ^ sign).wrapping_sub(sign), taint);
                }
                Ok(())
            },
        )
    }

    #[inline(never)]
    fn store_sized<const BYTES: usize, const SCALAR: bool>(
        &mut self,
        frame: &Frame,
        access: &Access,
        active: Mask,
    ) -> Result<()> {
        let values = if SCALAR { &access.values[..1] } else { &access.values };
        self.each_place(
            frame,
            access,
            BYTES * values.len(),
            active,
            Intent::Write,
            #[inline(always)]
            |step, lane, place| {
                let mut changed = false;
                for (index, &from) in values.iter().enumerate() {
                    let taint = frame[from].taint(lane).within(BYTES);
                    step.check_result(lane, place, taint)?;
                    changed |= place.write(index, BYTES, frame[from].get(lane), taint);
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
            },
        )
    }

    #[inline(never)]
    pub fn atomic(&mut self, frame: &Frame, atomic: &Atomic, active: Mask) -> Result<()> {
        let Atomic { access, operands: [a, b], kind, update } = atomic;
        let bytes = access.ty.bytes();
        let checks_unset = self.machine.config.checks_unset;
        self.each_place(frame, access, bytes, active, Intent::Update, |step, lane, place| {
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
                step.warp.order.lock(lane, place.location());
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
        bytes: usize,
        active: Mask,
        intent: Intent,
        mut visit: impl FnMut(&mut Self, usize, &mut Place) -> Result<()>,
    ) -> Result<()> {
        let base = &frame[access.base];
        self.require_set(
            base,
            active,
            if access.space == Space::Shared { 4 } else { 8 },
            "decides an address",
        )?;
        let mut touched = self.machine.counts.is_some().then(|| Box::new([[None; WARP]; 2]));
        let address = |lane| base.get(lane).wrapping_add_signed(access.offset);
        let first = active.trailing_zeros() as usize;
        let (mut area, _) =
            self.locate(frame, first, access.space, address(first), bytes, intent)?;
        for lane in lanes(active) {
            // Each lane has a stack of its own.
            let known = if area.space == Space::Local && lane != first {
                None
            } else {
                area.place(address(lane))
            };
            let mut place = match known {
                Some(place) => place,
                None => {
                    let place;
                    (area, place) =
                        self.locate(frame, lane, access.space, address(lane), bytes, intent)?;
                    place
                }
            };
            // The same value, but one that the compiler can see.
            place.bytes = bytes;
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
            self.refuse_unset(lane, taint, "goes into a result in global memory")
        } else if taint.bytes == 0xff && place.is_host_memory() {
            self.refuse_unset(lane, taint, "reaches the host")
        } else {
            Ok(())
        }
    }

    #[inline]
    fn acquire(&mut self, place: &Place) {
        if matches!(place.space, Space::Global | Space::Shared) {
            let location = place.location();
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
        let location = place.location();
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

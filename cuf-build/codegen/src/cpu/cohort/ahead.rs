//! Asks for the memory that an access will want next, where the processor cannot foresee that.
//!
//! A processor follows a few long runs of addresses. A block with rows, or a loop that steps from
//! column to column, reads many short ones. A wrong guess here costs only time.

use cuf_ir::lanes::Shape;
use cuf_ir::*;

use super::Emitter;
use crate::cpu::vector::Fill;
use crate::text::{Reg, Writer};

const LINE: i64 = 64;
const GROUPS_AHEAD: i64 = 2;
/// In bytes, for a twin, whose next pass is the next vector and so comes too soon.
const ALONG_A_ROW: i64 = 512;
/// How many values an address is followed through.
const BUDGET: u32 = 64;

/// What an address moves with.
#[derive(Clone, Copy, PartialEq)]
enum Along {
    /// The passes of the loop that starts at this block.
    Loop(Block),
    /// One axis of `blockIdx`.
    Blocks(u8),
}

impl Emitter<'_> {
    /// `first` is lane 0's `address`, and the lanes' elements are adjacent.
    pub(super) fn prefetch(&self, w: &mut Writer<'_, '_>, address: Value, first: &Reg, ty: Ty) {
        let plan = self.entry.plan;
        // A prefetch takes a load's place, which shows where the data is in the cache already.
        let is_needless =
            || matches!(self.mask.fill, Fill::First(_)) || plan.trails(address, self.block);
        if !plan.is_far(address) || (self.func.header.is_twin() && is_needless()) {
            return;
        }
        let bytes = ty.bytes() as i64 * i64::from(self.lanes.0);
        // Without a barrier, a group finishes its loop before its neighbours start theirs.
        let beside = if self.func.header.is_twin() { ALONG_A_ROW } else { GROUPS_AHEAD * bytes };
        let in_loop = plan.long_loop(self.block).and_then(|(header, has_barrier)| {
            let step = self.motion(w, address, Along::Loop(header), &mut { BUDGET })?;
            Some(if has_barrier { step } else { Reg::constant(Ty::I64, beside) })
        });
        let next_block = || plan.has_rows().then(|| self.to_next_block(w, address))?;
        let Some(ahead) = in_loop.or_else(next_block) else { return };
        // A neighbour in the same row has nearly the same lines.
        if !self.prefetched.borrow_mut().insert(plan.row_of(address)) {
            return;
        }
        let start = w.offset(first, &ahead);
        for line in (0..bytes).step_by(LINE as usize) {
            let address = w.at(&start, line as usize);
            let [read, keep, data] = [0, 3, 1].map(|flag| Reg::constant(Ty::I32, flag));
            w.intrinsic("prefetch.p0", &[&address, &read, &keep, &data], Ty::Void, 1);
        }
    }

    /// How much an address grows in the next block, which after the last of a row is the first of the next row.
    fn to_next_block(&self, w: &mut Writer<'_, '_>, address: Value) -> Option<Reg> {
        let across = self.motion(w, address, Along::Blocks(0), &mut { BUDGET })?;
        let Some(down) = self.motion(w, address, Along::Blocks(1), &mut { BUDGET }) else {
            return Some(across);
        };
        let [own, count] = [Special::BlockIdx(0), Special::GridDim(0)].map(|special| {
            let value = self.body(&self.env).special(w, special);
            w.resize("zext", &value, Ty::I64)
        });
        let (next, back) = (w.binary("add", &own, &own.filled(1)), w.binary("mul", &own, &across));
        let (ends_row, wrapped) =
            (w.compare("icmp eq", &next, &count), w.binary("sub", &down, &back));
        Some(w.select(&ends_row, &wrapped, &across))
    }

    /// How much an integer or an address grows with one step, as an `I64`, if it is seen to.
    fn motion(
        &self,
        w: &mut Writer<'_, '_>,
        value: Value,
        along: Along,
        budget: &mut u32,
    ) -> Option<Reg> {
        *budget = budget.checked_sub(1)?;
        let Inst { op, args, .. } = &self.func[value];
        let mut of = |w: &mut Writer<'_, '_>, part: Value| self.motion(w, part, along, budget);
        match (op, &args[..]) {
            (Op::Special(Special::BlockIdx(axis)), _) => {
                (along == Along::Blocks(*axis)).then(|| Reg::constant(Ty::I64, 1))
            }
            (Op::BlockParam, _) if self.homes[value.index()].map(Along::Loop) == Some(along) => {
                // What comes round passes through a parameter of the loop's last block.
                let round = *self.sources[value.index()].last()?;
                let next = &self.func[*self.sources[round.index()].first()?];
                let adds = next.op == Op::Binary(Binary::Add) && next.args[0] == value;
                self.scalar(w, *next.args.get(1).filter(|_| adds)?)
            }
            (Op::BlockParam, _) => {
                let is_header = self.entry.plan.starts_loop(self.homes[value.index()]?);
                let sources = &self.sources[value.index()];
                sources.iter().take(if is_header { 1 } else { 2 }).find_map(|&part| of(w, part))
            }
            (Op::Binary(Binary::Add) | Op::Offset, &[a, b]) => match (of(w, a), of(w, b)) {
                (Some(a), Some(b)) => Some(w.binary("add", &a, &b)),
                (a, b) => a.or(b),
            },
            (Op::Binary(Binary::Mul), &[a, b]) => {
                [(a, b), (b, a)].into_iter().find_map(|(a, b)| {
                    let (step, factor) = (of(w, a)?, self.scalar(w, b)?);
                    Some(w.binary("mul", &step, &factor))
                })
            }
            (Op::Binary(Binary::Sub | Binary::Rem), &[a, _])
            | (Op::Cast(Cast::Index | Cast::Signed), &[a]) => of(w, a),
            (Op::Binary(Binary::Min | Binary::Max), &[a, b]) | (Op::Select, &[_, a, b]) => {
                of(w, b).or_else(|| of(w, a))
            }
            _ => None,
        }
    }

    /// A value that all lanes share, as an `I64`, if it can be had here.
    fn scalar(&self, w: &mut Writer<'_, '_>, value: Value) -> Option<Reg> {
        if self.shape(value) != Shape::UNIFORM {
            return None;
        }
        let reg = match self.local.get(&value) {
            Some(reg) => reg.clone(),
            None if self.entry.plan.is_recomputed(value) => self.recompute(w, value),
            None => return None,
        };
        Some(w.resize("sext", &reg, Ty::I64))
    }
}

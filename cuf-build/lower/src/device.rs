//! CUDA Fortran's barriers, fences, atomics and warp operations.

use cuf_ir::{Access, Binary, Cast, Compare, Edge, FaultKind, Op, Scope, Special, Sync, Ty, Value};
use cuf_sema::typed::{Atomic, DeviceOp, ExprId, Shuffle, Subroutine, Type};

use crate::array::Scalar;
use crate::{Lowerer, data};

const WARP: i64 = 32;

impl Lowerer<'_> {
    pub fn device_subroutine(&mut self, op: Subroutine, args: &[ExprId]) {
        let (op, args) = match op {
            Subroutine::SyncThreads => (Op::Sync(Sync::Barrier), None),
            Subroutine::SyncWarp => (Op::Sync(Sync::Warp), Some(self.member_mask(Some(args[0])))),
            Subroutine::FenceBlock => (Op::Fence(Scope::Block), None),
            Subroutine::FenceDevice => (Op::Fence(Scope::Device), None),
            Subroutine::FenceSystem => (Op::Fence(Scope::System), None),
            Subroutine::SyncCluster => (Op::Sync(Sync::Cluster), None),
            Subroutine::SyncGrid => return self.grid_barrier(),
            Subroutine::Store(cache) => return self.hinted_store(cache, args[0], args[1]),
            Subroutine::MoveAlloc | Subroutine::PointAt => unreachable!("{op:?} is not CUDA's"),
        };
        self.b.emit(op, args.as_slice(), Ty::Void);
    }

    pub fn device_function(&mut self, op: DeviceOp, args: &[Option<ExprId>], ty: &Type) -> Scalar {
        let given = |index: usize| args[index].expect("the argument is required");
        let sync = match op {
            DeviceOp::Atomic(op) => return self.atomic(op, given(0), given(1), ty).into(),
            DeviceOp::CompareAndSwap => {
                let [expected, value] = [1, 2].map(|index| self.bits_of(given(index)));
                let address = self.place(given(0)).address;
                let old = self.b.emit(
                    Op::Atomic(cuf_ir::Atomic::CompareAndSwap),
                    &[address, expected, value],
                    self.b.ty(value),
                );
                return self.with_bits(old, ty).into();
            }
            DeviceOp::Shuffle(mode) => {
                return self.shuffle(mode, args[0], given(1), given(2), args[3], ty).into();
            }
            DeviceOp::Clock => {
                let cycles = self.b.emit(Op::Clock, &[], Ty::I64);
                return self.convert(cycles.into(), &Type::Integer(8), ty);
            }
            DeviceOp::ClusterDim(axis) => return self.b.special(Special::ClusterDim(axis)).into(),
            DeviceOp::MapShared => return self.map_shared(given(0), given(1)).into(),
            DeviceOp::Timer => return self.b.emit(Op::Timer, &[], Ty::I64).into(),
            DeviceOp::Rounded(op, direction) => {
                return self.rounded(op, direction, args, ty).into();
            }
            DeviceOp::Load(_) => unreachable!("its result may be an array"),
            DeviceOp::BarrierAnd => Sync::BarrierAnd,
            DeviceOp::BarrierOr => Sync::BarrierOr,
            DeviceOp::BarrierCount => Sync::BarrierCount,
            DeviceOp::All => Sync::All,
            DeviceOp::Any => Sync::Any,
            DeviceOp::Ballot => Sync::Ballot,
            DeviceOp::ActiveMask => Sync::ActiveMask,
            DeviceOp::MatchAny => Sync::MatchAny,
            DeviceOp::MatchAll => Sync::MatchAll,
        };
        let operands = match sync {
            Sync::ActiveMask => vec![self.member_mask(None)],
            Sync::MatchAny | Sync::MatchAll => {
                vec![self.member_mask(args[0]), self.bits_of(given(1))]
            }
            _ if sync.is_warp() => self.vote(sync, args[0], given(1)).into(),
            _ => vec![self.scalar(given(0)).one()],
        };
        let result = self.b.emit(Op::Sync(sync), &operands, Ty::I32);
        if sync == Sync::MatchAll {
            let (agreed, flag) =
                (self.b.compare_const(Compare::Ne, result, 0), self.place(given(2)));
            let agreed = self.convert(agreed.into(), &Type::Logical(4), &flag.ty);
            self.store(&flag, agreed);
        }
        self.convert(result.into(), &Type::Integer(4), ty)
    }

    fn map_shared(&mut self, address: ExprId, rank: ExprId) -> Value {
        let [address, rank] = [address, rank].map(|id| self.scalar(id).one());
        let [x, y, z] = [0, 1, 2].map(|axis| self.b.special(Special::ClusterDim(axis)));
        let plane = self.b.binary(Binary::Mul, x, y);
        let blocks = self.b.binary(Binary::Mul, plane, z);
        let number = self.b.binary_const(Binary::Sub, rank, 1);
        let exists = self.b.compare(Compare::Below, number, blocks);
        let message =
            "`cluster_map_shared_rank` is given rank {0}, but the cluster has ranks 1 to {1}";
        self.check(exists, FaultKind::Argument, "", message, &[rank, blocks]);
        self.b.emit(Op::MapShared, &[address, number], Ty::I64)
    }

    /// A thread's number in its block, or a block's in its grid, from 0.
    pub fn flat_index(&mut self, index: fn(u8) -> Special, extent: fn(u8) -> Special) -> Value {
        let mut number = self.b.special(index(2));
        for axis in [1, 0] {
            let (extent, index) = (self.b.special(extent(axis)), self.b.special(index(axis)));
            let rows = self.b.binary(Binary::Mul, number, extent);
            number = self.b.binary(Binary::Add, rows, index);
        }
        number
    }

    /// The lanes that take part in a warp operation, where a GPU requires the caller to be one.
    fn member_mask(&mut self, mask: Option<ExprId>) -> Value {
        let Some(mask) = mask else { return self.b.int(Ty::I32, 0) };
        let mask = self.scalar(mask).one();
        if self.b.known(mask) != Some(-1) {
            let named = self.names_caller(mask);
            self.check(
                named,
                FaultKind::Deadlock,
                "",
                "the mask {0} of a warp operation leaves out the thread that calls it",
                &[mask],
            );
        }
        mask
    }

    fn names_caller(&mut self, mask: Value) -> Value {
        let thread = self.flat_index(Special::ThreadIdx, Special::BlockDim);
        let own = self.b.binary(Binary::LShr, mask, thread);
        self.b.cast(Cast::Unsigned, own, Ty::I1)
    }

    /// A vote's mask and predicate. Programs also call it from lanes that the mask leaves out, which a GPU
    /// does not define. Those join in, to learn the result, with a vote that changes nothing.
    fn vote(&mut self, sync: Sync, mask: Option<ExprId>, predicate: ExprId) -> [Value; 2] {
        let (maskless, predicate) = (self.member_mask(None), self.scalar(predicate).one());
        let Some(mask) = mask else { return [maskless, predicate] };
        let mask = self.scalar(mask).one();
        if self.b.known(mask) == Some(-1) {
            return [mask, predicate];
        }
        let named = self.names_caller(mask);
        let left_out = self.b.compare_const(Compare::Eq, named, 0);
        let guests = self.b.emit(Op::Sync(Sync::Ballot), &[maskless, left_out], Ty::I32);
        let neutral = self.b.int(Ty::I1, (sync == Sync::All).into());
        [self.b.binary(Binary::Or, mask, guests), self.b.select(named, predicate, neutral)]
    }

    /// A scalar's bits, as an integer.
    fn bits_of(&mut self, id: ExprId) -> Value {
        let value = self.scalar(id).one();
        let stored = self.pack(value, &self.body.exprs[id].ty);
        self.b.cast(Cast::Bits, stored, Ty::int(self.b.ty(stored).bytes()))
    }

    fn with_bits(&mut self, bits: Value, ty: &Type) -> Value {
        let stored = self.b.cast(Cast::Bits, bits, data::stored(ty));
        self.unpack(stored, ty)
    }

    fn shuffle(
        &mut self,
        mode: Shuffle,
        mask: Option<ExprId>,
        value: ExprId,
        lane: ExprId,
        width: Option<ExprId>,
        ty: &Type,
    ) -> Value {
        let (mask, bits, lane) =
            (self.member_mask(mask), self.bits_of(value), self.scalar(lane).one());
        let warp = self.b.int(Ty::I32, WARP);
        let width = width.map_or(warp, |width| self.scalar(width).one());
        let (mode, first, last) = match mode {
            Shuffle::Index => (cuf_ir::Shuffle::Index, 1, WARP - 1),
            Shuffle::Up => (cuf_ir::Shuffle::Up, 0, 0),
            Shuffle::Down => (cuf_ir::Shuffle::Down, 0, WARP - 1),
            Shuffle::Xor => (cuf_ir::Shuffle::Xor, 0, WARP - 1),
        };
        let lane = self.b.binary_const(Binary::Sub, lane, first);
        // PTX takes the bits that number a segment, above the lane that bounds it.
        let segment = self.b.binary(Binary::Sub, warp, width);
        let segment = self.b.binary_const(Binary::Shl, segment, 8);
        let clamp = self.b.binary_const(Binary::Or, segment, last);
        let moved =
            self.b.emit(Op::Sync(Sync::Shuffle(mode)), &[mask, bits, lane, clamp], self.b.ty(bits));
        self.with_bits(moved, ty)
    }

    fn atomic(&mut self, op: Atomic, target: ExprId, operand: ExprId, ty: &Type) -> Value {
        let mut value =
            if op == Atomic::Exch { self.bits_of(operand) } else { self.scalar(operand).one() };
        let address = self.place(target).address;
        let float = self.b.ty(value).is_float();
        if op == Atomic::Sub {
            value = self.negate(value);
        }
        let op = match op {
            Atomic::Max if float => return self.atomic_extremum(Binary::FMax, address, value, ty),
            Atomic::Min if float => return self.atomic_extremum(Binary::FMin, address, value, ty),
            Atomic::Add | Atomic::Sub => cuf_ir::Atomic::Add,
            Atomic::Max => cuf_ir::Atomic::Max,
            Atomic::Min => cuf_ir::Atomic::Min,
            Atomic::Exch => cuf_ir::Atomic::Exchange,
            Atomic::And => cuf_ir::Atomic::And,
            Atomic::Or => cuf_ir::Atomic::Or,
            Atomic::Xor => cuf_ir::Atomic::Xor,
            Atomic::Inc => cuf_ir::Atomic::Inc,
            Atomic::Dec => cuf_ir::Atomic::Dec,
        };
        if float {
            value = self.pack(value, ty);
        }
        let old = self.b.emit(Op::Atomic(op), &[address, value], self.b.ty(value));
        self.with_bits(old, ty)
    }

    /// No GPU has this for reals, so it swaps until it wins or has nothing to change.
    fn atomic_extremum(&mut self, op: Binary, address: Value, value: Value, ty: &Type) -> Value {
        let word = Ty::int(data::stored(ty).bytes());
        let (attempt, swap, after) = (self.b.block(&[word]), self.b.block(&[]), self.b.block(&[]));
        let seen = self.b.emit(Op::Load(Access::Volatile), &[address], word);
        self.b.jump(attempt, &[seen]);
        let seen = self.b.enter(attempt)[0];
        let old = self.with_bits(seen, ty);
        let new = self.b.binary(op, old, value);
        let new = self.pack(new, ty);
        let new = self.b.cast(Cast::Bits, new, word);
        let unchanged = self.b.compare(Compare::Eq, new, seen);
        self.b.branch(unchanged, after, swap);
        self.b.enter(swap);
        let found =
            self.b.emit(Op::Atomic(cuf_ir::Atomic::CompareAndSwap), &[address, seen, new], word);
        let won = self.b.compare(Compare::Eq, found, seen);
        self.b.branch(won, after, Edge { to: attempt, args: vec![found] });
        self.b.enter(after);
        old
    }
}

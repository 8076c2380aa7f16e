//! A decoded module: what `decode` makes and `exec` runs.
//!
//! Invariants: every `Reg` indexes its function's registers, and every jump its code. Code lies in
//! an order where running the lowest program counter first reconverges a warp. A register's bits
//! above the width that was written mean nothing, so each reader narrows by its own type.

use std::cell::Cell;
use std::collections::HashMap;

use crate::ptx::{Bounds, Space, Type};

pub const WARP: usize = 32;

/// One register across a warp.
pub type Row = [Cell<u64>; WARP];

/// A set of a warp's lanes, one bit each.
pub type Mask = u32;

pub fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = mask.trailing_zeros() as usize;
        mask &= mask.wrapping_sub(1);
        (lane < WARP).then_some(lane)
    })
}

/// Where the other state spaces, and code, appear among generic addresses. Each is 4 GiB wide.
pub const SHARED_WINDOW: u64 = 0x1f00_0000_0000;
pub const LOCAL_WINDOW: u64 = 0x1f10_0000_0000;
pub const PARAM_WINDOW: u64 = 0x1f20_0000_0000;
pub const CODE_WINDOW: u64 = 0x1f30_0000_0000;
/// The shared memory of a cluster's first block. A window for each further rank follows.
pub const CLUSTER_WINDOW: u64 = 0x1e00_0000_0000;
/// The last of those windows, which also takes every rank that no cluster has.
pub const LAST_CLUSTER_WINDOW: u64 = CLUSTER_WINDOW + (0xff << 32);
const _: () = assert!(LAST_CLUSTER_WINDOW < SHARED_WINDOW, "the windows must not overlap");

/// Shared variables lie this far apart, so that an overrun of one never lands in the next.
pub const SHARED_STRIDE: u64 = 1 << 19;

/// The address of the shared variable with this index. Dynamic shared memory has index 0.
pub fn shared_address(index: usize) -> u64 {
    (index as u64 + 1) * SHARED_STRIDE
}

pub struct Program {
    pub functions: Vec<Function>,
    pub sites: Vec<Site>,
    /// The name and size of each shared variable.
    pub shared: Vec<(String, usize)>,
    /// The address and size of each global and constant variable.
    pub globals: HashMap<String, (u64, usize)>,
    pub target: u32,
}

/// An index into `Program::sites`.
pub type SiteId = u32;

/// A source line, or a line of the PTX itself where there is no line table.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Site {
    pub file: std::sync::Arc<str>,
    pub line: u32,
    pub inlined_at: Option<SiteId>,
}

impl Program {
    pub fn describe(&self, site: SiteId) -> String {
        let chain = std::iter::successors(Some(&self.sites[site as usize]), |site| {
            Some(&self.sites[site.inlined_at? as usize])
        });
        let lines: Vec<_> = chain.map(|site| format!("{}:{}", site.file, site.line)).collect();
        lines.join(", inlined at ")
    }
}

#[derive(Default)]
pub struct Function {
    pub name: String,
    pub is_kernel: bool,
    pub bounds: Bounds,
    /// In the launch's parameter block for a kernel, and in the stack frame for a device function.
    pub parameters: Vec<Slot>,
    pub results: Vec<Slot>,
    pub frame_bytes: usize,
    pub frame_align: usize,
    /// The value that each register starts with. Constants are registers that nothing writes.
    pub registers: Vec<u64>,
    pub code: Vec<Instruction>,
    /// The shared variables that it and its callees name.
    pub shared: Vec<usize>,
    pub static_shared_bytes: usize,
    /// The stack that its deepest chain of calls needs, recursion and `alloca` aside.
    pub static_stack_bytes: usize,
}

impl Function {
    pub fn parameter_bytes(&self) -> usize {
        self.parameters.last().map_or(0, |last| last.offset + last.bytes)
    }

    /// The most stack that one call takes: its frame, padding, and the return address.
    pub fn call_bytes(&self) -> usize {
        self.frame_bytes + self.frame_align + 8
    }
}

#[derive(Clone, Copy)]
pub struct Slot {
    pub offset: usize,
    pub bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reg(pub u32);

impl Reg {
    pub const ZERO: Reg = Reg(0);
    /// The local address of the stack frame.
    pub const FRAME: Reg = Reg(1);
    /// The first local address beyond the stack.
    pub const STACK: Reg = Reg(2);
    pub const CARRY: Reg = Reg(3);
    /// Takes the results that nothing wants.
    pub const SINK: Reg = Reg(4);
    pub const RESERVED: usize = 5;
}

pub struct Instruction {
    pub op: Op,
    /// A predicate, and the value for which a lane takes part.
    pub guard: Option<(Reg, bool)>,
    pub site: SiteId,
    /// False for the extra steps into which one PTX instruction decodes.
    pub counted: bool,
}

pub enum Op {
    Compute {
        alu: Alu,
        to: Reg,
        from: [Reg; 4],
    },
    Special {
        to: Reg,
        which: Special,
    },
    /// Loads a kernel parameter whose place is known.
    Parameter {
        to: Reg,
        ty: Type,
        offset: usize,
    },
    Load(Access),
    Store(Access),
    Atomic(Box<Atomic>),
    Fence(Scope),
    Jump(usize),
    JumpTable {
        index: Reg,
        targets: Vec<usize>,
    },
    /// The one way back to a loop's head, where spinning lanes give way to others.
    Repeat(usize),
    Call(Box<Call>),
    Return,
    Exit,
    Trap,
    Sleep(Reg),
    Alloca {
        to: Reg,
        bytes: Reg,
        align: u64,
    },
    Barrier(Barrier),
    /// Arrives at the barrier of the whole cluster, and waits.
    ClusterBarrier,
    Collective(Box<Collective>),
}

type AluFn = dyn Fn(&Row, [&Row; 4], Mask) + Send + Sync;

/// A pure function of up to four registers, applied in each lane.
pub struct Alu {
    pub run: Box<AluFn>,
    /// Whether it only moves, masks or selects bits, so that unset bytes can be followed through it.
    pub moves_bits: bool,
    /// For a left shift, its width in bytes. Padding is shifted only to pack it into a wider word,
    /// so a shift of a wholly unset word is a multiplication that the compiler has made cheaper.
    pub scales_bytes: Option<usize>,
}

impl Alu {
    pub fn new(f: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static) -> Alu {
        let run = move |to: &Row, [a, b, c, d]: [&Row; 4], mask| {
            let lane = |i: usize| f([a[i].get(), b[i].get(), c[i].get(), d[i].get()]);
            if mask == Mask::MAX {
                // `to` may be a source, and only a separate buffer lets the loop vectorize.
                let mut results = [0; WARP];
                results.iter_mut().enumerate().for_each(|(i, result)| *result = lane(i));
                to.iter().zip(results).for_each(|(to, result)| to.set(result));
            } else {
                lanes(mask).for_each(|i| to[i].set(lane(i)));
            }
        };
        Alu { run: Box::new(run), moves_bits: false, scales_bytes: None }
    }

    pub fn bitwise(f: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static) -> Alu {
        Alu { moves_bits: true, ..Alu::new(f) }
    }
}

/// A special register. Those with a number are one axis of three.
#[derive(Clone, Copy)]
pub enum Special {
    Thread(usize),
    BlockExtent(usize),
    Block(usize),
    GridExtent(usize),
    Cluster(usize),
    Clusters(usize),
    BlockInCluster(usize),
    ClusterExtent(usize),
    RankInCluster,
    ClusterSize,
    Lane,
    Warp,
    /// The lanes below, at and above this one that are in the mask.
    LaneMask([bool; 3]),
    ActiveMask,
    Multiprocessor,
    Multiprocessors,
    Clock {
        shift: u32,
    },
    DynamicSharedBytes,
    TotalSharedBytes,
    /// The address of a cooperative launch's barrier.
    Workspace {
        shift: u32,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Block,
    Device,
}

pub struct Access {
    pub space: Space,
    pub base: Reg,
    pub offset: i64,
    pub ty: Type,
    /// One register for each element of the vector.
    pub values: Vec<Reg>,
    /// Volatile, relaxed, acquiring or releasing.
    pub strong: bool,
}

pub struct Atomic {
    /// Its one value receives what memory held.
    pub access: Access,
    pub operands: [Reg; 2],
    pub kind: AtomicKind,
    /// The new contents, from the old and the two operands.
    pub update: Box<dyn Fn(u64, u64, u64) -> u64 + Send + Sync>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AtomicKind {
    Add,
    Exchange,
    CompareAndSwap,
    Other,
}

pub struct Call {
    pub callee: Callee,
    /// Places in the caller's frame.
    pub arguments: Vec<Slot>,
    pub results: Vec<Slot>,
}

#[derive(Clone, Copy)]
pub enum Callee {
    Direct(usize),
    Indirect(Reg),
    System(SystemCall),
}

#[derive(Clone, Copy)]
pub enum SystemCall {
    Malloc,
    Free,
    Printf,
    Assert,
}

#[derive(Clone, Copy)]
pub struct Barrier {
    pub id: Reg,
    /// How many threads it waits for, if not the whole block.
    pub threads: Option<Reg>,
    /// Whether all threads promise to meet at the same instruction.
    pub aligned: bool,
    pub waits: bool,
    pub to: Reg,
    pub predicate: Reg,
    pub tally: Tally,
}

#[derive(Clone, Copy)]
pub enum Tally {
    Count,
    All,
    Any,
}

/// An operation that a set of a warp's lanes does together.
pub struct Collective {
    /// Lanes meet only at instructions that are spelled alike.
    pub opcode: String,
    pub members: Reg,
    pub from: [Reg; 3],
    pub to: [Reg; 2],
    pub kind: CollectiveKind,
}

#[derive(Clone, Copy)]
pub enum CollectiveKind {
    Sync,
    Shuffle(Shuffle),
    Ballot,
    All,
    Any,
    Uniform,
    MatchAny(Type),
    MatchAll(Type),
    Reduce(Type, fn(i64, i64) -> i64),
}

#[derive(Clone, Copy)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

//! Functions: values in an arena, and blocks with parameters.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

use crate::{Behavior, HostHeader, Loc, Op, Symbol, Ty};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $field:ident, $data:ty) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub(crate) u32);

        impl $name {
            /// Its place in its function, for side tables.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Index<$name> for Function {
            type Output = $data;
            fn index(&self, id: $name) -> &$data {
                &self.$field[id.index()]
            }
        }

        impl IndexMut<$name> for Function {
            fn index_mut(&mut self, id: $name) -> &mut $data {
                &mut self.$field[id.index()]
            }
        }
    };
}

id!(/** An instruction of one function, and its result. */ Value, insts, Inst);
id!(/** A basic block of one function. */ Block, blocks, BlockData);
id!(/** Memory of fixed size that is private to one call of a function. */ Slot, slots, Layout);

impl Block {
    /// Where a function starts. Nothing jumps to it.
    pub const ENTRY: Block = Block(0);
}

/// A kernel, a device procedure or a host procedure.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Function {
    /// What callers know of it.
    pub header: Header,
    /// Its values. Not all of them are in a block.
    pub insts: Vec<Inst>,
    /// Its blocks.
    pub blocks: Vec<BlockData>,
    /// Its slots.
    pub slots: Vec<Layout>,
}

/// A function without its body.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Header {
    /// Its name in the program.
    pub symbol: Symbol,
    /// Its name in messages.
    pub name: String,
    /// Where it starts.
    pub loc: Loc,
    /// Its parameters. In a device procedure, the first is how much of the stack budget is used.
    pub params: Vec<Ty>,
    /// Its result.
    pub result: Ty,
    /// Its interface, as text that a caller's idea of it must equal.
    pub prototype: String,
    /// Whether it is a slow path that should stay a call.
    pub no_inline: bool,
    /// How to launch it, if it is a kernel.
    pub kernel: Option<KernelAbi>,
    /// How to call and link it, if it is host code.
    pub host: Option<HostHeader>,
}

impl Header {
    /// Whether it is a kernel's twin for the CPU.
    pub fn is_twin(&self) -> bool {
        self.kernel.as_ref().is_some_and(|abi| abi.is_twin)
    }
}

/// The parameters and limits of a kernel. `CufHeader` says what parameters an argument becomes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct KernelAbi {
    /// For each parameter that is the address of a copy in the packed parameters, that copy.
    pub by_value: Vec<Option<Layout>>,
    /// For each Fortran argument, its first parameter.
    pub arguments: Vec<u32>,
    /// Each parameter that is a stride in dimension 1, and its value when elements are adjacent.
    pub unit_strides: Vec<(u32, i64)>,
    /// For each of those of an optional argument, its address. Where that is null, any stride will do.
    pub optional_strides: BTreeMap<u32, u32>,
    /// The parameters whose memory it may also reach in another way.
    pub overlapping: Vec<u32>,
    /// The parameters that are addresses of descriptors, which are only lent, and their names.
    pub descriptors: Vec<(u32, String)>,
    /// The operands of `launch_bounds`.
    pub launch_bounds: Vec<u32>,
    /// The operands of `cluster_dims`.
    pub cluster: Option<[u32; 3]>,
    /// Whether all its blocks must be resident at once.
    pub cooperative: bool,
    /// Whether it is only for the CPU, which runs it in the place of the kernel that it is `twin_of`. Each
    /// of its blocks is one whole vector, whose threads run in step.
    pub is_twin: bool,
    /// Whether it is only ever launched as one block, which does too little for a proved version to pay.
    pub has_one_block: bool,
}

/// A size and an alignment, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Layout {
    /// A multiple of `align`.
    pub size: u64,
    /// A power of two.
    pub align: u64,
}

impl Layout {
    /// That of a value.
    pub fn of(ty: Ty) -> Layout {
        Layout { size: ty.bytes(), align: ty.bytes() }
    }

    /// Finds it a place at or after `*end`, and moves `*end` past that.
    pub fn place(self, end: &mut u64) -> u64 {
        let start = end.next_multiple_of(self.align);
        *end = start + self.size;
        start
    }
}

/// An instruction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inst {
    /// What it does.
    pub op: Op,
    /// Its operands.
    pub args: Vec<Value>,
    /// The type of its result.
    pub ty: Ty,
    /// The statement that it comes from.
    pub loc: Loc,
}

/// A basic block.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BlockData {
    /// The values that each edge into it supplies.
    pub params: Vec<Value>,
    /// Its instructions.
    pub insts: Vec<Value>,
    /// Where control goes next.
    pub exit: Exit,
    /// The statement that `exit` comes from.
    pub loc: Loc,
}

/// How a block ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Exit {
    /// Always takes this edge.
    Jump(Edge),
    /// Takes the first edge if the condition holds, else the second.
    Branch(Value, [Edge; 2]),
    /// Leaves the function.
    Return(Option<Value>),
}

impl Default for Exit {
    fn default() -> Self {
        Exit::Return(None)
    }
}

/// A jump, with a value for each parameter of its target.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Edge {
    /// Where it goes.
    pub to: Block,
    /// What it brings.
    pub args: Vec<Value>,
}

impl From<Block> for Edge {
    fn from(to: Block) -> Self {
        Edge { to, args: Vec::new() }
    }
}

impl Exit {
    /// The edges that it may take.
    pub fn edges(&self) -> &[Edge] {
        match self {
            Exit::Jump(edge) => std::slice::from_ref(edge),
            Exit::Branch(_, edges) => edges,
            Exit::Return(_) => &[],
        }
    }

    pub(crate) fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Exit::Jump(edge) => std::slice::from_mut(edge),
            Exit::Branch(_, edges) => edges,
            Exit::Return(_) => &mut [],
        }
    }

    /// Its condition or its result.
    pub fn operand(&self) -> Option<Value> {
        match self {
            Exit::Jump(_) => None,
            Exit::Branch(condition, _) => Some(*condition),
            Exit::Return(value) => *value,
        }
    }

    /// Every value that it uses.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        let args = self.edges().iter().flat_map(|edge| edge.args.iter().copied());
        self.operand().into_iter().chain(args)
    }
}

impl Function {
    /// Its blocks, reachable or not.
    pub fn block_ids(&self) -> impl Iterator<Item = Block> + use<> {
        (0..self.blocks.len() as u32).map(Block)
    }

    /// Its values, whether in a block or not.
    pub fn values(&self) -> impl Iterator<Item = Value> + use<> {
        (0..self.insts.len() as u32).map(Value)
    }

    /// The instructions in its blocks.
    pub fn code(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.insts).map(|&value| &self[value])
    }

    /// The same as values, for a pass that changes them.
    pub(crate) fn placed(&self) -> Vec<Value> {
        self.blocks.iter().flat_map(|block| &block.insts).copied().collect()
    }

    /// Its `Op::Guard`s.
    pub fn guards(&self) -> impl Iterator<Item = &Inst> {
        self.code().filter(|inst| matches!(inst.op, Op::Guard(_)))
    }

    /// Every value that a block uses.
    pub fn uses(&self, block: Block) -> impl Iterator<Item = Value> {
        let args = self[block].insts.iter().flat_map(|&value| self[value].args.iter().copied());
        args.chain(self[block].exit.uses())
    }

    /// The block that defines each value.
    pub fn homes(&self) -> Vec<Option<Block>> {
        let mut homes = vec![None; self.insts.len()];
        for block in self.block_ids() {
            for value in self[block].params.iter().chain(&self[block].insts) {
                homes[value.index()] = Some(block);
            }
        }
        homes
    }

    /// For each block parameter, the values that edges bring to it.
    pub fn sources(&self) -> Vec<Vec<Value>> {
        let mut sources = vec![Vec::new(); self.insts.len()];
        for edge in self.blocks.iter().flat_map(|block| block.exit.edges()) {
            for (param, &arg) in self[edge.to].params.iter().zip(&edge.args) {
                sources[param.index()].push(arg);
            }
        }
        sources
    }

    /// The bits of a constant, sign-extended.
    pub fn constant(&self, value: Value) -> Option<i64> {
        match self[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// The operands of `value`, if it is `op` with a constant second one.
    pub(crate) fn with_constant(&self, value: Value, op: &Op) -> Option<(Value, i64)> {
        let inst = &self[value];
        (inst.op == *op).then(|| Some((inst.args[0], self.constant(inst.args[1])?)))?
    }

    /// What an address is a constant number of bytes beyond, and how many, unless the distance is negative or varies.
    pub(crate) fn fixed_address(&self, address: Value) -> Option<(Value, u64)> {
        match &self[address] {
            Inst { op: Op::Offset, args, .. } => {
                Some((args[0], self.constant(args[1])?.try_into().ok()?))
            }
            _ => Some((address, 0)),
        }
    }

    /// Whether a block has a call that never returns, so that its exit is never taken.
    pub fn ends_process(&self, block: Block) -> bool {
        self[block].insts.iter().any(
            |&value| matches!(&self[value].op, Op::Invoke(abi) if abi.behavior == Behavior::Exits),
        )
    }

    /// The size of all its slots together.
    pub fn slot_bytes(&self) -> u64 {
        self.slots.iter().fold(0, |sum: u64, slot| sum.saturating_add(slot.size))
    }

    /// Makes a value, without putting it in a block.
    pub(crate) fn add(&mut self, op: Op, args: &[Value], ty: Ty, loc: Loc) -> Value {
        self.insts.push(Inst { op, args: args.to_vec(), ty, loc });
        Value(self.insts.len() as u32 - 1)
    }

    pub(crate) fn add_block(&mut self, params: &[Ty]) -> Block {
        let params =
            params.iter().map(|&ty| self.add(Op::BlockParam, &[], ty, Loc::NONE)).collect();
        self.blocks.push(BlockData { params, ..BlockData::default() });
        Block(self.blocks.len() as u32 - 1)
    }

    /// Changes every use of a value to `replacement(value)`.
    pub(crate) fn replace_uses(&mut self, replacement: impl Fn(Value) -> Value) {
        let replace = |value: &mut Value| *value = replacement(*value);
        self.insts.iter_mut().flat_map(|inst| &mut inst.args).for_each(replace);
        for block in &mut self.blocks {
            if let Exit::Branch(value, _) | Exit::Return(Some(value)) = &mut block.exit {
                replace(value);
            }
            block.exit.edges_mut().iter_mut().flat_map(|edge| &mut edge.args).for_each(replace);
        }
    }
}

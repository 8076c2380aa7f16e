//! Appends instructions to a function, folding those whose result is already known.

use std::collections::HashMap;
use std::sync::Arc;

use crate::*;

/// Builds one function, a block at a time.
pub struct Builder {
    func: Function,
    block: Block,
    floating: HashMap<(Op, Ty), Value>,
    /// The line that new instructions come from.
    pub loc: Loc,
}

impl Builder {
    /// Starts a function, in its entry block.
    pub fn new(header: Header) -> Builder {
        let loc = header.loc;
        let mut func =
            Function { header, insts: Vec::new(), blocks: Vec::new(), slots: Vec::new() };
        let block = func.add_block(&[]);
        Builder { func, block, floating: HashMap::new(), loc }
    }

    /// The function so far.
    pub fn func(&self) -> &Function {
        &self.func
    }

    /// Its header, to which parameters may still be added.
    pub fn header_mut(&mut self) -> &mut Header {
        &mut self.func.header
    }

    /// The function.
    pub fn finish(self) -> Function {
        self.func
    }

    /// The type of a value.
    pub fn ty(&self, value: Value) -> Ty {
        self.func[value].ty
    }

    /// The bits of a constant, sign-extended.
    pub fn known(&self, value: Value) -> Option<i64> {
        self.func.constant(value)
    }

    /// Appends an instruction, unless it folds to a value that exists.
    pub fn emit(&mut self, op: Op, args: &[Value], ty: Ty) -> Value {
        if op.is_floating() {
            let func = &mut self.func;
            let entry = self.floating.entry((op.clone(), ty));
            return *entry.or_insert_with(|| func.add(op, &[], ty, Loc::NONE));
        }
        if let Some(value) = self.fold(&op, args, ty) {
            return value;
        }
        let value = self.func.add(op, args, ty, self.loc);
        self.func[self.block].insts.push(value);
        value
    }

    /// An integer constant, or the bits of any other.
    pub fn int(&mut self, ty: Ty, value: i64) -> Value {
        self.emit(Op::Const(ty.wrap(value)), &[], ty)
    }

    /// An `I64` constant.
    pub fn long(&mut self, value: i64) -> Value {
        self.int(Ty::I64, value)
    }

    /// An `I1` constant.
    pub fn flag(&mut self, value: bool) -> Value {
        self.int(Ty::I1, value.into())
    }

    /// An `F32` or `F64` constant.
    pub fn float(&mut self, ty: Ty, value: f64) -> Value {
        match ty {
            Ty::F32 => self.int(ty, (value as f32).to_bits().into()),
            _ => self.int(ty, value.to_bits() as i64),
        }
    }

    /// A parameter of the function.
    pub fn param(&mut self, index: u32) -> Value {
        self.emit(Op::Param(index), &[], self.func.header.params[index as usize])
    }

    /// Something that the launch gives every thread.
    pub fn special(&mut self, special: Special) -> Value {
        self.emit(Op::Special(special), &[], special.ty())
    }

    /// The address of a new slot.
    pub fn slot(&mut self, layout: Layout) -> Value {
        self.func.slots.push(layout);
        self.emit(Op::Slot(Slot(self.func.slots.len() as u32 - 1)), &[], Ty::Ptr)
    }

    /// `op a`.
    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        self.emit(Op::Unary(op), &[a], self.ty(a))
    }

    /// `a op b`.
    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.emit(Op::Binary(op), &[a, b], self.ty(a))
    }

    /// `a op b`, for a constant `b`.
    pub fn binary_const(&mut self, op: Binary, a: Value, b: i64) -> Value {
        let b = self.int(self.ty(a), b);
        self.binary(op, a, b)
    }

    /// `a op b`.
    pub fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        self.emit(Op::Compare(op), &[a, b], Ty::I1)
    }

    /// `a op b`, for the constant with the bits `b`.
    pub fn compare_const(&mut self, op: Compare, a: Value, b: i64) -> Value {
        let b = self.int(self.ty(a), b);
        self.compare(op, a, b)
    }

    /// Every bit of `a`, inverted.
    pub fn not(&mut self, a: Value) -> Value {
        self.binary_const(Binary::Xor, a, -1)
    }

    /// `a` as another type, or as it is if it has that type.
    pub fn cast(&mut self, op: Cast, a: Value, ty: Ty) -> Value {
        self.emit(Op::Cast(op), &[a], ty)
    }

    /// `a` if the condition holds, else `b`.
    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.emit(Op::Select, &[condition, a, b], self.ty(a))
    }

    /// The address `bytes` further on.
    pub fn offset(&mut self, address: Value, bytes: Value) -> Value {
        self.emit(Op::Offset, &[address, bytes], Ty::Ptr)
    }

    /// The address a constant `bytes` further on.
    pub fn field(&mut self, address: Value, bytes: u64) -> Value {
        let bytes = self.long(bytes as i64);
        self.offset(address, bytes)
    }

    /// A plain load.
    pub fn load(&mut self, address: Value, ty: Ty) -> Value {
        self.emit(Op::Load(Access::Plain), &[address], ty)
    }

    /// A plain store.
    pub fn store(&mut self, address: Value, value: Value) {
        self.emit(Op::Store(Access::Plain), &[address, value], Ty::Void);
    }

    /// Faults unless `ok`. The values are integers of any width.
    pub fn check(&mut self, ok: Value, site: Arc<Site>, values: &[Value]) {
        let mut args = vec![ok];
        args.extend(values.iter().map(|&value| self.cast(Cast::Signed, value, Ty::I64)));
        self.emit(Op::Check(site), &args, Ty::Void);
    }

    /// A new block, with parameters of these types.
    pub fn block(&mut self, params: &[Ty]) -> Block {
        self.func.add_block(params)
    }

    /// The block that is being written.
    pub fn current(&self) -> Block {
        self.block
    }

    /// Goes on in `block`, and gives its parameters.
    pub fn enter(&mut self, block: Block) -> Vec<Value> {
        self.block = block;
        self.func[block].params.clone()
    }

    /// Ends the current block. What follows is unreachable until the next `enter`.
    pub fn exit(&mut self, exit: Exit) {
        self.func[self.block].exit = exit;
        self.func[self.block].loc = self.loc;
        self.block = self.func.add_block(&[]);
    }

    /// Ends the current block with a jump.
    pub fn jump(&mut self, to: Block, args: &[Value]) {
        self.exit(Exit::Jump(Edge { to, args: args.to_vec() }));
    }

    /// Ends the current block with a branch.
    pub fn branch(&mut self, condition: Value, then: impl Into<Edge>, otherwise: impl Into<Edge>) {
        self.exit(Exit::Branch(condition, [then.into(), otherwise.into()]));
    }
}

//! Decodes branches, calls, barriers, fences and the operations that a warp does together.

use super::Symbol;
use super::body::{Body, Name, Result};
use super::opcode::Opcode;
use crate::program::{
    Barrier, Call, Callee, Collective, CollectiveKind, Op, Reg, Scope, Shuffle, Slot, Special,
    SystemCall, Tally,
};
use crate::ptx::{Operand, Type};

pub fn scope(opcode: &mut Opcode) -> Scope {
    match opcode.one_of(&["cta", "cluster", "gl", "gpu", "sys"]) {
        Some("cta") => Scope::Block,
        _ => Scope::Device,
    }
}

impl<'t> Body<'_, 't> {
    pub fn control(&mut self, opcode: &mut Opcode, operands: &[Operand<'t>]) -> Result<()> {
        opcode.flag("uni");
        let op = match (opcode.name, operands) {
            ("bra", [Operand::Name(label)]) => Op::Jump(self.label(label)?),
            ("brx", [index, Operand::Name(table)]) if opcode.flag("idx") => {
                let Name::Labels(targets) = self.resolve(table)? else {
                    return Err(format!("`{table}` is not a list of branch targets"));
                };
                Op::JumpTable { index: self.source(index, Type::U32)?, targets }
            }
            ("ret", []) => Op::Return,
            ("exit", []) => Op::Exit,
            ("trap" | "brkpt", []) => Op::Trap,
            ("nanosleep", [time]) => Op::Sleep(self.source(time, Type::U32)?),
            ("activemask", [to]) => {
                Op::Special { to: self.destination(to)?, which: Special::ActiveMask }
            }
            ("membar" | "fence", []) => {
                opcode.one_of(&["sc", "acq_rel", "acquire", "release"]);
                Op::Fence(scope(opcode))
            }
            ("prefetch" | "prefetchu", [_]) => {
                opcode.space();
                opcode.one_of(&["L1", "L2", "L2::evict_last", "L2::evict_normal"]);
                return Ok(());
            }
            _ => return opcode.unsupported(),
        };
        self.emit(op);
        Ok(())
    }

    pub fn call(&mut self, opcode: &mut Opcode, operands: &[Operand<'t>]) -> Result<()> {
        opcode.flag("uni");
        let (results, rest) = match operands {
            [Operand::List(results), rest @ ..] => (self.slots(results)?, rest),
            _ => (Vec::new(), operands),
        };
        let (name, arguments) = match rest {
            [Operand::Name(name), Operand::List(arguments), ..] => (name, self.slots(arguments)?),
            [Operand::Name(name), ..] => (name, Vec::new()),
            _ => return Err("expected a function".into()),
        };
        let callee = match (self.resolve(name), *name, arguments.len()) {
            (Ok(Name::Symbol(Symbol::Function(index))), ..) => Callee::Direct(index),
            (Ok(Name::Register(address)), ..) => Callee::Indirect(address),
            (_, "malloc", 1) => Callee::System(SystemCall::Malloc),
            (_, "free", 1) => Callee::System(SystemCall::Free),
            (_, "vprintf", 2) => Callee::System(SystemCall::Printf),
            (_, "__assertfail", 5) => Callee::System(SystemCall::Assert),
            _ => return Err(format!("function `{name}` is not defined")),
        };
        self.emit(Op::Call(Box::new(Call { callee, arguments, results })));
        Ok(())
    }

    fn slots(&mut self, operands: &[Operand<'t>]) -> Result<Vec<Slot>> {
        let slot = |operand: &Operand<'t>| match operand {
            Operand::Name(name) => match self.resolve(name)? {
                Name::Frame(slot) => Ok(slot),
                _ => Err(format!("the simulator passes only `.param` variables, and not `{name}`")),
            },
            _ => Err("the simulator passes only `.param` variables".into()),
        };
        operands.iter().map(slot).collect()
    }

    pub fn barrier(&mut self, opcode: &mut Opcode, mut operands: &[Operand<'t>]) -> Result<()> {
        if opcode.flag("cluster") {
            opcode.flag("aligned");
            opcode.one_of(&["release", "acquire"]);
            match opcode.one_of(&["arrive", "wait"]) {
                // A thread counts as having arrived only once it waits.
                Some("arrive") => {}
                Some(_) => self.emit(Op::ClusterBarrier),
                None => return opcode.unsupported(),
            }
            return Ok(());
        }
        opcode.flag("cta");
        let aligned = opcode.flag("aligned") || opcode.name == "bar";
        let (mut to, mut predicate, mut tally) = (Reg::SINK, Reg::ZERO, Tally::Count);
        let kind = opcode.one_of(&["sync", "arrive", "red"]);
        if let (Some("red"), [first, middle @ .., last]) = (kind, operands) {
            to = self.destination(first)?;
            predicate = self.source(last, Type::PRED)?;
            operands = middle;
            tally = match opcode.one_of(&["popc", "and", "or"]) {
                Some("popc") => Tally::Count,
                Some("and") => Tally::All,
                Some(_) => Tally::Any,
                None => return opcode.unsupported(),
            };
        }
        let (id, threads) = match (kind, operands) {
            (Some("sync" | "red"), [id]) => (id, None),
            (Some(_), [id, threads]) => (id, Some(self.source(threads, Type::U32)?)),
            _ => return opcode.unsupported(),
        };
        let (id, waits) = (self.source(id, Type::U32)?, kind != Some("arrive"));
        self.emit(Op::Barrier(Barrier { id, threads, aligned, waits, to, predicate, tally }));
        Ok(())
    }

    pub fn collective(&mut self, opcode: &mut Opcode, operands: &[Operand<'t>]) -> Result<()> {
        use CollectiveKind as Kind;
        let ty = opcode.types.first().copied().unwrap_or(Type::U32);
        if !opcode.flag("sync") || ty.is_float() {
            return opcode.unsupported();
        }
        let kind = match (opcode.name, opcode.take(Some), operands.len()) {
            ("bar", None, 1) => Kind::Sync,
            ("shfl", Some("up"), 5) => Kind::Shuffle(Shuffle::Up),
            ("shfl", Some("down"), 5) => Kind::Shuffle(Shuffle::Down),
            ("shfl", Some("bfly"), 5) => Kind::Shuffle(Shuffle::Butterfly),
            ("shfl", Some("idx"), 5) => Kind::Shuffle(Shuffle::Index),
            ("vote", Some("ballot"), 3) => Kind::Ballot,
            ("vote", Some("all"), 3) => Kind::All,
            ("vote", Some("any"), 3) => Kind::Any,
            ("vote", Some("uni"), 3) => Kind::Uniform,
            ("match", Some("any"), 3) => Kind::MatchAny(ty),
            ("match", Some("all"), 3) => Kind::MatchAll(ty),
            ("redux", Some("add"), 3) => Kind::Reduce(ty, i64::wrapping_add),
            ("redux", Some("min"), 3) => Kind::Reduce(ty, i64::min),
            ("redux", Some("max"), 3) => Kind::Reduce(ty, i64::max),
            ("redux", Some("and"), 3) => Kind::Reduce(ty, |a, b| a & b),
            ("redux", Some("or"), 3) => Kind::Reduce(ty, |a, b| a | b),
            ("redux", Some("xor"), 3) => Kind::Reduce(ty, |a, b| a ^ b),
            _ => return opcode.unsupported(),
        };
        let members = self.source(&operands[operands.len() - 1], Type::U32)?;
        let (mut to, mut from) = ([Reg::SINK; 2], [Reg::ZERO; 3]);
        if let [first, sources @ .., _] = operands {
            to = self.destinations(first)?;
            for (register, operand) in from.iter_mut().zip(sources) {
                *register = self.source(operand, ty)?;
            }
        }
        let opcode = opcode.text.into();
        self.emit(Op::Collective(Box::new(Collective { opcode, members, from, to, kind })));
        Ok(())
    }
}

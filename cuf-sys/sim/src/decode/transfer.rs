//! Decodes moves, loads, stores, atomics and conversions between address spaces.

use super::body::{Body, Name, Result};
use super::control::scope;
use super::opcode::Opcode;
use super::{Symbol, float, integer};
use crate::program::{
    Access, Alu, Atomic, AtomicKind, CLUSTER_WINDOW, LAST_CLUSTER_WINDOW, LOCAL_WINDOW, Op,
    PARAM_WINDOW, Reg, SHARED_WINDOW,
};
use crate::ptx::{Number, Operand, Space, Type};
use crate::softfloat::{Format, Rounding};

impl<'t> Body<'_, 't> {
    pub fn mov(&mut self, opcode: &mut Opcode, operands: &[Operand<'t>]) -> Result<()> {
        let [ty] = opcode.types()?;
        let width = 8 * ty.bytes();
        let part = |parts: &[Operand]| match parts.len() {
            1 | 2 | 4 => Ok((width / parts.len(), u64::MAX >> (64 - width / parts.len()))),
            _ => opcode.unsupported(),
        };
        match operands {
            [Operand::List(parts), whole] => {
                let ((bits, mask), whole) = (part(parts)?, self.source(whole, ty)?);
                for (index, part) in parts.iter().enumerate() {
                    let to = self.destination(part)?;
                    self.compute(
                        Alu::bitwise(move |[a, ..]| a >> (index * bits) & mask),
                        to,
                        &[whole],
                    );
                }
            }
            [whole, Operand::List(parts)] => {
                let ((bits, mask), to) = (part(parts)?, self.destination(whole)?);
                let element = Type { bits: bits as u32, ..ty };
                let from: Result<Vec<_>> = parts.iter().map(|p| self.source(p, element)).collect();
                let shifts: [usize; 4] = std::array::from_fn(|index| index * bits % 64);
                let pack = move |parts: [u64; 4]| {
                    parts
                        .iter()
                        .zip(shifts)
                        .fold(0, |all, (part, shift)| all | (part & mask) << shift)
                };
                self.compute(Alu::bitwise(pack), to, &from?);
            }
            _ => self.simple(operands, &[ty], Alu::bitwise(|[a, ..]| a))?,
        }
        Ok(())
    }

    pub fn load_or_store(&mut self, opcode: &mut Opcode, operands: &[Operand<'t>]) -> Result<()> {
        let is_store = opcode.name == "st";
        let (address, values) = match operands {
            [address, values] | [address, values, _] if is_store => (address, values),
            [values, address] | [values, address, _] => (address, values),
            _ => return opcode.unsupported(),
        };
        let values = match values {
            Operand::List(values) => values,
            value => std::slice::from_ref(value),
        };
        let length = opcode.take(|text| text.strip_prefix('v')?.parse().ok()).unwrap_or(1usize);
        let mut access = self.access(opcode, address)?;
        if values.len() != length || !length.is_power_of_two() || length * access.ty.bytes() > 32 {
            return Err("the vector has the wrong length".into());
        }
        for value in values {
            let register =
                if is_store { self.source(value, access.ty) } else { self.destination(value) };
            access.values.push(register?);
        }
        let bytes = access.ty.bytes();
        let known = usize::try_from(access.offset).ok().filter(|offset| {
            (access.space, access.base) == (Space::Param, Reg::ZERO)
                && offset % (length * bytes) == 0
                && offset + length * bytes <= self.function.parameter_bytes()
        });
        match known {
            _ if is_store => self.emit(Op::Store(access)),
            Some(offset) => {
                for (index, &to) in access.values.iter().enumerate() {
                    self.emit(Op::Parameter { to, ty: access.ty, offset: offset + index * bytes });
                }
            }
            None => self.emit(Op::Load(access)),
        }
        Ok(())
    }

    pub fn atomic(&mut self, opcode: &mut Opcode, operands: &[Operand<'t>]) -> Result<()> {
        let (to, address, sources) = match (opcode.name, operands) {
            ("atom", [to, address, sources @ ..]) => (self.destination(to)?, address, sources),
            ("red", [address, sources @ ..]) => (Reg::SINK, address, sources),
            _ => return opcode.unsupported(),
        };
        let [ty] = opcode.types()?;
        let access = Access { values: vec![to], strong: true, ..self.access(opcode, address)? };
        opcode.flag("noftz");
        let name = opcode.take(Some).unwrap_or_default();
        let order = integer::order(ty);
        let update: Box<dyn Fn(u64, u64, u64) -> u64 + Send + Sync> = match name {
            "add" if ty.is_float() => {
                let format = Format::of(ty);
                // Of all the atomic sums, only a single-precision one in global memory flushes.
                let flush = ty.bits == 32 && access.space != Space::Shared;
                let flush = move |bits| if flush { format.flush(bits) } else { bits };
                let add = float::elementwise(ty, move |[a, b, ..]| {
                    let [a, b] = [a, b].map(|bits| format.value(flush(bits)));
                    flush(format.multiply_add(a, 1.0, b, Rounding::Nearest))
                });
                Box::new(move |old, a, _| add([old, a, 0, 0]))
            }
            _ if ty.is_float() => return opcode.unsupported(),
            "add" => Box::new(|old, a, _| old.wrapping_add(a)),
            "and" => Box::new(|old, a, _| old & a),
            "or" => Box::new(|old, a, _| old | a),
            "xor" => Box::new(|old, a, _| old ^ a),
            "exch" => Box::new(|_, a, _| a),
            "cas" => Box::new(move |old, a, b| if order(old) == order(a) { b } else { old }),
            "min" => Box::new(move |old, a, _| if order(a) < order(old) { a } else { old }),
            "max" => Box::new(move |old, a, _| if order(a) > order(old) { a } else { old }),
            "inc" => Box::new(move |old, a, _| if order(old) >= order(a) { 0 } else { old + 1 }),
            "dec" => Box::new(
                move |old, a, _| if old == 0 || order(old) > order(a) { a } else { old - 1 },
            ),
            _ => return opcode.unsupported(),
        };
        let kind = match name {
            "add" => AtomicKind::Add,
            "exch" => AtomicKind::Exchange,
            "cas" => AtomicKind::CompareAndSwap,
            _ => AtomicKind::Other,
        };
        let operands = match (kind == AtomicKind::CompareAndSwap, sources) {
            (true, [a, b]) => [self.source(a, ty)?, self.source(b, ty)?],
            (false, [a]) => [self.source(a, ty)?, Reg::ZERO],
            _ => return opcode.unsupported(),
        };
        self.emit(Op::Atomic(Box::new(Atomic { access, operands, kind, update })));
        Ok(())
    }

    /// Decodes all of a memory operation but its values, and emits the fence that a release implies.
    fn access(&mut self, opcode: &mut Opcode, address: &Operand<'t>) -> Result<Access> {
        let [ty] = opcode.types()?;
        let order = opcode.one_of(&["volatile", "relaxed", "acquire", "release", "acq_rel"]);
        let scope = scope(opcode);
        if matches!(order, Some("release" | "acq_rel")) {
            self.emit(Op::Fence(scope));
        }
        let hints = ["weak", "mmio", "nc", "ca", "cg", "cs", "lu", "cv", "wb", "wt"];
        let is_hint = |text: &str| {
            hints.contains(&text) || text.starts_with("L1::") || text.starts_with("L2::")
        };
        while opcode.take(|text| is_hint(text).then_some(())).is_some() {}
        let (base, offset) = self.address(address)?;
        let space = match (opcode.space(), address) {
            (Space::Param, _) if base == Reg::FRAME || !self.function.is_kernel => Space::Local,
            (Space::Generic, Operand::Address(Some(name), _)) => match self.resolve(name)? {
                Name::Frame(_) => Space::Local,
                Name::KernelParameter(_) => Space::Param,
                Name::Symbol(Symbol::Shared(_)) => Space::Shared,
                _ => Space::Generic,
            },
            (space, _) => space,
        };
        Ok(Access { space, base, offset, ty, values: Vec::new(), strong: order.is_some() })
    }

    pub fn address_space(&mut self, opcode: &mut Opcode, operands: &[Operand<'t>]) -> Result<()> {
        let window = match opcode.space() {
            Space::Shared => SHARED_WINDOW,
            Space::Param if self.function.is_kernel || opcode.name == "isspacep" => PARAM_WINDOW,
            Space::Local | Space::Param => LOCAL_WINDOW,
            Space::Const if opcode.name == "isspacep" => return opcode.unsupported(),
            Space::Global | Space::Const => 0,
            Space::Generic => return opcode.unsupported(),
        };
        let from_generic = opcode.flag("to");
        let alu = match opcode.name {
            "isspacep" if window == 0 => Alu::new(|[a, ..]| {
                [SHARED_WINDOW, LOCAL_WINDOW].iter().all(|other| a >> 32 != other >> 32).into()
            }),
            "isspacep" => Alu::new(move |[a, ..]| (a >> 32 == window >> 32).into()),
            _ if from_generic => Alu::new(move |[a, ..]| a.wrapping_sub(window)),
            _ => Alu::new(move |[a, ..]| a.wrapping_add(window)),
        };
        self.simple(operands, &[Type::U64], alu)
    }

    /// `mapa`, of a generic address. One that is not in shared memory gives null.
    pub fn map_address(&mut self, opcode: &mut Opcode, operands: &[Operand<'t>]) -> Result<()> {
        let (Space::Generic, [to, address, rank]) = (opcode.space(), operands) else {
            return opcode.unsupported();
        };
        let from = [self.source(address, Type::U64)?, self.source(rank, Type::U32)?];
        let alu = Alu::new(|[address, rank, ..]| match address & !0xffff_ffff {
            SHARED_WINDOW | CLUSTER_WINDOW..=LAST_CLUSTER_WINDOW => {
                let window = CLUSTER_WINDOW.saturating_add(rank << 32).min(LAST_CLUSTER_WINDOW);
                window | address & 0xffff_ffff
            }
            _ => 0,
        });
        let to = self.destination(to)?;
        self.compute(alu, to, &from);
        Ok(())
    }

    pub fn stack(&mut self, opcode: &mut Opcode, operands: &[Operand<'t>]) -> Result<()> {
        let (to, from) = match (opcode.name, operands) {
            ("stacksave", [to]) => (self.destination(to)?, Reg::STACK),
            ("stackrestore", [from]) => (Reg::STACK, self.source(from, Type::U64)?),
            ("alloca", [to, bytes, align @ ..]) => {
                let align = match align {
                    [] => 8,
                    [Operand::Number(Number::Integer(align @ 0..=0x80_0000))] => 8.max(*align),
                    _ => return opcode.unsupported(),
                };
                let (to, bytes) = (self.destination(to)?, self.source(bytes, Type::U64)?);
                self.emit(Op::Alloca { to, bytes, align });
                return Ok(());
            }
            _ => return opcode.unsupported(),
        };
        self.compute(Alu::bitwise(|[a, ..]| a & 0xffff_ffff), to, &[from]);
        Ok(())
    }
}

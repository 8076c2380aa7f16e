//! Decodes one function: its scopes, registers, stack frame, line table and operands.

use std::collections::HashMap;

use super::opcode::Opcode;
use super::{Linker, Symbol, layout, number_bits};
use crate::program::{Alu, Function, Instruction, Op, Reg, Site, SiteId, Slot, Special};
use crate::ptx::{self, Operand, Position, Space, Statement, Type, Variable};

pub type Result<T> = std::result::Result<T, String>;

pub(super) fn decode<'t>(
    linker: &mut Linker<'t>,
    source: &ptx::Function<'t>,
) -> std::result::Result<Function, ptx::Error> {
    let mut body = Body {
        linker,
        function: Function {
            name: source.name.into(),
            is_kernel: source.is_kernel,
            bounds: source.bounds,
            frame_align: 8,
            registers: vec![0; Reg::RESERVED],
            ..Function::default()
        },
        parents: source.scopes.clone(),
        scope: 0,
        frame_tops: HashMap::new(),
        names: HashMap::new(),
        ranges: HashMap::new(),
        constants: HashMap::from([(0, Reg::ZERO)]),
        blocks: vec![Vec::new()],
        block: 0,
        guard: None,
        counted: false,
        site: 0,
    };
    body.declare(source)?;
    body.translate(source)?;
    Ok(Function { code: layout::flatten(body.blocks), ..body.function })
}

/// What a name stands for.
#[derive(Clone)]
pub(super) enum Name {
    Register(Reg),
    /// A local variable, or a parameter or result of a device function or of a call.
    Frame(Slot),
    KernelParameter(Slot),
    Label(usize),
    Labels(Vec<usize>),
    Symbol(Symbol),
}

pub(super) struct Body<'l, 't> {
    linker: &'l mut Linker<'t>,
    pub function: Function,
    parents: Vec<usize>,
    scope: usize,
    /// Where each scope's variables end. Sibling scopes reuse the same bytes.
    frame_tops: HashMap<usize, usize>,
    names: HashMap<(usize, &'t str), Name>,
    /// Numbered registers get a `Reg` only when used, since compilers declare many spare ones.
    ranges: HashMap<(usize, &'t str), u64>,
    constants: HashMap<u64, Reg>,
    blocks: Vec<Vec<Instruction>>,
    block: usize,
    guard: Option<(Reg, bool)>,
    counted: bool,
    site: SiteId,
}

impl<'t> Body<'_, 't> {
    pub fn emit(&mut self, op: Op) {
        let counted = std::mem::take(&mut self.counted);
        let ends_block =
            matches!(op, Op::Jump(_) | Op::JumpTable { .. } | Op::Return | Op::Exit | Op::Trap);
        self.blocks[self.block].push(Instruction {
            op,
            guard: self.guard,
            site: self.site,
            counted,
        });
        if ends_block {
            let next = self.new_block();
            if self.guard.is_some() {
                self.fall_into(next);
            }
            self.block = next;
        }
    }

    pub fn compute(&mut self, alu: Alu, to: Reg, sources: &[Reg]) {
        let from = std::array::from_fn(|i| sources.get(i).copied().unwrap_or(Reg::ZERO));
        self.emit(Op::Compute { alu, to, from });
    }

    /// Decodes the usual shape: a destination, then one source for each of `types`.
    pub fn simple(&mut self, operands: &[Operand<'t>], types: &[Type], alu: Alu) -> Result<()> {
        let sources = self.sources(operands, types)?;
        let to = self.destination(&operands[0])?;
        self.compute(alu, to, &sources);
        Ok(())
    }

    /// The operands after the first, which must be as many as `types`.
    pub fn sources(&mut self, operands: &[Operand<'t>], types: &[Type]) -> Result<Vec<Reg>> {
        if operands.len() != types.len() + 1 {
            return Err(format!("expected {} operands", types.len() + 1));
        }
        operands[1..].iter().zip(types).map(|(operand, &ty)| self.source(operand, ty)).collect()
    }

    pub fn source(&mut self, operand: &Operand<'t>, ty: Type) -> Result<Reg> {
        match *operand {
            Operand::Number(number) => Ok(self.constant(number_bits(number, ty))),
            Operand::Not(name) => {
                let (from, to) = (self.register(name)?, self.temporary());
                self.compute(Alu::bitwise(|[a, ..]| a ^ 1), to, &[from]);
                Ok(to)
            }
            Operand::Name("WARP_SZ") => Ok(self.constant(32)),
            Operand::Name("%nwarpid") => Ok(self.constant(64)),
            Operand::Name(name) if self.lookup(name).is_none() => {
                let which = special(name).ok_or_else(|| format!("`{name}` is not defined"))?;
                let to = self.temporary();
                self.emit(Op::Special { to, which });
                Ok(to)
            }
            _ => Ok(match self.address(operand)? {
                (base, 0) => base,
                (Reg::ZERO, offset) => self.constant(offset as u64),
                (base, offset) => {
                    let to = self.temporary();
                    self.compute(
                        Alu::new(move |[a, ..]| a.wrapping_add_signed(offset)),
                        to,
                        &[base],
                    );
                    to
                }
            }),
        }
    }

    /// The operand as a register plus a constant.
    pub fn address(&mut self, operand: &Operand<'t>) -> Result<(Reg, i64)> {
        let (name, offset) = match *operand {
            Operand::Address(None, offset) => return Ok((Reg::ZERO, offset)),
            Operand::Address(Some(name), offset) => (name, offset),
            Operand::Name(name) => (name, 0),
            _ => return Err("expected a register, a variable or an address".into()),
        };
        let (base, start) = match self.resolve(name)? {
            Name::Register(register) => (register, 0),
            Name::Frame(slot) => (Reg::FRAME, slot.offset as u64),
            Name::KernelParameter(slot) => (Reg::ZERO, slot.offset as u64),
            Name::Symbol(symbol) => {
                if let Symbol::Shared(index) = symbol {
                    self.function.shared.push(index);
                }
                (Reg::ZERO, symbol.address())
            }
            Name::Label(_) | Name::Labels(_) => return Err(format!("`{name}` is a label")),
        };
        Ok((base, offset.wrapping_add_unsigned(start)))
    }

    pub fn destination(&mut self, operand: &Operand<'t>) -> Result<Reg> {
        match operand {
            Operand::Name(name) => self.register(name),
            _ => Err("expected a register".into()),
        }
    }

    /// The two halves of `a|b`, of which the second may be absent.
    pub fn destinations(&mut self, operand: &Operand<'t>) -> Result<[Reg; 2]> {
        match operand {
            Operand::Pair(first, second) => Ok([self.register(first)?, self.register(second)?]),
            _ => Ok([self.destination(operand)?, Reg::SINK]),
        }
    }

    pub fn resolve(&mut self, name: &'t str) -> Result<Name> {
        self.lookup(name).ok_or_else(|| format!("`{name}` is not defined"))
    }

    pub fn temporary(&mut self) -> Reg {
        self.function.registers.push(0);
        Reg(self.function.registers.len() as u32 - 1)
    }

    fn constant(&mut self, bits: u64) -> Reg {
        let registers = &mut self.function.registers;
        *self.constants.entry(bits).or_insert_with(|| {
            registers.push(bits);
            Reg(registers.len() as u32 - 1)
        })
    }

    fn register(&mut self, name: &'t str) -> Result<Reg> {
        match self.lookup(name) {
            Some(Name::Register(register)) => Ok(register),
            _ if name == "_" => Ok(Reg::SINK),
            _ => Err(format!("`{name}` is not a register")),
        }
    }

    fn lookup(&mut self, name: &'t str) -> Option<Name> {
        let stem = name.trim_end_matches(|last: char| last.is_ascii_digit());
        let number = name[stem.len()..].parse::<u64>().ok();
        let mut scope = self.scope;
        loop {
            if let Some(found) = self.names.get(&(scope, name)) {
                return Some(found.clone());
            }
            if number.zip(self.ranges.get(&(scope, stem))).is_some_and(|(n, &count)| n < count) {
                let register = Name::Register(self.temporary());
                self.names.insert((scope, name), register.clone());
                return Some(register);
            }
            if scope == 0 {
                return self.linker.symbols.get(name).copied().map(Name::Symbol);
            }
            scope = self.parents[scope];
        }
    }

    fn declare(&mut self, source: &ptx::Function<'t>) -> std::result::Result<(), ptx::Error> {
        for parameter in &source.parameters {
            let slot = if source.is_kernel {
                let offset = self.function.parameter_bytes().next_multiple_of(parameter.align);
                let slot = Slot { offset, bytes: parameter.bytes };
                self.names.insert((0, parameter.name), Name::KernelParameter(slot));
                slot
            } else {
                self.place(0, parameter)
            };
            self.function.parameters.push(slot);
        }
        self.function.results = source.results.iter().map(|result| self.place(0, result)).collect();
        let mut in_frame = Vec::new();
        for &(scope, ref statement) in &source.body {
            let (name, meaning) = match *statement {
                Statement::Registers(name, None) => (name, Name::Register(self.temporary())),
                Statement::Label(name) => (name, Name::Label(self.new_block())),
                Statement::Registers(name, Some(count)) => {
                    self.ranges.insert((scope, name), count);
                    continue;
                }
                Statement::Variable(ref variable) if variable.space == Space::Shared => {
                    (variable.name, Name::Symbol(self.linker.shared(variable)?))
                }
                Statement::Variable(ref variable) => {
                    if matches!(variable.space, Space::Local | Space::Param) {
                        in_frame.push((scope, variable));
                    }
                    continue;
                }
                _ => continue,
            };
            self.names.insert((scope, name), meaning);
        }
        // A scope's variables go after all of its parent's, and parents have the lower numbers.
        in_frame.sort_by_key(|&(scope, _)| scope);
        for (scope, variable) in in_frame {
            self.place(scope, variable);
        }
        for &(scope, ref statement) in &source.body {
            if let Statement::BranchTargets(name, labels) = statement {
                self.scope = scope;
                let blocks = labels.iter().map(|label| self.label(label)).collect::<Result<_>>();
                // Left undefined, a table with a bad label is refused at the line that uses it.
                if let Ok(blocks) = blocks {
                    self.names.insert((scope, name), Name::Labels(blocks));
                }
            }
        }
        Ok(())
    }

    pub fn label(&mut self, name: &'t str) -> Result<usize> {
        match self.resolve(name)? {
            Name::Label(block) => Ok(block),
            _ => Err(format!("`{name}` is not a label")),
        }
    }

    fn place(&mut self, scope: usize, variable: &Variable<'t>) -> Slot {
        let mut enclosing =
            std::iter::successors(Some(scope), |&s| (s > 0).then(|| self.parents[s]));
        let top = enclosing.find_map(|scope| self.frame_tops.get(&scope)).copied().unwrap_or(0);
        let slot = Slot { offset: top.next_multiple_of(variable.align), bytes: variable.bytes };
        self.frame_tops.insert(scope, slot.offset + slot.bytes);
        self.function.frame_bytes = self.function.frame_bytes.max(slot.offset + slot.bytes);
        self.function.frame_align = self.function.frame_align.max(variable.align);
        self.names.insert((scope, variable.name), Name::Frame(slot));
        slot
    }

    fn translate(&mut self, source: &ptx::Function<'t>) -> std::result::Result<(), ptx::Error> {
        let mut located: HashMap<Position, SiteId> = HashMap::new();
        let ptx_file: std::sync::Arc<str> = "<ptx>".into();
        self.site = self.linker.site(Site { file: ptx_file.clone(), line: 1, inlined_at: None });
        for &(scope, ref statement) in &source.body {
            self.scope = scope;
            match *statement {
                Statement::Label(name) => {
                    if let Ok(block) = self.label(name) {
                        self.fall_into(block);
                    }
                }
                // Line 0 marks code that serves several lines. The last real line is the best guess.
                Statement::Location { at, inlined_at } if at[1] != 0 => {
                    let inlined_at = inlined_at.map(|outer| {
                        located.get(&outer).copied().unwrap_or_else(|| self.site_at(outer, None))
                    });
                    self.site = self.site_at(at, inlined_at);
                    located.insert(at, self.site);
                }
                Statement::Instruction(ref instruction) => {
                    let line = instruction.line;
                    if located.is_empty() {
                        self.site = self.linker.site(Site {
                            file: ptx_file.clone(),
                            line,
                            inlined_at: None,
                        });
                    }
                    self.instruction(instruction).map_err(|message| ptx::Error {
                        line,
                        message: format!("`{}`: {message}", instruction.opcode),
                    })?;
                }
                _ => {}
            }
        }
        self.guard = None;
        self.emit(Op::Return);
        Ok(())
    }

    fn site_at(&mut self, [file, line, _]: Position, inlined_at: Option<SiteId>) -> SiteId {
        let file = self.linker.files.get(&file).cloned().unwrap_or_else(|| "<unknown>".into());
        self.linker.site(Site { file, line: line as u32, inlined_at })
    }

    fn instruction(&mut self, instruction: &ptx::Instruction<'t>) -> Result<()> {
        self.guard = match &instruction.guard {
            Some(Operand::Not(name)) => Some((self.register(name)?, false)),
            Some(operand) => Some((self.destination(operand)?, true)),
            None => None,
        };
        self.counted = true;
        let opcode = &mut Opcode::new(instruction.opcode);
        let operands = &instruction.operands;
        let name = opcode.name;
        match name {
            "mov" => self.mov(opcode, operands),
            "ld" | "ldu" | "st" => self.load_or_store(opcode, operands),
            "atom" | "red" => self.atomic(opcode, operands),
            "cvta" | "isspacep" => self.address_space(opcode, operands),
            "mapa" => self.map_address(opcode, operands),
            "alloca" | "stacksave" | "stackrestore" => self.stack(opcode, operands),
            "cvt" => self.convert(opcode, operands),
            "set" | "setp" => self.compare(opcode, operands),
            "selp" | "slct" => self.select(opcode, operands),
            "call" => self.call(opcode, operands),
            "bar" | "barrier" if !opcode.flag("warp") => self.barrier(opcode, operands),
            "bar" | "shfl" | "vote" | "match" | "redux" => self.collective(opcode, operands),
            "bra" | "brx" | "ret" | "exit" | "trap" | "brkpt" | "nanosleep" | "activemask"
            | "membar" | "fence" | "prefetch" | "prefetchu" => self.control(opcode, operands),
            _ if opcode.types.first().is_some_and(|ty| ty.is_float()) => {
                self.float(opcode, operands)
            }
            _ => self.integer(opcode, operands),
        }?;
        opcode.finish()
    }

    fn new_block(&mut self) -> usize {
        self.blocks.push(Vec::new());
        self.blocks.len() - 1
    }

    fn fall_into(&mut self, next: usize) {
        let jump = Instruction { op: Op::Jump(next), guard: None, site: self.site, counted: false };
        self.blocks[self.block].push(jump);
        self.block = next;
    }
}

fn special(name: &str) -> Option<Special> {
    if let Some((name, axis)) = name.split_once('.') {
        let axis = ["x", "y", "z"].iter().position(|&known| known == axis)?;
        return Some(match name {
            "%tid" => Special::Thread(axis),
            "%ntid" => Special::BlockExtent(axis),
            "%ctaid" => Special::Block(axis),
            "%nctaid" => Special::GridExtent(axis),
            "%clusterid" => Special::Cluster(axis),
            "%nclusterid" => Special::Clusters(axis),
            "%cluster_ctaid" => Special::BlockInCluster(axis),
            "%cluster_nctaid" => Special::ClusterExtent(axis),
            _ => return None,
        });
    }
    Some(match name {
        "%cluster_ctarank" => Special::RankInCluster,
        "%cluster_nctarank" => Special::ClusterSize,
        "%laneid" => Special::Lane,
        "%warpid" => Special::Warp,
        "%lanemask_lt" => Special::LaneMask([true, false, false]),
        "%lanemask_le" => Special::LaneMask([true, true, false]),
        "%lanemask_eq" => Special::LaneMask([false, true, false]),
        "%lanemask_ge" => Special::LaneMask([false, true, true]),
        "%lanemask_gt" => Special::LaneMask([false, false, true]),
        "%smid" => Special::Multiprocessor,
        "%nsmid" => Special::Multiprocessors,
        "%clock" | "%clock64" | "%globaltimer" | "%globaltimer_lo" => Special::Clock { shift: 0 },
        "%clock_hi" | "%globaltimer_hi" => Special::Clock { shift: 32 },
        "%dynamic_smem_size" => Special::DynamicSharedBytes,
        "%total_smem_size" => Special::TotalSharedBytes,
        "%envreg1" => Special::Workspace { shift: 32 },
        "%envreg2" => Special::Workspace { shift: 0 },
        _ => return None,
    })
}

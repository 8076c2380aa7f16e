//! The text of one function, and the values that it names.

use std::fmt::{self, Arguments, Display, Write};

use cuf_ir::{Header, Loc, Ty, Working};

use super::Module;

/// Appends an instruction with no result.
macro_rules! line {
    ($writer:expr, $($format:tt)*) => { $writer.line(format_args!($($format)*)) };
}
pub(crate) use line;

/// An LLVM value. It displays as an operand, with its type.
#[derive(Clone, Debug)]
pub(crate) struct Reg {
    pub ty: Ty,
    /// 1 for a scalar.
    pub lanes: u32,
    pub name: String,
}

impl Reg {
    pub fn named(ty: Ty, name: impl Into<String>) -> Reg {
        Reg { ty, lanes: 1, name: name.into() }
    }

    /// A scalar with these bits.
    pub fn constant(ty: Ty, bits: i64) -> Reg {
        Reg::named(
            ty,
            match ty {
                Ty::I1 => (bits != 0).to_string(),
                Ty::F16 => format!("0xH{:04X}", bits as u16),
                Ty::F32 => format!("bitcast (i32 {} to float)", bits as i32),
                Ty::F64 => format!("0x{bits:016X}"),
                Ty::Ptr if bits == 0 => "null".to_owned(),
                Ty::Ptr => format!("inttoptr (i64 {bits} to ptr)"),
                _ => ty.wrap(bits).to_string(),
            },
        )
    }

    /// A value of this one's type and lanes, with these bits in each lane.
    pub fn filled(&self, bits: i64) -> Reg {
        let scalar = Reg::constant(self.ty, bits);
        if self.lanes == 1 {
            scalar
        } else {
            Reg { name: format!("splat ({scalar})"), ..self.clone() }
        }
    }

    pub fn llvm_type(&self) -> String {
        llvm_type(self.ty, self.lanes)
    }

    /// Its type as the name of an intrinsic spells it.
    pub fn suffix(&self) -> String {
        let scalar = if self.ty == Ty::Ptr { "p0".to_owned() } else { self.ty.to_string() };
        if self.lanes == 1 { scalar } else { format!("v{}{scalar}", self.lanes) }
    }
}

impl Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.llvm_type(), self.name)
    }
}

pub(crate) fn llvm_type(ty: Ty, lanes: u32) -> String {
    let scalar = match ty {
        Ty::Void => "void",
        Ty::I1 => "i1",
        Ty::I8 => "i8",
        Ty::I16 => "i16",
        Ty::I32 => "i32",
        Ty::I64 => "i64",
        Ty::F16 => "half",
        Ty::F32 => "float",
        Ty::F64 => "double",
        Ty::Ptr => "ptr",
    };
    if lanes == 1 { scalar.to_owned() } else { format!("<{lanes} x {scalar}>") }
}

/// Operands with commas between.
pub(super) fn list<'a>(regs: impl IntoIterator<Item = &'a Reg>) -> String {
    regs.into_iter().map(Reg::to_string).collect::<Vec<_>>().join(", ")
}

/// A mutable local, which LLVM will turn into SSA values.
#[derive(Clone)]
pub(crate) struct Var {
    pub address: Reg,
    pub ty: Ty,
    pub lanes: u32,
}

/// Writes one function into a module.
pub(crate) struct Writer<'m, 'a> {
    pub module: &'m mut Module<'a>,
    symbol: String,
    scope: Option<usize>,
    loc: Loc,
    location: String,
    allocas: String,
    body: String,
    names: u32,
    _working: Working,
}

impl<'m, 'a> Writer<'m, 'a> {
    pub fn new(module: &'m mut Module<'a>, symbol: &str, header: &Header) -> Self {
        let scope =
            module.debug.function(&header.name, (!module.host).then_some(symbol), header.loc);
        let (location, allocas, body) = Default::default();
        let mut writer = Writer {
            _working: Working::at(&module.image.files, header.loc),
            module,
            symbol: symbol.to_owned(),
            scope,
            loc: Loc::NONE,
            location,
            allocas,
            body,
            names: 0,
        };
        writer.locate(header.loc);
        writer
    }

    /// Adds the function to the module. `head` is what stands before its name.
    pub fn finish(self, head: &str, params: &str, attributes: &str) {
        let scope = self.scope.map(|scope| format!(" !dbg !{scope}")).unwrap_or_default();
        let Writer { symbol, allocas, body, .. } = self;
        _ = writeln!(
            self.module.text,
            "\ndefine {head} @{symbol}({params}) nounwind {attributes}{scope} {{\n{allocas}{body}}}"
        );
    }

    /// Gives the instructions that follow this line of source.
    pub fn locate(&mut self, loc: Loc) {
        if let Some(scope) = self.scope.filter(|_| loc != Loc::NONE && loc != self.loc) {
            self.loc = loc;
            self.location = format!(", !dbg !{}", self.module.debug.location(scope, loc));
        }
    }

    pub fn line(&mut self, text: Arguments<'_>) {
        _ = writeln!(self.body, "  {text}{}", self.location);
    }

    /// A name that is new in this function.
    pub fn fresh(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}.{}", self.names)
    }

    /// Appends an instruction, and names its result.
    pub fn def(&mut self, ty: Ty, lanes: u32, text: Arguments<'_>) -> Reg {
        let name = self.fresh("%t");
        match ty {
            Ty::Void => self.line(text),
            _ => line!(self, "{name} = {text}"),
        }
        Reg { ty, lanes, name }
    }

    pub fn label(&mut self, label: &str) {
        _ = writeln!(self.body, "{label}:");
    }

    pub fn goto(&mut self, label: &str) {
        line!(self, "br label %{label}");
    }

    pub fn branch(&mut self, condition: &Reg, then: &str, otherwise: &str) {
        line!(self, "br {condition}, label %{then}, label %{otherwise}");
    }

    /// Runs `rare`, which must end by leaving or by going to the label that it is given, unless
    /// `usual` holds.
    pub fn unless(&mut self, usual: &Reg, rare: impl FnOnce(&mut Self, &str)) {
        let (slow, after) = (self.fresh("rare"), self.fresh("after"));
        self.branch_mostly(usual, &after, &slow);
        self.label(&slow);
        rare(self, &after);
        self.label(&after);
    }

    /// A branch that nearly always goes to `then`.
    pub fn branch_mostly(&mut self, condition: &Reg, then: &str, otherwise: &str) {
        let weights = self.module.debug.node("!{!\"branch_weights\", i32 2000, i32 1}".to_owned());
        line!(self, "br {condition}, label %{then}, label %{otherwise}, !prof !{weights}");
    }

    pub fn alloca(&mut self, ty: &str, align: u64) -> Reg {
        let name = self.fresh("%a");
        _ = writeln!(self.allocas, "  {name} = alloca {ty}, align {align}");
        Reg::named(Ty::Ptr, name)
    }

    pub fn var(&mut self, ty: Ty, lanes: u32) -> Var {
        Var { address: self.alloca(&llvm_type(ty, lanes), ty.bytes()), ty, lanes }
    }

    /// An `I32` that is 0 when the function starts.
    pub fn counter(&mut self) -> Var {
        let var = self.var(Ty::I32, 1);
        _ = writeln!(self.allocas, "  store i32 0, {}, align 4", var.address);
        var
    }

    pub fn get(&mut self, var: &Var) -> Reg {
        self.load(&var.address, var.ty, var.lanes)
    }

    pub fn set(&mut self, var: &Var, value: &Reg) {
        self.store(&var.address, value);
    }

    pub fn load(&mut self, address: &Reg, ty: Ty, lanes: u32) -> Reg {
        self.def(
            ty,
            lanes,
            format_args!("load {}, {address}, align {}", llvm_type(ty, lanes), ty.bytes()),
        )
    }

    pub fn store(&mut self, address: &Reg, value: &Reg) {
        line!(self, "store {value}, {address}, align {}", value.ty.bytes());
    }

    /// The address a constant number of bytes further on.
    pub fn at(&mut self, address: &Reg, bytes: usize) -> Reg {
        self.offset(address, &Reg::constant(Ty::I64, bytes as i64))
    }

    pub fn offset(&mut self, address: &Reg, bytes: &Reg) -> Reg {
        // A GPU thread forms only addresses that it may use, and unchecked host code is trusted to.
        // A vector also has idle lanes.
        let flag = if self.module.gpu || (self.module.host && !self.module.checked) {
            "inbounds "
        } else {
            ""
        };
        self.def(
            Ty::Ptr,
            address.lanes.max(bytes.lanes),
            format_args!("getelementptr {flag}i8, {address}, {bytes}"),
        )
    }

    /// Loads a field of a structure.
    pub fn field(&mut self, address: &Reg, offset: usize, ty: Ty) -> Reg {
        let address = self.at(address, offset);
        self.load(&address, ty, 1)
    }

    pub fn set_field(&mut self, address: &Reg, offset: usize, value: &Reg) {
        let address = self.at(address, offset);
        self.store(&address, value);
    }

    /// An instruction such as `add`, whose result has the type of its operands.
    pub fn binary(&mut self, opcode: &str, a: &Reg, b: &Reg) -> Reg {
        self.def(a.ty, a.lanes, format_args!("{opcode} {a}, {}", b.name))
    }

    /// `predicate` is like `icmp eq`.
    pub fn compare(&mut self, predicate: &str, a: &Reg, b: &Reg) -> Reg {
        self.def(Ty::I1, a.lanes, format_args!("{predicate} {a}, {}", b.name))
    }

    pub fn select(&mut self, condition: &Reg, a: &Reg, b: &Reg) -> Reg {
        self.def(a.ty, a.lanes, format_args!("select {condition}, {a}, {b}"))
    }

    /// An instruction such as `sext`.
    pub fn convert(&mut self, opcode: &str, a: &Reg, ty: Ty) -> Reg {
        self.def(ty, a.lanes, format_args!("{opcode} {a} to {}", llvm_type(ty, a.lanes)))
    }

    /// An integer at another width, extended by `sext` or `zext`.
    pub fn resize(&mut self, extend: &str, a: &Reg, ty: Ty) -> Reg {
        if a.ty == ty {
            a.clone()
        } else {
            self.convert(if ty.bits() > a.ty.bits() { extend } else { "trunc" }, a, ty)
        }
    }

    /// Calls the intrinsic `llvm.{name}`.
    pub fn intrinsic(&mut self, name: &str, args: &[&Reg], ty: Ty, lanes: u32) -> Reg {
        let result = llvm_type(ty, lanes);
        let params: Vec<_> = args.iter().map(|arg| arg.llvm_type()).collect();
        self.declare(format!("declare {result} @llvm.{name}({})", params.join(", ")));
        self.def(
            ty,
            lanes,
            format_args!("call {result} @llvm.{name}({})", list(args.iter().copied())),
        )
    }

    /// Calls an intrinsic whose name and result take the type of its first operand.
    pub fn overloaded(&mut self, name: &str, args: &[&Reg]) -> Reg {
        self.intrinsic(&format!("{name}.{}", args[0].suffix()), args, args[0].ty, args[0].lanes)
    }

    /// A PTX instruction that LLVM has no name for. Its result, if any, is `$0`, and its operands follow.
    pub fn ptx(&mut self, text: &str, args: &[&Reg], ty: Ty, has_effect: bool) -> Reg {
        let register = |ty| match ty {
            Ty::F32 => "f",
            Ty::F64 => "d",
            Ty::I16 => "h",
            Ty::I32 => "r",
            _ => "l",
        };
        let result = (ty != Ty::Void).then(|| format!("={}", register(ty)));
        let operands = args.iter().map(|arg| register(arg.ty).to_owned());
        let clobbers = has_effect.then(|| "~{memory}".to_owned());
        let constraints = result.into_iter().chain(operands).chain(clobbers).collect::<Vec<_>>();
        let (keyword, memory) =
            if has_effect { ("sideeffect ", "") } else { ("", " memory(none)") };
        let (result, args) = (llvm_type(ty, 1), list(args.iter().copied()));
        let asm = format!("asm {keyword}\"{text}\", \"{}\"", constraints.join(","));
        self.def(ty, 1, format_args!("call {result} {asm}({args}) nounwind willreturn{memory}"))
    }

    pub fn declare(&mut self, declaration: String) {
        self.module.declarations.insert(declaration);
    }
}

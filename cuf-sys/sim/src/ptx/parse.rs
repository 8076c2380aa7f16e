//! Parses PTX tokens into a `Module`, stopping at the first error. Nothing here recurses.

use super::lex::{self, Token};
use super::{
    Error, Function, Initial, Instruction, Module, Number, Operand, Position, Space, Statement,
    Type, Variable,
};

type Result<T> = std::result::Result<T, Error>;

/// No variable is larger, which keeps sums of sizes from overflowing.
const MAX_VARIABLE_BYTES: u64 = 1 << 40;

pub fn parse(text: &str) -> Result<Module<'_>> {
    let mut parser = Parser { tokens: lex::tokens(text)?, next: 0 };
    let mut module = Module::default();
    parser.header(&mut module)?;
    while !parser.peek().is_empty() {
        parser.item(&mut module)?;
    }
    Ok(module)
}

struct Parser<'t> {
    tokens: Vec<Token<'t>>,
    next: usize,
}

impl<'t> Parser<'t> {
    fn header(&mut self, module: &mut Module<'t>) -> Result<()> {
        self.expect(".version")?;
        module.version = self.take("a version", |text| {
            let (major, minor) = text.split_once('.')?;
            Some(u32::from(major.parse::<u8>().ok()?) * 10 + u32::from(minor.parse::<u8>().ok()?))
        })?;
        self.expect(".target")?;
        module.target_is_exact = self.peek().ends_with('a');
        module.target = self.take("a target", |text| {
            text.strip_prefix("sm_")?.trim_end_matches(['a', 'f']).parse().ok()
        })?;
        while self.eat(",") {
            self.name()?;
        }
        self.expect(".address_size")?;
        self.expect("64")
    }

    fn item(&mut self, module: &mut Module<'t>) -> Result<()> {
        let is_extern = self.eat(".extern");
        while self.eat(".visible") || self.eat(".weak") || self.eat(".common") {}
        if self.eat(".file") {
            let number = self.integer()?;
            let mut path = std::path::PathBuf::new();
            // LLVM may give the directory and the name as two strings.
            while self.peek().starts_with('"') {
                path.push(unescape(self.take("a file name", Some)?));
            }
            while self.eat(",") {
                self.integer()?;
            }
            module.files.insert(number, path.display().to_string());
        } else if self.eat(".section") {
            self.skip_past("}")?;
        } else if self.eat(".pragma") {
            self.skip_past(";")?;
        } else if matches!(self.peek(), ".entry" | ".func") {
            module.functions.push(self.function()?);
        } else {
            module.variables.push(Variable { is_extern, ..self.variable()? });
            self.expect(";")?;
        }
        Ok(())
    }

    fn function(&mut self) -> Result<Function<'t>> {
        let is_kernel = self.take("a function", Some)? == ".entry";
        let results = self.parameters()?;
        let name = self.name()?;
        let parameters = self.parameters()?;
        let mut function = Function { name, is_kernel, results, parameters, ..Function::default() };
        loop {
            if self.eat(".maxntid") {
                function.bounds.max_threads = Some(self.extents()?);
            } else if self.eat(".reqntid") {
                function.bounds.required_threads = Some(self.extents()?);
            } else if self.eat(".reqnctapercluster") {
                function.bounds.cluster = Some(self.extents()?);
            } else if self.eat(".minnctapersm")
                || self.eat(".maxnreg")
                || self.eat(".maxclusterrank")
            {
                self.integer()?;
            } else if self.eat(".pragma") {
                self.skip_past(";")?;
            } else if !(self.eat(".noreturn") || self.eat(".explicitcluster")) {
                break;
            }
        }
        if !self.eat(";") {
            self.body(&mut function)?;
        }
        Ok(function)
    }

    fn parameters(&mut self) -> Result<Vec<Variable<'t>>> {
        if self.eat("(") { self.list(")", Self::variable) } else { Ok(Vec::new()) }
    }

    fn extents(&mut self) -> Result<[u32; 3]> {
        let mut extents = [1; 3];
        for extent in &mut extents {
            *extent = self.take("an extent", |text| text.parse().ok().filter(|&n| n > 0))?;
            if !self.eat(",") {
                break;
            }
        }
        Ok(extents)
    }

    fn body(&mut self, function: &mut Function<'t>) -> Result<()> {
        self.expect("{")?;
        function.scopes.push(0);
        let mut scope = 0;
        loop {
            if self.eat("{") {
                function.scopes.push(scope);
                scope = function.scopes.len() - 1;
            } else if self.eat("}") {
                if scope == 0 {
                    return Ok(());
                }
                scope = function.scopes[scope];
            } else if self.eat(".reg") {
                self.take("a register type", |text| Type::named(text.strip_prefix('.')?))?;
                function
                    .body
                    .extend(self.list(";", Self::registers)?.into_iter().map(|r| (scope, r)));
            } else if self.eat(".pragma") {
                self.skip_past(";")?;
            } else if !self.eat(";") {
                function.body.push((scope, self.statement()?));
            }
        }
    }

    fn registers(&mut self) -> Result<Statement<'t>> {
        let name = self.name()?;
        if !self.eat("<") {
            return Ok(Statement::Registers(name, None));
        }
        let count = self.integer()?;
        self.expect(">")?;
        Ok(Statement::Registers(name, Some(count)))
    }

    fn statement(&mut self) -> Result<Statement<'t>> {
        if self.eat(".loc") {
            return self.location();
        }
        if self.peek().starts_with('.') {
            return Ok(Statement::Variable(self.variable()?));
        }
        let line = self.line();
        let guard = if self.eat("@") { Some(self.scalar()?) } else { None };
        let word = self.name()?;
        if guard.is_some() || !self.eat(":") {
            let operands = self.list(";", Self::operand)?;
            return Ok(Statement::Instruction(Instruction { line, guard, opcode: word, operands }));
        }
        if self.eat(".branchtargets") {
            return Ok(Statement::BranchTargets(word, self.list(";", Self::name)?));
        }
        if self.eat(".callprototype") || self.eat(".calltargets") {
            self.skip_past(";")?;
        }
        Ok(Statement::Label(word))
    }

    fn location(&mut self) -> Result<Statement<'t>> {
        let at = self.position()?;
        let mut inlined_at = None;
        while self.eat(",") {
            if self.eat("inlined_at") {
                inlined_at = Some(self.position()?);
            } else {
                self.expect("function_name")?;
                self.take("a label", Some)?;
                self.offset()?;
            }
        }
        Ok(Statement::Location { at, inlined_at })
    }

    fn position(&mut self) -> Result<Position> {
        Ok([self.integer()?, self.integer()?, self.integer()?])
    }

    fn operand(&mut self) -> Result<Operand<'t>> {
        if self.eat("{") {
            Ok(Operand::List(self.list("}", Self::scalar)?))
        } else if self.eat("(") {
            Ok(Operand::List(self.list(")", Self::scalar)?))
        } else if self.eat("[") {
            let address = match self.scalar()? {
                Operand::Name(name) => Operand::Address(Some(name), 0),
                Operand::Number(Number::Integer(at)) => Operand::Address(None, at as i64),
                other => other,
            };
            self.expect("]")?;
            Ok(address)
        } else {
            self.scalar()
        }
    }

    fn scalar(&mut self) -> Result<Operand<'t>> {
        if self.eat("!") {
            return Ok(Operand::Not(self.name()?));
        }
        if self.at_number() {
            return Ok(Operand::Number(self.number()?));
        }
        let name = self.name()?;
        Ok(match self.peek() {
            "+" | "-" => Operand::Address(Some(name), self.offset()?),
            _ if self.eat("|") => Operand::Pair(name, self.name()?),
            _ => Operand::Name(name),
        })
    }

    fn variable(&mut self) -> Result<Variable<'t>> {
        let line = self.line();
        let space = self.take("a declaration", |text| Space::named(text.strip_prefix('.')?))?;
        let (mut align, mut count, mut is_managed) = (1, 1u64, false);
        loop {
            if self.eat(".align") {
                align = self.take("an alignment", |text| {
                    text.parse().ok().filter(|n: &u32| n.is_power_of_two())
                })?;
            } else if self.eat(".attribute") {
                ["(", ".managed", ")"].into_iter().try_for_each(|text| self.expect(text))?;
                is_managed = true;
            } else if self.eat(".v2") {
                count = 2;
            } else if self.eat(".v4") {
                count = 4;
            } else {
                break;
            }
        }
        let element = self.take("a type", |text| Type::named(text.strip_prefix('.')?))?;
        let align = (align as usize).max(element.bytes() * count as usize);
        if self.eat(".ptr") {
            // These describe what the parameter points at, not the parameter.
            let _ = [".global", ".shared", ".const", ".local"].map(|space| self.eat(space));
            if self.eat(".align") {
                self.integer()?;
            }
        }
        let name = self.name()?;
        while self.eat("[") {
            count = count.saturating_mul(if self.peek() == "]" { 0 } else { self.integer()? });
            self.expect("]")?;
        }
        let initial = if self.eat("=") { self.initializer()? } else { Vec::new() };
        if count > MAX_VARIABLE_BYTES / 8 || (count > 0 && initial.len() as u64 > count) {
            let message = format!("`{name}` is too large, or has too many initial values");
            return Err(Error { line, message });
        }
        let bytes = (count as usize).max(initial.len()) * element.bytes();
        Ok(Variable {
            name,
            line,
            space,
            element,
            align,
            bytes,
            is_extern: false,
            is_managed,
            initial,
        })
    }

    fn initializer(&mut self) -> Result<Vec<Initial<'t>>> {
        if self.eat("{") { self.list("}", Self::initial) } else { Ok(vec![self.initial()?]) }
    }

    fn initial(&mut self) -> Result<Initial<'t>> {
        if !self.at_number() {
            return self.initial_address(u64::MAX);
        }
        match self.number()? {
            Number::Integer(mask) if mask != 0 && self.eat("(") => {
                let address = self.initial_address(mask)?;
                self.expect(")")?;
                Ok(address)
            }
            number => Ok(Initial::Number(number)),
        }
    }

    fn initial_address(&mut self, mask: u64) -> Result<Initial<'t>> {
        let mut symbol = self.name()?;
        if symbol == "generic" && self.eat("(") {
            symbol = self.name()?;
            self.expect(")")?;
        }
        Ok(Initial::Address { symbol, offset: self.offset()?, mask })
    }

    fn offset(&mut self) -> Result<i64> {
        if self.eat("+") || self.peek() == "-" { Ok(self.integer()? as i64) } else { Ok(0) }
    }

    fn at_number(&self) -> bool {
        self.peek().starts_with(|first: char| first == '-' || first.is_ascii_digit())
    }

    fn number(&mut self) -> Result<Number> {
        let negative = self.eat("-");
        Ok(match self.take("a number", lex::number)? {
            number if !negative => number,
            Number::Integer(value) => Number::Integer(value.wrapping_neg()),
            Number::Single(bits) => Number::Single(bits ^ (1 << 31)),
            Number::Double(value) => Number::Double(-value),
        })
    }

    fn integer(&mut self) -> Result<u64> {
        match self.number()? {
            Number::Integer(value) => Ok(value),
            _ => Err(Error { line: self.line(), message: "expected an integer".into() }),
        }
    }

    fn name(&mut self) -> Result<&'t str> {
        self.take("a name", |text| {
            text.starts_with(|c: char| c.is_ascii_alphabetic() || "_$%".contains(c)).then_some(text)
        })
    }

    fn list<T>(&mut self, end: &str, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(end) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn skip_past(&mut self, end: &str) -> Result<()> {
        while self.take(end, Some)? != end {}
        Ok(())
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { self.take(&format!("`{text}`"), |_| None) }
    }

    fn take<T>(&mut self, what: &str, read: impl FnOnce(&'t str) -> Option<T>) -> Result<T> {
        let found = self.peek();
        let message = if found.is_empty() {
            format!("expected {what}, found the end of the module")
        } else if let Some(value) = read(found) {
            self.next += 1;
            return Ok(value);
        } else {
            format!("expected {what}, found `{found}`")
        };
        Err(Error { line: self.line(), message })
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.peek() == text;
        self.next += usize::from(found);
        found
    }

    fn peek(&self) -> &'t str {
        self.tokens.get(self.next).map_or("", |token| token.text)
    }

    fn line(&self) -> u32 {
        self.tokens.get(self.next).or(self.tokens.last()).map_or(1, |token| token.line)
    }
}

/// Reads a quoted file name, in which LLVM writes bytes beyond ASCII as three octal digits.
fn unescape(quoted: &str) -> String {
    let mut bytes = Vec::new();
    let mut rest = quoted.trim_matches('"').as_bytes();
    loop {
        let (byte, length) = match *rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a & 7) << 6 | (b & 7) << 3 | (c & 7), 4)
            }
            [b'\\', byte, ..] => (byte, 2),
            [byte, ..] => (byte, 1),
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

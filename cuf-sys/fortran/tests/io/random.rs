//! Random formats and values, written and read by the runtime and by gfortran, byte for byte.
//!
//! `CUF_IO_SEED` and `CUF_IO_CASES` choose the seed and the number of cases.

use std::fmt::Write;
use std::{env, fs};

use cuf_abi::*;
use cuf_fortran::Type;
use fastrand::Rng;

use crate::calls::{Statement, Variable, run_with_gfortran};

const TYPES: [(CufTypeCode, usize, &str); 11] = [
    (CUF_TYPE_INTEGER1, 1, "integer(1)"),
    (CUF_TYPE_INTEGER2, 2, "integer(2)"),
    (CUF_TYPE_INTEGER4, 4, "integer(4)"),
    (CUF_TYPE_INTEGER8, 8, "integer(8)"),
    (CUF_TYPE_LOGICAL1, 1, "logical(1)"),
    (CUF_TYPE_LOGICAL4, 4, "logical(4)"),
    (CUF_TYPE_CHARACTER, 6, "character(6)"),
    (CUF_TYPE_COMPLEX4, 8, "complex(4)"),
    (CUF_TYPE_COMPLEX8, 16, "complex(8)"),
    (CUF_TYPE_REAL4, 4, "real(4)"),
    (CUF_TYPE_REAL8, 8, "real(8)"),
];
const RECORD: usize = 400;

struct Case {
    format: String,
    items: Variable,
    /// What is read, if the case does not write.
    input: Option<String>,
}

#[test]
fn transfers_give_what_gfortran_gives() {
    if !cuf_test_support::have("gfortran") {
        return;
    }
    let setting = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let (seed, count) = (setting("CUF_IO_SEED", 1), setting("CUF_IO_CASES", 20_000));
    let mut random = Random(Rng::with_seed(seed));
    let cases = std::iter::repeat_with(|| random.case()).filter(|case| !case.misleads_gfortran());
    let cases: Vec<Case> = cases.take(count as usize).collect();

    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("cases"), cases.iter().map(Case::listing).collect::<String>())
        .unwrap();
    let judged = run_with_gfortran(folder.path(), &judge());
    assert_eq!(judged.lines().count(), cases.len());

    let mut differences = Vec::new();
    for (case, theirs) in cases.iter().zip(judged.lines()) {
        let ours = case.run();
        if ours != theirs {
            let Case { format, items, input } = case;
            let (code, items) = (items.code, hexadecimal(&items.data));
            differences.push(format!(
                "{format} type {code} {items} {input:?}\n  ours   {ours}\n  theirs {theirs}\n"
            ));
        }
    }
    differences.sort_by_key(String::len);
    let shortest = differences[..differences.len().min(40)].concat();
    assert!(
        differences.is_empty(),
        "{} of {count} differ with seed {seed}:\n{shortest}",
        differences.len()
    );
    let failed = judged.lines().filter(|line| line.starts_with("status")).count();
    println!("{count} cases agree, {failed} of them on an error");
    assert!(failed < cases.len() / 4, "{failed} cases tested only an error");
}

fn judge() -> String {
    let cases = TYPES.map(|(code, _, name)| {
        format!(
            "case ({code})
               block
                 {name} :: v(n)
                 v = transfer(raw, v, n)
                 if (action == 'w' .and. form == '*') write(records, *, iostat=status) v
                 if (action == 'w' .and. form /= '*') write(records, form, iostat=status) v
                 if (action == 'r' .and. form == '*') read(input(:length), *, iostat=status) v
                 if (action == 'r' .and. form /= '*') read(input(:length), form, iostat=status) v
                 raw(:n*bytes) = transfer(v, raw)
               end block"
        )
    });
    include_str!("random.f90").replace("@CASES@", &cases.join("\n"))
}

fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02X}")).collect()
}

impl Case {
    /// Whether gfortran 12 may break the standard here. `departures.rs` has what we do there.
    fn misleads_gfortran(&self) -> bool {
        let has = |edit| self.format.contains(edit);
        let size =
            self.items.bytes / if Type::of(self.items.code) == Type::Complex { 2 } else { 1 };
        let mut magnitudes = self.items.data.chunks(size).map(|bytes| match bytes.try_into() {
            Ok(bytes) => f32::from_ne_bytes(bytes).abs().into(),
            Err(_) => bytes.try_into().map_or(0.0, f64::from_ne_bytes).abs(),
        });
        match (&self.input, Type::of(self.items.code)) {
            (Some(input), Type::Logical) => {
                has("*") && [" ,", "\t,"].iter().any(|gap| input.contains(gap))
            }
            (Some(input), _) => has("bz") && input.contains(['n', 'N']),
            (None, Type::Real | Type::Complex) => magnitudes.any(|x: f64| {
                let is_near_power = (x.log10() - x.log10().round()).abs() < 3e-7;
                has("en")
                    && (is_near_power || x.is_subnormal() || size == 4 && (x as f32).is_subnormal())
                    || has("f0.0") && has("r") && x < 1e3
                    || (has("ru") || has("rd")) && has("f") && x != 0.0 && x < 1e-11
            }),
            (None, _) => false,
        }
    }

    fn listing(&self) -> String {
        let Self { format, items, input } = self;
        let (action, input) = input.as_deref().map_or(('w', ""), |input| ('r', input));
        let raw: String = items.data.iter().map(|&byte| format!(" {}", byte as i8)).collect();
        format!(
            "{action} {} {} {} {}{raw}\n{format}\n{input}\n",
            items.code,
            items.bytes,
            items.count(),
            input.len()
        )
    }

    fn run(&self) -> String {
        let (mut items, mut status) = (self.items.clone(), Variable::integer(0));
        let (kind, mut file) = match &self.input {
            Some(input) => (CUF_IO_READ, Variable::text(input)),
            None => (CUF_IO_WRITE, Variable::text(&format!("{:RECORD$}", '#')).times(8)),
        };
        Statement::new(kind)
            .with(c"unit", &mut file)
            .with(c"iostat", &mut status)
            .format(&self.format)
            .item(&mut items)
            .end();
        match status.as_integer() {
            0 if self.input.is_some() => hexadecimal(&items.data),
            0 => String::from_utf8_lossy(
                &file
                    .data
                    .chunks(RECORD)
                    .flat_map(|record| [record.trim_ascii_end(), b"|"])
                    .collect::<Vec<_>>()
                    .concat(),
            )
            .into_owned(),
            status => format!("status {status}"),
        }
    }
}

struct Random(Rng);

impl Random {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    fn one_in(&mut self, odds: u32) -> bool {
        self.0.u32(..odds) == 0
    }

    fn letters(&mut self, alphabet: &str, lengths: std::ops::Range<usize>) -> String {
        (0..self.0.usize(lengths)).map(|_| char::from(self.pick(alphabet.as_bytes()))).collect()
    }

    fn case(&mut self) -> Case {
        // Reals have the most rules, so they get about half of the cases.
        let types = if self.one_in(3) { &TYPES[TYPES.len() - 2..] } else { &TYPES };
        let (code, bytes, _) = self.pick(types);
        let (ty, count) = (Type::of(code), self.pick(&[1, 1, 2, 3]));
        let data = (0..count).flat_map(|_| self.value(ty, bytes)).collect();
        let (format, input) = match self.0.u32(..10) {
            0 => ("*".to_owned(), None),
            1 => ("*".to_owned(), Some(self.list(ty, count))),
            2..5 => self.fields(ty, count),
            _ => (self.output_format(ty), None),
        };
        Case { format, items: Variable { code, bytes, data }, input }
    }

    fn value(&mut self, ty: Type, bytes: usize) -> Vec<u8> {
        let integer = match ty {
            Type::Complex => return [(); 2].map(|()| self.value(Type::Real, bytes / 2)).concat(),
            Type::Text => return self.letters("ab '\"", bytes..bytes + 1).into_bytes(),
            Type::Logical => self.0.bool().into(),
            Type::Real if self.one_in(10) => self.0.i64(..),
            Type::Real if bytes == 4 => {
                i64::from((self.real() as f32).to_bits()) + self.pick(&[0, 0, 0, 1, -1])
            }
            Type::Real => (self.real().to_bits() as i64).wrapping_add(self.pick(&[0, 0, 0, 1, -1])),
            _ => self.0.i64(..) >> self.0.u32(..64),
        };
        integer.to_le_bytes()[..bytes].to_vec()
    }

    /// Mostly a value that is hard to round: a tie, or one next to a power of ten.
    fn real(&mut self) -> f64 {
        let power = 10f64.powi(self.0.i32(-12..18));
        let magnitude = match self.0.u32(..8) {
            0 => self.pick(&[0.0, 0.0, f64::INFINITY, f64::NAN, f64::MAX, 5e-324, 1e100, 1e-100]),
            1 => power,
            2 => (1.0 - 0.5 * 10f64.powi(-self.0.i32(0..12))) * 10f64.powi(self.0.i32(-2..6)),
            3 => f64::from(self.0.u32(..2000)) / f64::from(1 << self.0.u32(..8)),
            4 => self.0.f64() * power,
            _ => self.0.f64() * 10f64.powi(self.0.i32(-3..6)),
        };
        if self.one_in(3) { -magnitude } else { magnitude }
    }

    fn output_format(&mut self, ty: Type) -> String {
        let mut format = self.output_edit(ty);
        if self.one_in(3) {
            let controls =
                ["2x", "x", "t9", "tr3", "tl2", "'it''s'", "\"q\"", "3hab ", ":", "/", "ss", "s"];
            let (before, after, second) =
                (self.pick(&controls), self.pick(&controls), self.output_edit(ty));
            format = match self.0.u32(..4) {
                0 => format!("{before},{format},{after},{second}"),
                1 => format!("{before},2({format},{after})"),
                2 => format!("{second},*({format},{after})"),
                _ => format!("{second},{before},({format}),{after}"),
            };
        }
        format!("({format})")
    }

    fn output_edit(&mut self, ty: Type) -> String {
        let mut edit = String::new();
        for modes in [&["sp"][..], &["dc", "dp"], &["ru", "rd", "rz", "rn", "rc", "rp"]] {
            if self.one_in(5) {
                _ = write!(edit, "{},", self.pick(modes));
            }
        }
        let width = if self.one_in(6) { 0 } else { self.0.usize(1..30) };
        let digits = if self.one_in(30) {
            self.0.usize(..40)
        } else {
            self.0.usize(..=width.clamp(6, 18) * 2 / 3)
        };
        let least = if self.0.bool() {
            format!(".{}", if width == 0 { digits } else { digits.min(width) })
        } else {
            String::new()
        };
        edit + &match ty {
            _ if self.one_in(20) => "g0".to_owned(),
            Type::Real | Type::Complex => {
                let letter = self.pick(&["f", "f", "e", "d", "en", "es", "g", "g"]);
                let scale = if self.one_in(4) { self.0.i32(-3..5) } else { 0 };
                let has_exponent = width > 0 && !"fd".contains(letter) && self.one_in(3);
                let exponent =
                    if has_exponent { format!("e{}", self.0.usize(..5)) } else { String::new() };
                format!("{scale}p{letter}{width}.{digits}{exponent}")
            }
            _ if self.one_in(10) => format!("g{}.{digits}", width + 1),
            Type::Integer => {
                format!("{}{width}{least}", self.pick(&["i", "i", "i", "b", "o", "z"]))
            }
            Type::Logical => format!("l{}", width + 1),
            _ if width == 0 => "a".to_owned(),
            _ => format!("a{}", 1 + width / 3),
        }
    }

    /// An input format, and a record for it.
    fn fields(&mut self, ty: Type, count: usize) -> (String, Option<String>) {
        let (mut edits, mut record) = (Vec::new(), String::new());
        for _ in 0..if ty == Type::Complex { 2 * count } else { count } {
            let letter = match ty {
                Type::Integer => self.pick(&["i", "i", "i", "g", "b", "o", "z"]),
                Type::Real | Type::Complex => self.pick(&["f", "e", "d", "en", "es", "g"]),
                Type::Logical => self.pick(&["l", "g"]),
                _ => self.pick(&["a", "g"]),
            };
            let mut field = match letter {
                "b" => self.letters("01", 1..9),
                "o" => self.letters("01234567", 1..4),
                "z" => self.letters("0123456789abCDEF", 1..4),
                _ => self.constant(ty),
            };
            if ty != Type::Text
                && self.one_in(8)
                && field.ends_with(|last: char| last.is_ascii_digit())
            {
                field.insert(field.len() - 1, ' ');
            }
            if self.one_in(4) {
                let mode =
                    self.pick(&["bz", "bn", "bz", "2p", "-1p", "0p", "ru", "rd", "rz", "rn", "rc"]);
                edits.push(mode.to_owned());
            }
            if self.one_in(8) {
                edits.push("2x".to_owned());
                record += "??";
            }
            let field = if self.one_in(20) {
                " ".to_owned()
            } else {
                self.letters(" ", 0..3) + &field + self.pick(&["", "", " "])
            };
            let decimals = if "ibozla".contains(letter) {
                String::new()
            } else {
                format!(".{}", self.0.usize(1..5))
            };
            edits.push(format!("{letter}{}{decimals}", field.len().max(1)));
            record += &field;
        }
        // gfortran drops an internal file's last blanks, and then misplaces an `A` field in it.
        (format!("({})", edits.join(",")), Some(record + "!"))
    }

    fn list(&mut self, ty: Type, count: usize) -> String {
        let mut record = self.letters(" ", 0..3);
        for _ in 0..count {
            record += self.pick(&["", "", "", "", "", "2*", "1*"]);
            record += &match ty {
                _ if self.one_in(15) => String::new(),
                Type::Complex => format!(
                    "({},{}{})",
                    self.constant(ty),
                    self.letters(" ", 0..2),
                    self.constant(ty)
                ),
                Type::Text if self.0.bool() => {
                    format!("'{}'", self.letters("ab ,/\"'", 0..9).replace('\'', "''"))
                }
                _ => self.constant(ty),
            };
            record += self.pick(&[",", ",", " ", " ", "  ", " , ", "\t", ",,", " /"]);
        }
        record
    }

    /// A value as a person might type it, now and then with a slip.
    fn constant(&mut self, ty: Type) -> String {
        const DIGITS: &str = "01234567890059";
        let sign = self.pick(&["", "", "-", "+"]);
        let text = match ty {
            Type::Integer => {
                let longest = self.pick(&[2, 3, 3, 3, 6, 11, 21]);
                sign.to_owned() + &self.letters(DIGITS, 1..longest)
            }
            Type::Logical => {
                return self
                    .pick(&["t", "F", ".true.", ".F", "Tuesday", "false", "T", "y"])
                    .to_owned();
            }
            Type::Text | Type::Other => return self.letters("abcXY12", 1..10),
            _ if self.one_in(20) => {
                return sign.to_owned() + self.pick(&["inf", "Infinity", "NaN", "nan(q)"]);
            }
            Type::Real | Type::Complex => {
                let digits = match self.0.u32(..4) {
                    0 => self.letters(DIGITS, 1..9),
                    1 => ".".to_owned() + &self.letters(DIGITS, 1..20),
                    _ => self.letters(DIGITS, 1..4) + "." + &self.letters(DIGITS, 0..9),
                };
                let exponent = self.pick(&["e", "E+", "e-", "d", "D-", "q", "+", "-"]).to_owned()
                    + &self.letters(DIGITS, 1..3);
                sign.to_owned() + &digits + if self.0.bool() { &exponent } else { "" }
            }
        };
        if self.one_in(60) { text + self.pick(&["x", "?"]) } else { text }
    }
}

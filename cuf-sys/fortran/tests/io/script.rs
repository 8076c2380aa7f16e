//! Runs each file in `scripts` through the runtime and through gfortran, and compares the status,
//! message and variables after every statement.
//!
//! A line is an I/O statement over [`variables`] and constants, or one of these. `@` is a folder.
//!
//! | Line | Meaning |
//! | --- | --- |
//! | `s = 'text'` | assigns to a character variable |
//! | `make 'text'` | writes the file `@f`; `\n`, `\r` and `\xNN` are escapes |
//! | `show` | reads the bytes of `@f` |

use std::collections::BTreeMap;
use std::ffi::CString;
use std::fs;
use std::path::Path;

use cuf_abi::*;

use crate::calls::{Statement, Variable, run_with_gfortran};

const STATEMENTS: [&str; 10] = [
    "read",
    "write",
    "open",
    "close",
    "inquire",
    "backspace",
    "endfile",
    "rewind",
    "flush",
    "wait",
];
const GROUP: [&str; 8] = ["i", "x", "a", "m", "t", "l", "z", "p"];
const DECLARATIONS: &str = "
type pair; integer :: k = 0; real :: v(2) = 0; end type
integer :: i = 0, j = 0, k = 0, a(0:6) = 0, m(2, 2) = 0, status
real :: x = 0; real(8) :: d = 0; complex :: z = 0; logical :: l = .false., o = .false.
character :: c*24 = '', e*24 = '', f*24 = '', s*90 = '', t(3)*5 = '', big*600 = '', message*200
type(pair) :: p(2)
namelist /g/ i, x, a, m, t, l, z, p
";

fn variables() -> BTreeMap<&'static str, Variable> {
    let zero = |code, bytes| Variable::new(code, &vec![0; bytes]);
    let blank = |length| Variable::text(&" ".repeat(length));
    let mut all = BTreeMap::from([
        ("a", Variable::integer(0).times(7)),
        ("m", Variable::integer(0).times(4)),
        ("x", zero(CUF_TYPE_REAL4, 4)),
        ("d", zero(CUF_TYPE_REAL8, 8)),
        ("z", zero(CUF_TYPE_COMPLEX4, 8)),
        ("s", blank(90)),
        ("t", blank(5).times(3)),
        ("big", blank(600)),
        ("p", zero(CUF_TYPE_DERIVED, 12).times(2)),
    ]);
    all.extend(["i", "j", "k"].map(|name| (name, Variable::integer(0))));
    all.extend(["l", "o"].map(|name| (name, zero(CUF_TYPE_LOGICAL4, 4))));
    all.extend(["c", "e", "f"].map(|name| (name, blank(24))));
    all
}

#[test]
fn statements_do_what_they_do_under_gfortran() {
    if !cuf_test_support::have("gfortran") {
        return;
    }
    let scripts =
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/io/scripts")).unwrap();
    let differences: String = scripts.map(|entry| compare(&entry.unwrap().path())).collect();
    assert!(differences.is_empty(), "{differences}");
}

fn compare(script: &Path) -> String {
    let folder = tempfile::tempdir().unwrap();
    let files = folder.path().join("files");
    let text = fs::read_to_string(script).unwrap().replace('@', &format!("{}/", files.display()));
    let numbered =
        text.lines().zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('!'));
    let lines: Vec<_> = numbered
        .flat_map(|(line, number)| expand(line, &files).into_iter().map(move |line| (number, line)))
        .collect();

    fs::create_dir(&files).unwrap();
    let body: String = lines.iter().map(|(_, line)| Step::parse(line).fortran(line)).collect();
    let judged = run_with_gfortran(folder.path(), &format!("{DECLARATIONS}{body}end\n"));
    assert_eq!(judged.lines().count(), 2 * lines.len(), "{script:?}");
    fs::remove_dir_all(&files).unwrap();
    fs::create_dir(&files).unwrap();

    let (mut variables, mut judged, mut differences) = (variables(), judged.lines(), String::new());
    for (number, line) in &lines {
        let ours = Step::parse(line).run(&mut variables);
        let (status, hexadecimal) = (judged.next().unwrap(), judged.next().unwrap());
        let byte = |at| u8::from_str_radix(&hexadecimal[at..at + 2], 16).unwrap();
        let theirs =
            (status.trim_end().to_owned(), (0..hexadecimal.len()).step_by(2).map(byte).collect());
        if ours != theirs {
            let [ours, theirs] = [ours, theirs].map(|(status, bytes)| {
                format!("{status} {}", bytes.trim_ascii_end().escape_ascii())
            });
            differences += &format!(
                "{}:{number}: {line}\n  ours   {ours}\n  theirs {theirs}\n",
                script.file_name().unwrap().display()
            );
        }
    }
    differences
}

fn expand(line: &str, files: &Path) -> Vec<String> {
    let open = |status| {
        format!("open(99, file='{}/f', access='stream', status='{status}')", files.display())
    };
    match line.strip_prefix("make ") {
        Some(text) => vec![open("replace"), format!("write(99) {text}"), "close(99)".into()],
        None if line == "show" => vec![
            open("old"),
            "big = ''".into(),
            "inquire(99, size=k)".into(),
            "read(99) big".into(),
            "close(99)".into(),
        ],
        None => vec![line.into()],
    }
}

/// Splits at a separator that is outside quotes.
fn split(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut quoted = false;
    text.split(move |character| {
        quoted ^= character == '\'';
        character == separator && !quoted
    })
}

fn constant(text: &str) -> Variable {
    if let Some(quoted) = text.strip_prefix('\'') {
        let plain =
            quoted[..quoted.len() - 1].replace("''", "'").replace("\\n", "\n").replace("\\r", "\r");
        let mut pieces = plain.split("\\x");
        let first = pieces.next().unwrap().bytes();
        let escaped = pieces.flat_map(|piece| {
            [u8::from_str_radix(&piece[..2], 16).unwrap()].into_iter().chain(piece[2..].bytes())
        });
        return Variable::new(CUF_TYPE_CHARACTER, &first.chain(escaped).collect::<Vec<_>>());
    }
    text.parse().map_or_else(
        |_| Variable::new(CUF_TYPE_REAL4, &text.parse::<f32>().unwrap().to_ne_bytes()),
        Variable::integer,
    )
}

enum Step<'a> {
    Assign(&'a str, &'a str),
    Io { verb: &'a str, control: &'a str, specifiers: Vec<(&'a str, &'a str)>, items: Vec<&'a str> },
}

impl<'a> Step<'a> {
    fn parse(line: &'a str) -> Self {
        let Some((verb, rest)) = line.split_once('(').filter(|(verb, _)| STATEMENTS.contains(verb))
        else {
            let (name, value) = line.split_once(" = ").unwrap();
            return Self::Assign(name, value);
        };
        let control = split(rest, ')').next().unwrap();
        let specifier = |(place, text): (usize, &'a str)| match split(text.trim(), '=')
            .collect::<Vec<_>>()[..]
        {
            [keyword, value] => (keyword, value),
            _ => (["unit", "fmt"][place], text.trim()),
        };
        let items =
            split(&rest[control.len() + 1..], ',').map(str::trim).filter(|item| !item.is_empty());
        Self::Io {
            verb,
            control,
            specifiers: split(control, ',').enumerate().map(specifier).collect(),
            items: items.collect(),
        }
    }

    /// The variables that it names.
    fn names(&self) -> Vec<&'a str> {
        let Self::Io { specifiers, items, .. } = self else { return Vec::new() };
        let values = specifiers.iter().map(|(_, value)| *value).chain(items.iter().copied());
        values
            .flat_map(|value| if value == "g" { GROUP.to_vec() } else { vec![value] })
            .filter(|name| name.starts_with(char::is_alphabetic))
            .collect()
    }

    /// An error leaves the variables undefined, so they are shown only after success or an end.
    fn fortran(&self, line: &str) -> String {
        let statement = match self {
            Self::Assign(..) => line.to_owned(),
            Self::Io { control, .. } if control.starts_with("iolength") => line.to_owned(),
            Self::Io { verb, control, items, .. } => {
                format!("{verb}({control}, iostat=status, iomsg=message) {}", items.join(", "))
            }
        };
        let shown: String =
            self.names().iter().map(|name| format!(", transfer({name}, [0_1])")).collect();
        format!(
            "status = 0; message = ''\n{statement}
             print '(i0, 1x, a)', status, message(:index(message // achar(10), achar(10)) - 1)
             if (status <= 0) print '(*(z2.2))'{shown}\nif (status > 0) print '()'\n"
        )
    }

    fn run(&self, variables: &mut BTreeMap<&str, Variable>) -> (String, Vec<u8>) {
        let (verb, specifiers, items) = match self {
            Self::Io { verb, specifiers, items, .. } => (verb, specifiers, items),
            Self::Assign(name, value) => {
                let (variable, mut text) =
                    (variables.get_mut(*name).unwrap(), constant(value).data);
                text.resize(variable.bytes, b' ');
                variable.data = text.repeat(variable.count());
                return ("0".into(), Vec::new());
            }
        };
        let keywords: Vec<_> =
            specifiers.iter().map(|(keyword, _)| CString::new(*keyword).unwrap()).collect();
        let (mut status, mut message) = (Variable::integer(0), Variable::text(&" ".repeat(200)));
        let mut lent: Vec<_> =
            specifiers.iter().map(|(_, value)| variables.remove_entry(*value)).collect();
        let kind = STATEMENTS.iter().position(|name| name == verb).unwrap() as CufIoStatement;
        let mut statement =
            Statement::new(kind).with(c"iostat", &mut status).with(c"iomsg", &mut message);
        for ((keyword, &(_, value)), lent) in keywords.iter().zip(specifiers).zip(&mut lent) {
            statement = match (value, lent) {
                ("*", _) => statement.format("*"),
                ("g", _) => statement.given(keyword, Variable::text("g")),
                (_, None) => statement.given(keyword, constant(value)),
                (_, Some((_, variable))) => statement.with(keyword, variable),
            };
        }
        if specifiers.contains(&("nml", "g")) {
            GROUP
                .iter()
                .for_each(|name| add_object(&statement, name, variables.get_mut(*name).unwrap()));
        }
        for item in items {
            statement = match variables.get_mut(*item) {
                Some(variable) => statement.item(variable),
                None => statement.item(&mut constant(item)),
            };
        }
        statement.end();
        variables.extend(lent.into_iter().flatten());
        let (status, message) = (status.as_integer(), message.as_text());
        let shown = self
            .names()
            .into_iter()
            .filter(|_| status <= 0)
            .flat_map(|name| variables[name].data.clone());
        (
            format!("{status} {}", message.lines().next().unwrap_or("")).trim_end().to_owned(),
            shown.collect(),
        )
    }
}

fn add_object(statement: &Statement<'_>, name: &str, variable: &mut Variable) {
    #[repr(C)]
    struct Described(CufDescriptor, [CufBounds; 2]);

    let base = variable.address();
    let add = |name: &str, offset, code: CufTypeCode, bytes: usize, shape: &[(i64, i64)]| {
        let (base, rank) = (base.wrapping_byte_add(offset), shape.len() as u8);
        let header = CufDescriptor {
            base,
            element_bytes: bytes as u64,
            rank,
            code: code as i8,
            ..Default::default()
        };
        let (mut described, mut stride) = (Described(header, Default::default()), bytes as i64);
        for (bounds, &(lower, extent)) in described.1.iter_mut().zip(shape) {
            *bounds = CufBounds { lower, extent, stride };
            stride *= extent;
        }
        // SAFETY: the bounds follow the header, and describe the variable.
        unsafe {
            cuf_io_object(
                statement.io,
                CString::new(name).unwrap().as_ptr(),
                (&raw const described).cast(),
            )
        };
    };
    let shape: &[_] = match name {
        "a" => &[(0, 7)],
        "m" => &[(1, 2), (1, 2)],
        "t" => &[(1, 3)],
        "p" => &[(1, 2)],
        _ => &[],
    };
    add(name, 0, variable.code, variable.bytes, shape);
    if name == "p" {
        add("p%k", 0, CUF_TYPE_INTEGER4, 4, &[]);
        add("p%v", 4, CUF_TYPE_REAL4, 4, &[(1, 2)]);
    }
}

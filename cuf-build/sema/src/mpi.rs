//! MPI's routines, from one table: the source of module `mpi`, and the calls that the runtime must see.
//!
//! The constants are not here. The module includes the `mpif.h` of whichever MPI a program is built for.

use std::collections::BTreeMap;
use std::sync::LazyLock;

/// The source of the module that answers the runtime's questions.
pub const SERVICES: &str = include_str!("../modules/mpi_services.cuf");

/// The routines without a buffer that start, complete or abandon work on one.
const CONTROLS: &str = "abort request_free request_get_status start startall \
    test testall testany testsome wait waitall waitany waitsome";

/// What one `mpif.h` declares and another leaves to the module: a name, its declaration and its body.
const NOT_IN_EVERY_HEADER: [(&str, &str, &str); 2] = [
    ("mpi_aint_add", "integer(mpi_address_kind), external :: mpi_aint_add, mpi_aint_diff\n", ""),
    (
        "mpi_sizeof",
        "",
        "subroutine mpi_sizeof(x, size, ierror)\nclass(*), intent(in) :: x(..)\n\
         integer, intent(out) :: size, ierror\nsize = storage_size(x)/8\nierror = 0\nend subroutine\n",
    ),
];

/// Each routine's arguments, as the table writes them.
static ROUTINES: LazyLock<BTreeMap<String, String>> = LazyLock::new(|| {
    let mut routines = BTreeMap::new();
    let rows = include_str!("../modules/mpi.txt").lines().filter(|line| !line.starts_with('#'));
    for (names, arguments) in rows.filter_map(|row| row.split_once(':')) {
        let forms = [("", "", ""), ("i", "", " request"), ("", "_init", " info request")];
        let forms = &forms[..if names.ends_with('+') { 3 } else { 1 }];
        for name in names.trim_end_matches('+').split_whitespace() {
            for (before, after, more) in forms {
                routines
                    .insert(format!("{before}{name}{after}"), format!("{arguments}{more} ierror"));
            }
        }
    }
    routines
});

/// A routine that is called through the runtime.
pub struct Intercepted {
    /// In lower case, without `mpi_`.
    pub name: &'static str,
    /// The standard's name for each argument.
    pub arguments: Vec<&'static str>,
}

impl Intercepted {
    /// Whether it goes on using its buffers after it has returned.
    pub fn makes_request(&self) -> bool {
        self.arguments.ends_with(&["request", "ierror"]) && self.arguments.len() > 2
    }
}

/// The routine that an external procedure is, if it may touch device memory.
pub fn intercepted(procedure: &str) -> Option<Intercepted> {
    let name = procedure.strip_prefix('p').unwrap_or(procedure).strip_prefix("mpi_")?;
    let (name, arguments) = ROUTINES.get_key_value(name)?;
    let arguments = || arguments.split_whitespace().map(Argument::new);
    let wanted = arguments().any(|argument| matches!(argument.letter, "b" | "r"))
        || CONTROLS.split_whitespace().any(|control| control == name);
    wanted.then(|| Intercepted { name, arguments: arguments().map(|it| it.name).collect() })
}

/// The source of module `mpi`, given the text of `mpif.h` and of all that it includes.
pub fn module(header: &str) -> String {
    let header = header.to_ascii_lowercase();
    let missing = || NOT_IN_EVERY_HEADER.iter().filter(|(name, ..)| !header.contains(name));
    let declarations: String = missing().map(|it| it.1).collect();
    let bodies: String = missing().map(|it| it.2).collect();
    let interfaces: String = ROUTINES.iter().map(|(name, list)| interface(name, list)).collect();
    format!(
        "module mpi\ninclude 'mpif.h'\n{declarations}interface\n{interfaces}end interface\n\
         contains\n{bodies}end module\n"
    )
}

fn interface(name: &str, arguments: &str) -> String {
    let arguments = || arguments.split_whitespace().map(Argument::new);
    let names = arguments().map(|argument| argument.name).collect::<Vec<_>>().join(", ");
    let declarations: String = arguments().map(Argument::declaration).collect();
    format!("subroutine mpi_{name}({names})\nimport\n{declarations}end subroutine\n")
}

struct Argument<'a> {
    name: &'a str,
    is_array: bool,
    letter: &'a str,
}

impl<'a> Argument<'a> {
    fn new(text: &'a str) -> Self {
        let (name, letter) = text.split_once('/').unwrap_or((text, ""));
        Argument { name: name.trim_end_matches("[]"), is_array: name.ends_with("[]"), letter }
    }

    fn declaration(self) -> String {
        let name = self.name;
        let ty = match self.letter {
            "b" | "x" => return format!("type(*) :: {name}(*)\n!dir$ ignore_tkr {name}\n"),
            // The other ranks may then pass an array that they have not allocated.
            "r" => return format!("type(*), optional :: {name}(*)\n!dir$ ignore_tkr {name}\n"),
            "a" => "integer(mpi_address_kind)",
            "c" => "integer(mpi_count_kind)",
            "o" => "integer(mpi_offset_kind)",
            "l" => "logical",
            "p" => "external",
            "s" => "character(*)",
            _ => "integer",
        };
        if self.is_array {
            // Codes pass a scalar for a list of one.
            format!("{ty} :: {name}(*)\n!dir$ ignore_tkr (r) {name}\n")
        } else {
            format!("{ty} :: {name}\n")
        }
    }
}

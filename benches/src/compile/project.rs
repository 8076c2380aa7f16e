//! Writes a large project in plain Fortran: modules that use earlier ones, with procedures drawn from
//! `project.txt`, whose formulas and branches are random.

use fastrand::Rng;

const TEMPLATES: &str = include_str!("project.txt");

const BASE: &str = "module base
  implicit none
  integer, parameter :: dp = kind(1d0)
  type :: options_t
    integer :: most = 100
    real(dp) :: tolerance = 1e-8_dp
    logical :: verbose = .false.
  end type
contains
  subroutine fail(message, code)
    character(*), intent(in) :: message
    integer, intent(in) :: code
    print '(a, 1x, i0)', message, code
    error stop
  end subroutine
end module
";

/// The text of each module, after those that it uses, with at least this many lines in all.
pub fn modules(lines: usize) -> Vec<String> {
    let (head, procedures) = TEMPLATES.split_once("====\n").unwrap_or_default();
    let procedures: Vec<_> = procedures.split("====\n").collect();
    let mut writer = Writer { random: Rng::with_seed(1), module: 0, procedure: 0 };
    let (mut modules, mut written) = (vec![BASE.to_owned()], 0);
    while written < lines {
        let mut text = String::new();
        if writer.module == 0 {
            // The first has no others to use.
            let alone = head.lines().filter(|line| !line.contains("use part"));
            text += &writer.fill(&alone.collect::<Vec<_>>().join("\n").replace("*far_scale", ""));
        } else {
            text += &writer.fill(head);
            let mut names = String::new();
            for _ in 0..writer.random.usize(4..28) {
                writer.procedure += 1;
                let template = procedures[writer.random.usize(..procedures.len())];
                let procedure = writer.fill(template);
                names += &format!("  public :: {}\n", name(&procedure));
                text.extend(["\n", &procedure]);
            }
            text = text.replacen("  private\n", &format!("  private\n{names}"), 1);
        }
        text += "\nend module\n";
        written += text.lines().count();
        writer.module += 1;
        modules.push(text);
    }
    modules
}

fn name(procedure: &str) -> &str {
    let after = procedure.split_once("subroutine ").or(procedure.split_once("function "));
    after.and_then(|(_, rest)| rest.split('(').next()).unwrap_or_default()
}

struct Writer {
    random: Rng,
    module: usize,
    procedure: usize,
}

impl Writer {
    /// Replaces each `<X>`.
    fn fill(&mut self, template: &str) -> String {
        let (near, far) = (self.module.saturating_sub(1), self.random.usize(..self.module.max(1)));
        let (mut text, mut rest) = (String::new(), template);
        while let Some(at) = rest.as_bytes().windows(3).position(|it| matches!(it, [b'<', _, b'>']))
        {
            text += &rest[..at];
            text += &match rest.as_bytes()[at + 1] {
                b'M' => self.module.to_string(),
                b'A' => near.to_string(),
                b'B' => far.to_string(),
                b'P' => self.procedure.to_string(),
                b'C' => self.constant(),
                b'E' => self.expression(2),
                _ => self.statements(8, 2),
            };
            rest = &rest[at + 3..];
        }
        text + rest
    }

    fn statements(&mut self, indent: usize, depth: u32) -> String {
        let pad = " ".repeat(indent);
        let mut lines = Vec::new();
        for _ in 0..self.random.u32(1..=2 + 2 * depth) {
            let target = self.pick(&["p", "q", "r"]);
            lines.push(if depth > 0 && self.random.u8(..5) == 0 {
                let (relation, bound) = (self.pick(&["<", ">", ">="]), self.expression(1));
                let [then, otherwise] = [(); 2].map(|()| self.statements(indent + 2, depth - 1));
                format!(
                    "{pad}if ({target} {relation} {bound}) then\n{then}\n{pad}else\n{otherwise}\n{pad}end if"
                )
            } else {
                format!("{pad}{target} = {}", self.expression(3))
            });
        }
        lines.join("\n")
    }

    /// Its first operand is a variable, so no function gets a constant outside its domain.
    fn expression(&mut self, depth: u32) -> String {
        if depth == 0 {
            return self.pick(&["p", "q", "r"]).to_owned();
        }
        let left = self.expression(depth - 1);
        let right = match self.random.u8(..3) {
            0 => self.constant(),
            _ => {
                let depth = self.random.u32(..depth);
                self.expression(depth)
            }
        };
        match self.random.u8(..10) {
            0 => format!("{}({left})", self.pick(&["sqrt", "abs", "exp", "log", "sin", "tanh"])),
            1 => format!("{}({left}, {right})", self.pick(&["max", "min", "sign"])),
            2 => format!("({left})**{}", self.random.u8(2..5)),
            3 | 4 => format!("({left}){}({right})", self.pick(&["*", "/"])),
            _ => format!("{left}{}{right}", self.pick(&[" + ", " - ", "*"])),
        }
    }

    fn constant(&mut self) -> String {
        format!("{}.{}_dp", self.random.u8(..2), self.random.u8(1..100))
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.random.usize(..choices.len())]
    }
}

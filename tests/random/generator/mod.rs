//! Turns a seed into a module with one kernel and the procedures that it calls.
//!
//! Invariant: the program has one right answer, given that integers wrap and reals follow IEEE 754.
//! It ends, sets each variable before reading it, stays in bounds, and has no race.

mod array;
mod control;
mod expr;
mod statement;
mod variables;

use fastrand::Rng;

use expr::Want;
use statement::Kind;
use variables::{ARRAYS, Array, INTEGER, SCALARS, Scalar, Spread, Ty};

/// What each procedure starts with: the thread's number, a number that all threads share, and data.
const INPUTS: &str = "t, u, xs, ys";
const DATA: [&str; 2] = ["integer, intent(in) :: xs(512)", "real, intent(in) :: ys(512)"];

/// The source of the module `case_SEED`.
pub fn module(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let mut text =
        format!("module case_{seed}\nuse cudafor\nuse basics\nimplicit none\ncontains\n");
    let mut callees = Vec::new();
    for number in 0..rng.usize(..4).saturating_sub(1) {
        let procedure = Procedure::new(rng.fork(), &callees, 1);
        let name = format!("f{number}");
        let (callee, source) =
            if rng.bool() { procedure.function(name) } else { procedure.subroutine(name) };
        callees.push(callee);
        text += &source;
    }
    text = text + &Procedure::new(rng.fork(), &callees, 3).kernel() + "end module\n";
    // A kernel that is only for blocks of one row may get wider vectors.
    if rng.bool() { text.replace("threadIdx%y", "blockDim%y") } else { text }
}

#[derive(Clone)]
struct Callee {
    name: String,
    /// Nothing for a subroutine.
    result: Option<Ty>,
}

/// A procedure that is being written.
struct Procedure {
    rng: Rng,
    text: String,
    callees: Vec<Callee>,
    /// Each has few variables and few kinds of statement, so that they meet each other often.
    scalars: Vec<Scalar>,
    arrays: Vec<Array>,
    kinds: Vec<Kind>,
    /// Statements that leave the current construct, each with the condition that keeps it finite.
    jumps: Vec<(String, String)>,
    /// How many loops are around the current statement, and how many constructs of any kind.
    loops: usize,
    nesting: usize,
    labels: u32,
    /// How many more statements to write.
    budget: u32,
}

impl Procedure {
    fn new(mut rng: Rng, callees: &[Callee], extra_scalars: usize) -> Procedure {
        let (always, others) = SCALARS.split_at(3);
        let mut scalars = always.to_vec();
        let mut others = others.to_vec();
        rng.shuffle(&mut others);
        scalars.extend(&others[..extra_scalars]);
        let mut arrays = ARRAYS.to_vec();
        rng.shuffle(&mut arrays);
        arrays.truncate(rng.usize(..extra_scalars.max(2)));
        Procedure {
            kinds: Kind::some(&mut rng),
            rng,
            text: String::new(),
            callees: callees.to_vec(),
            scalars,
            arrays,
            jumps: Vec::new(),
            loops: 0,
            nesting: 0,
            labels: 0,
            budget: 0,
        }
    }

    fn kernel(mut self) -> String {
        // An assumed shape has the kernel compiled twice, so it is the rarer.
        let g = if self.chance(20) { "integer :: g(:, :)" } else { "integer :: g(n, 8)" };
        self.lines(&["integer, value :: n, u", DATA[0], DATA[1], g, "integer :: t, me"]);
        self.lines(&["integer(8) :: ints(n, 1), hash", "real(8) :: reals(n, 6)"]);
        let has_barriers = self.chance(25);
        // The CPU stops at each volatile access, so this parts the lanes of a vector anywhere.
        let is_volatile = self.chance(20);
        if is_volatile {
            self.line("integer, volatile, shared :: s(66)");
        } else if has_barriers {
            self.line("integer, shared :: s(66)");
        }
        self.declare(&[]);
        self.line("me = threadIdx%x + (threadIdx%y - 1)*blockDim%x");
        self.line("t = me + (blockIdx%x - 1)*blockDim%x*blockDim%y");
        self.initialize(&[]);
        if is_volatile {
            self.line("s(me) = t");
            self.scalars.push(Scalar { name: "s(me)", ty: INTEGER, spread: Spread::Varying });
        }
        let locals = self.arrays.clone();
        self.arrays.push(Array::GLOBAL);
        self.budget = self.rng.u32(6..14);
        if has_barriers {
            self.phases();
        }
        self.body();
        self.report(&locals);
        let head = "attributes(global) subroutine kernel(n, u, xs, ys, g, ints, reals)";
        format!("{head}\n{}end subroutine\n", self.text)
    }

    /// A function with no side effects, so that it does not matter when it is called, or whether.
    fn function(mut self, name: String) -> (Callee, String) {
        let ty = self.scalar_type();
        self.scalars.push(Scalar { name: "res", ty, spread: Spread::Varying });
        self.start_callee(&["e1"], &[]);
        self.body();
        self.assign_scalar("res", ty, Spread::Varying);
        let head = format!("attributes(device) function {name}({INPUTS}, e1) result(res)");
        (Callee { name, result: Some(ty) }, format!("{head}\n{}end function\n", self.text))
    }

    /// A subroutine that may change an integer and an array of four.
    fn subroutine(mut self, name: String) -> (Callee, String) {
        let (bounds, lower) = self.pick(&[("4", 1), ("-1:2", -1), (":", 1), ("0:", 0)]);
        self.start_callee(&["e1", "v1"], &[&format!("integer :: v1, d({bounds})")]);
        self.arrays.push(Array::dummy(lower));
        self.body();
        self.assign_scalar("v1", INTEGER, Spread::Varying);
        let head = format!("attributes(device) subroutine {name}({INPUTS}, e1, v1, d)");
        (Callee { name, result: None }, format!("{head}\n{}end subroutine\n", self.text))
    }

    fn start_callee(&mut self, dummies: &[&str], declarations: &[&str]) {
        if self.chance(40) {
            self.line("!dir$ noinline");
        }
        self.lines(&["integer, intent(in) :: t", "integer, value :: u, e1", DATA[0], DATA[1]]);
        self.lines(declarations);
        self.declare(dummies);
        self.initialize(dummies);
        self.budget = self.rng.u32(1..4);
    }

    fn body(&mut self) {
        self.jumps.push(("return".into(), String::new()));
        while self.budget > 0 {
            self.statement();
        }
    }

    /// Stores most variables, since one that is dead at the end is compiled differently.
    fn report(&mut self, arrays: &[Array]) {
        let scalars = self.scalars.iter().map(|scalar| (scalar.name.to_owned(), scalar.ty));
        let mut values: Vec<_> = scalars.collect();
        values.extend(["i1", "i2", "w1"].map(|counter| (counter.to_owned(), INTEGER)));
        values.extend(arrays.iter().map(|array| (array.summary.to_owned(), array.ty)));
        self.line("hash = 0");
        let mut columns = 1..;
        for (value, ty) in values {
            if !self.chance(if ["i1", "i2", "w1"].contains(&&*value) { 25 } else { 90 }) {
                continue;
            }
            let value = match ty {
                Ty::Logical(_) => format!("merge(1, 2, {value})"),
                Ty::Complex(_) => format!("merge({value}%re, {value}%im, btest(t, 0))"),
                Ty::Integer(_) | Ty::Real(_) => value,
            };
            // Each store is much vector code to compile, so integers share one.
            match matches!(ty, Ty::Real(_) | Ty::Complex(_)).then(|| columns.next()).flatten() {
                Some(column) => self.line(format!("reals(t, {column}) = {value}")),
                None => self.line(format!("hash = 1000003*hash + ({value})")),
            }
        }
        self.line("ints(t, 1) = hash");
    }

    fn assign_scalar(&mut self, name: &str, ty: Ty, spread: Spread) {
        let want = Want::scalar(spread, self.rng.u32(1..=2));
        // Assignment converts, too.
        let from = if self.chance(15) { self.same_class(ty) } else { ty };
        let value = match self.rng.u8(..10) {
            0 => self.literal(ty),
            1..4 if ty.is_integer() => format!("{name} + {}", self.expr(from, want)),
            _ => self.expr(from, want),
        };
        self.line(format!("{name} = {value}"));
    }

    fn line(&mut self, line: impl AsRef<str>) {
        self.text += &format!("{}{}\n", "  ".repeat(self.nesting + 1), line.as_ref());
    }

    fn lines(&mut self, lines: &[&str]) {
        lines.iter().for_each(|line| self.line(line));
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }
}

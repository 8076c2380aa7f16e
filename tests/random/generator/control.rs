//! Branches, loops, jumps and barriers. A loop at depth `k` counts with `ik` or `wk`.

use super::Procedure;
use super::statement::MAX_LOOPS;

/// Bounds that give at most a few passes.
const BOUNDS: &[&str] = &[
    "1, 3",
    "1, modulo({u}, 5)",
    "1, modulo({s}, 5)",
    "modulo({s}, 3), 3",
    "mod({s}, 4), mod({s}, 6), 2",
    "modulo({s}, 5), 1, -1",
    "1, 6, 1 + iand({s}, 3)",
    "mod({s}, 3), mod({s}, 4), merge(1, -2, btest({s}, 0))",
    "t, t + 2",
    "threadIdx%x, 30, 8",
];

/// Values that are the same throughout a block, whatever its threads have done.
const BLOCK_WIDE: &[&str] = &["u", "blockIdx%x", "xs(blockIdx%x)", "blockDim%x"];

impl Procedure {
    pub(super) fn jump(&mut self) {
        // Inner constructs are the likelier targets.
        let count = self.jumps.len();
        let (jump, guard) =
            self.jumps[self.rng.usize(..count).max(self.rng.usize(..count))].clone();
        let condition = self.condition();
        if self.chance(50) {
            return self.line(format!("if ({guard}({condition})) {jump}"));
        }
        self.line(format!("if ({guard}({condition})) then"));
        self.nested(|this| {
            this.assignment();
            this.line(jump);
        });
        self.line("end if");
    }

    pub(super) fn if_construct(&mut self) {
        let condition = self.condition();
        self.line(format!("if ({condition}) then"));
        self.block();
        if self.chance(20) {
            let condition = self.condition();
            self.line(format!("else if ({condition}) then"));
            self.block();
        }
        if self.chance(50) {
            self.line("else");
            self.block();
        }
        self.line("end if");
    }

    pub(super) fn select_case(&mut self) {
        self.pattern("select case (mod({s}, 7))");
        let mut cases = ["(:-2)", "(0)", "(1, 3)", "(4:5)", "(2, 6:)", "default"];
        self.rng.shuffle(&mut cases);
        for case in &cases[..self.rng.usize(1..=3)] {
            self.line(format!("case {case}"));
            self.block();
        }
        self.line("end select");
    }

    /// Statements that some threads jump over, or out of.
    pub(super) fn skip(&mut self) {
        let [middle, end] = [self.label(), self.label()];
        if self.chance(30) {
            self.line(format!("b{end}: block"));
            self.leavable(&[format!("exit b{end}")], "");
            return self.line(format!("end block b{end}"));
        }
        if self.chance(30) {
            self.pattern(&format!("goto ({middle}, {end}), modulo({{s}}, 4)"));
        }
        self.leavable(&[format!("goto {end}"), format!("goto {middle}")], "");
        self.line(format!("{middle} continue"));
        self.assignment();
        self.line(format!("{end} continue"));
    }

    pub(super) fn counted_loop(&mut self) {
        let (name, bounds) = (self.label(), self.pick(BOUNDS));
        self.pattern(&format!("d{name}: do i{} = {bounds}", self.loops + 1));
        self.loop_body(name);
    }

    pub(super) fn while_loop(&mut self) {
        let (name, counter, passes) = (self.label(), self.start_count(), self.rng.u8(2..6));
        if self.chance(50) {
            let condition = self.condition();
            self.line(format!("d{name}: do while ({counter} < {passes} .and. ({condition}))"));
        } else {
            self.line(format!("d{name}: do"));
            self.pattern(&format!("  if ({counter} > modulo({{s}}, {passes})) exit"));
        }
        self.line(format!("  {counter} = {counter} + 1"));
        self.loop_body(name);
    }

    pub(super) fn goto_loop(&mut self) {
        let (top, middle, counter) = (self.label(), self.label(), self.start_count());
        // A second entrance turns off the vector code, so it is rare.
        if self.chance(8) {
            let condition = self.condition();
            self.line(format!("if ({condition}) goto {middle}"));
        }
        self.line(format!("{top} {counter} = {counter} + 1"));
        let guard = format!("{counter} < 4 .and. ");
        self.loops += 1;
        self.leavable(&[format!("goto {top}")], &guard);
        self.loops -= 1;
        let condition = self.condition();
        self.line(format!("{middle} if ({guard}({condition})) goto {top}"));
    }

    /// Statements that every thread of a block reaches, with barriers among them.
    pub(super) fn phases(&mut self) {
        for _ in 0..self.rng.u8(1..=2) {
            if self.budget > 0 && self.chance(70) {
                self.statement();
            }
            let (value, counter) = (self.pick(BLOCK_WIDE), self.loops + 1);
            match self.rng.u8(..6) {
                0 | 1 if self.loops < MAX_LOOPS - 1 && self.nesting < 2 => {
                    self.line(format!("do i{counter} = 0, modulo({value}, 4)"));
                    self.loops += 1;
                    self.nested(Procedure::phases);
                    self.loops -= 1;
                    self.line("end do");
                }
                2 if self.nesting < 2 => {
                    self.line(format!("if (btest({value}, 0)) then"));
                    self.nested(Procedure::phases);
                    self.line("end if");
                }
                3 => {
                    let (vote, count) = (self.condition(), self.pick(&["u1", "v1"]));
                    self.line(format!("{count} = syncthreads_count({vote})"));
                }
                _ => {
                    self.pattern("s(me) = {i} + {s}");
                    self.line("call syncthreads()");
                    self.pattern("v1 = v1 + s(modulo({s}, blockDim%x*blockDim%y) + 1)");
                    self.line("call syncthreads()");
                }
            }
        }
    }

    fn loop_body(&mut self, name: u32) {
        self.loops += 1;
        self.leavable(&[format!("exit d{name}"), format!("cycle d{name}")], "");
        self.loops -= 1;
        self.line(format!("end do d{name}"));
    }

    fn start_count(&mut self) -> String {
        let counter = format!("w{}", self.loops + 1);
        self.line(format!("{counter} = 0"));
        counter
    }

    /// A block from which these jumps may be made, when `guard` allows.
    fn leavable(&mut self, jumps: &[String], guard: &str) {
        let outer = self.jumps.len();
        self.jumps.extend(jumps.iter().map(|jump| (jump.clone(), guard.to_owned())));
        self.block();
        if self.chance(40) {
            self.nested(|this| {
                this.jump();
                this.assignment();
            });
        }
        self.jumps.truncate(outer);
    }

    fn block(&mut self) {
        self.nested(|this| {
            this.statement();
            while this.budget > 0 && this.chance(45) {
                this.statement();
            }
        });
    }

    fn nested(&mut self, write: impl FnOnce(&mut Procedure)) {
        self.nesting += 1;
        write(self);
        self.nesting -= 1;
    }

    fn label(&mut self) -> u32 {
        self.labels += 10;
        self.labels
    }
}

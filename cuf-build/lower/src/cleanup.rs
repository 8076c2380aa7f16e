//! What must be undone on every way out of a scope, and the faults that are one such way.
//!
//! Each heap temporary and each variable that needs destroying defers its clean-up when it is made.
//! The end of its scope, `exit`, `cycle`, `goto`, `return` and a fault all run what they pass.

use std::rc::Rc;

use cuf_ir::{Access, Behavior, Block, Cast, Compare, Exit, FaultKind, Op, Site, Ty, Value};

use crate::Lowerer;

/// Code that runs when its scope is left.
pub(crate) struct Cleanup<'a> {
    run: Rc<dyn Fn(&mut Lowerer<'a>) + 'a>,
    /// Where faults go to run this and then all that was deferred before it.
    landing: Option<Block>,
}

/// Somewhere to jump to, and how many clean-ups are still deferred there.
#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub block: Block,
    pub depth: usize,
}

impl<'a> Lowerer<'a> {
    pub fn defer(&mut self, run: impl Fn(&mut Self) + 'a) {
        self.cleanups.push(Cleanup { run: Rc::new(run), landing: None });
    }

    /// Runs `body`, and then what it deferred.
    pub fn scoped<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let (stack, depth) = (self.stack, self.cleanups.len());
        let result = body(self);
        self.clean_down_to(depth);
        self.cleanups.truncate(depth);
        self.stack = stack;
        result
    }

    /// `block`, as a place where what is deferred now still is.
    pub fn target(&self, block: Block) -> Target {
        Target { block, depth: self.cleanups.len() }
    }

    /// Jumps out of any scopes that lie between here and there.
    pub fn leave(&mut self, target: Target) {
        self.clean_down_to(target.depth);
        self.b.jump(target.block, &[]);
    }

    fn clean_down_to(&mut self, depth: usize) {
        let passed = self.cleanups.split_off(depth.min(self.cleanups.len()));
        passed.iter().rev().for_each(|cleanup| self.clean(cleanup));
        self.cleanups.extend(passed);
    }

    fn clean(&mut self, cleanup: &Cleanup<'a>) {
        let was = std::mem::replace(&mut self.cleaning, true);
        self.scoped(|l| (cleanup.run)(l));
        self.cleaning = was;
    }

    /// Whether a fault here returns to the caller. One in a clean-up has nothing sound to return to.
    fn unwinds(&self) -> bool {
        !self.file.options.whole_program && !self.cleaning
    }

    /// Leaves the function after a fault has been raised.
    pub fn unwind(&mut self) {
        let mut passed = Vec::new();
        let mut joined = false;
        while let Some(mut cleanup) = self.unwinds().then(|| self.cleanups.pop()).flatten() {
            joined = cleanup.landing.is_some();
            let landing = *cleanup.landing.get_or_insert_with(|| self.b.block(&[]));
            self.b.jump(landing, &[]);
            if !joined {
                self.b.enter(landing);
                self.clean(&cleanup);
            }
            passed.push(cleanup);
            if joined {
                break;
            }
        }
        if !joined {
            let result = Some(self.b.func().header.result).filter(|&ty| ty != Ty::Void);
            let result = result.map(|ty| self.b.int(ty, 0));
            self.b.exit(Exit::Return(result));
        }
        self.cleanups.extend(passed.into_iter().rev());
    }

    /// Runs `rare`, which must end its block, unless `ok` holds.
    pub fn unless(&mut self, ok: Value, rare: impl FnOnce(&mut Self)) {
        if self.surely(ok) {
            return;
        }
        let (after, failed) = (self.b.block(&[]), self.b.block(&[]));
        self.b.branch(ok, after, failed);
        self.b.enter(failed);
        rare(self);
        self.b.enter(after);
    }

    /// A check that only checked builds make.
    pub fn check(
        &mut self,
        ok: Value,
        kind: FaultKind,
        name: &str,
        message: &str,
        values: &[Value],
    ) {
        if self.file.options.checked {
            self.require(ok, kind, name, message, values);
        }
    }

    /// A check that every build makes. The values are integers of any width.
    pub fn require(
        &mut self,
        ok: Value,
        kind: FaultKind,
        name: &str,
        message: &str,
        values: &[Value],
    ) {
        if !self.on_host {
            return self.b.check(ok, Site::new(kind, name, message), values);
        }
        if self.check_for_search(ok, kind, message) {
            return;
        }
        self.unless(ok, |l| {
            let what = l.c_string(&format!("{}{name}\0{message}", char::from(kind as u8)));
            let mut args = [&[what][..], &l.file_and_line()].concat();
            args.extend(values.iter().map(|&value| l.b.cast(Cast::Signed, value, Ty::I64)));
            args.resize(6, l.b.long(0));
            let (function, behavior) = if l.unwinds() {
                ("cuf_fault", Behavior::Cold)
            } else {
                ("cuf_fatal", Behavior::Exits)
            };
            l.external(function, &args, Ty::Void, behavior);
            l.unwind();
        });
    }

    /// Unwinds if the call that was just made has raised a fault.
    pub fn poll(&mut self) {
        if !self.on_host || !self.unwinds() {
            return;
        }
        let count = self.foreign("cuf_faults");
        let count = self.b.emit(Op::Load(Access::Volatile), &[count], Ty::I32);
        let none = self.b.compare_const(Compare::Eq, count, 0);
        let (after, ask, faulted) = (self.b.block(&[]), self.b.block(&[]), self.b.block(&[]));
        self.b.branch(none, after, ask);
        self.b.enter(ask);
        let ours = self.external("cuf_faulted", &[], Ty::I32, Behavior::Cold);
        let ours = self.b.compare_const(Compare::Ne, ours, 0);
        self.b.branch(ours, faulted, after);
        self.b.enter(faulted);
        self.unwind();
        self.b.enter(after);
    }
}

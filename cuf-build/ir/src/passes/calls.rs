//! The call graph, and inlining.
//!
//! The CPU can vectorize a call, or stop a thread inside it, only once it is inlined. So whatever
//! works with other threads always is, and anything else unless it is large or marked as slow.

use std::collections::{BTreeMap, BTreeSet};

use super::copy::{Rewrite, Verbatim, copy_body, rebuild};
use super::{effects, simplify};
use crate::*;

/// The most instructions that a function may have and still be inlined for speed alone.
const INLINE_LIMIT: usize = 1500;
/// The most that larger ones may add to one function, which could otherwise double at each level of calls.
pub(super) const MAX_INSTRUCTIONS: usize = 250_000;

pub(super) type Functions = BTreeMap<Symbol, Function>;

fn callees(func: &Function) -> impl Iterator<Item = &Symbol> {
    func.code().filter_map(|inst| match &inst.op {
        Op::Call(symbol) | Op::Guard(symbol) => Some(symbol),
        _ => None,
    })
}

/// What `func` calls, directly or not, with callees before their callers except in a cycle.
pub(super) fn reached(func: &Function, functions: &Functions) -> Vec<Symbol> {
    fn visit(
        func: &Function,
        functions: &Functions,
        seen: &mut BTreeSet<Symbol>,
        order: &mut Vec<Symbol>,
    ) {
        for symbol in callees(func) {
            if seen.insert(symbol.clone()) {
                visit(&functions[symbol], functions, seen, order);
                order.push(symbol.clone());
            }
        }
    }
    let mut order = Vec::new();
    visit(func, functions, &mut BTreeSet::new(), &mut order);
    order
}

/// The functions that may call themselves.
pub(super) fn recursive(functions: &Functions) -> BTreeSet<Symbol> {
    let cyclic = |(symbol, func): &(&Symbol, &Function)| reached(func, functions).contains(symbol);
    functions.iter().filter(cyclic).map(|(symbol, _)| symbol.clone()).collect()
}

/// Inlines calls in `kernels` and in all that they reach, or gives a function that would grow too large.
pub(super) fn inline(
    kernels: &mut [Function],
    functions: &mut Functions,
) -> Result<(), Box<Header>> {
    let recursive = recursive(functions);
    let mut done = BTreeSet::new();
    let mut inlined = BTreeSet::new();
    for kernel in kernels {
        for symbol in reached(kernel, functions) {
            if !done.insert(symbol.clone()) {
                continue;
            }
            let func = Inliner { functions, inlined: &inlined }.expand(&functions[&symbol])?;
            let small = func.code().count() <= INLINE_LIMIT && !func.header.no_inline;
            if !recursive.contains(&symbol)
                && (small || func.code().any(|inst| effects::shares(&inst.op)))
            {
                inlined.insert(symbol.clone());
            }
            functions.insert(symbol, func);
        }
        *kernel = Inliner { functions, inlined: &inlined }.expand(kernel)?;
    }
    Ok(())
}

struct Inliner<'a> {
    functions: &'a Functions,
    inlined: &'a BTreeSet<Symbol>,
}

impl Inliner<'_> {
    fn expand(mut self, func: &Function) -> Result<Function, Box<Header>> {
        let inlined = callees(func).filter(|symbol| self.inlined.contains(*symbol));
        let sizes = inlined.map(|symbol| self.functions[symbol].code().count());
        let added: usize = sizes.filter(|&size| size > INLINE_LIMIT).sum();
        if added > MAX_INSTRUCTIONS {
            return Err(func.header.clone().into());
        }
        Ok(simplify(&rebuild(func, &mut self)))
    }
}

impl Rewrite for Inliner<'_> {
    fn inst(&mut self, to: &mut Builder, inst: &Inst, args: &[Value]) -> Value {
        let callee = match &inst.op {
            Op::Call(symbol) if self.inlined.contains(symbol) => &self.functions[symbol],
            _ => return Verbatim.inst(to, inst, args),
        };
        let result = Some(inst.ty).filter(|&ty| ty != Ty::Void);
        let after = to.block(result.as_slice());
        copy_body(to, callee, args, Some(after), &mut Verbatim);
        // A call with no result needs a value all the same, which nothing will use.
        to.enter(after).pop().unwrap_or(args[0])
    }
}

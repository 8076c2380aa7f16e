//! Makes each file's host code ready to compile alone: it gets its own copy of the math functions
//! that it calls, and the files agree on who holds each `common` block.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{LinkError, simplify};
use crate::*;

/// Turns each `Call` into an `Invoke` of a private copy of that function of `library`.
pub fn adopt_library(unit: &mut Unit, library: &Library<'_>) {
    let mut adopted = BTreeMap::new();
    let mut index = 0;
    while index < unit.functions.len() {
        for value in unit.functions[index].values() {
            let Op::Call(symbol) = unit.functions[index][value].op.clone() else { continue };
            // The verifier reports a call that is left.
            let Some(&(home, callee)) = library.get(&symbol) else { continue };
            let abi = adopted.entry(symbol.clone()).or_insert_with(|| adopt(unit, home, callee));
            let func = &mut unit.functions[index];
            let address = func.add(Op::Global(symbol), &[], Ty::Ptr, Loc::NONE);
            func[value].op = Op::Invoke(abi.clone());
            func[value].args.insert(0, address);
        }
        index += 1;
    }
    unit.imports.clear();
}

fn adopt(unit: &mut Unit, home: &Unit, callee: &Function) -> Arc<Abi> {
    let mut copy = simplify(callee);
    let abi = Arc::new(Abi {
        params: copy.header.params.iter().copied().map(Pass::Value).collect(),
        result: Pass::Value(copy.header.result),
        behavior: Behavior::Any,
    });
    copy.header.host =
        Some(HostHeader { abi: abi.clone(), linkage: Linkage::Private, restrict: Vec::new() });
    for inst in &copy.insts {
        if let Op::Global(table) = &inst.op {
            let private = || Global { linkage: Linkage::Private, ..home.globals[table].clone() };
            unit.globals.entry(table.clone()).or_insert_with(private);
        }
    }
    unit.functions.push(copy);
    abi
}

/// Leaves one definition of each `Common` global that has initial values, with the largest size and
/// the values of all files.
///
/// The linker would keep the size of the copy that has the values, and would not take that copy out
/// of an archive at all while another could stand in for it.
pub fn settle_commons(units: &mut [Unit]) -> Result<(), Vec<LinkError>> {
    let clashes = procedures_named_as_data(units);
    if !clashes.is_empty() {
        return Err(clashes);
    }
    let mut merged = BTreeMap::<Symbol, (usize, Global)>::new();
    for (index, unit) in units.iter().enumerate() {
        for (symbol, own) in unit.globals.iter().filter(|(_, g)| g.linkage == Linkage::Common) {
            let blank =
                || (index, Global { initial: Vec::new(), links: Vec::new(), ..own.clone() });
            let (holder, all) = merged.entry(symbol.clone()).or_insert_with(blank);
            all.layout.size = all.layout.size.max(own.layout.size);
            all.layout.align = all.layout.align.max(own.layout.align);
            if !own.is_zero() {
                *holder = index;
                all.initial.resize(all.initial.len().max(own.initial.len()), 0);
                let given = all.initial.iter_mut().zip(&own.initial).filter(|(_, new)| **new != 0);
                given.for_each(|(byte, new)| *byte = *new);
                all.links.extend(own.links.iter().cloned());
            }
        }
    }
    for (symbol, (holder, mut all)) in merged.into_iter().filter(|(_, (_, all))| !all.is_zero()) {
        units.iter_mut().for_each(|unit| _ = unit.globals.remove(&symbol));
        all.links.sort();
        all.links.dedup_by_key(|link| link.0);
        units[holder].globals.insert(symbol, Global { linkage: Linkage::Public, ..all });
    }
    Ok(())
}

/// The linker would make the two one thing, so that a call ran data, or an assignment wrote code.
fn procedures_named_as_data(units: &[Unit]) -> Vec<LinkError> {
    let globals = units.iter().flat_map(|unit| &unit.globals);
    let mut data: BTreeMap<_, _> =
        globals.filter(|(_, it)| it.linkage == Linkage::Common).collect();
    let functions =
        || units.iter().flat_map(|unit| unit.functions.iter().map(move |it| (unit, it)));
    let defined = functions().map(|(unit, func)| (unit, &func.header.symbol, func.header.loc));
    let called = functions().flat_map(|(unit, func)| {
        let calls = func.insts.iter().filter(|inst| matches!(inst.op, Op::Invoke(_)));
        calls.filter_map(move |call| match &func[call.args[0]].op {
            Op::Global(symbol) => Some((unit, symbol, call.loc)),
            _ => None,
        })
    });
    let clash = |(unit, symbol, loc): (&Unit, &Symbol, Loc)| {
        let file = unit.files.get(loc.file as usize)?.clone();
        data.remove(symbol)?;
        let name = symbol.trim_start_matches(FOREIGN).trim_end_matches('_');
        Some(LinkError {
            file,
            line: loc.line,
            message: format!(
                "`{name}` names both a procedure and a `common` block or `bind(c)` variable"
            ),
            help: "rename one of them".to_owned(),
        })
    };
    defined.chain(called).filter_map(clash).collect()
}

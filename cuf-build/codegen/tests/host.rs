//! Links hand-built host IR with C, whose compiler is the judge of the calling convention.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use cuf_codegen::{Host, HostText, Llvm, Options, Prefixes};
use cuf_ir::*;

use Ty::{F32, F64, I8, I16, I32, I64};

const STRUCTS: &[&[Ty]] = &[
    &[I8, I8, I8],
    &[F32, F32],
    &[F32, I32],
    &[F32, F32, F32],
    &[F64, F64],
    &[I16, F64],
    &[F64, I32],
    &[I64, I32],
    &[F64, F64, F64],
    &[I64, F32, I64],
];

/// How many integers and reals come before the structure: none, or enough to leave too few registers.
const CROWDS: [(usize, usize); 3] = [(0, 0), (5, 7), (8, 8)];

#[test]
fn structures_are_passed_as_c_passes_them() {
    let (mut unit, mut c, mut main) = (Unit::default(), String::new(), String::new());
    for (n, (fields, (ints, reals))) in
        STRUCTS.iter().flat_map(|s| CROWDS.map(|c| (s, c))).enumerate()
    {
        let crowd: Vec<_> = [vec![I64; ints], vec![F64; reals]].concat();
        unit.functions.push(relay(n, &crowd, fields));
        let each = |types: &[Ty], item: &dyn Fn(usize, &str) -> String| -> String {
            types.iter().enumerate().map(|(i, &ty)| item(i, c_type(ty))).collect()
        };
        let params = each(&crowd, &|i, ty| format!("{ty} p{i}, ")) + &format!("S{n} s, short last");
        let sum = each(&crowd, &|i, _| format!("p{i} + "));
        _ = writeln!(
            c,
            "typedef struct {{ {} }} S{n};\nS{n} relay{n}({params});\nS{n} add{n}({params}) {{ {} return s; }}",
            each(fields, &|i, ty| format!("{ty} f{i}; ")),
            each(fields, &|i, _| format!("s.f{i} += {sum}last; ")),
        );
        _ = writeln!(
            main,
            "S{n} s{n} = relay{n}({}(S{n}){{ {} }}, -3); if ({}0) return {n} + 1;",
            "2, ".repeat(crowd.len()),
            each(fields, &|i, _| format!("{}, ", 10 + i)),
            each(fields, &|i, _| format!("s{n}.f{i} != {} || ", 7 + i + 2 * crowd.len())),
        );
    }
    run("structures", &unit, &format!("{c}int main(void) {{ {main} return 0; }}"));
}

#[test]
fn data_keeps_its_values_and_its_zeros_take_no_room() {
    let global = |size, initial: &[u8], links, linkage| Global {
        name: String::new(),
        space: Space::Host,
        layout: Layout { size, align: 8 },
        initial: initial.to_vec(),
        links,
        linkage,
    };
    let mut units = [Unit::default(), Unit::default()];
    let table = global(24, &[9; 24], vec![(8, "=block_".into(), 2)], Linkage::Merged);
    units[0].globals.insert("=table".into(), table);
    units[0].globals.insert("=block_".into(), global(1 << 26, &[], Vec::new(), Linkage::Common));
    units[1].globals.insert("=block_".into(), global(8, &[1, 2, 3], Vec::new(), Linkage::Common));
    settle_commons(&mut units).unwrap();
    let [mut unit, holder] = units;
    assert_eq!(holder.globals["=block_"].layout.size, 1 << 26);
    unit.globals.extend(holder.globals);
    let c = "extern char block_[], *table[];
        int main(void) { return *table[1] != 3 || block_[(1 << 26) - 1] || *(char *)&table[2] != 9; }";
    assert!(run("data", &unit, c) < 8192);
}

/// `relayN`, which gives its arguments to C's `addN`, and returns what that does.
fn relay(n: usize, crowd: &[Ty], fields: &[Ty]) -> Function {
    let mut end = 0;
    let values = fields.iter().map(|&ty| (Layout::of(ty).place(&mut end), ty)).collect();
    let align = fields.iter().map(|ty| ty.bytes()).max().unwrap();
    let structure = Pass::Struct(Layout { size: end.next_multiple_of(align), align }, values);
    let params =
        crowd.iter().map(|&ty| Pass::Value(ty)).chain([structure.clone(), Pass::Value(I16)]);
    let abi =
        Arc::new(Abi { params: params.collect(), result: structure, behavior: Behavior::Any });
    let (params, result) = abi.in_ir();
    let count = params.len() as u32;
    let mut b = Builder::new(Header {
        symbol: format!("=relay{n}").into(),
        name: "relay".into(),
        loc: Loc { file: 0, line: 1 },
        params,
        result,
        prototype: String::new(),
        no_inline: false,
        kernel: None,
        host: Some(HostHeader { abi: abi.clone(), linkage: Linkage::Public, restrict: Vec::new() }),
    });
    let mut args = vec![b.emit(Op::Global(format!("=add{n}").into()), &[], Ty::Ptr)];
    args.extend((0..count).map(|index| b.param(index)));
    b.emit(Op::Invoke(abi), &args, Ty::Void);
    b.finish()
}

fn c_type(ty: Ty) -> &'static str {
    match ty {
        I8 => "signed char",
        I16 => "short",
        I32 => "int",
        I64 => "long",
        F32 => "float",
        _ => "double",
    }
}

/// Compiles for both processors, runs on this one, and gives the size of the largest object.
fn run(name: &str, unit: &Unit, c: &str) -> usize {
    let unit = Unit { files: vec!["relay.f90".into()], ..unit.clone() };
    let llvm = Llvm::open(None, "rustc".as_ref()).unwrap();
    let path = |end| Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.{end}"));
    std::fs::write(path("c"), c).unwrap();
    let mut largest = 0;
    for (arch, opt_level) in [("x86_64", 0), ("x86_64", 3), ("aarch64", 0), ("aarch64", 3)] {
        let triple = format!("{arch}-unknown-linux-gnu");
        let host = Host { triple, cpu: None, debug: true, opt_level };
        let options = Options {
            prefixes: Prefixes { own: "test".into(), ..Prefixes::default() },
            checked: true,
            archs: Vec::new(),
            host,
        };
        let text = HostText::new(verify_host(&unit).unwrap(), &options, "");
        let object = text.compile(&llvm, &options).unwrap();
        largest = largest.max(object.len());
        if arch == std::env::consts::ARCH {
            std::fs::write(path("o"), object).unwrap();
            let mut cc = Command::new("cc");
            assert!(
                cc.args([path("c"), path("o")])
                    .arg("-o")
                    .arg(path("exe"))
                    .status()
                    .unwrap()
                    .success()
            );
            assert_eq!(
                Command::new(path("exe")).status().unwrap().code(),
                Some(0),
                "at O{opt_level}"
            );
        }
    }
    largest
}

//! Single instructions at their edges, with results worked out from the PTX ISA.

use crate::support::*;

#[test]
fn forms_that_llvm_writes() {
    let ptx = include_str!("../kernels/forms.ptx").replace("sm_90", "sm_80");
    let launch = load(&ptx).kernel("forms", 2, 4);
    assert_eq!(launch.results::<[u32; 4]>(&[], 4), [[22, 0xf, 70, 3], [11, 0xf, 80, 3]].repeat(2));
    assert_eq!(Launch { grid: [3, 1, 1], ..launch }.queue(&[0]), 912);
    assert_eq!(launch.outcome(&[0]), 700);
    assert!(
        last_report().starts_with("/src/café.cuf:20, inlined at /src/café.cuf:10: "),
        "{}",
        last_report()
    );
}

#[test]
fn each_gives_the_documented_result() {
    let mut wrong = Vec::new();
    for case in
        include_str!("../kernels/instructions.txt").lines().filter(|line| !line.starts_with('#'))
    {
        let (expected, code) = case.split_once(' ').unwrap();
        let store = match expected.len() {
            1 => "selp.u64 %d0, 1, 0, %p0;",
            4 => "cvt.u64.u16 %d0, %h0;",
            8 => "cvt.u64.u32 %d0, %r0;",
            _ => "",
        };
        let launch =
            load(&kernel_text(&format!("{code}; {store} st.u64 [%a], %d0;"))).kernel("k", 1, 1);
        let found = launch.results::<u64>(&[], 1)[0];
        if found != u64::from_str_radix(expected, 16).unwrap() {
            wrong.push(format!("{found:x}, not {case}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

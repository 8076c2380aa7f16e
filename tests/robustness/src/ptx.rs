//! The simulator loads a module, or refuses it with the error that a driver would give.

use std::sync::LazyLock;

use cuf_sim::api;

use crate::{Target, seeds};

/// A module's text, through the simulator's parser and decoder.
pub const PTX: Target = Target {
    name: "ptx",
    check,
    seeds: modules,
    snippets: "{|}|[|]|(|)|<|>|,|;|:|@|!|+|-|\"|/*|//|_|%r0|%p0|%h0|%d0|%tid.x|%laneid|0f7fc00000|0x|1.5e+|-1|\
        .reg |.param |.shared |.local |.const |.global |.extern |.align |.func |.entry |.v2|.v4|.pred|.b8|.b128|\
        .u16|.s32|.u64|.f16|.f16x2|.bf16|.f32|.f64|.rn|.rzi|.ftz|.sat|.wide|.hi|.sync|.cta|::cluster|.nc|\
        call |bra |brx.idx |ret;|generic(|.branchtargets |.loc 1 2 3\n|.file 1 \"\\303\"\n|.maxntid |\u{e9}",
};

/// `CUDA_ERROR_` and `OUT_OF_MEMORY`, `NO_BINARY_FOR_GPU`, `INVALID_PTX` or `UNSUPPORTED_PTX_VERSION`.
const REFUSALS: [i32; 4] = [2, 209, 218, 222];

fn modules() -> Vec<Vec<u8>> {
    let kernel = |line: &str| {
        let (_, code) = line.split_once(' ').filter(|_| !line.starts_with('#'))?;
        Some(format!(
            ".version 8.0\n.target sm_80\n.address_size 64\n.entry k() {{\n.reg .pred %p<4>;\n\
             .reg .b16 %h<4>;\n.reg .b32 %r<4>;\n.reg .b64 %d<4>;\n{code};\nret;\n}}\n"
        ))
    };
    let tables = seeds::files(&["cuf-sys/sim/tests"], &["txt"]);
    let kernels = tables.iter().flat_map(|table| table.lines()).filter_map(kernel);
    kernels.chain(seeds::files(&["cuf-sys"], &["ptx"])).map(Vec::from).collect()
}

fn check(text: &[u8]) -> bool {
    static CONTEXT: LazyLock<usize> = LazyLock::new(|| {
        let mut context = 0;
        // SAFETY: the only pointer is a reference.
        let statuses =
            unsafe { [api::cuInit(0), api::cuDevicePrimaryCtxRetain(Some(&mut context), 0)] };
        assert_eq!(statuses, [0, 0]);
        context
    });
    let (image, mut module) = ([text, b"\0"].concat(), 0);
    // SAFETY: the image ends in NUL, and the other pointer is a reference.
    unsafe {
        assert_eq!(api::cuCtxSetCurrent(*CONTEXT), 0);
        let status = api::cuModuleLoadData(Some(&mut module), image.as_ptr().cast());
        match status {
            0 => assert_eq!(api::cuModuleUnload(module), 0),
            _ => assert!(REFUSALS.contains(&status), "error {status}"),
        }
        status == 0
    }
}

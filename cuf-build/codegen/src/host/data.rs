//! Writes the globals of host code, spending neither text nor object on long runs of zeros.

use std::collections::BTreeMap;
use std::fmt::Write;

use cuf_ir::{Global, Linkage, Space, Symbol};

use super::Target;
use crate::text::{Module, quote};

/// Zeros are skipped in steps of this many bytes.
const STEP: usize = 256;
/// A variable with more zeros than this starts blank, and gets its values as the program loads.
const MOST_STORED_ZEROS: u64 = 1 << 20;

/// A stretch of an initial value.
struct Piece {
    offset: u64,
    bytes: u64,
    ty: String,
    value: String,
}

pub(super) fn write(
    module: &mut Module<'_>,
    target: Target<'_>,
    globals: &BTreeMap<Symbol, Global>,
) {
    let mut stores = String::new();
    for (symbol, global) in globals {
        let (name, size) = (target.name(symbol), global.layout.size.max(1));
        let mut pieces = pieces(target, global);
        let zeros = size - pieces.iter().map(|piece| piece.bytes).sum::<u64>();
        let filled_later = zeros > MOST_STORED_ZEROS && global.space != Space::Thread;
        for Piece { offset, bytes, ty, value } in pieces.extract_if(.., |_| filled_later) {
            let source = format!("@\"cuf$values.{}\"", stores.len());
            _ = writeln!(module.text, "{source} = private constant {ty} {value}");
            _ = writeln!(
                stores,
                "  call void @llvm.memcpy.p0.p0.i64(ptr getelementptr (i8, ptr @{name}, i64 {offset}), ptr {source}, i64 {bytes}, i1 false)"
            );
        }
        let linkage = match global.linkage {
            Linkage::Common if !global.is_zero() => Linkage::Public,
            linkage => linkage,
        };
        let (linkage, comdat) = super::linkage(module, target, symbol, linkage);
        let kind = match global.space {
            Space::Table if !filled_later => "constant",
            Space::Thread => "thread_local global",
            _ => "global",
        };
        let (comma, align) = (if comdat.is_empty() { "" } else { "," }, global.layout.align);
        let value = join(pieces, size);
        _ = writeln!(
            module.text,
            "@{name} = {linkage} {kind} {value}{comma} {comdat}, align {align}"
        );
    }
    if !stores.is_empty() {
        // 101 is the first priority that is not the system's.
        _ = writeln!(
            module.text,
            "declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)\n\
             define internal void @cuf$fill() nounwind {{\n{stores}  ret void\n}}\n\
             @llvm.global_ctors = appending global [1 x {{ i32, ptr, ptr }}] [{{ i32, ptr, ptr }} {{ i32 101, ptr @cuf$fill, ptr null }}]"
        );
    }
}

/// The addresses, and the stretches of bytes that are not all zero, in order.
fn pieces(target: Target<'_>, global: &Global) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let mut start = 0;
    for link in global.links.iter().map(Some).chain([None]) {
        let end = link.map_or(usize::MAX, |link| link.0 as usize).min(global.initial.len());
        let steps: Vec<_> = global.initial[start.min(end)..end].chunks(STEP).collect();
        let is_blank = |step: &[u8]| *step == [0; STEP][..step.len()];
        let mut offset = start as u64;
        for run in steps.chunk_by(|a, b| is_blank(a) == is_blank(b)) {
            let bytes = run.iter().map(|step| step.len() as u64).sum();
            if !is_blank(run[0]) {
                let (ty, value) = (format!("[{bytes} x i8]"), format!("c{}", quote(&run.concat())));
                pieces.push(Piece { offset, bytes, ty, value });
            }
            offset += bytes;
        }
        if let Some((offset, symbol, added)) = link {
            let value = format!("getelementptr (i8, ptr @{}, i64 {added})", target.name(symbol));
            pieces.push(Piece { offset: *offset, bytes: 8, ty: "ptr".to_owned(), value });
            start = *offset as usize + 8;
        }
    }
    pieces
}

/// The type and the value of `size` bytes that are zero between the pieces.
fn join(pieces: Vec<Piece>, size: u64) -> String {
    if pieces.is_empty() {
        return format!("[{size} x i8] zeroinitializer");
    }
    let zeros =
        |bytes| (bytes > 0).then(|| (format!("[{bytes} x i8]"), "zeroinitializer".to_owned()));
    let (mut fields, mut end) = (Vec::new(), 0);
    for Piece { offset, bytes, ty, value } in pieces {
        fields.extend(zeros(offset - end).into_iter().chain([(ty, value)]));
        end = offset + bytes;
    }
    fields.extend(zeros(size - end));
    let types: Vec<_> = fields.iter().map(|(ty, _)| ty.as_str()).collect();
    let values: Vec<_> = fields.iter().map(|(ty, value)| format!("{ty} {value}")).collect();
    format!("<{{ {} }}> <{{ {} }}>", types.join(", "), values.join(", "))
}

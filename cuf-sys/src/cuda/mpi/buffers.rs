//! Which items of a buffer a routine uses on this process, from its other arguments.
//!
//! The standard names arguments alike throughout, so most of this goes by which names a routine has.

use std::ops::Range;

use super::Call;
use super::services::Services;

/// What a call does with one buffer.
pub(super) struct Usage {
    pub pieces: Vec<Piece>,
    pub written: bool,
    /// Whether it writes every item, and reads none.
    pub filled: bool,
}

/// Items of one datatype that follow each other.
pub(super) struct Piece {
    /// In bytes from the buffer's address.
    pub offset: i64,
    pub count: i64,
    /// `None` is bytes.
    pub datatype: Option<i32>,
}

impl Usage {
    /// From the first byte that is used to the last, if any is.
    pub(super) fn span(&self, services: &Services) -> Option<Range<i64>> {
        let span = |piece: &Piece| {
            let Some(datatype) = piece.datatype else {
                return Some(piece.offset..piece.offset + piece.count);
            };
            let item = services.measure(datatype);
            let first = piece.offset.saturating_add(item.first);
            let last = first.saturating_add((piece.count - 1).saturating_mul(item.extent));
            (item.bytes > 0).then(|| first.min(last)..first.max(last).saturating_add(item.span))
        };
        self.pieces.iter().filter_map(span).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
    }
}

/// `None` for a routine that goes on using the buffer after it and its request are complete.
pub(super) fn usage(call: &Call, buffer: &str) -> Option<Usage> {
    let name = call.name;
    let lasts = ["win", "address", "partitions", "datarep"].iter().any(|it| call.has(it));
    if lasts || name.ends_with("_begin") || name.ends_with("_end") || name == "buffer_attach" {
        return None;
    }
    let is_root = call
        .integer("root")
        .zip(call.integer("comm"))
        .map(|(root, comm)| root == call.services().group(comm).as_root);
    let written = match buffer {
        "sendbuf" | "inbuf" => false,
        "buf" => name.contains("recv") || name.contains("read"),
        "buffer" => is_root != Some(true),
        _ => true,
    };
    let mut pieces =
        if is_used(call, buffer, is_root) { pieces(call, buffer)? } else { Vec::new() };
    pieces.retain(|piece| piece.count > 0);
    // A message may be shorter than its count, a neighbour may be missing, and `exscan` skips the first rank.
    let in_part = call.has("source") || name.contains("neighbor") || name.contains("exscan");
    let filled = written
        && matches!(buffer, "recvbuf" | "buffer")
        && !in_part
        && call.address("sendbuf") != Some(call.services().in_place);
    Some(Usage { pieces, written, filled })
}

fn is_used(call: &Call, buffer: &str, is_root: Option<bool>) -> bool {
    let no_process = call.services().no_process;
    if let Some(is_root) = is_root {
        // In an intercommunicator, the root's own group passes negative values.
        let is_leaf = call.integer("root") >= Some(0);
        return match buffer {
            "buffer" => is_root || is_leaf,
            _ if (buffer == "sendbuf") == call.name.contains("scatter") => is_root,
            _ => is_leaf,
        };
    }
    let ends: &[_] = match buffer {
        "sendbuf" => &["dest"],
        "recvbuf" => &["source"],
        _ => &["dest", "source"],
    };
    let mut partners = ends.iter().filter_map(|end| call.integer(end)).peekable();
    partners.peek().is_none() || partners.any(|partner| partner != no_process)
}

fn pieces(call: &Call, buffer: &str) -> Option<Vec<Piece>> {
    let (services, name) = (call.services(), call.name);
    let whole = |count: i64, datatype| Some(vec![Piece { offset: 0, count, datatype }]);
    let integer = |name: &str| call.integer(name).map(i64::from);
    if let Some(datatype) = call.integer("datatype") {
        return match (name, buffer) {
            ("pack", "outbuf") => whole(integer("outsize")?, None),
            ("unpack", "inbuf") => whole(integer("insize")?, None),
            _ if name.contains("reduce_scatter") => whole(scattered(call, buffer)?, Some(datatype)),
            _ => whole(
                ["count", "incount", "outcount"].into_iter().find_map(integer)?,
                Some(datatype),
            ),
        };
    }
    let (sends, comm) = (buffer == "sendbuf", call.integer("comm")?);
    let [count, counts, datatype, datatypes, displs] = match sends {
        true => ["sendcount", "sendcounts", "sendtype", "sendtypes", "sdispls"],
        false => ["recvcount", "recvcounts", "recvtype", "recvtypes", "rdispls"],
    };
    let is_neighbourly = name.contains("neighbor");
    let parts =
        if !name.contains("alltoall") && !name.contains(if sends { "scatter" } else { "gather" }) {
            1
        } else if is_neighbourly {
            let (sources, destinations) = services.neighbours(comm);
            if sends { destinations } else { sources }
        } else {
            services.group(comm).peers
        };
    if let Some(count) = integer(count) {
        return whole(count * i64::from(parts), call.integer(datatype));
    }
    let displs = if call.has(displs) { displs } else { "displs" };
    let shared =
        call.integer(datatype).map(|datatype| (datatype, services.measure(datatype).extent));
    let piece = |part| {
        let (datatype, unit) = shared.or_else(|| Some((call.element(datatypes, part)?, 1)))?;
        let displacement = match shared {
            None if is_neighbourly => call.element(displs, part)?,
            _ => i64::from(call.element::<i32>(displs, part)?),
        };
        let count = call.element::<i32>(counts, part)?.into();
        Some(Piece { offset: displacement.saturating_mul(unit), count, datatype: Some(datatype) })
    };
    (0..parts as usize).map(piece).collect()
}

/// The items of a buffer of `reduce_scatter`, whose input is in `recvbuf` when it works in place.
fn scattered(call: &Call, buffer: &str) -> Option<i64> {
    let (services, group) = (call.services(), call.services().group(call.integer("comm")?));
    let share = |rank| {
        call.integer("recvcount")
            .or_else(|| call.element("recvcounts", rank as usize))
            .map(i64::from)
    };
    let is_input = buffer == "sendbuf" || call.address("sendbuf") == Some(services.in_place);
    if is_input { (0..group.members).map(share).sum() } else { share(group.rank) }
}

//! `inquire` by unit and by file.

use std::fs::File;
use std::path::Path;

use super::failure::{INQUIRE_INTERNAL, Result, fail};
use super::open::path_of;
use super::specifiers::{Access, Action, Choice, Convert, Encoding, Form, Position, Specifiers};
use super::table::{self, Claim, Connection};
use super::unit::Unit;

const UNDEFINED: &str = "UNDEFINED";
const UNKNOWN: &str = "UNKNOWN";
/// The `recl` of a sequential unit that was given none.
const DEFAULT_RECORD_LENGTH: i64 = i32::MAX as i64;

pub(super) fn inquire(specifiers: &Specifiers) -> Result {
    let Some(name) = specifiers.text("file") else {
        let number = specifiers.unit().unwrap_or(None);
        if matches!(number, Some(-1 | -2)) {
            return fail(INQUIRE_INTERNAL, "Inquire statement identifies an internal file");
        }
        let claim = number.and_then(table::claim);
        specifiers.set_integer(
            "exist",
            (claim.is_some() || number.is_some_and(|number| number >= 0)).into(),
        );
        return describe(specifiers, claim, None);
    };
    let path = path_of(name);
    let claim = path.canonicalize().ok().and_then(|path| table::claim_file(&path));
    specifiers.set_integer("exist", path.exists().into());
    specifiers.set_text("name", name);
    describe(specifiers, claim, Some(&path))
}

fn describe(specifiers: &Specifiers, claim: Option<Claim>, path: Option<&Path>) -> Result {
    match claim {
        Some(claim) => connected(specifiers, &claim)?,
        None => unconnected(specifiers, path),
    }
    Ok(())
}

fn yes_or_no(yes: bool) -> &'static str {
    if yes { "YES" } else { "NO" }
}

fn connected(specifiers: &Specifiers, connection: &Connection) -> Result {
    let unit = connection.unit();
    let name = connection.name.text().inspect(|name| specifiers.set_text("name", name));
    let (record_length, next_record) = match (unit.access, unit.record_length) {
        (Access::Stream, _) => (-2, 0),
        (Access::Direct, Some(length)) => {
            (length as i64, unit.offset().div_ceil(length) as i64 + 1)
        }
        (_, length) => (length.map_or(DEFAULT_RECORD_LENGTH, |length| length as i64), 0),
    };
    let numbers = [
        ("opened", 1),
        ("named", name.is_some().into()),
        ("pending", 0),
        ("number", connection.number.into()),
        ("recl", record_length),
        ("nextrec", next_record),
        ("pos", unit.offset() as i64 + 1),
    ];
    numbers.into_iter().for_each(|(keyword, value)| specifiers.set_integer(keyword, value));
    if specifiers.has("size") {
        specifiers.set_integer("size", unit.channel.size()? as i64);
    }
    if specifiers.has("position") {
        specifiers.set_text("position", position(&unit)?);
    }
    let is_big = unit.swapped == cfg!(target_endian = "little");
    let mode = |word| if unit.formatted { word } else { UNDEFINED };
    let words = [
        ("access", unit.access.word()),
        ("sequential", yes_or_no(unit.access == Access::Sequential)),
        ("direct", yes_or_no(unit.access == Access::Direct)),
        ("stream", yes_or_no(unit.access == Access::Stream)),
        ("form", if unit.formatted { Form::Formatted } else { Form::Unformatted }.word()),
        ("formatted", yes_or_no(unit.formatted)),
        ("unformatted", yes_or_no(!unit.formatted)),
        ("action", unit.action.word()),
        ("read", yes_or_no(unit.action != Action::Write)),
        ("write", yes_or_no(unit.action != Action::Read)),
        ("readwrite", yes_or_no(unit.action == Action::ReadWrite)),
        ("asynchronous", unit.asynchronous.word()),
        ("convert", if is_big { Convert::Big } else { Convert::Little }.word()),
        ("blank", mode(unit.modes.blank.word())),
        ("decimal", mode(unit.modes.point.word())),
        ("delim", mode(unit.modes.delimiter.unwrap_or_default().word())),
        (
            "encoding",
            mode(if unit.encoding == Encoding::Utf8 { unit.encoding.word() } else { UNKNOWN }),
        ),
        ("pad", mode(unit.modes.pad.word())),
        ("round", unit.modes.round.word()),
        ("sign", unit.modes.sign.word()),
    ];
    words.into_iter().for_each(|(keyword, word)| specifiers.set_text(keyword, word));
    Ok(())
}

fn position(unit: &Unit) -> Result<&'static str> {
    Ok(match unit.offset() {
        _ if unit.access == Access::Direct => UNDEFINED,
        _ if !unit.moved => Position::AsIs.word(),
        0 if !unit.appending => Position::Rewind.word(),
        offset if offset == unit.channel.size()? => Position::Append.word(),
        _ => "UNSPECIFIED",
    })
}

fn unconnected(specifiers: &Specifiers, path: Option<&Path>) {
    let about = path.and_then(|path| path.metadata().ok());
    let size = about.as_ref().map_or(-1, |about| about.len() as i64);
    let numbers = [
        ("opened", 0),
        ("named", path.is_some().into()),
        ("pending", 0),
        ("number", -1),
        ("recl", -1),
        ("nextrec", 0),
        ("size", size),
    ];
    numbers.into_iter().for_each(|(keyword, value)| specifiers.set_integer(keyword, value));
    let undefined = [
        "access",
        "action",
        "asynchronous",
        "blank",
        "convert",
        "decimal",
        "delim",
        "encoding",
        "form",
        "pad",
        "position",
        "round",
        "sign",
    ];
    undefined.into_iter().for_each(|keyword| specifiers.set_text(keyword, UNDEFINED));
    let possible = if about.as_ref().is_some_and(|about| about.is_dir()) { "NO" } else { UNKNOWN };
    for keyword in ["sequential", "direct", "stream", "formatted", "unformatted"] {
        specifiers.set_text(keyword, possible);
    }
    for (keyword, read, write) in
        [("read", true, false), ("write", false, true), ("readwrite", true, true)]
    {
        if specifiers.has(keyword) {
            // Opening a pipe to find out would wait for its other end.
            let allows = |path| File::options().read(read).write(write).open(path).is_ok();
            let answer = about
                .as_ref()
                .zip(path)
                .is_some_and(|(about, path)| !about.is_file() || allows(path));
            specifiers.set_text(keyword, yes_or_no(answer));
        }
    }
}

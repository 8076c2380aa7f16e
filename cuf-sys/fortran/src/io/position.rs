//! `backspace`, `endfile` and `rewind`.

use super::channel::Channel;
use super::failure::{BAD_ACTION, BAD_OPTION, CONFLICT, Result, refuse};
use super::specifiers::{Access, Action};
use super::unformatted;
use super::unit::{Place, Unit};

pub(super) fn rewind(unit: &mut Unit) -> Result {
    refuse(
        BAD_OPTION,
        &[(unit.access == Access::Direct, "Cannot REWIND a file opened for DIRECT access")],
    )?;
    unit.end_record()?;
    unit.line.clear();
    (unit.place, unit.moved, unit.appending) = (Place::BetweenRecords, true, false);
    unit.channel.flush()?;
    Ok(unit.channel.seek(0)?)
}

pub(super) fn backspace(unit: &mut Unit) -> Result {
    refuse(
        CONFLICT,
        &[
            (unit.access == Access::Direct, "Cannot BACKSPACE a file opened for DIRECT access"),
            (
                unit.access == Access::Stream && !unit.formatted,
                "Cannot BACKSPACE an unformatted stream file",
            ),
        ],
    )?;
    unit.end_record()?;
    // A current record was read whole, so going back one finds its start.
    unit.line.clear();
    unit.moved = true;
    if std::mem::replace(&mut unit.place, Place::BetweenRecords) == Place::PastEnd
        || unit.channel.offset() == 0
    {
        return Ok(());
    }
    if unit.formatted {
        back_one_line(&mut unit.channel)
    } else {
        unformatted::back_one_record(unit)
    }
}

pub(super) fn endfile(unit: &mut Unit) -> Result {
    refuse(
        CONFLICT,
        &[
            (
                unit.access == Access::Direct,
                "Cannot perform ENDFILE on a file opened for DIRECT access",
            ),
            (
                unit.place == Place::PastEnd,
                "Cannot perform ENDFILE on a file already positioned after the EOF marker",
            ),
        ],
    )?;
    refuse(BAD_ACTION, &[(unit.action == Action::Read, "Cannot write to file opened for READ")])?;
    unit.end_record()?;
    if unit.access == Access::Stream {
        unit.leave_record()?;
    } else {
        unit.line.clear();
        unit.place = Place::PastEnd;
    }
    (unit.moved, unit.appending) = (true, true);
    unit.channel.truncate()?;
    Ok(unit.channel.flush()?)
}

fn back_one_line(channel: &mut Channel) -> Result {
    let mut block = [0; 256];
    // The byte before the offset belongs to the line, whether or not it ends it, and so does the CR of a CRLF.
    let mut end = channel.offset() - 1;
    if end > 0 {
        channel.seek(end - 1)?;
        channel.read(&mut block[..2])?;
        end -= u64::from(block.starts_with(b"\r\n"));
    }
    while end > 0 {
        let start = end.saturating_sub(block.len() as u64);
        channel.seek(start)?;
        let count = channel.read(&mut block[..(end - start) as usize])?;
        if let Some(newline) = block[..count].iter().rposition(|byte| b"\n\r".contains(byte)) {
            return Ok(channel.seek(start + newline as u64 + 1)?);
        }
        end = start;
    }
    Ok(channel.seek(0)?)
}

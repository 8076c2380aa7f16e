//! `open` and `close`.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::device::Device;
use super::failure::{BAD_OPTION, CONFLICT, Failure, MISSING_OPTION, Result, fail, refuse};
use super::specifiers::{
    Access, Action, Convert, Disposal, Form, Modes, Position, Specifiers, Status,
};
use super::table::{self, Claim, Name};
use super::unit::{Place, Unit};

/// What an `open` asks for.
#[derive(Default)]
struct Request<'a> {
    file: Option<&'a [u8]>,
    access: Option<Access>,
    action: Option<Action>,
    formatted: Option<bool>,
    position: Position,
    record_length: Option<i64>,
    status: Status,
}

pub(super) fn open(specifiers: &Specifiers) -> Result {
    let request = Request::new(specifiers)?;
    let modes = Modes::default().with(specifiers)?;
    let number = specifiers.unit()?;
    if let Some(claim) = number.and_then(table::claim) {
        claim.alone()?;
        let same = |name| {
            claim
                .name
                .path()
                .is_some_and(|old| path_of(name).canonicalize().is_ok_and(|new| new == old))
        };
        if request.status != Status::Scratch && request.file.is_none_or(same) {
            return request.change(&mut claim.unit_to_write(), specifiers);
        }
        claim.disconnect();
        claim.flush(true)?;
    } else if number.is_some_and(|number| number < 0) {
        return fail(BAD_OPTION, "Bad unit number in OPEN statement");
    }
    if request.formatted == Some(false)
        || request.formatted.is_none()
            && request.access.is_some_and(|access| access != Access::Sequential)
    {
        let modes = ["delim", "blank", "pad", "decimal", "encoding", "round", "sign"];
        if let Some(keyword) = modes.into_iter().find(|keyword| specifiers.has(keyword)) {
            let keyword = keyword.to_uppercase();
            return fail(
                CONFLICT,
                format!("{keyword} parameter conflicts with UNFORMATTED form in OPEN statement"),
            );
        }
    }
    let swapped = match specifiers.choice()?.unwrap_or_default() {
        Convert::Native => false,
        Convert::Swap => true,
        Convert::Big => cfg!(target_endian = "little"),
        Convert::Little => cfg!(target_endian = "big"),
    };
    let (asynchronous, encoding) =
        (specifiers.choice()?.unwrap_or_default(), specifiers.choice()?.unwrap_or_default());
    let (name, unit) = request.open(number)?;
    let number =
        table::connect(number, name, Unit { asynchronous, encoding, modes, swapped, ..unit });
    specifiers.set_integer("newunit", number.into());
    Ok(())
}

/// Claims a unit, and first connects it to `fort.N` if it is not open.
pub(super) fn claim_or_open(number: i32) -> Result<Claim> {
    loop {
        if let Some(claim) = table::claim(number) {
            return Ok(claim);
        }
        if number < 0 {
            return fail(
                BAD_OPTION,
                "Unit number is negative and unit was not already opened with OPEN(NEWUNIT=...)",
            );
        }
        let (name, unit) = Request::default().open(Some(number))?;
        table::connect(Some(number), name, Unit { formless: true, ..unit });
    }
}

pub(super) fn close(specifiers: &Specifiers, claim: Option<&Claim>) -> Result {
    let disposal = specifiers.choice()?;
    let Some(claim) = claim else { return Ok(()) };
    claim.alone()?;
    claim.disconnect();
    let flushed = claim.flush(true);
    match (&claim.name, disposal) {
        (Name::Scratch, Some(Disposal::Keep)) => {
            fail(BAD_OPTION, "Can't KEEP a scratch file on CLOSE")
        }
        (Name::File(name, path), Some(Disposal::Delete)) => {
            // The name may be a link's, or be relative to a folder that the program has left.
            let named = path_of(name);
            Ok(fs::remove_file(if named.canonicalize().is_ok_and(|now| now == *path) {
                &named
            } else {
                path
            })?)
        }
        _ => flushed,
    }
}

/// A name ends at any NUL, as it does for gfortran.
pub(super) fn path_of(name: &[u8]) -> PathBuf {
    OsStr::from_bytes(name.split(|&byte| byte == 0).next().unwrap_or(name)).into()
}

impl<'a> Request<'a> {
    fn new(specifiers: &'a Specifiers) -> Result<Self> {
        let form: Option<Form> = specifiers.choice()?;
        let mut request = Self {
            file: specifiers.text("file").or(specifiers.text("name")),
            access: if form == Some(Form::Binary) {
                Some(Access::Stream)
            } else {
                specifiers.choice()?
            },
            action: specifiers.choice()?,
            formatted: form.map(|form| form == Form::Formatted),
            position: specifiers.choice()?.unwrap_or_default(),
            record_length: specifiers.integer("recl"),
            status: specifiers.choice()?.unwrap_or_default(),
        };
        if request.access == Some(Access::Append) {
            (request.access, request.position) = (Some(Access::Sequential), Position::Append);
        }
        let positioned = request.access == Some(Access::Direct) && specifiers.has("position");
        refuse(BAD_OPTION, &[(positioned, "Cannot use POSITION with direct access files")])?;
        Ok(request)
    }

    fn open(&self, number: Option<i32>) -> Result<(Name, Unit)> {
        let access = self.access.unwrap_or_default();
        let unsized_records = access == Access::Direct && self.record_length.is_none();
        refuse(MISSING_OPTION, &[(unsized_records, "Missing RECL parameter in OPEN statement")])?;
        let is_scratch = self.status == Status::Scratch;
        refuse(
            BAD_OPTION,
            &[
                (
                    self.record_length.is_some_and(|length| length <= 0),
                    "RECL parameter is non-positive in OPEN statement",
                ),
                (
                    is_scratch && self.file.is_some(),
                    "FILE parameter must not be present in OPEN statement",
                ),
                (
                    !is_scratch && self.file.is_none() && number.is_none(),
                    "NEWUNIT requires FILE or STATUS='SCRATCH' in OPEN statement",
                ),
            ],
        )?;
        let (name, file, action) = if is_scratch {
            (Name::Scratch, scratch()?, self.action.unwrap_or_default())
        } else {
            let name =
                self.file.map_or_else(|| format!("fort.{}", number.unwrap_or(0)).into(), Vec::from);
            let path = path_of(&name);
            let canonical = || path.canonicalize().unwrap_or_else(|_| path.clone());
            // So that this unit reads what another has written to the file.
            table::flush_file(&canonical())?;
            let (file, action) = self.open_file(&path).map_err(|error| {
                let super::failure::Report { status, message } = *Failure::from(error).0;
                Failure::new(status, format!("Cannot open file '{}': {message}", path.display()))
            })?;
            (Name::File(name, canonical()), file, action)
        };
        let mut unit = Unit {
            access,
            formatted: self.formatted.unwrap_or(access == Access::Sequential),
            record_length: self.record_length.map(|length| length as u64),
            ..Unit::new(Device::File(file), action)
        };
        self.position(&mut unit)?;
        Ok((name, unit))
    }

    /// With no `action`, takes the most that the file allows.
    fn open_file(&self, path: &Path) -> io::Result<(File, Action)> {
        let attempt = |action| {
            let replaces = matches!(self.status, Status::New | Status::Replace);
            let writes = action != Action::Read || replaces;
            let mut options = File::options();
            // `backspace` reads, whatever the program may do.
            let readable =
                action != Action::Write || path.metadata().map_or(true, |about| about.is_file());
            options.write(writes).create(writes && self.status != Status::Old);
            options.create_new(self.status == Status::New).truncate(self.status == Status::Replace);
            let file = options.read(readable).open(path).or_else(|error| {
                if action == Action::Write { options.read(false).open(path) } else { Err(error) }
            })?;
            if file.metadata()?.is_dir() {
                // Opening it to write gives the system's own error.
                File::options().write(true).open(path)?;
            }
            Ok((file, action))
        };
        if let Some(action) = self.action {
            return attempt(action);
        }
        attempt(Action::ReadWrite).or_else(|error: io::Error| match error.kind() {
            ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
                attempt(Action::Read).or_else(|_| attempt(Action::Write)).or(Err(error))
            }
            _ => Err(error),
        })
    }

    /// An `open` of a unit's own file, which can change only its modes and position.
    fn change(&self, unit: &mut Unit, specifiers: &Specifiers) -> Result {
        let length = unit.record_length.map(|length| length as i64);
        refuse(
            BAD_OPTION,
            &[
                (
                    matches!(self.status, Status::New | Status::Replace),
                    "OPEN statement must have a STATUS of OLD or UNKNOWN",
                ),
                (
                    self.access.is_some_and(|access| access != unit.access),
                    "Cannot change ACCESS parameter in OPEN statement",
                ),
                (
                    self.formatted.is_some_and(|formatted| formatted != unit.formatted),
                    "Cannot change FORM parameter in OPEN statement",
                ),
                (
                    length.is_some()
                        && self.record_length.is_some()
                        && self.record_length != length,
                    "Cannot change RECL parameter in OPEN statement",
                ),
                (
                    self.action.is_some_and(|action| action != unit.action),
                    "Cannot change ACTION parameter in OPEN statement",
                ),
            ],
        )?;
        unit.modes = unit.modes.with(specifiers)?;
        self.position(unit)
    }

    fn position(&self, unit: &mut Unit) -> Result {
        if self.position == Position::AsIs {
            return Ok(());
        }
        unit.end_record()?;
        unit.leave_record()?;
        (unit.place, unit.moved) = (Place::BetweenRecords, true);
        unit.appending = self.position == Position::Append;
        Ok(if unit.appending { unit.channel.seek_end() } else { unit.channel.seek(0) }?)
    }
}

/// A file with no name, which goes however the process ends.
fn scratch() -> io::Result<File> {
    let path =
        std::env::temp_dir().join(format!("cuf-scratch-{:016x}", RandomState::new().hash_one(())));
    let file = File::options().mode(0o600).read(true).write(true).create_new(true).open(&path)?;
    fs::remove_file(path)?;
    Ok(file)
}

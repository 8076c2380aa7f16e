//! The units that are open, and which thread's statement is using each.
//!
//! A statement claims its connection from start to end, and its thread may claim it again. The unit
//! itself is locked only within one call from compiled code, so a fault or a nested statement in an
//! I/O list can still reach it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, Weak};

use super::device::Device;
use super::failure::{RECURSIVE, Result, fail};
use super::specifiers::Action;
use super::unit::{Place, Unit};
use crate::lock;

pub(super) const INPUT: i32 = 5;
pub(super) const OUTPUT: i32 = 6;
const ERRORS: i32 = 0;
const FIRST_NEW_UNIT: i32 = -10;

type Table = BTreeMap<i32, Arc<Connection>>;

static TABLE: LazyLock<Mutex<Table>> = LazyLock::new(|| {
    extern "C" fn at_exit() {
        if let Err(message) = flush_each(true) {
            crate::program::complain(&message);
        }
    }
    // SAFETY: `at_exit` takes nothing, and uses only statics.
    unsafe { libc::atexit(at_exit) };
    let standard = [
        (INPUT, "stdin", Device::input(), Action::Read),
        (OUTPUT, "stdout", Device::Output, Action::Write),
        (ERRORS, "stderr", Device::Errors, Action::Write),
    ];
    Mutex::new(Table::from(standard.map(|(number, name, device, action)| {
        (number, Connection::new(number, Name::Standard(name), Unit::new(device, action)))
    })))
});

/// What a unit is connected to.
pub(super) enum Name {
    Standard(&'static str),
    Scratch,
    /// The name as the program gave it, and the file's canonical path.
    File(Vec<u8>, PathBuf),
}

pub(super) struct Connection {
    pub(super) number: i32,
    pub(super) name: Name,
    unit: Mutex<Unit>,
    /// Whether there may be something to flush. Asking the unit could wait on a thread that reads.
    written: AtomicBool,
    /// The thread whose statement has it, or 0.
    holder: AtomicUsize,
    closed: AtomicBool,
    /// How many threads wait for it, each on `released` with `queue`.
    waiting: AtomicUsize,
    queue: Mutex<()>,
    released: Condvar,
}

/// A statement's hold on a connection.
pub(super) struct Claim {
    connection: Arc<Connection>,
    nested: bool,
}

impl Name {
    pub(super) fn text(&self) -> Option<&[u8]> {
        match self {
            Self::Standard(name) => Some(name.as_bytes()),
            Self::Scratch => None,
            Self::File(name, _) => Some(name),
        }
    }

    pub(super) fn path(&self) -> Option<&Path> {
        if let Self::File(_, path) = self { Some(path) } else { None }
    }
}

impl Connection {
    fn new(number: i32, name: Name, unit: Unit) -> Arc<Self> {
        let (written, holder, closed, waiting, queue, released) = Default::default();
        let unit = Mutex::new(unit);
        Arc::new(Self { number, name, unit, written, holder, closed, waiting, queue, released })
    }

    #[inline]
    pub(super) fn unit(&self) -> MutexGuard<'_, Unit> {
        lock(&self.unit)
    }

    /// The unit, for a caller that may write to it.
    #[inline]
    pub(super) fn unit_to_write(&self) -> MutexGuard<'_, Unit> {
        let unit = self.unit();
        self.written.store(true, Ordering::Relaxed);
        unit
    }

    /// The unit, for a transfer in either direction.
    #[inline]
    pub(super) fn unit_for(&self, writing: bool) -> MutexGuard<'_, Unit> {
        if writing { self.unit_to_write() } else { self.unit() }
    }

    /// How a message names it.
    pub(super) fn describe(&self) -> String {
        match self.name.text() {
            Some(name) => format!("unit {} (`{}`)", self.number, String::from_utf8_lossy(name)),
            None => format!("unit {} (a scratch file)", self.number),
        }
    }

    /// With `last`, nothing more will be written, so a file's last record is ended.
    pub(super) fn flush(&self, last: bool) -> Result {
        let mut unit = self.unit();
        if last && !matches!(self.name, Name::Standard(_)) {
            unit.end_record()?;
        }
        self.written.store(unit.place == Place::Writing, Ordering::Relaxed);
        Ok(unit.channel.flush()?)
    }

    fn flush_written(&self, last: bool) -> std::result::Result<(), String> {
        if !self.written.load(Ordering::Relaxed) {
            return Ok(());
        }
        self.flush(last)
            .map_err(|failure| format!("cannot write to {}: {}", self.describe(), failure.message))
    }

    /// Waits for other threads' statements. `None` if one of them closed it.
    #[inline]
    fn claim(self: Arc<Self>) -> Option<Claim> {
        thread_local!(static MARK: u8 = const { 0 });
        let thread = MARK.with(|mark| std::ptr::from_ref(mark).addr());
        let take = || self.holder.compare_exchange(0, thread, Ordering::SeqCst, Ordering::SeqCst);
        let taken = take();
        if taken.is_err_and(|holder| holder != thread) {
            // A holder that lets go either sees this count, or has let go before the next try.
            self.waiting.fetch_add(1, Ordering::SeqCst);
            let queue = self.released.wait_while(lock(&self.queue), |()| take().is_err());
            drop(queue);
            self.waiting.fetch_sub(1, Ordering::SeqCst);
        }
        let claim = Claim { nested: taken == Err(thread), connection: self };
        (!claim.closed.load(Ordering::Relaxed)).then_some(claim)
    }
}

impl Claim {
    /// Fails if the statement is within another on the same unit.
    pub(super) fn alone(&self) -> Result {
        if self.nested { fail(RECURSIVE, "Recursive I/O not allowed") } else { Ok(()) }
    }

    pub(super) fn disconnect(&self) {
        lock(&TABLE).remove(&self.number);
        self.closed.store(true, Ordering::Relaxed);
    }
}

impl std::ops::Deref for Claim {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.nested {
            return;
        }
        self.holder.store(0, Ordering::SeqCst);
        if self.waiting.load(Ordering::SeqCst) != 0 {
            let _queue = lock(&self.queue);
            self.released.notify_all();
        }
    }
}

/// Claims a unit, if it is open.
pub(super) fn claim(number: i32) -> Option<Claim> {
    // Most statements use the unit of the one before, and need not lock the table.
    thread_local!(static LATEST: RefCell<(i32, Weak<Connection>)> = const { RefCell::new((0, Weak::new())) });
    let recall = |latest: &RefCell<(i32, Weak<_>)>| {
        Some(latest.borrow()).filter(|it| it.0 == number)?.1.upgrade()
    };
    LATEST.try_with(recall).ok().flatten().and_then(Connection::claim).or_else(|| {
        let claim = claim_found(|table| table.get(&number))?;
        _ = LATEST.try_with(|latest| latest.replace((number, Arc::downgrade(&claim.connection))));
        Some(claim)
    })
}

/// Claims a unit that is connected to the file with that canonical path.
pub(super) fn claim_file(path: &Path) -> Option<Claim> {
    claim_found(|table| table.values().find(|connection| connection.name.path() == Some(path)))
}

fn claim_found(find: impl Fn(&Table) -> Option<&Arc<Connection>>) -> Option<Claim> {
    loop {
        let connection = find(&lock(&TABLE))?.clone();
        if let Some(claim) = connection.claim() {
            return Some(claim);
        }
    }
}

/// Connects a unit, or with no number a new one, and gives its number. If another thread has just
/// opened the same unit, its connection stands.
pub(super) fn connect(number: Option<i32>, name: Name, unit: Unit) -> i32 {
    let mut table = lock(&TABLE);
    let unused = || (i32::MIN..=FIRST_NEW_UNIT).rfind(|number| !table.contains_key(number));
    let number = number.or_else(unused).unwrap_or(i32::MIN);
    table.entry(number).or_insert_with(|| Connection::new(number, name, unit));
    number
}

/// Writes out what one unit has buffered. A unit that is not open has nothing.
pub fn flush(unit: i32) -> std::result::Result<(), String> {
    let connection = lock(&TABLE).get(&unit).cloned();
    connection.map_or(Ok(()), |connection| connection.flush_written(false))
}

/// Writes out what every unit has buffered.
pub fn flush_all() -> std::result::Result<(), String> {
    flush_each(false)
}

/// Flushes every unit, even after one fails. With `last`, the process is ending.
pub(crate) fn flush_each(last: bool) -> std::result::Result<(), String> {
    let is_written = |connection: &&Arc<Connection>| connection.written.load(Ordering::Relaxed);
    let written: Vec<_> = lock(&TABLE).values().filter(is_written).cloned().collect();
    let mut outcome = Ok(());
    for connection in written {
        outcome = outcome.and(connection.flush_written(last));
    }
    outcome
}

/// Flushes any unit that is connected to the file with that canonical path.
pub(super) fn flush_file(path: &Path) -> Result {
    let is_writer = |connection: &&Arc<Connection>| {
        connection.name.path() == Some(path) && connection.written.load(Ordering::Relaxed)
    };
    let writers: Vec<_> = lock(&TABLE).values().filter(is_writer).cloned().collect();
    writers.iter().try_for_each(|connection| connection.flush(false))
}

//! A stream's `print` output: the log that kernels append to, and its list-directed formatting,
//! which matches gfortran's.

use cuf_abi::{
    CUF_ITEM_COMPLEX, CUF_ITEM_INTEGER, CUF_ITEM_LINE, CUF_ITEM_LOGICAL, CUF_ITEM_REAL,
    CUF_ITEM_TEXT, CufItem, CufLog,
};

use crate::Result;
use crate::memory::{Memory, Space, address_of};
use crate::queue::Queue;

/// How many items fit between two waits: 4 MiB of them.
const CAPACITY: usize = 1 << 18;
static EMPTY: CufLog = CufLog { used: 0, capacity: CAPACITY as u64, lost: 0, reserved: 0 };

/// A `CufLog` and its items.
pub(crate) struct Log(Memory);

impl Log {
    pub(crate) fn new(queue: &Queue) -> Result<Self> {
        let bytes = size_of::<CufLog>() + CAPACITY * size_of::<CufItem>();
        let log = Self(Memory::new(queue.device, Space::Device, bytes)?);
        log.clear(queue, if log.0.is_zeroed() { 0 } else { CAPACITY })?;
        Ok(log)
    }

    pub(crate) fn address(&self) -> u64 {
        self.0.address()
    }

    /// Prints and empties the log of an idle stream.
    pub(crate) fn print(&self, queue: &Queue) -> Result<()> {
        let header: CufLog = read(queue, self.address(), 1)?[0];
        let used = header.used.min(CAPACITY as u64) as usize;
        let items = read(queue, self.items(), used)?;
        self.clear(queue, used)?;
        print!("{}", format(&items));
        if header.lost != 0 {
            eprintln!(
                "warning: {} lines that kernels printed were lost; wait for the stream more often",
                header.lost
            );
        }
        Ok(())
    }

    fn items(&self) -> u64 {
        self.address() + size_of::<CufLog>() as u64
    }

    fn clear(&self, queue: &Queue, items: usize) -> Result<()> {
        // SAFETY: the log holds a header and at least that many items, and we wait for the stream.
        let queued = unsafe {
            let header = queue.copy(self.address(), address_of(&EMPTY), size_of::<CufLog>());
            header.and(queue.zero(self.items(), items * size_of::<CufItem>()))
        };
        queued.and(queue.wait())
    }
}

fn read<T: Copy + Default>(queue: &Queue, address: u64, count: usize) -> Result<Vec<T>> {
    let mut values = vec![T::default(); count];
    let bytes = size_of_val(&*values);
    // SAFETY: both callers read structs of integers from within the log, and we wait for the copy.
    unsafe { queue.copy(address_of(values.as_mut_ptr()), address, bytes) }.and(queue.wait())?;
    Ok(values)
}

fn format(items: &[CufItem]) -> String {
    let mut text = Vec::new();
    for statement in items.split(|item| item.tag == CUF_ITEM_LINE).skip(1) {
        let mut items = statement.iter().filter(|item| item.tag != 0);
        let mut after_text = false;
        while let Some(&CufItem { tag, size, bits }) = items.next() {
            if !(after_text && tag == CUF_ITEM_TEXT) {
                text.push(b' ');
            }
            after_text = tag == CUF_ITEM_TEXT;
            let value = f64::from_bits(bits);
            match tag {
                CUF_ITEM_INTEGER => text.extend(integer(bits as i64, size).bytes()),
                CUF_ITEM_REAL => text.extend(Real::of_kind(size).field(value).bytes()),
                CUF_ITEM_COMPLEX => {
                    let imaginary = items.next().map_or(f64::NAN, |item| f64::from_bits(item.bits));
                    text.extend(Real::of_kind(size).pair(value, imaginary).bytes());
                }
                CUF_ITEM_LOGICAL => text.push(if bits == 0 { b'F' } else { b'T' }),
                _ => text.extend(bits.to_le_bytes().iter().take(size as usize)),
            }
        }
        text.push(b'\n');
    }
    String::from_utf8_lossy(&text).into_owned()
}

fn integer(value: i64, kind: u32) -> String {
    let width = match kind {
        1 => 4,
        2 => 6,
        4 => 11,
        _ => 20,
    };
    format!("{value:width$}")
}

/// The `G` edit descriptor that list-directed output uses for one kind.
struct Real {
    width: usize,
    pair_width: usize,
    digits: usize,
    exponent_digits: usize,
}

impl Real {
    fn of_kind(kind: u32) -> Self {
        let (width, pair_width, digits, exponent_digits) = match kind {
            2 => (11, 27, 5, 2),
            4 => (15, 35, 9, 2),
            _ => (25, 53, 17, 3),
        };
        Self { width, pair_width, digits, exponent_digits }
    }

    fn field(&self, value: f64) -> String {
        let text = match self.fixed(value) {
            Some(fixed) => fixed + &" ".repeat(self.exponent_digits + 2),
            None if value.is_infinite() => format!("{value}").replace("inf", "Infinity"),
            None => self.scientific(value, self.digits),
        };
        format!("{text:>0$}", self.width)
    }

    fn pair(&self, real: f64, imaginary: f64) -> String {
        let [real, imaginary] = [real, imaginary].map(|value| match self.fixed(value) {
            Some(fixed) => fixed,
            None if value.is_infinite() => format!("{value}").replace("inf", "Inf"),
            None => self.scientific(value, self.digits + 1),
        });
        format!("{:>1$}", format!("({real},{imaginary})"), self.pair_width)
    }

    /// The form with no exponent, if the rounded value is zero, or from 0.1 up to `10^digits`.
    fn fixed(&self, value: f64) -> Option<String> {
        let (_, exponent) = split(value, self.digits)?;
        let whole = usize::try_from(exponent + 1).ok()?;
        let decimals = self.digits.checked_sub(whole)?;
        Some(format!("{value:.decimals$}{}", if decimals == 0 { "." } else { "" }))
    }

    fn scientific(&self, value: f64, digits: usize) -> String {
        match split(value, digits) {
            Some((mantissa, exponent)) => {
                format!("{mantissa}E{exponent:+00$}", self.exponent_digits + 1)
            }
            None => "NaN".to_owned(),
        }
    }
}

/// The mantissa and exponent of a finite value, rounded to `digits` significant digits.
fn split(value: f64, digits: usize) -> Option<(String, i32)> {
    let text = format!("{value:.0$e}", digits - 1);
    let (mantissa, exponent) = text.split_once('e')?;
    Some((mantissa.to_owned(), exponent.parse().ok()?))
}

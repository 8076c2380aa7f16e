//! A stream's `print` output: the log that kernels append to, and its way to standard output.

use cuf_abi::{
    CUF_ITEM_COMPLEX, CUF_ITEM_INTEGER, CUF_ITEM_LINE, CUF_ITEM_LOGICAL, CUF_ITEM_MORE_TEXT,
    CUF_ITEM_REAL, CufItem, CufLog,
};
use cuf_fortran::io::{ListWriter, Value};

use crate::Result;
use crate::memory::{Memory, Purpose, Space, address_of};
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
        log.0.declare(Purpose::Log);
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
        cuf_fortran::io::show_output();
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
    for statement in items.chunk_by(|_, next| next.tag != CUF_ITEM_LINE) {
        let [CufItem { tag: CUF_ITEM_LINE, size: has_format, .. }, items @ ..] = statement else {
            continue;
        };
        let continues = |item: &CufItem, next: &CufItem| {
            item.tag == CUF_ITEM_COMPLEX || next.tag == CUF_ITEM_MORE_TEXT
        };
        let parts = items.chunk_by(continues).filter(|parts| parts[0].tag != 0);
        let bytes = |item: &CufItem| item.bits.to_le_bytes().into_iter().take(item.size as usize);
        let joined: Vec<_> =
            parts.map(|parts| (parts, Vec::from_iter(parts.iter().flat_map(bytes)))).collect();
        let values: Vec<_> = joined.iter().map(|(parts, bytes)| value(parts, bytes)).collect();
        if let (1, [Value::Text(format), values @ ..]) = (has_format, &values[..]) {
            if let Err(why) = cuf_fortran::io::write_formatted(&mut text, format, values) {
                eprintln!("warning: a line that a kernel printed does not suit its format: {why}");
            }
            continue;
        }
        let mut list = ListWriter::default();
        values.into_iter().for_each(|value| list.write(&mut text, value));
        text.push(b'\n');
    }
    String::from_utf8_lossy(&text).into_owned()
}

/// The value that these items make up. `text` is what they are as text.
fn value<'a>(parts: &[CufItem], text: &'a [u8]) -> Value<'a> {
    let (CufItem { tag, size, bits }, last) = (parts[0], parts[parts.len() - 1]);
    match tag {
        CUF_ITEM_INTEGER => Value::Integer(bits as i64, size as usize),
        CUF_ITEM_REAL => Value::Real(f64::from_bits(bits), size as usize),
        CUF_ITEM_COMPLEX => Value::Complex([bits, last.bits].map(f64::from_bits), size as usize),
        CUF_ITEM_LOGICAL => Value::Logical(bits != 0),
        _ => Value::Text(text),
    }
}

#[cfg(test)]
mod tests {
    use std::process::{self, Command};
    use std::{env, fs};

    use cuf_abi::CUF_ITEM_TEXT;

    use super::*;

    /// An output item in Fortran, and what a kernel logs for it.
    type Sample = (String, Vec<CufItem>);

    fn sample(source: String, tag: u32, size: u32, bits: u64) -> Sample {
        (source, vec![CufItem { tag, size, bits }])
    }

    fn real(value: f64, kind: u32) -> Sample {
        let (bits, value) = match kind {
            4 => (i64::from((value as f32).to_bits() as i32), f64::from(value as f32)),
            _ => (value.to_bits() as i64, value),
        };
        sample(format!("transfer({bits}_{kind}, 0._{kind})"), CUF_ITEM_REAL, kind, value.to_bits())
    }

    fn complex(parts: [f64; 2], kind: u32) -> Sample {
        let [(re, first), (im, second)] = parts.map(|part| real(part, kind));
        let items = vec![CufItem { tag: CUF_ITEM_COMPLEX, ..first[0] }, second[0]];
        (format!("cmplx({re}, {im}, {kind})"), items)
    }

    fn text(text: &str) -> Sample {
        let bits = text.bytes().rfold(0, |bits, byte| bits << 8 | u64::from(byte));
        sample(format!("'{text}'"), CUF_ITEM_TEXT, text.len() as u32, bits)
    }

    fn statements() -> Vec<Vec<Sample>> {
        let integer =
            |n: i64, kind| sample(format!("{n}_{kind}"), CUF_ITEM_INTEGER, kind, n as u64);
        let logical = |b: bool| sample(format!(".{b}."), CUF_ITEM_LOGICAL, 4, b.into());
        let mut lines = vec![
            vec![],
            vec![text("")],
            vec![integer(-127, 1), integer(2, 2), integer(-3, 4), integer(i64::MAX, 8)],
            vec![
                text("12345678"),
                text("9"),
                integer(1, 4),
                text("c"),
                logical(true),
                logical(false),
            ],
        ];
        let mut values = vec![0.0, 0.099, 0.099_999_999_99, 0.999_999_999_9, 999_999_936.0, 5e-324];
        values.extend([f64::INFINITY, f64::NAN, f64::MAX, 0.5, 2.5, 99_999_999_999_999_984.0]);
        values.extend(
            (-45..40).flat_map(|power| [1.0, 1.234_567_890_123].map(|m| m * 10f64.powi(power))),
        );
        for (value, kind) in values.into_iter().flat_map(|value| [(value, 4), (value, 8)]) {
            lines.push(vec![
                real(value, kind),
                real(-value, kind),
                complex([value, -value], kind),
                text("x"),
            ]);
        }
        lines
    }

    #[test]
    fn output_is_what_gfortran_prints() {
        let (mut source, mut items) = (String::new(), Vec::new());
        for statement in statements() {
            source += "print *";
            items.push(CufItem { tag: CUF_ITEM_LINE, ..CufItem::default() });
            for (item, logged) in statement {
                source += &format!(", {item}");
                items.extend(logged);
            }
            source += "\n";
        }
        // What a statement that did not fit leaves behind.
        items.extend([CufItem::default(); 2]);

        let folder = env::temp_dir().join(format!("cuf-output-{}", process::id()));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("main.f90"), source + "end\n").unwrap();
        let flags = ["-ffree-line-length-none", "-fno-range-check", "main.f90", "-o", "main"];
        let built = Command::new("gfortran").args(flags).current_dir(&folder).status();
        let printed = Command::new(folder.join("main")).output();
        fs::remove_dir_all(folder).unwrap();
        if built.is_err() {
            assert!(env::var("CI").as_deref() != Ok("true"), "gfortran is missing");
            return eprintln!("skipped: gfortran is missing");
        }
        let (ours, theirs) = (format(&items), String::from_utf8(printed.unwrap().stdout).unwrap());
        ours.lines().zip(theirs.lines()).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
        assert_eq!(ours.len(), theirs.len());
    }
}

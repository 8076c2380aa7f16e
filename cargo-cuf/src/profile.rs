//! Adds up the simulator's counts, and prints them for each kernel and its worst source lines.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use crate::shell;

const HEADINGS: [&str; 7] =
    ["warp instr", "thread instr", "sectors", "ideal", "shared", "conflicts", "line"];
const LEGEND: &str = "\
These are counts of PTX on the simulator, with no cache. They predict no time.
  warp instr, thread instr  instructions executed, counted once for a warp and once for each thread
  sectors, ideal            32-byte sectors of global memory touched, and the fewest that would do
  shared, conflicts         a warp's accesses to shared memory, and the extra passes that banks cost
Lines are in order of excess sectors plus conflicts, and then of instructions.
";

/// The columns of [`HEADINGS`].
#[derive(Clone, Copy, Default)]
struct Counts([u64; 6]);

impl Counts {
    fn add(&mut self, other: Counts) {
        self.0.iter_mut().zip(other.0).for_each(|(total, count)| *total += count);
    }

    fn badness(self) -> (u64, u64) {
        let [instructions, _, sectors, ideal, _, conflicts] = self.0;
        (sectors.saturating_sub(ideal) + conflicts, instructions)
    }
}

type Place<'a> = (&'a str, usize);

#[derive(Default)]
struct Kernel<'a> {
    total: Counts,
    lines: BTreeMap<Place<'a>, Counts>,
    /// For each of its entries. Every launch runs an entry's first line, so that line has the most.
    launches: BTreeMap<&'a str, BTreeMap<Place<'a>, u64>>,
}

/// Prints the counts in a file, with source text from under `roots`.
pub fn report(file: &Path, roots: &[&Path], worst: usize) -> Result<()> {
    let bytes = fs::read(file).context("cannot read the simulator's counts")?;
    let records = String::from_utf8_lossy(&bytes);
    let mut kernels = BTreeMap::new();
    for record in records.lines() {
        add(&mut kernels, record)
            .with_context(|| format!("the simulator wrote a bad record: {record:?}"))?;
    }
    if kernels.is_empty() {
        shell::warning(
            "there are no counts: the program launched no kernel on the simulator, or it was killed",
        );
        return Ok(());
    }
    let mut kernels: Vec<_> = kernels.into_iter().collect();
    kernels.sort_by_key(|(_, kernel)| Reverse(kernel.total.0[0]));
    let tables: String =
        kernels.iter().map(|(name, kernel)| table(name, kernel, roots, worst)).collect();
    shell::print(&format!("{tables}\n{LEGEND}"))
}

fn add<'a>(kernels: &mut BTreeMap<String, Kernel<'a>>, record: &'a str) -> Option<()> {
    let mut fields = record.split('\t');
    let (entry, file) = (fields.next()?, fields.next()?);
    let numbers: Vec<u64> = fields.map(|field| field.parse().ok()).collect::<Option<_>>()?;
    let ([line, launches], counts) = numbers.split_first_chunk()?;
    let (place, counts) = ((file, *line as usize), Counts(counts.try_into().ok()?));
    let kernel = kernels.entry(kernel_name(entry)).or_default();
    kernel.total.add(counts);
    kernel.lines.entry(place).or_default().add(counts);
    *kernel.launches.entry(entry).or_default().entry(place).or_default() += launches;
    Some(())
}

/// A PTX entry's name as Rust spells the binding. Its unit-stride version has the same name.
fn kernel_name(entry: &str) -> String {
    match entry.split('$').collect::<Vec<_>>()[..] {
        ["_", kernel] | ["_", kernel, "proved"] => kernel.to_owned(),
        [module, kernel] | [module, kernel, "proved"] => format!("{module}::{kernel}"),
        _ => entry.to_owned(),
    }
}

fn table(name: &str, kernel: &Kernel<'_>, roots: &[&Path], worst: usize) -> String {
    let mut lines: Vec<_> = kernel.lines.iter().collect();
    lines.sort_by_key(|(_, counts)| Reverse(counts.badness()));
    let row = |counts: &Counts, label: String| {
        counts.0.iter().map(u64::to_string).chain([label]).collect::<Vec<_>>()
    };
    let mut rows = vec![HEADINGS.map(str::to_owned).to_vec(), row(&kernel.total, "all".to_owned())];
    rows.extend(lines.iter().take(worst).map(|&(&place, counts)| row(counts, label(place, roots))));

    let launches: u64 = kernel.launches.values().filter_map(|lines| lines.values().max()).sum();
    let mut text =
        format!("\n{name}, {launches} launch{}\n", if launches == 1 { "" } else { "es" });
    for row in &rows {
        let (label, counts) = (&row[row.len() - 1], &row[..row.len() - 1]);
        for (column, count) in counts.iter().enumerate() {
            // No line counts more than the total does.
            let width = rows[0][column].len().max(rows[1][column].len());
            text += &format!("  {count:>width$}");
        }
        text += &format!("  {label}\n");
    }
    text
}

/// A line's place, and its text if only one crate has a file of that name.
fn label((file, line): Place<'_>, roots: &[&Path]) -> String {
    if line == 0 {
        return format!("{file}, on no one line");
    }
    let mut texts: Vec<_> =
        roots.iter().filter_map(|root| fs::read(root.join(file)).ok()).collect();
    texts.dedup();
    let mut sources = cuf_syntax::SourceMap::new();
    let id = sources.add(file.into(), texts.pop().filter(|_| texts.is_empty()).unwrap_or_default());
    let source = sources.text(sources.line_span(id, line as u32)).replace(char::is_control, " ");
    format!("{file}:{line}  {}", console::truncate_str(&source, 48, "...")).trim_end().to_owned()
}

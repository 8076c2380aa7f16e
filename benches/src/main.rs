//! Measures us beside our peers, side by side in one run: `cargo run --release -p cuf-benches`.
//!
//! It prints a table for each comparison, and exits with 1 if one misses its limit.

mod card;
mod chart;
mod compile;
mod hello;
mod host;
mod launch;
mod loops;
mod rebuild;
mod suite;
mod table;
mod tool;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use clap::builder::PossibleValuesParser;

use crate::table::Table;
use crate::tool::Tool;

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Group = (&'static str, fn(&Tool) -> Result<Vec<Table>>);

#[rustfmt::skip]
const GROUPS: &[Group] = &[
    ("sass", suite::sass::tables),
    ("sim", suite::counts::tables),
    ("gpu", suite::times::on_card),
    ("card", card::tables),
    ("launch", launch::tables),
    ("cpu", suite::times::on_cpu),
    ("host", host::tables),
    ("compile", compile::tables),
    ("hello", hello::tables),
    ("rebuild", rebuild::tables),
    ("loops", loops::tables),
];

/// Measures cargo-cuf beside its peers.
#[derive(Parser)]
struct Arguments {
    /// The groups to run [default: all]
    #[arg(value_parser = PossibleValuesParser::new(GROUPS.iter().map(|group| group.0)))]
    groups: Vec<String>,
    /// The cargo-cuf to measure [default: a release build of the checkout's]
    #[arg(long, value_name = "PATH")]
    tool: Option<PathBuf>,
    /// Draw the ratios in this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Of the suite's kernels, take only these
    #[arg(long, value_name = "NAME")]
    kernel: Vec<String>,
    /// Run one side of one kernel, for the simulator to count
    #[arg(long, hide = true)]
    count: Option<suite::Who>,
    /// Launch a kernel, and print what the simulator counts
    #[arg(long, hide = true)]
    count_launch: bool,
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

/// Whether every limit holds.
fn run(Arguments { groups, tool, chart, kernel, count, count_launch }: Arguments) -> Result<bool> {
    suite::cases::choose(kernel)?;
    if let Some(who) = count {
        return suite::counts::run_once(who).map(|()| true);
    }
    if count_launch {
        return launch::count().map(|()| true);
    }
    let tool = Tool::new(tool.map(std::path::absolute).transpose()?);
    let mut all = Vec::new();
    for (name, tables) in GROUPS {
        if groups.is_empty() || groups.iter().any(|group| group == name) {
            for table in tables(&tool)? {
                println!("{table}");
                all.push(table);
            }
        }
    }
    if let Some(path) = chart {
        std::fs::write(path, chart::draw(&all))?;
    }
    Ok(all.iter().all(Table::holds))
}

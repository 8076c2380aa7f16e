//! The wall time of plain `cargo build` in a new crate, at first and after edits, beside the time that it may take.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use crate::Result;
use crate::table::{Limit, Row, Table};
use crate::tool::{Tool, seconds, stdout_of};

const RUNS: usize = 5;
const FILES: usize = 100;
/// Every file of the large project. Each uses the one with half its number, so most depend on the second.
const PART: &str = include_str!("../fortran/part.cuf");
const PRINT_LAST: &str = "mod kernels { cuf_sys::include_cuf!(\"kernels\"); }
fn main() { print!(\"{}\", kernels::part100::depth100().unwrap()); }";

pub fn tables(tool: &Tool) -> Result<Vec<Table>> {
    let mut tables = Vec::new();
    for (title, limits) in
        [("The template's profiles", &[Limit::Each(1.0)][..]), ("Cargo's default profiles", &[])]
    {
        let folder = tempfile::tempdir()?;
        stdout_of(tool.command()?.args(["new", "heat"]).current_dir(&folder))?;
        let package = Package(folder.path().join("heat"));
        if limits.is_empty() {
            package.edit("Cargo.toml", |text| Some(text[..text.find("\n[profile")?].to_owned()))?;
        }
        let mut rows = package.template()?;
        let (times, count) = package.large()?;
        rows.extend(times);
        tables.push(Table::new(title, "s", "budget", limits, rows));
        tables.push(Table::new(title, "files compiled", "budget", limits, vec![count]));
    }
    Ok(tables)
}

struct Package(PathBuf);

impl Package {
    fn template(&self) -> Result<Vec<Row>> {
        self.cargo(&["fetch"])?;
        let first = seconds(|| self.cargo(&["build"]))?;
        let unchanged = median(|_| self.build(&[]))?;
        let edited = median(|run| {
            let longer = format!("+ (r + {}e-9)*(", run + 1);
            self.edit("fortran/heat.cuf", |text| {
                let (before, after) = text.split_once("old(i,j) + ")?;
                Some(format!("{before}old(i,j) {longer}{}", after.split_once("*(")?.1))
            })?;
            self.build(&["fortran/heat.cuf"])
        })?;
        Ok(vec![
            Row::new("a new crate's first build", first, 90.0),
            Row::new("no change", unchanged, 0.3),
            Row::new("one edited kernel", edited, 3.0),
        ])
    }

    /// The times, and how many files an edit of a host procedure's body compiles.
    fn large(&self) -> Result<(Vec<Row>, Row)> {
        fs::remove_file(self.0.join("fortran/heat.cuf"))?;
        fs::write(self.0.join("src/main.rs"), PRINT_LAST)?;
        let write = |part: usize, step: usize, scale: usize| {
            let values = [("SELF", part), ("PARENT", part / 2), ("STEP", step), ("SCALE", scale)];
            let text = values.iter().fold(PART.to_owned(), |text, (name, value)| {
                text.replace(name, &value.to_string())
            });
            let text = text.replace("use part0", "").replace("depth0()", "0");
            fs::write(self.0.join(format!("fortran/part{part}.cuf")), text)
        };
        (1..=FILES).try_for_each(|part| write(part, 1, 2))?;
        self.cargo(&["build"])?;
        let unchanged = median(|_| self.build(&[]))?;
        let kernel = median(|run| {
            write(FILES, 1, 3 + run)?;
            self.build(&["fortran/part100.cuf"])
        })?;
        let mut most = 0;
        let host = median(|run| {
            write(1, 2 + run, 2)?;
            let (time, files) = self.compiled()?;
            most = most.max(files.len());
            let (depth, expected) = (self.cargo(&["run"])?.0, 2 + run + FILES.ilog2() as usize);
            if depth != expected.to_string() {
                return Err(format!("the large project gave {depth}, not {expected}").into());
            }
            Ok(time)
        })?;
        let times = vec![
            Row::new("100 files, no change", unchanged, 0.3),
            Row::new("100 files, one edited kernel", kernel, 3.0),
            Row::new("100 files, one edited host procedure", host, 3.0),
        ];
        Ok((times, Row::new("100 files, one edited host procedure", most as f64, 1.0)))
    }

    /// The time of a build that must compile just these.
    fn build(&self, expected: &[&str]) -> Result<f64> {
        match self.compiled()? {
            (time, files) if files == expected => Ok(time),
            (_, files) => Err(format!("the build compiled {files:?}, not {expected:?}").into()),
        }
    }

    /// The time of a build, and the Fortran files that it compiled.
    fn compiled(&self) -> Result<(f64, Vec<String>)> {
        let mut said = String::new();
        let time = seconds(|| self.cargo(&["build", "-vv"]).map(|(_, stderr)| said = stderr))?;
        let files = said.lines().filter_map(|line| line.split_once("] compiled \""));
        Ok((time, files.map(|(_, file)| file.trim_end_matches('"').to_owned()).collect()))
    }

    /// Its stdout and its stderr, on two jobs and with none of the settings of the cargo that ran us.
    fn cargo(&self, args: &[&str]) -> Result<(String, String)> {
        let mut cargo = Command::new("cargo");
        let names = env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        for name in names.filter(|it| it.starts_with("CARGO_PROFILE_") || it == "CARGO_INCREMENTAL")
        {
            cargo.env_remove(name);
        }
        cargo.env("CARGO_TARGET_DIR", self.0.join("target")).env("CARGO_BUILD_JOBS", "2");
        let output = cargo.args(args).current_dir(&self.0).output()?;
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
        if !output.status.success() {
            return Err(format!("cargo {args:?} failed:\n{stderr}").into());
        }
        Ok((stdout, stderr))
    }

    fn edit(&self, path: &str, change: impl FnOnce(&str) -> Option<String>) -> Result<()> {
        let full = self.0.join(path);
        let text = change(&fs::read_to_string(&full)?);
        Ok(fs::write(full, text.ok_or_else(|| format!("`{path}` is not as the template had it"))?)?)
    }
}

fn median(measure: impl FnMut(usize) -> Result<f64>) -> Result<f64> {
    let mut times = (0..RUNS).map(measure).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[RUNS / 2])
}

//! Runs a bundle's jobs on one device and prints one table: `run [DEVICE [SECONDS]]`.
//!
//! This process never opens the card: one in exclusive mode would then be closed to the jobs, and
//! a hung driver would stop the clock.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, bail};
use cuf_bundle::{CONTENTS, Contents, Job, SIMULATOR, Work};
use cuf_sys::Device;
use tempfile::TempDir;

const USAGE: &str = "usage: run [gpu | gpu:N | cpu | sim] [SECONDS]";
/// Has this program print the device's name and exit.
const NAME_DEVICE: &str = "--name-device";
/// The exit code of a Fortran program that ends in a fault.
const FAULT: i32 = 2;
const DEFAULT_SECONDS: u32 = 540;
const POLL: Duration = Duration::from_millis(20);

fn main() -> Result<ExitCode> {
    let arguments: Vec<_> = env::args_os().map(|a| a.to_string_lossy().into_owned()).collect();
    let (device, seconds) = match arguments.get(1..).unwrap_or_default() {
        [flag] if flag == NAME_DEVICE => {
            println!("{}", Device::best()?);
            return Ok(ExitCode::SUCCESS);
        }
        [flag, ..] if flag.starts_with('-') => bail!(USAGE),
        [] => ("gpu", DEFAULT_SECONDS),
        [device] => (device.as_str(), DEFAULT_SECONDS),
        [device, seconds] => (device.as_str(), seconds.parse().context(USAGE)?),
        _ => bail!(USAGE),
    };
    let runner = Runner::new(device, Duration::from_secs(seconds.into()))?;
    let path = runner.folder.join(CONTENTS);
    let text = fs::read(&path).with_context(|| format!("cannot read `{}`", path.display()))?;
    let Contents { commit, jobs } = serde_json::from_slice(&text)?;
    let card = runner.name_device()?;

    let rows: Vec<_> = jobs.iter().map(|job| runner.run(job)).collect();
    let width = jobs.iter().map(|job| job.name.len()).max().unwrap_or(0);
    println!("\ncommit {commit} on {card}\n\n{:width$}  result   seconds  notes", "job");
    for (job, Row { verdict, time, notes }) in jobs.iter().zip(&rows) {
        let (verdict, seconds) = (format!("{verdict:?}").to_lowercase(), time.as_secs_f64());
        let line = format!("{:width$}  {verdict:7}  {seconds:7.1}  {}", job.name, notes.join("; "));
        println!("{}", line.trim_end());
    }
    let count = |verdict| rows.iter().filter(|row| row.verdict == verdict).count();
    let [passed, failed, skipped] = [Verdict::Passed, Verdict::Failed, Verdict::Skipped].map(count);
    let seconds = runner.start.elapsed().as_secs();
    println!("\n{passed} passed, {failed} failed, {skipped} skipped, in {seconds} s");
    Ok(if failed == 0 && passed > 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Verdict {
    Passed,
    Failed,
    Skipped,
}

struct Row {
    verdict: Verdict,
    time: Duration,
    notes: Vec<String>,
}

struct Runner<'a> {
    device: &'a str,
    folder: PathBuf,
    /// Where jobs run, since some write files and the bundle may be read-only.
    scratch: TempDir,
    start: Instant,
    budget: Duration,
}

impl<'a> Runner<'a> {
    fn new(device: &'a str, budget: Duration) -> Result<Self> {
        let folder = env::current_exe()?.parent().context("the runner is in no folder")?.to_owned();
        Ok(Self { device, folder, scratch: tempfile::tempdir()?, start: Instant::now(), budget })
    }

    fn name_device(&self) -> Result<String> {
        match self.execute(self.command(&env::current_exe()?).arg(NAME_DEVICE))? {
            (Some(status), name) if status.success() => Ok(name.trim().into()),
            (Some(_), why) => bail!("{}", why.trim().trim_start_matches("Error: ")),
            (None, _) => bail!("`{}` did not answer in time", self.device),
        }
    }

    fn run(&self, job: &Job) -> Row {
        let start = Instant::now();
        let (verdict, notes) =
            self.judge(job).unwrap_or_else(|error| (Verdict::Failed, vec![format!("{error:#}")]));
        Row { verdict, time: start.elapsed(), notes }
    }

    fn judge(&self, job: &Job) -> Result<(Verdict, Vec<String>)> {
        let skip = |why: &str| Ok((Verdict::Skipped, vec![why.to_owned()]));
        let (Work::Tests(file)
        | Work::Program(file, _)
        | Work::Fortran(file)
        | Work::Fault(file, _)) = &job.work
        else {
            return skip("needs the checkout");
        };
        let mut command = self.command(&self.folder.join(file));
        match &job.work {
            Work::Program(..) if self.device.starts_with("sim") => {
                return skip("sized for a card, and too long for the simulator");
            }
            Work::Program(_, arguments) => command.args(arguments),
            // A test that finds a tool such as ptxas gives it files from the target folder.
            _ => command.env("PATH", self.scratch.path()),
        };
        eprintln!("running {}", job.name);
        let (status, output) = self.execute(&mut command)?;
        let (code, words) = match &job.work {
            Work::Fault(_, words) => (FAULT, &words[..]),
            _ => (0, &[][..]),
        };
        let unsaid = words.iter().find(|words| !output.contains(*words));
        let passed = status.is_some_and(|status| status.code() == Some(code)) && unsaid.is_none();
        if matches!(job.work, Work::Program(..)) || !passed {
            eprintln!("{output}");
        }
        let mut notes = notes(&output);
        notes.extend(unsaid.map(|words| format!("did not say \"{words}\"")));
        match status {
            None => notes.insert(0, "out of time".into()),
            Some(status) if !passed => notes.insert(0, status.to_string()),
            Some(_) => {}
        }
        Ok((if passed { Verdict::Passed } else { Verdict::Failed }, notes))
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.scratch).stdin(Stdio::null()).env_remove("CI");
        command.env("CUF_DEVICE", self.device).env("CUF_SIM_LIBRARY", self.folder.join(SIMULATOR));
        command.env("CUF_SIM_STICKY", "0");
        command
    }

    /// Gives no status if time ran out. No job gets over a third of it, so one hang spoils one row.
    fn execute(&self, command: &mut Command) -> Result<(Option<ExitStatus>, String)> {
        let deadline = (Instant::now() + self.budget / 3).min(self.start + self.budget);
        if Instant::now() >= deadline {
            return Ok((None, String::new()));
        }
        let log = tempfile::NamedTempFile::new()?;
        let file = File::options().append(true).open(&log)?;
        let child = command.stdout(file.try_clone()?).stderr(file).spawn();
        let mut child = child.context("cannot start it")?;
        let status = loop {
            match child.try_wait()? {
                None if Instant::now() < deadline => thread::sleep(POLL),
                // It is not waited for: a process that is stuck in the driver may never end.
                None => break child.kill().map(|()| None)?,
                status => break status,
            }
        };
        Ok((status, String::from_utf8_lossy(&fs::read(&log)?).into_owned()))
    }
}

/// The harness's counts, and what the job says that it skipped or did not measure.
fn notes(output: &str) -> Vec<String> {
    let summary = output.lines().rev().find_map(|line| line.strip_prefix("test result: "));
    let counts = summary.and_then(|summary| summary.split_once(". ")).map(|(_, counts)| counts);
    let counts = counts.into_iter().flat_map(|counts| counts.split("; ").take(2));
    let mut notes: Vec<_> = counts.filter(|n| *n != "0 failed").map(str::to_owned).collect();
    for line in output.lines() {
        let missing = line.strip_suffix(" is not installed").and_then(|s| s.rsplit(' ').next());
        let note = match (missing, line.split_once("skipped: ")) {
            (Some(tool), _) => format!("skipped what needs {tool}"),
            (None, Some((_, why))) => format!("skipped: {why}"),
            (None, None) if line.starts_with("not measured") => "not measured".to_owned(),
            (None, None) => continue,
        };
        if !notes.contains(&note) {
            notes.push(note);
        }
    }
    notes
}

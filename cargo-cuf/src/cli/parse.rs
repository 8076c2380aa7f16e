//! Reads the command line. Our own options go to clap, and all others are kept, in order, for cargo.

use std::ffi::OsString;
use std::path::Path;

use clap::{Args, ColorChoice, Command, CommandFactory, FromArgMatches, ValueEnum};
use cuf_build::tool::is_source;

use super::{Action, Cli, Compiling};
use crate::cargo::Flags;
use crate::files::is_linker_input;
use crate::shell;

/// Every subcommand and option.
pub fn command() -> Command {
    let add_shared = |command: Command| match compiles(&command) {
        true => Compiling::augment_args(command),
        false => command,
    };
    Cli::command().mut_subcommands(add_shared)
}

/// Reads the process's arguments and sets the shell up by them, or exits with a usage error.
pub fn parse() -> (Action, Flags) {
    let mut args = std::env::args_os().skip(1).peekable();
    // Cargo passes a subcommand its own name.
    args.next_if(|arg| arg == "cuf");
    let mut ours = vec![OsString::from("cargo-cuf")];
    let mut flags = Flags::default();
    let mut cli = command();
    cli.build();
    while let Some(wants_value) = args.peek().and_then(|arg| own_option(&cli, arg.to_str()?)) {
        ours.extend(args.by_ref().take(1 + usize::from(wants_value)));
    }
    let named = args.peek().and_then(|name| cli.find_subcommand(name));
    if let Some(command) = named.filter(|command| compiles(command)) {
        ours.extend(args.next());
        divide(command, &mut args, &mut ours, &mut flags);
    }
    ours.extend(args);

    let color = color(&ours);
    let matches = command().color(color).get_matches_from(ours);
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let own = matches.subcommand().filter(|_| named.is_some_and(compiles));
    let own = own.and_then(|(_, matches)| Compiling::from_arg_matches(matches).ok());
    let Compiling { release, message_format } = own.unwrap_or_default();
    let passed_on = [
        cli.quiet.then(|| "--quiet".to_owned()),
        release.then(|| "--release".to_owned()),
        cli.color.map(|when| format!("--color={when}")),
    ];
    let flags = passed_on.into_iter().flatten().fold(flags, |flags, flag| flags.with(flag));
    shell::configure(flags.has("--quiet"), color, message_format);
    (cli.action, flags)
}

fn compiles(command: &Command) -> bool {
    matches!(command.get_name(), "build" | "test" | "run" | "profile" | "check" | "emit")
}

/// It is looked for ahead of clap, whose help and usage errors follow it too.
fn color(args: &[OsString]) -> ColorChoice {
    let typed = args.iter().enumerate().find_map(|(at, arg)| match arg.to_str()? {
        "--color" => args.get(at + 1)?.to_str(),
        arg => arg.strip_prefix("--color="),
    });
    let variable = std::env::var("CARGO_TERM_COLOR").unwrap_or_default();
    ColorChoice::from_str(typed.unwrap_or(&variable), false).unwrap_or_default()
}

/// Sorts a subcommand's arguments into ours and cargo's. It leaves in `args` what is ours for certain.
fn divide(
    command: &Command,
    args: &mut impl Iterator<Item = OsString>,
    ours: &mut Vec<OsString>,
    flags: &mut Flags,
) {
    let name = command.get_name();
    let runs_a_program = matches!(name, "run" | "profile");
    let mut takes_files = matches!(name, "check" | "emit" | "build");
    while let Some(arg) = args.next() {
        let text = arg.to_string_lossy().into_owned();
        let is_flag = text.starts_with('-') && text != "-";
        // Any other word after `run` starts the arguments of the crate's program.
        let path = Path::new(&arg);
        takes_files |= name == "run" && !is_flag && (is_source(path) || is_linker_input(path));
        if matches!(&*text, "-r8" | "-i8") {
            ours.push(format!("-{text}").into());
        } else if text == "-gpu=managed" {
            ours.push("--managed".into());
        } else if text == "--" && matches!(name, "check" | "emit") {
            return ours.push(arg);
        } else if takes_files && !is_flag {
            ours.push(arg);
        } else if text == "--" || (!is_flag && runs_a_program) {
            flags.set_rest(std::iter::once(arg).chain(&mut *args));
        } else if let Some(wants_value) = own_option(command, &text) {
            ours.push(arg);
            ours.extend(args.take(wants_value.into()));
        } else if is_misspelt(command, &text) {
            ours.push(arg);
        } else {
            flags.push(arg, args);
        }
    }
}

/// If this is an option of ours, whether its value is the next argument.
fn own_option(command: &Command, text: &str) -> Option<bool> {
    command.get_arguments().find_map(|option| {
        let takes_value = option.get_action().takes_values();
        let after_long =
            option.get_long().and_then(|long| text.strip_prefix("--")?.strip_prefix(long));
        let after_short =
            option.get_short().and_then(|short| text.strip_prefix('-')?.strip_prefix(short));
        let after = after_long.filter(|after| after.is_empty() || after.starts_with('='));
        let after = after.or(after_short.filter(|after| after.is_empty() || takes_value))?;
        Some(takes_value && after.is_empty() && !option.is_require_equals_set())
    })
}

/// Whether this is nearly an option of ours. Clap will suggest that, and cargo could not.
fn is_misspelt(command: &Command, text: &str) -> bool {
    let name = text.strip_prefix("--").and_then(|option| option.split('=').next());
    let longs = command.get_arguments().filter_map(clap::Arg::get_long);
    name.and_then(|name| cuf_syntax::closest(name, longs)).is_some()
}

//! `completions`: a script that completes `cargo cuf`, and leaves the rest of `cargo` to cargo's own.

use std::process::ExitCode;

use anyhow::Result;
use clap::Command;
use clap_complete::{Shell as Syntax, generate};

use super::{Shell, parse};
use crate::shell;

/// Bash has one function for each command, so ours takes `cargo` over and hands back what is not ours.
const BASH: &str = r#"
declare -F _cargo >/dev/null || { declare -F _completion_loader >/dev/null && _completion_loader cargo; }
_cargo_or_cuf() {
    if ((COMP_CWORD > 1)) && [[ ${COMP_WORDS[1]} == cuf ]]; then
        local COMP_WORDS=("${COMP_WORDS[@]:1}") COMP_CWORD=$((COMP_CWORD - 1))
        _cuf cuf "$2" "$3"
        # It offers only options where a file may stand too.
        if [[ $2 != -* && ${COMPREPLY[0]} == -* ]] && ((COMP_CWORD > 1)); then
            mapfile -t COMPREPLY < <(printf '%s\n' "${COMPREPLY[@]}" | grep -v '^[-[<]')
        fi
    elif declare -F _cargo >/dev/null; then
        _cargo "$@"
    fi
}
complete -F _cargo_or_cuf -o bashdefault -o default cargo
"#;

pub fn run(shell: Shell) -> Result<ExitCode> {
    let cuf = parse::command().name("cuf");
    let (syntax, mut command, name, ending) = match shell {
        Shell::Bash => (Syntax::Bash, cuf, "cuf", BASH),
        // Cargo's script calls `_cargo-cuf`, if there is one.
        Shell::Zsh => (Syntax::Zsh, cuf, "cargo-cuf", ""),
        // Fish adds these to cargo's.
        Shell::Fish => {
            let cargo = Command::new("cargo").disable_help_flag(true).disable_help_subcommand(true);
            (Syntax::Fish, cargo.subcommand(cuf), "cargo", "")
        }
    };
    let mut script = Vec::new();
    generate(syntax, &mut command, name, &mut script);
    shell::print(&(String::from_utf8_lossy(&script) + ending))?;
    Ok(ExitCode::SUCCESS)
}

//! Compiles each file or folder in `tests/cases`, and checks what its comments expect.
//!
//! | comment | expects |
//! | --- | --- |
//! | `! error: TEXT`, `! warning: TEXT` | that message on that line; no other line may have one |
//! | `! ptx: TEXT`, `! llvm: TEXT`, `! ir: TEXT`, `! rust: TEXT` | that output to have the text |
//! | `! ptx N: TEXT` and so on | to have it exactly `N` times |
//! | `! unchecked` | nothing, but turns checks off |
//! | `! -i8` | nothing, but widens default integers |

mod support;

use std::fs;
use std::path::{Path, PathBuf};

use cuf_driver::Config;

#[test]
fn cases() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases");
    let failures: Vec<_> = entries(&root).iter().flat_map(|case| run(case)).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.sort();
    entries
}

fn run(case: &Path) -> Vec<String> {
    let files = if case.is_dir() { entries(case) } else { vec![case.to_owned()] };
    let texts: Vec<_> = files.iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    let config = Config {
        checked: !texts.concat().contains("! unchecked"),
        integer8: texts.concat().contains("! -i8"),
        ..support::config(case, &files)
    };
    let analysis = cuf_driver::analyze(&config, None).unwrap();
    let outputs = analysis.program.as_ref().map(|program| {
        let output = program.compile(support::llvm(), None, &|_| {}).unwrap();
        support::assemble(&output);
        let ptx = output.ptx.iter().map(|ptx| String::from_utf8_lossy(&ptx.bytes)).collect();
        [
            ("ptx", ptx),
            ("llvm", program.llvm_ir().unwrap()),
            ("ir", program.ir()),
            ("rust", output.bindings),
        ]
    });

    let mut unexpected = analysis.messages;
    let mut failures = Vec::new();
    for (file, text) in files.iter().zip(&texts) {
        for (number, line) in (1..).zip(text.lines()) {
            let Some((key, wanted)) =
                line.split_once("! ").and_then(|(_, comment)| comment.split_once(": "))
            else {
                continue;
            };
            let place = format!("{}:{number}:", file.display());
            let (stage, count) = key
                .split_once(' ')
                .map_or((key, None), |(stage, count)| (stage, count.parse::<usize>().ok()));
            let met = match stage {
                "error" | "warning" => {
                    let before = unexpected.len();
                    unexpected.retain(|m| {
                        !(m.short.starts_with(&place)
                            && m.short.contains(wanted)
                            && m.is_error == (stage == "error"))
                    });
                    unexpected.len() + 1 == before
                }
                "ptx" | "llvm" | "ir" | "rust" => {
                    outputs.iter().flatten().filter(|(name, _)| *name == stage).any(
                        |(_, output)| {
                            let found = output.matches(wanted).count();
                            count.map_or(found > 0, |count| found == count)
                        },
                    )
                }
                _ => true,
            };
            if !met {
                failures.push(format!("{place} expected {key}: {wanted}"));
            }
        }
    }
    failures.extend(unexpected.into_iter().map(|message| message.plain));
    failures
}

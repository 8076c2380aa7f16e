//! Runs the CUDA Fortran programs of `tests/programs/cuda`. Those in `linked` need a setting or C code.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use crate::language::{expect_faults, programs, with_file};
use crate::support::{Folder, Ran, turn};

const FLANG: &str = "flang-22";

fn linked(folder: &Folder, line: &str, name: &str) -> Ran {
    let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/programs/cuda/linked");
    Ran::of(&mut with_file(folder, line, &programs.join(name)))
}

#[test]
fn programs_pass_on_the_cpu_and_the_simulator() {
    let (_turn, folder) = (turn(), Folder::new());
    let old_card = folder.with("CUF_SIM_CONCURRENT_MANAGED", "0").with("CUF_POOL_MB", "64");
    for path in programs("tests/programs/cuda") {
        for (folder, line) in [
            (&folder, "cargo-cuf cuf run --device cpu"),
            (&folder, "cargo-cuf cuf run --device sim"),
            (&old_card, "cargo-cuf cuf run --device sim --release"),
        ] {
            Ran::of(&mut with_file(folder, line, &path)).exits(0);
        }
    }
}

#[test]
fn a_fault_names_its_line_on_each_device() {
    expect_faults("tests/programs/cuda/faults", "cargo-cuf cuf run --device cpu");
    expect_faults("tests/programs/cuda/faults", "cargo-cuf cuf run --device sim");
}

#[test]
fn right_launches_run_the_proved_entry() {
    let (_turn, folder) = (turn(), Folder::new().with("CUF_SIM_PROFILE", "counts"));
    linked(&folder, "cargo-cuf cuf run --device sim", "proved.cuf").exits(0);
    let counts = folder.read("counts");
    let entries: BTreeSet<_> = counts.lines().filter_map(|line| line.split('\t').next()).collect();
    assert!(entries.len() == 9 && entries.iter().all(|it| it.ends_with("$proved")), "{entries:?}");
}

#[test]
fn data_moves_between_two_cards() {
    let (_turn, folder) = (turn(), Folder::new().with("CUF_SIM_CARDS", "2"));
    linked(&folder, "cargo-cuf cuf run --device sim", "cards.cuf").exits(0);
}

#[test]
fn blocks_of_a_cluster_work_together() {
    let (_turn, folder) = (turn(), Folder::new().with("CUF_SIM_CAPABILITY", "9.0"));
    for line in ["cargo-cuf cuf run --device cpu", "cargo-cuf cuf run --device sim"] {
        linked(&folder, line, "clusters.cuf").exits(0);
        linked(&folder, line, "rank_outside_cluster.cuf")
            .exits(2)
            .says("cuf:8: `cluster_map_shared_rank` is given rank 3");
    }
}

#[test]
fn large_parameters_ask_for_a_newer_driver() {
    let (_turn, folder) = (turn(), Folder::new());
    let run = |driver| {
        linked(
            &folder.with("CUF_SIM_DRIVER", driver),
            "cargo-cuf cuf run --device sim",
            "large.cuf",
        )
    };
    run("12.1").exits(0).lacks("not launched");
    run("12.0").exits(2).says("needs sm_70 and a driver for CUDA 12.1");
}

#[test]
fn an_option_makes_allocatables_managed() {
    let (_turn, folder) = (turn(), Folder::new());
    linked(&folder, "cargo-cuf cuf run --device sim -gpu=managed", "managed.cuf").exits(0);
    linked(&folder, "cargo-cuf cuf check", "managed.cuf").exits(1).says("must be `device` data");
}

#[test]
fn launches_allocate_nothing_and_a_managed_assignment_once() {
    let (_turn, folder) = (turn(), Folder::new());
    linked(&folder, "cc -c", "heap.c").exits(0);
    linked(&folder, "cargo-cuf cuf run --device cpu heap.o", "costs.cuf").exits(0);
}

#[test]
fn c_reads_descriptors_through_flangs_header() {
    if !cuf_test_support::have(FLANG) {
        return;
    }
    let (_turn, folder) = (turn(), Folder::new());
    let version = cuf_test_support::run(Command::new(FLANG).arg("--version"));
    let installed = version.lines().find_map(|line| line.strip_prefix("InstalledDir: ")).unwrap();
    linked(&folder, &format!("cc -c -I{installed}/../include/flang"), "descriptors.c").exits(0);
    linked(&folder, "cargo-cuf cuf run descriptors.o", "descriptors.cuf").exits(0);
}

#[test]
fn ranges_reach_a_profiler_only_if_there_is_one() {
    let (_turn, folder) = (turn(), Folder::new());
    linked(&folder, "cargo-cuf cuf run", "ranges.cuf").exits(0).lacks("push");
    linked(&folder, "cc -shared -fPIC -o profiler.so", "profiler.c").exits(0);
    linked(
        &folder.with("NVTX_INJECTION64_PATH", "./profiler.so"),
        "cargo-cuf cuf run",
        "ranges.cuf",
    )
    .exits(0)
    .says("push[outer] push[inner,ff0000ff] start[across] pop push[own] end[42] ");
}

//! Each target survives its seeds, spoilt at random. `CUF_MANGLED=N` tries `N` times as many.

use std::panic;

use cuf_robustness::{FORMAT, Mangler, PARSER, PREPROCESSOR, PTX, SEMANTICS, Target, cross};
use fastrand::Rng;

fn survives(target: &Target, inputs: usize) {
    let times = std::env::var("CUF_MANGLED").map_or(1, |times| times.parse().unwrap());
    let (seeds, mangler) = ((target.seeds)(), Mangler::new(target));
    let mut random = Rng::with_seed(times as u64);
    let (mut accepted, mut failures) = (0, Vec::new());
    for _ in 0..inputs * times {
        let mut text = random.choice(&seeds).unwrap().clone();
        if random.u8(..8) == 0 {
            cross(&mut text, random.choice(&seeds).unwrap(), &mut random);
        }
        for _ in 0..[1, 1, 2, 4][random.usize(..4)] {
            mangler.mangle(&mut text, &mut random);
        }
        match panic::catch_unwind(|| (target.check)(&text)) {
            Ok(is_accepted) => accepted += usize::from(is_accepted),
            Err(_) => failures.push(String::from_utf8_lossy(&text).into_owned()),
        }
    }
    assert!(failures.is_empty(), "these fail:\n{}", failures.join("\n--------\n"));
    // Inputs that all stopped at the first check would show little.
    assert!((inputs * times / 50..inputs * times).contains(&accepted), "{accepted} were accepted");
}

#[test]
fn the_preprocessor_survives() {
    survives(&PREPROCESSOR, 600);
}

#[test]
fn the_parser_survives() {
    survives(&PARSER, 1_500);
}

#[test]
fn the_semantic_checks_survive() {
    survives(&SEMANTICS, 1_500);
}

#[test]
fn the_format_parser_survives() {
    survives(&FORMAT, 5_000);
}

#[test]
fn the_ptx_parser_survives() {
    survives(&PTX, 2_000);
}

//! Spoils text a word or a line at a time, which gets further into a parser than changing bytes does.

use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;

use crate::Target;

/// The edges of the integer kinds, and of the limits on constants.
const NUMBERS: &str =
    "0 1 2 3 4 8 16 31 32 64 127 128 255 4097 65536 2147483647 2147483648 9223372036854775807";

/// The words and snippets of one target.
pub struct Mangler {
    names: Vec<Vec<u8>>,
    snippets: Vec<Vec<u8>>,
    numbers: Vec<Vec<u8>>,
}

impl Mangler {
    /// Takes the names from the target's seeds.
    pub fn new(target: &Target) -> Mangler {
        let seeds = (target.seeds)();
        let words = seeds.iter().flat_map(|seed| seed.split(|byte| !is_word(byte)));
        let names: BTreeSet<_> = words
            .filter(|word| (3..32).contains(&word.len()) && word[0].is_ascii_alphabetic())
            .collect();
        Mangler {
            names: names.into_iter().map(Vec::from).collect(),
            snippets: target.snippets.split('|').map(Vec::from).collect(),
            numbers: NUMBERS.split(' ').map(Vec::from).collect(),
        }
    }

    /// All that it may put into a text.
    pub fn words(&self) -> impl Iterator<Item = &Vec<u8>> {
        self.snippets.iter().chain(&self.numbers).chain(&self.names)
    }

    /// Makes one change.
    pub fn mangle(&self, text: &mut Vec<u8>, random: &mut Rng) {
        let mut pick = |words: &[Vec<u8>]| random.choice(words).cloned().unwrap_or_default();
        let [name, snippet, number] =
            [&self.names, &self.snippets, &self.numbers].map(|it| pick(it));
        let (here, there) = (word(text, random), word(text, random));
        let (place, new) = match random.u8(..12) {
            0 => (line(text, random), Vec::new()),
            1 => (start(line(text, random)), text[line(text, random)].to_vec()),
            2 => (here, name),
            3 => (run(text, random, u8::is_ascii_digit), number),
            4 => (start(here), snippet),
            5 => (here.end..here.end, snippet),
            6 | 7 => (here, snippet),
            8 => (here.start..text.len().min(here.end + random.usize(..4)), Vec::new()),
            _ => (here, text[there].to_vec()),
        };
        text.splice(place, new);
    }
}

/// Copies a few lines of `other` into `text`.
pub fn cross(text: &mut Vec<u8>, other: &[u8], random: &mut Rng) {
    let rest = other[line(other, random).start..].split_inclusive(|&byte| byte == b'\n');
    let lines: Vec<_> = rest.take(random.usize(1..4)).collect();
    text.splice(start(line(text, random)), lines.concat());
}

fn is_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

fn start(range: Range<usize>) -> Range<usize> {
    range.start..range.start
}

fn word(text: &[u8], random: &mut Rng) -> Range<usize> {
    run(text, random, is_word)
}

fn line(text: &[u8], random: &mut Rng) -> Range<usize> {
    let line = run(text, random, |&byte| byte != b'\n');
    line.start..text.len().min(line.end + 1)
}

/// The first whole run of such bytes that reaches past a random place.
fn run(text: &[u8], random: &mut Rng, is_in: fn(&u8) -> bool) -> Range<usize> {
    let from = random.usize(..=text.len());
    let inside = text[from..].iter().position(is_in).map_or(from, |skipped| from + skipped);
    let before = text[..inside].iter().rev().take_while(|byte| is_in(byte)).count();
    inside - before..inside + text[inside..].iter().take_while(|byte| is_in(byte)).count()
}

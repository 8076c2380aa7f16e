//! Joins a check of `cuf-robustness` to libFuzzer, whose changes of bytes alternate with ours of words and lines.

use cuf_robustness::Mangler;
use fastrand::Rng;

/// Defines libFuzzer's entry points for a `cuf_robustness::Target`.
#[macro_export]
macro_rules! fuzz {
    ($target:expr) => {
        static MANGLER: std::sync::LazyLock<cuf_robustness::Mangler> =
            std::sync::LazyLock::new(|| cuf_robustness::Mangler::new(&$target));

        libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
            ($target.check)(bytes);
        });
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
            $crate::mutate(&MANGLER, data, size, most, seed)
        });
        libfuzzer_sys::fuzz_crossover!(|one: &[u8], other: &[u8], out: &mut [u8], seed: u32| {
            $crate::cross(one, other, out, seed)
        });
    };
}

/// Changes the first `size` bytes of `data`, and gives their new number, which is at most `most`.
pub fn mutate(mangler: &Mangler, data: &mut [u8], size: usize, most: usize, seed: u32) -> usize {
    let mut random = Rng::with_seed(seed.into());
    if random.u8(..4) == 0 {
        return libfuzzer_sys::fuzzer_mutate(data, size, most);
    }
    let mut text = data[..size].to_vec();
    mangler.mangle(&mut text, &mut random);
    fill(&mut data[..most], &text)
}

/// Writes `one` with some lines of `other` to `out`, and gives the length.
pub fn cross(one: &[u8], other: &[u8], out: &mut [u8], seed: u32) -> usize {
    let mut text = one.to_vec();
    cuf_robustness::cross(&mut text, other, &mut Rng::with_seed(seed.into()));
    fill(out, &text)
}

fn fill(out: &mut [u8], text: &[u8]) -> usize {
    let length = text.len().min(out.len());
    out[..length].copy_from_slice(&text[..length]);
    length
}

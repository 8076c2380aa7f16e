//! `random_number`, which is xoshiro256**, and the older `rand`, which has gfortran's sequence.
//!
//! A program that sets no seed gets the same numbers on each run, as with nvfortran.

use std::hash::{BuildHasher, RandomState};
use std::sync::Mutex;

use super::Arg;
use crate::lock;

/// The state for a seed of zeros: digits of pi. A seed is mixed with it, so that a small one serves.
const START: [u64; 4] =
    [0x243f_6a88_85a3_08d3, 0x1319_8a2e_0370_7344, 0xa409_3822_299f_31d0, 0x082e_fa98_ec4e_6c89];

/// How many integers a seed has. Each holds 32 bits of the state.
const SEED: usize = 8;

const MODULUS: i64 = i32::MAX as i64;

static STATE: Mutex<[u64; 4]> = Mutex::new(START);
static OLD_STATE: Mutex<i64> = Mutex::new(1);

procedures! {
    fn cuf_random_number(harvest) -> () {
        let mut shared = lock(&STATE);
        let mut state = *shared;
        // No more bits than the kind holds, so that rounding cannot give 1.
        let mut draw = |digits: u32| (next(&mut state) >> (64 - digits)) as i64 as f64 / (1u64 << digits) as f64;
        if let Some(array) = harvest.0 {
            match array.element_bytes() {
                2 => array.for_each(|it| it.set_real(draw(half::f16::MANTISSA_DIGITS))),
                4 => array.for_each(|it| it.set_real(draw(f32::MANTISSA_DIGITS))),
                _ => array.for_each(|it| it.set_real(draw(f64::MANTISSA_DIGITS))),
            }
        }
        *shared = state;
        Ok(())
    }

    fn cuf_random_seed(size, put, get) -> () {
        match [size, put, get].iter().filter(|arg| arg.0.is_some()).count() {
            0 => *lock(&STATE) = unpredictable(),
            1 => size.set(SEED as i64),
            _ => return Err("`random_seed` takes only one of `size`, `put` and `get`".to_owned()),
        }
        let seed = put.first(SEED, "`put` of `random_seed`")?;
        if !seed.is_empty() {
            let half = |index: usize| u64::from(seed[index].integer() as u32);
            let mut state = [0, 1, 2, 3].map(|word| half(2 * word) | half(2 * word + 1) << 32);
            stir(&mut state, [0, 1, 2, 3]);
            state = [0, 1, 2, 3].map(|word| state[word] ^ START[word]);
            *lock(&STATE) = if state == [0; 4] { START } else { state };
        }
        let mut state = *lock(&STATE);
        state = [0, 1, 2, 3].map(|word| state[word] ^ START[word]);
        stir(&mut state, [3, 2, 1, 0]);
        for (index, element) in get.first(SEED, "`get` of `random_seed`")?.into_iter().enumerate() {
            element.set_integer(((state[index / 2] >> (index % 2 * 32)) as i32).into());
        }
        Ok(())
    }

    fn cuf_random_init(repeatable, _image_distinct) -> () {
        *lock(&STATE) = if repeatable.logical() == Some(true) { START } else { unpredictable() };
        Ok(())
    }

    fn cuf_rand(flag) -> f64 {
        Ok(((old_next(flag) - 1) >> 9 << 9) as f64 / (MODULUS + 1) as f64)
    }

    fn cuf_irand(flag) -> i64 {
        Ok(old_next(flag))
    }

    fn cuf_srand(seed) -> () {
        *lock(&OLD_STATE) = old_seed(seed.integer().unwrap_or(0));
        Ok(())
    }
}

#[inline(always)]
fn next([a, b, c, d]: &mut [u64; 4]) -> u64 {
    let (result, shifted) = (b.wrapping_mul(5).rotate_left(7).wrapping_mul(9), *b << 17);
    *c ^= *a;
    *d ^= *b;
    *b ^= *c;
    *a ^= *d;
    *c ^= shifted;
    *d = d.rotate_left(45);
    result
}

/// Lets each word of a seed affect the others, since the first number drawn depends on one word alone
/// and seeds often differ in one bit. The same words in the opposite order undo it, for `get`.
fn stir(state: &mut [u64; 4], order: [usize; 4]) {
    for word in order {
        let others = (1..4).map(|step| state[(word + step) % 4]);
        state[word] ^= others
            .fold(0, |hash: u64, other| (hash ^ other).wrapping_mul(START[0]).rotate_left(29));
    }
}

fn unpredictable() -> [u64; 4] {
    let keys = RandomState::new();
    START.map(|word| keys.hash_one(word))
}

fn old_seed(seed: i64) -> i64 {
    if seed == 0 { 123_459_876 } else { seed }
}

/// A flag of 0 goes on, 1 starts again, and any other is a seed.
fn old_next(flag: Arg<'_>) -> i64 {
    let mut state = lock(&OLD_STATE);
    let last = match flag.integer().unwrap_or(0) {
        0 => *state,
        1 => old_seed(0),
        seed => seed,
    };
    *state = (last.wrapping_mul(16_807) as u64 % MODULUS as u64) as i64;
    *state
}

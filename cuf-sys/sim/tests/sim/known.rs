//! The kernels of `known.cu`, compiled by nvcc, against results worked out on the host.

use std::process::Command;

use crate::support::*;

/// Defines tests that get the module, and that skip without nvcc.
macro_rules! kernel_tests {
    ($(fn $name:ident($module:ident) $body:block)*) => {$(
        #[test]
        fn $name() {
            let Some(ptx) = compiled("known") else { return };
            let $module = load(&ptx);
            $body
        }
    )*};
}

fn table<T>(count: usize, f: impl FnMut(usize) -> T) -> Vec<T> {
    (0..count).map(f).collect()
}

fn scrambled(count: usize) -> Vec<i64> {
    table(count, |i| {
        (i as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(i as u32) as i64
    })
}

fn small(count: usize) -> Vec<i32> {
    scrambled(count).into_iter().map(|value| (value % 100) as i32).collect()
}

fn floats(count: usize) -> Vec<f32> {
    small(count).into_iter().map(|value| value as f32).collect()
}

fn collatz(n: u32) -> u32 {
    if n == 1 { 0 } else { 1 + collatz(if n % 2 == 1 { 3 * n + 1 } else { n / 2 }) }
}

fn math(x: f64, large: f64) -> [f64; 8] {
    [x.sin(), large.cos(), x.exp(), x.ln(), x.powf(2.5), x.atan(), x.cbrt(), 1e10 % x]
}

fn integer_results(a: i64, b: i64) -> [i64; 16] {
    let (x, y) = (a as i32, b as i32);
    let (xs, ys) = (x.to_le_bytes(), y.to_le_bytes());
    let (ux, uy, product) =
        (u64::from(x as u32), u64::from(y as u32), i128::from(a) * i128::from(b));
    [
        a / b,
        (a as u64 % b as u64) as i64,
        (product >> 64) as i64,
        ((ux * uy) >> 32) as i64,
        (a.count_ones() + 100 * x.leading_zeros() + 10000 * (b.trailing_zeros() + 1)).into(),
        a.reverse_bits(),
        ((uy << 32 | ux) << (a >> 40 & 31) >> 32) as i64,
        u32::from_le_bytes([xs[2], ys[3], xs[0], ys[1]]).into(),
        (x as i16 >> (y & 15)).into(),
        ((product + (i128::from(b) << 50)) >> 40) as i64,
        i64::from(x.min(y)) + ux.max(uy) as i64,
        x.abs_diff(y).wrapping_add(7).into(),
        (x << 8 >> 8).wrapping_mul(y << 8 >> 8).into(),
        3 + (0..4).map(|i| i64::from(xs[i] as i8) * i64::from(ys[i] as i8)).sum::<i64>(),
        u32::from_le_bytes([0, 1, 2, 3].map(|i| xs[i].saturating_add(ys[i]))).into(),
        (x % 1000 + i32::from(ys[0]) / 7).into(),
    ]
}

kernel_tests! {
    fn saxpy(module) {
        let (x, y) = (floats(1000), upload(&[1f32; 1000]));
        module.kernel("saxpy", 4, 256).run(&[1000, 2.5f32.to_bits().into(), upload(&x), y]);
        assert_eq!(download::<f32>(y, 1000), table(1000, |i| 2.5 * x[i] + 1.0));
    }

    fn coordinates(module) {
        let launch = Launch { grid: [2, 3, 4], block: [5, 3, 7], ..module.kernel("coordinates", 1, 1) };
        assert_eq!(launch.results::<i32>(&[], 2520), table(2520, |i| i as i32));
    }

    fn matmul(module) {
        let (a, b) = (floats(48 * 48), table(48 * 48, |i| (i % 7) as f32));
        let launch = Launch { grid: [3, 3, 1], block: [16, 16, 1], ..module.kernel("matmul", 1, 1) };
        let dot = |at: usize| (0..48).map(|k| a[at / 48 * 48 + k] * b[k * 48 + at % 48]).sum::<f32>();
        assert_eq!(launch.results::<f32>(&[48, upload(&a), upload(&b)], 48 * 48), table(48 * 48, dot));
        assert_eq!(Launch { block: [32, 16, 1], ..launch }.queue(&[0; 4]), 1, "beyond its bounds");
    }

    fn heat(module) {
        let old = table(256, |i| (i as f64).sqrt());
        let launch = Launch { grid: [2, 2, 1], block: [8, 8, 1], ..module.kernel("heat", 1, 1) };
        let next = |i: usize| match (i % 16, i / 16) {
            (1..15, 1..15) => 0.25 * (old[i - 1] + old[i + 1] + old[i - 16] + old[i + 16]),
            _ => old[i],
        };
        assert_eq!(launch.results::<f64>(&[16, upload(&old)], 256), table(256, next));
    }

    fn sums(module) {
        let values = small(512);
        let ways = ["tree", "shuffle", "redux", "last_block", "locked", "locked_plainly", "swapping", "grid"];
        for way in ways {
            let (launch, sum) = (module.kernel(&format!("sum_{way}"), 4, 128), upload(&[0]));
            Launch { shared: 512, cooperative: way == "grid", ..launch }.run(&[upload(&values), sum]);
            assert_eq!(download::<i32>(sum, 1), [values.iter().sum()], "{way}");
        }
    }

    fn relay(module) {
        let out = allocate(40);
        module.kernel("relay", 10, 1).run(&[out, upload(&[0; 10])]);
        assert_eq!(download::<i32>(out, 10), table(10, |i| 1 << (9 - i)));
    }

    fn producer_consumer(module) {
        let out = module.kernel("producer_consumer", 1, 64).results::<i32>(&[], 128);
        assert_eq!(out, table(128, |i| i as i32));
    }

    fn prefix_sum(module) {
        let values = small(64);
        let sums = module.kernel("prefix_sum", 1, 64).results::<i32>(&[upload(&values)], 64);
        assert_eq!(sums, table(64, |i| values[i / 8 * 8..=i].iter().sum::<i32>()));
    }

    fn bitonic(module) {
        let mut values = small(256);
        let keys = upload(&values);
        module.kernel("bitonic", 1, 256).run(&[keys]);
        values.sort();
        assert_eq!(download::<i32>(keys, 256), values);
    }

    fn histogram(module) {
        let (bytes, bins) = (table(2048, |i| (i * i / 3) as u8), upload(&[0u64; 256]));
        module.kernel("histogram", 8, 256).run(&[upload(&bytes), bins]);
        let count = |bin| bytes.iter().filter(|&&byte| usize::from(byte) == bin).count();
        assert_eq!(download::<usize>(bins, 256), table(256, count));
    }

    fn atomics(module) {
        let [out, single, wide] = [upload(&[0, 0, -1, 0, 0, 0, 0, 0]), upload(&[0f32]), upload(&[0f64])];
        module.kernel("atomics", 3, 33).run(&[out, single, wide]);
        assert_eq!(download::<i32>(out, 8), [-50, -1, -256, 255, 99, 1, 6, -4851]);
        assert_eq!((download::<f32>(single, 1)[0], download::<f64>(wide, 1)[0]), (49.5, 24.75));
    }

    fn votes(module) {
        let expected = (0..24).flat_map(|lane| {
            let shuffled = (lane ^ 5) + 100 * (lane / 4 * 4 + 2);
            let met = if lane % 2 == 1 { 2000 } else { 31 };
            [0x24_9249, 1, 0xf << (lane / 4 * 4), 0x100_0000, shuffled, -9, 1012, met]
        });
        assert_eq!(module.kernel("votes", 1, 32).results::<i32>(&[], 192), expected.collect::<Vec<_>>());
    }

    fn reconverge(module) {
        let expected = (0..32).flat_map(|lane| {
            [if lane % 4 == 0 { 0x1111_1111 } else { 0 }, !0, !0, collatz(lane + 1), !0]
        });
        assert_eq!(module.kernel("reconverge", 1, 32).results::<u32>(&[], 160), expected.collect::<Vec<_>>());
    }

    fn recursion(module) {
        let numbers = [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 377, 610];
        assert_eq!(module.kernel("recursion", 1, 48).results::<i32>(&[], 48), numbers.repeat(3));
    }

    fn aggregates(module) {
        let (seed, out) = ([2, 100f64.to_bits(), 10 | 20 << 16 | 30 << 32], allocate(128));
        let arguments = [(&-3i8 as *const i8).cast(), seed.as_ptr().cast(), (&raw const out).cast()];
        assert_eq!(module.kernel("aggregates", 1, 32).queue_pointers(&arguments), 0);
        assert_eq!(download::<i32>(out, 32), table(32, |i| 97 + i as i32 + [18, 30, 40][i % 3]));
    }

    fn function_pointers(module) {
        let out = module.kernel("function_pointers", 1, 32).results::<u32>(&[], 32);
        assert_eq!(out, table(32, |i| if i % 2 == 0 { 2 * i } else { i * i } as u32));
    }

    fn spaces(module) {
        let expected = table(32, |i| [1, -2, 3, -4][i % 4] + (20 + 100 * (i % 8) + 1000 * i) as i32);
        assert_eq!(module.kernel("spaces", 1, 32).results::<i32>(&[], 32), expected);
    }

    fn vectors(module) {
        let (x, bytes, out) = (floats(128), table(128, |i| (i * 5) as i8), allocate(512));
        module.kernel("vectors", 1, 32).run(&[upload(&x), out, upload(&bytes)]);
        let pair = |i: usize| {
            [x[i] + x[i + 1] + f32::from(bytes[i]), x[i + 2] * x[i + 3] + f32::from(bytes[i + 3])]
        };
        assert_eq!(download::<[f64; 2]>(out, 32), table(32, |i| pair(4 * i).map(f64::from)));
    }

    fn stack_and_heap(module) {
        for name in ["stack_arrays", "linked_list"] {
            let sums = module.kernel(name, 1, 40).results::<u32>(&[], 40);
            assert_eq!(sums, table(40, |i| (i * (i + 1) / 2) as u32), "{name}");
        }
    }

    fn integers(module) {
        let values = scrambled(512);
        let out = module.kernel("integers", 1, 256).results::<[i64; 16]>(&[upload(&values)], 256);
        for (pair, found) in values.chunks(2).zip(out) {
            assert_eq!(found, integer_results(pair[0], pair[1]), "{pair:?}");
        }
    }

    fn math_library(module) {
        let single = table(64, |i| 0.1 + 0.37 * i as f32);
        let double = table(64, |i| f64::from(single[i]));
        let narrow = module.kernel("math_single", 1, 64).results::<[f32; 8]>(&[upload(&single)], 64);
        let wide = module.kernel("math_double", 1, 64).results::<[f64; 8]>(&[upload(&double)], 64);
        let near = |found: [f64; 8], known: [f64; 8], epsilon: f64| {
            let close = (0..8).all(|i| (found[i] - known[i]).abs() <= 4.0 * epsilon * known[i].abs());
            assert!(close, "{found:?} against {known:?}");
        };
        for (i, &x) in double.iter().enumerate() {
            near(wide[i], math(x, 1e9 * x), f64::EPSILON);
            near(narrow[i].map(f64::from), math(x, (1e9 * single[i]).into()), f32::EPSILON.into());
        }
    }

    fn halves(module) {
        let expected = |x: f32| [2.0 * x + 1.0, (1.0 - x).max(-8.0), (x < 5.0).into(), 3.0 * x];
        let out = module.kernel("halves", 1, 32).results::<[f32; 4]>(&[], 32);
        assert_eq!(out, table(32, |i| expected(i as f32)));
    }

    fn rounding_agrees_with_the_hosts_hardware(module) {
        let mut cc = Command::new("cc");
        cc.args(["-frounding-math", "-ffp-contract=off", "-o"]).arg(scratch("rounding"));
        assert!(cc.arg(source("rounding.c")).arg("-lm").status().unwrap().success());
        let bytes = Command::new(scratch("rounding")).output().unwrap().stdout;
        let words: Vec<_> = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        let operands: Vec<_> = words.chunks(70).flat_map(|record| &record[..6]).copied().collect();
        assert_eq!(operands.len(), 6 * 8192);
        let out = module.kernel("rounding", 64, 128).results::<u64>(&[upload(&operands)], 64 * 8192);
        for (record, found) in words.chunks(70).zip(out.chunks(64)) {
            for (index, (&known, &found)) in record[6..].iter().zip(found).enumerate() {
                let both_nan = f64::from_bits(known).is_nan() && f64::from_bits(found).is_nan();
                assert!(known == found || both_nan, "{index}: {found:x}, not {known:x}, of {:x?}", &record[..6]);
            }
        }
    }
}

#[test]
fn printf_reaches_stdout() {
    let Some(ptx) = compiled("known") else { return };
    let [stdout, _] = isolated(&[], || load(&ptx).kernel("greet", 1, 4).run(&[7]));
    assert!(stdout.contains("<-7 10.50 text 10000000000 z 7   |%>\n"), "{stdout}");
}

#[test]
fn profile_of_transposes_shows_the_textbook_difference() {
    let Some(ptx) = compiled("known") else { return };
    let path = scratch("transposes.tsv");
    std::fs::write(&path, "").unwrap();
    isolated(&[("CUF_SIM_PROFILE", path.to_str().unwrap())], || {
        let (module, matrix) = (load(&ptx), floats(64 * 64));
        for name in ["transpose_naive", "transpose_tiled", "transpose_padded"].repeat(2) {
            let launch =
                Launch { grid: [2, 2, 1], block: [32, 32, 1], ..module.kernel(name, 1, 1) };
            let out = launch.results::<f32>(&[64, upload(&matrix)], 4096);
            assert_eq!(out, table(4096, |i| matrix[i % 64 * 64 + i / 64]));
        }
    });
    let text = std::fs::read_to_string(path).unwrap();
    let counts = |kernel: &str, marker: &str| -> Vec<u64> {
        let line = marked_line("known.cu", marker).unwrap();
        let key = format!("transpose_{kernel}\t{}\t{line}\t", source("known.cu").display());
        let record = text.lines().find_map(|record| record.strip_prefix(&key)).expect(&text);
        record.split('\t').map(|count| count.parse().unwrap()).collect()
    };
    // Two launches of 128 warps. A row of 32 floats is 4 sectors, and a column is 32.
    let (naive, warps) = (counts("naive", "naive_store"), 256);
    assert_eq!((naive[0], naive[1] % warps, naive[2]), (2, 0, 32 * naive[1]));
    assert_eq!(naive[3..], [warps * (4 + 32), warps * (4 + 4), 0, 0]);
    assert_eq!(counts("tiled", "tiled_store")[3..], [warps * 4, warps * 4, warps, warps * 31]);
    assert_eq!(counts("padded", "tiled_store")[3..], [warps * 4, warps * 4, warps, 0]);
}

//! Calls the functions of `cuf_intrinsics.h` as compiled code does. Expected numbers are gfortran's.

use std::ffi::c_char;
use std::hint::black_box;
use std::ptr::null;

use cuf_abi::*;
use cuf_fortran::catch;

const FILE: *const c_char = c"a.f90".as_ptr();

/// A descriptor of rank 0 or 1.
#[repr(C)]
struct Described(CufDescriptor, CufBounds);

impl Described {
    fn array<T>(values: &mut [T], code: CufTypeCode) -> Described {
        let (base, bytes) = (values.as_mut_ptr().cast(), size_of::<T>() as u64);
        let header = CufDescriptor {
            base,
            element_bytes: bytes,
            rank: 1,
            code: code as i8,
            ..Default::default()
        };
        Described(header, CufBounds { lower: 1, extent: values.len() as i64, stride: bytes as i64 })
    }

    fn scalar<T>(value: &mut T, code: CufTypeCode) -> Described {
        let Described(header, bounds) = Described::array(std::slice::from_mut(value), code);
        Described(CufDescriptor { rank: 0, ..header }, bounds)
    }

    fn arg(&self) -> CufArg {
        std::ptr::from_ref(self).cast()
    }
}

fn integer(value: &mut i32) -> Described {
    Described::scalar(value, CUF_TYPE_INTEGER4)
}

fn text<const N: usize>(value: &mut [u8; N]) -> Described {
    Described::scalar(value, CUF_TYPE_CHARACTER)
}

#[test]
fn searches_count_from_either_end() {
    let search = |function: unsafe extern "C" fn(_, _, _, _, _) -> i64, other: &str| {
        // SAFETY: the lengths are those of the strings.
        [0, 1].map(|back| unsafe {
            function(c"banana".as_ptr(), other.as_ptr().cast(), back, 6, other.len() as i64)
        })
    };
    assert_eq!(["an", "", "bananas"].map(|part| search(cuf_index, part)), [[2, 4], [1, 7], [0, 0]]);
    assert_eq!(["nb", ""].map(|set| search(cuf_scan, set)), [[1, 5], [0, 0]]);
    assert_eq!(["ab", "abn"].map(|set| search(cuf_verify, set)), [[3, 5], [0, 0]]);
}

#[test]
fn angles_in_degrees_are_exact_where_they_can_be() {
    // SAFETY: these take only numbers.
    let all = |x| unsafe { [cuf_sind(x), cuf_cosd(x + 90.0), cuf_tand(1.5 * x)] };
    assert_eq!(
        [30.0, -210.0, 180.0 + 360e9].map(all),
        [[0.5, -0.5, 1.0], [0.5, -0.5, 1.0], [0.0, 0.0, f64::NEG_INFINITY]]
    );
}

#[test]
fn a_seed_that_is_got_and_put_repeats_the_numbers() {
    let draw = || {
        let mut numbers = [0f32; 1000];
        // SAFETY: the descriptor is of a live array.
        unsafe { cuf_random_number(Described::array(&mut numbers, CUF_TYPE_REAL4).arg(), FILE, 1) };
        numbers
    };
    let seed = |values: &mut [i32], put: bool| {
        let values = Described::array(values, CUF_TYPE_INTEGER4);
        let [put, get] = if put { [values.arg(), null()] } else { [null(), values.arg()] };
        // SAFETY: as above.
        catch(|| unsafe { cuf_random_seed(null(), put, get, FILE, 7) })
    };
    let (first, mut saved) = (draw(), [0; 8]);
    seed(&mut saved, false).unwrap();
    let second = draw();
    seed(&mut saved, true).unwrap();
    assert!(second == draw() && second != first);
    assert!(first.iter().all(|x| (0.0..1.0).contains(x)));
    assert!((first.iter().sum::<f32>() - 500.0).abs() < 40.0);
    let [one, two] =
        [1, 2].map(|small| seed(&mut [small, 0, 0, 0, 0, 0, 0, 0], true).map(|()| draw()[0]));
    assert_ne!(one, two);
    let fault = seed(&mut [1], true).unwrap_err();
    assert_eq!(fault.to_string(), "a.f90:7: `put` of `random_seed` needs 8 elements, not 1");
}

#[test]
fn rand_has_the_old_sequence() {
    // SAFETY: each descriptor is of a live integer.
    unsafe {
        let numbers =
            [0, 0, 1, 77, -5].map(|mut flag| cuf_irand(integer(&mut flag).arg(), FILE, 1));
        assert_eq!(numbers, [16_807, 282_475_249, 520_932_930, 1_294_139, 2_147_399_616]);
        cuf_srand(integer(&mut 86_456).arg(), FILE, 1);
        assert_eq!(
            [(); 2].map(|()| cuf_rand(null(), FILE, 1) as f32),
            [0.676_636_46, 0.231_011_63]
        );
    }
}

#[test]
fn a_variable_of_the_environment_is_cut_short_with_a_status() {
    let (mut value, [mut length, mut status]) = ([0; 3], [0; 2]);
    let mut ask = |mut name: [u8; 16]| {
        let [name, out, size, code] =
            [text(&mut name), text(&mut value), integer(&mut length), integer(&mut status)];
        // SAFETY: each descriptor is of a live variable.
        unsafe {
            cuf_get_environment_variable(
                name.arg(),
                out.arg(),
                size.arg(),
                code.arg(),
                null(),
                null(),
                FILE,
                1,
            )
        };
        (value, length, status)
    };
    assert_eq!(ask(*b"CARGO_PKG_NAME  "), (*b"cuf", 11, -1));
    assert_eq!(ask(*b"CUF_NO_SUCH_NAME"), (*b"   ", 0, 1));
}

#[test]
fn a_command_gives_its_status_or_a_fault() {
    let run = |mut command: [u8; 8]| {
        let mut status = -1;
        let [command, exit] = [text(&mut command), integer(&mut status)];
        // SAFETY: each descriptor is of a live variable.
        catch(|| unsafe {
            cuf_execute_command_line(command.arg(), null(), exit.arg(), null(), null(), FILE, 1)
        })
        .map(|()| status)
    };
    assert_eq!(run(*b"exit 42 "), Ok(42));
    assert!(run(*b"exit 127").unwrap_err().message.contains("Invalid command line"));
}

#[test]
fn each_class_has_a_value_in_it() {
    for class in CUF_CLASS_SIGNALING_NAN..=CUF_CLASS_POSITIVE_INF {
        // SAFETY: these take only numbers.
        let found = unsafe {
            [
                cuf_ieee_class_r4(cuf_ieee_value_r4(0.0, class)),
                cuf_ieee_class_r8(cuf_ieee_value_r8(0.0, class)),
            ]
        };
        assert_eq!(found, [class; 2]);
    }
}

#[test]
fn flags_and_modes_reach_the_processor_and_end_with_the_call() {
    let third = || black_box(black_box(1.0f64) / black_box(3.0));
    // SAFETY: these take only numbers and a file's name.
    let seen = catch(|| unsafe {
        let divided = || cuf_ieee_get(CUF_FIELD_SIGNALING, CUF_FLAG_DIVIDE_BY_ZERO, FILE, 1);
        cuf_ieee_set(CUF_FIELD_SIGNALING, CUF_FLAG_DIVIDE_BY_ZERO, 0, FILE, 1);
        let before = divided();
        black_box(black_box(1.0f64) / black_box(0.0));
        cuf_ieee_set(CUF_FIELD_ROUNDING, 0, CUF_ROUND_UP.into(), FILE, 1);
        let whole =
            [CUF_ROUND_CURRENT, CUF_ROUND_NEAREST].map(|mode| cuf_ieee_rint(2.5, mode, FILE, 1));
        (before, divided(), third(), whole)
    });
    assert_eq!(seen, Ok((0, 1, third().next_up(), [3.0, 2.0])));
}

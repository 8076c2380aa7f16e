//! Each kind of argument and result, and each way that a call can fail.

use cuf_host_tests::arguments::{self, Particle};
use cuf_host_tests::{callbacks, faults, kinds, outside, wide};
use cuf_sys::{Complex, ErrorKind, Fault, FaultKind, HostView, HostViewMut, Logical, Result};

#[track_caller]
fn fault<T: std::fmt::Debug>(result: Result<T>) -> Fault {
    result.unwrap_err().fault().expect("it is a fault").clone()
}

#[test]
fn scalars_go_in_and_come_out() -> Result<()> {
    let (mut total, mut seen) = (1.0, Logical::new(false));
    arguments::scalars(-2, 0.5, Complex::new(9.0, 10.0), true, &mut total, &mut seen)?;
    assert_eq!((total, seen.get()), (9.5, true));
    assert!(arguments::is_real(Complex::new(1.0, 0.0))? && !arguments::is_real(Complex::I)?);
    assert_eq!((kinds::third()?, wide::kinds::third()?), (1.0f32 / 3.0, 1.0f64 / 3.0));
    Ok(())
}

#[test]
fn slices_are_checked_against_their_declarations() -> Result<()> {
    let mut y = vec![1.0; 3];
    arguments::axpy(2, 2.0, &[1.0, 2.0], &mut y)?;
    assert_eq!(y, [3.0, 5.0, 1.0]);
    assert_eq!(outside(2, &[4, 7, 9])?, 7);
    let short = fault(arguments::axpy(3, 2.0, &[1.0, 2.0], &mut y));
    assert_eq!((short.kind(), short.array()), (FaultKind::ArraySize, Some("x")));
    assert_eq!(fault(arguments::axpy(4, 2.0, &[1.0; 4], &mut y)).array(), Some("y"));
    assert_eq!(fault(outside(4, &[1])).kind(), FaultKind::ArraySize);
    Ok(())
}

#[test]
fn views_keep_their_strides() -> Result<()> {
    let mut a = [0; 6];
    arguments::number(HostViewMut::from_shape(&mut a, [3, 2])?.step_by(0, 2)?.reverse(1)?)?;
    assert_eq!(a, [12, 0, 22, 11, 0, 21]);
    let x = [1.0, 2.0, 4.0];
    assert_eq!((arguments::total(&x)?, arguments::total(&x[..0])?), (7.0, 0.0));
    let strided = arguments::total(HostView::from(&x).step_by(0, 2)?);
    assert_eq!(strided.unwrap_err().kind(), ErrorKind::Shape);
    Ok(())
}

#[test]
fn ndarray_keeps_its_indices_in_either_order() -> Result<()> {
    let mut a = ndarray::Array2::zeros((2, 3));
    arguments::number(&mut a)?;
    assert_eq!(a, ndarray::arr2(&[[11, 12, 13], [21, 22, 23]]));
    let flipped = ndarray::Array2::from(arguments::flipped(a.slice(ndarray::s![.., ..;-2]))?);
    assert_eq!(flipped, ndarray::arr2(&[[13, 23], [11, 21]]));
    Ok(())
}

#[test]
fn array_results_are_owned() -> Result<()> {
    let flipped = arguments::flipped(&[[1, 2, 3], [4, 5, 6]])?;
    assert_eq!((flipped.shape(), flipped[[1, 2]]), ([2, 3], 6));
    assert_eq!(arguments::positives(&[1.0, -1.0, 2.0])?, [1.0, 2.0]);
    assert_eq!(arguments::positives(&[-1.0])?, []);
    assert_eq!(fault(arguments::positives(&Vec::new())).kind(), FaultKind::Allocation);
    assert_eq!(arguments::cross(&[1.0, 0.0, 0.0], &[0.0, 1.0, 0.0])?, [0.0, 0.0, 1.0]);
    Ok(())
}

#[test]
fn text_is_padded_and_never_cut() -> Result<()> {
    assert_eq!(arguments::greeting("Zoë", None)?, "hello, Zoë");
    assert_eq!(arguments::greeting("", Some("Dr"))?, "hello, Dr  ");
    assert_eq!(arguments::greeting("", Some("Madam")).unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(arguments::padded(42)?, "42   ");
    let mut buffer = [0; 5];
    arguments::fill(&mut buffer)?;
    assert_eq!(&buffer, b"abc  ");
    assert_eq!(fault(faults::short_text(6, &mut buffer)).array(), Some("text"));
    Ok(())
}

#[test]
fn optional_arguments_are_options() -> Result<()> {
    let mut out = 0;
    assert_eq!(arguments::given(None, None, None, None)?, 0);
    assert_eq!(arguments::given(Some(1), Some(2), Some((&[4, 8]).into()), Some(&mut out))?, 15);
    assert_eq!(out, 15);
    Ok(())
}

#[test]
fn plain_types_are_structs() -> Result<()> {
    let mut others = [Particle::default(); 2];
    let heavier = arguments::heavier(Particle { hits: [3, 4], ..others[0] }, &mut others)?;
    assert_eq!(heavier, Particle { tag: *b"big ", mass: 3.0, hits: [3, 4] });
    assert_eq!(others[1], Particle { tag: *b"none", mass: 1.0, hits: [0, 1] });
    Ok(())
}

#[test]
fn a_fault_names_its_place_and_the_next_call_works() -> Result<()> {
    let bounds = fault(faults::element(&[1.0, 2.0], 3, 2));
    assert_eq!((bounds.file(), bounds.line()), ("fortran/faults.f90", 21));
    assert_eq!((bounds.array(), bounds.index()), (Some("copy"), Some(3)));
    assert_eq!(faults::element(&[1.0, 2.0], 2, 2)?, 2.0);

    let mut a = [1.0; 3];
    assert_eq!(fault(faults::overrun(&mut a[..2])).kind(), FaultKind::ArraySize);
    assert_eq!(a[2], 1.0);
    assert_eq!(fault(faults::unallocated()).array(), Some("nothing"));
    assert_eq!(fault(faults::read_number("x")).kind(), FaultKind::Io);
    assert_eq!(faults::read_number(" 12")?, 12);
    let stop = fault(faults::refuse(3));
    assert_eq!(stop.kind(), FaultKind::Stop);
    assert_eq!(stop.to_string(), "fortran/faults.f90:48: ERROR STOP no good");
    Ok(())
}

#[test]
fn large_locals_fit_a_test_thread() -> Result<()> {
    assert_eq!(faults::huge_local(2_000_000)?, 5e6);
    Ok(())
}

#[test]
fn threads_take_turns_with_module_variables() -> Result<()> {
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..2000).for_each(|_| _ = faults::next().unwrap()));
        }
    });
    assert_eq!(faults::next()?, 8001);
    Ok(())
}

extern "C" fn square(x: f64) -> f64 {
    x * x
}

/// Calls Fortran again while the lock is held, and meets a fault there that must stay there.
#[unsafe(no_mangle)]
extern "C" fn from_rust(n: i32) -> i32 {
    // SAFETY: `square` has the interface `curve`.
    let fourth_power = unsafe { callbacks::twice(square as _, n.into()) };
    fourth_power.unwrap() as i32 + i32::from(faults::unallocated().is_err())
}

#[test]
fn fortran_calls_rust_which_calls_fortran() -> Result<()> {
    // SAFETY: `from_rust` is as its interface says.
    assert_eq!(unsafe { callbacks::through_rust(3) }?, 82);
    Ok(())
}

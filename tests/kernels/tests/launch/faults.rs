//! What a safe binding promises: a kernel that goes wrong is an `Err`, and the stream lives.

use cuf_kernel_tests::faults::*;
use cuf_kernel_tests::{atomics, calls};
use cuf_sys::{DeviceKind, Dim3, Fault, FaultKind, Result, Stream};

use crate::{each, stream};

/// The fault of a launch that is accepted, which must be reported once, by the next wait.
#[track_caller]
fn fault_of(s: &Stream, launched: Result<()>) -> Fault {
    launched.expect("the launch is accepted");
    let error = s.synchronize().expect_err("the kernel faults");
    s.synchronize().expect("a fault is reported once");
    error.fault().unwrap_or_else(|| panic!("{error}")).clone()
}

/// Checks a fault's kind and message, and that it is on the line with the comment `mark`.
#[track_caller]
fn expect(fault: &Fault, kind: FaultKind, mark: &str, message: &str) {
    let line = include_str!("../../fortran/faults.cuf")
        .lines()
        .position(|line| line.ends_with(&format!("! {mark}")))
        .unwrap();
    assert_eq!(
        (fault.kind(), fault.file(), fault.line() as usize),
        (kind, "fortran/faults.cuf", line + 1)
    );
    assert!(fault.to_string().contains(message), "{fault}");
}

#[test]
fn a_bad_subscript_names_everything_and_touches_nothing_outside() -> Result<()> {
    let s = stream();
    let mut whole = s.zeros_nd::<i32, 2>([22, 1])?;
    for (shift, index, thread) in [(0, 20, 20), (-2, -1, 1)] {
        let fault =
            fault_of(&s, shifted(s.launch(1, 20), &mut whole.view_mut().slice(0, 1..21)?, shift));
        expect(
            &fault,
            FaultKind::Bounds,
            "subscript",
            &format!("index {index} in dimension 1 of `a` is outside its bounds 0:19"),
        );
        assert_eq!((fault.array(), fault.index()), (Some("a"), Some(index)));
        assert_eq!(
            (fault.thread(), fault.block()),
            (Some(Dim3::new(thread, 1, 1)), Some(Dim3::new(1, 1, 1)))
        );
    }
    let fault = fault_of(&s, shifted(s.launch(2, 20), &mut whole.view_mut().slice(0, 1..21)?, -1));
    assert_eq!((fault.index(), fault.block()), (Some(2), Some(Dim3::new(2, 1, 1))));
    for shift in [i32::MAX - 3, i32::MIN] {
        assert_eq!(
            fault_of(&s, shifted(s.launch(1, 20), &mut whole, shift)).kind(),
            FaultKind::Bounds
        );
    }
    shifted(s.launch(1, 20), &mut whole.view_mut().slice(0, 1..21)?, -1)?;
    assert_eq!(whole.to_vec()?, each(22, |i| i32::from(i > 1 && i < 22)));
    Ok(())
}

#[test]
fn reading_the_array_reports_the_fault() -> Result<()> {
    let s = stream();
    let mut a = s.zeros_nd::<i32, 2>([2, 1])?;
    shifted(s.launch(1, 1), &mut a, 1)?;
    assert!(a.to_vec().unwrap_err().fault().is_some());
    Ok(())
}

#[test]
fn a_short_array_is_refused_before_the_launch() -> Result<()> {
    let s = stream();
    let mut a = s.zeros::<f32>(11)?;
    let error = declared(s.launch(1, 1), 3, 4, &mut a).unwrap_err();
    expect(
        error.fault().unwrap(),
        FaultKind::ArraySize,
        "declared",
        "`a` is declared with 12 elements, but its argument has only 11",
    );
    assert!(
        declared(s.launch(1, 1), 1 << 32, 1 << 32, &mut a).is_err(),
        "the size must not wrap to 0"
    );
    assert_eq!(a.to_vec()?, [0.0; 11]);
    Ok(())
}

#[test]
fn a_bad_grid_or_another_devices_array_is_refused() -> Result<()> {
    let s = stream();
    let mut a = s.zeros::<f32>(1)?;
    for launch in [
        s.launch(0, 1),
        s.launch(-1, 1),
        s.launch(1, 1025),
        s.launch((1, 65536), 1),
        s.launch(1, 1).shared_bytes(1 << 20),
    ] {
        assert!(declared(launch, 1, 1, &mut a).is_err());
    }
    let on_cpu = cuf_sys::Device::cpu()?.stream()?;
    assert_eq!(
        declared(on_cpu.launch(1, 1), 1, 1, &mut a).is_err(),
        s.device().kind() != DeviceKind::Cpu
    );
    Ok(())
}

#[test]
fn a_size_that_only_the_device_knows_is_checked_there() -> Result<()> {
    let s = stream();
    let fault =
        fault_of(&s, declared_on_device(s.launch(1, 1), &s.scalar(5)?, &mut s.zeros::<f32>(4)?));
    expect(&fault, FaultKind::ArraySize, "late", "5 elements");
    Ok(())
}

#[test]
fn an_assumed_size_array_ends_where_its_argument_does() -> Result<()> {
    let s = stream();
    let mut a = s.zeros::<i32>(8)?;
    expect(
        &fault_of(&s, past_storage(s.launch(1, 1), &mut a, 3, 3)),
        FaultKind::Bounds,
        "storage",
        "element 9 of `a`",
    );
    past_storage(s.launch(1, 1), &mut a, 2, 3)?;
    assert_eq!(a.to_vec()?, each(8, |i| i32::from(i == 8)));
    Ok(())
}

#[test]
fn a_callee_cannot_declare_more_than_it_was_given() -> Result<()> {
    let s = stream();
    let error = calls::from_element(s.launch(1, 1), &mut s.zeros::<i32>(100)?, 7).unwrap_err();
    let fault = error.fault().unwrap();
    assert_eq!(
        (fault.kind(), fault.file()),
        (FaultKind::ArraySize, "fortran/library/external.F90")
    );
    let mut a = s.zeros::<i32>(8)?;
    assert_eq!(fault_of(&s, calls::whole_to_sequence(s.launch(1, 9), &mut a)).index(), Some(9));
    let strided = calls::whole_to_sequence(s.launch(1, 4), &mut a.view_mut().step_by(0, 2)?);
    assert_eq!(fault_of(&s, strided).kind(), FaultKind::NotContiguous);
    Ok(())
}

#[test]
fn sections_and_shapes() -> Result<()> {
    let s = stream();
    let (mut a, mut b) = (s.zeros::<i32>(9)?, s.zeros::<i32>(3)?);
    for ((first, last, step), kind, message) in [
        ((4, 11, 3), FaultKind::Bounds, "index 10 of `a`"),
        ((2, 0, -1), FaultKind::Bounds, "index 0 of `a`"),
        ((1, 3, 0), FaultKind::ZeroStep, "stride of zero"),
        ((1, 4, 1), FaultKind::Shape, "4 elements in `a` and 3 in the other"),
    ] {
        expect(
            &fault_of(&s, section(s.launch(1, 1), &mut a, first, last, step, &mut b)),
            kind,
            "section",
            message,
        );
    }
    section(s.launch(1, 1), &mut a, 3, 11, 3, &mut b)?;
    section(s.launch(1, 1), &mut a, 50, 40, 1, &mut s.zeros::<i32>(0)?)?;
    expect(
        &fault_of(&s, indirect(s.launch(1, 1), &mut a, &s.upload(&[2, 77])?)),
        FaultKind::Bounds,
        "indirect",
        "index 77",
    );
    Ok(())
}

#[test]
fn division_by_zero_faults_and_overflow_wraps() -> Result<()> {
    let s = stream();
    let (a, mut r) = (s.upload(&[i32::MIN, i32::MAX, 6])?, s.zeros::<i32>(3)?);
    let fault = fault_of(&s, divide(s.launch(1, 8), &a, &s.upload(&[1, 0, 1])?, &mut r));
    expect(&fault, FaultKind::DivisionByZero, "divide", "thread (2,1,1)");
    divide(s.launch(1, 8), &a, &s.upload(&[-1, 1, 3])?, &mut r)?;
    assert_eq!(r.to_vec()?, [0, -2, 8]);
    Ok(())
}

#[test]
fn unset_locals_are_zero() -> Result<()> {
    let s = stream();
    let mut r = s.upload(&[12345; 40])?;
    unset(s.launch(1, 40), &mut r)?;
    unset(s.launch(1, 40), &mut r)?;
    assert_eq!(r.to_vec()?, [1; 40]);
    Ok(())
}

#[test]
fn an_absent_argument_is_not_touched() -> Result<()> {
    let s = stream();
    expect(
        &fault_of(&s, absent(s.launch(1, 1), &mut s.scalar(0)?, None)),
        FaultKind::Absent,
        "absent",
        "`extra`",
    );
    Ok(())
}

#[test]
fn shared_memory_ends_at_the_launchs_bytes_and_the_barrier_does_not_hang() -> Result<()> {
    let s = stream();
    let fault =
        fault_of(&s, shared_overrun(s.launch(1, 40).shared_bytes(159), &mut s.zeros::<i32>(40)?));
    expect(&fault, FaultKind::Bounds, "shared", "index 40 of `s` is outside its bounds 1:39");
    Ok(())
}

#[test]
fn recursion_and_automatic_arrays_have_a_budget() -> Result<()> {
    let s = stream();
    let mut r = s.scalar(0)?;
    expect(
        &fault_of(&s, deep(s.launch(1, 1), 1_000_000, &mut r)),
        FaultKind::Stack,
        "recursion",
        "`Launch::stack_bytes`",
    );
    expect(
        &fault_of(&s, large_local(s.launch(1, 1), 3000, &mut r)),
        FaultKind::Stack,
        "automatic",
        "`work` needs 12000 bytes",
    );
    large_local(s.launch(1, 1).stack_bytes(12_000), 3000, &mut r)?;
    assert_eq!(r.to_scalar()?, 3000);
    deep(s.launch(1, 1).stack_bytes(20_000), 100, &mut r)?;
    assert_eq!(r.to_scalar()?, (0..100).fold(0, |d, _| 3 * d % 1000 + 1));
    Ok(())
}

#[test]
fn error_stop() -> Result<()> {
    let s = stream();
    expect(
        &fault_of(&s, stops(s.launch(1, 4), &mut s.upload(&[0.0, -1.0, 0.0, 0.0])?)),
        FaultKind::Stop,
        "text",
        "error stop: negative {0}",
    );
    expect(
        &fault_of(&s, stops(s.launch(1, 4), &mut s.upload(&[0.0, 0.0, 10.0, 0.0])?)),
        FaultKind::Stop,
        "code",
        "error stop 3",
    );
    Ok(())
}

#[test]
fn a_thread_that_faults_with_a_lock_hangs_nobody() -> Result<()> {
    let s = stream();
    let fault = fault_of(
        &s,
        atomics::locked(s.launch(4, 48), &mut s.scalar(0)?, &mut s.zeros::<i32>(2)?, 3),
    );
    assert_eq!(fault.index(), Some(3));
    Ok(())
}

#[test]
fn only_what_a_callee_writes_is_borrowed_mutably() -> Result<()> {
    let s = stream();
    let mut written = s.zeros::<i32>(1)?;
    hidden_write(s.launch(1, 1), &mut written, &s.upload(&[4])?)?;
    assert_eq!(written.to_vec()?, [4]);
    Ok(())
}

#[test]
fn a_warp_mask_must_name_its_caller() -> Result<()> {
    let s = stream();
    expect(
        &fault_of(&s, wrong_mask(s.launch(1, 3), &mut s.zeros::<i32>(3)?)),
        FaultKind::Deadlock,
        "mask",
        "thread (3,1,1)",
    );
    Ok(())
}

#[test]
fn parameters_beyond_four_kilobytes() -> Result<()> {
    let s = stream();
    let mut r = s.scalar(0)?;
    many_parameters(s.launch(1, 1), Page { words: std::array::from_fn(|i| i as i32) }, &mut r)?;
    assert_eq!(r.to_scalar()?, 600 * 1199);
    Ok(())
}

#[test]
fn a_size_must_fit_its_kind() -> Result<()> {
    let s = stream();
    let error =
        small_kind(s.launch(1, 1), &mut s.zeros::<i32>(128)?, &mut s.scalar(0)?).unwrap_err();
    expect(error.fault().unwrap(), FaultKind::Overflow, "overflow", "is 128");
    Ok(())
}

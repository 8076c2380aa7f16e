//! Arrays, views and copies.

use cuf_sys::{Complex, Element, ErrorKind, Logical, Result, f16};

use crate::{assert_fails, stream};

fn numbers(count: i32) -> Vec<i32> {
    (0..count).collect()
}

#[test]
fn sections_pick_the_elements_that_fortran_would() -> Result<()> {
    let a = stream()?.upload_nd(&numbers(120), [4, 5, 6])?;
    let at = |i, j, k| i + 4 * j + 20 * k;
    let section = a.view().section([1..4, 0..5, 2..6])?.step_by(1, 2)?.reverse(2)?;
    let mut expected = Vec::new();
    for k in [5, 4, 3, 2] {
        for j in [0, 2, 4] {
            expected.extend((1..4).map(|i| at(i, j, k)));
        }
    }
    assert_eq!((section.shape(), section.to_vec()?), ([3, 3, 4], expected));
    let plane = a.view().index_axis(1, 3)?.transpose();
    assert_eq!(plane.shape(), [6, 4]);
    assert_eq!(plane.to_vec()?, Vec::from_iter((0..24).map(|n| at(n / 6, 3, n % 6))));
    assert_eq!(plane.index_axis(0, 5)?.index_axis(0, 2)?.to_vec()?, [at(2, 3, 5)]);
    assert_eq!(plane.step_by(0, usize::MAX)?.shape(), [1, 4]);
    Ok(())
}

#[test]
fn a_transpose_of_high_rank_reverses_the_bits_of_each_index() -> Result<()> {
    let a = stream()?.upload_nd(&numbers(64), [2; 6])?;
    let expected = (0..64u8).map(|n| i32::from(n.reverse_bits() >> 2));
    assert_eq!(a.view().transpose().to_vec()?, Vec::from_iter(expected));
    Ok(())
}

#[test]
fn writes_through_a_view_leave_the_rest_alone() -> Result<()> {
    let stream = stream()?;
    let mut a = stream.zeros_nd::<i32, 2>([3, 3])?;
    a.view_mut().index_axis(0, 0)?.reverse(0)?.copy_from_host(&[1, 2, 3])?;
    a.view_mut().section([1..=2, 1..=1])?.fill(7)?;
    let corners = stream.upload(&[8, 9])?;
    a.view_mut().index_axis(0, 2)?.step_by(0, 2)?.copy_from(&corners)?;
    let mut host = [0; 9];
    a.copy_to_host(&mut host)?;
    assert_eq!(host, [3, 0, 8, 2, 7, 7, 1, 0, 9]);
    Ok(())
}

#[test]
fn elements_of_every_size_are_copied_whole() -> Result<()> {
    fn reversed<T: Element + PartialEq + std::fmt::Debug>([a, b, c]: [T; 3]) -> Result<()> {
        let mut array = stream()?.upload(&[a, b, c])?;
        assert_eq!(array.view().reverse(0)?.to_vec()?, [c, b, a]);
        array.view_mut().step_by(0, 2)?.fill(b)?;
        assert_eq!(array.to_vec()?, [b; 3]);
        Ok(())
    }
    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(C)]
    struct Odd([i8; 3]);
    // SAFETY: it is made of integers.
    unsafe impl Element for Odd {}
    #[derive(Clone, Copy, Debug, PartialEq)]
    struct Empty;
    // SAFETY: it has no bits.
    unsafe impl Element for Empty {}

    reversed([1i8, -2, 3])?;
    reversed([1.0, -2.5, 3.0].map(f16::from_f32))?;
    reversed([true, false, false].map(Logical::from))?;
    reversed([1.0f64, -2.0, 1e300])?;
    reversed([1.0f64, 2.0, 3.0].map(|x| Complex::new(x, -x)))?;
    reversed([1, 4, 7].map(|n| Odd([n, n + 1, n + 2])))?;
    reversed([Empty; 3])
}

#[test]
fn empty_arrays_work() -> Result<()> {
    let stream = stream()?;
    let mut a = stream.zeros_nd::<f32, 2>([3, 0])?;
    a.fill(1.0)?;
    assert!(a.is_empty() && a.view().transpose().is_contiguous());
    assert_eq!(a.view().reverse(1)?.slice(0, 3..)?.to_vec()?, []);
    assert_eq!(stream.upload::<i8>(&[])?.to_vec()?, []);
    assert_eq!(stream.pinned::<i8>(0)?.as_slice()?, []);
    Ok(())
}

#[test]
fn reshaping_keeps_the_order() -> Result<()> {
    let a = stream()?.upload(&numbers(6))?.reshape([2, 3])?;
    assert_eq!(a.view().slice(1, 1..)?.flatten()?.to_vec()?, [2, 3, 4, 5]);
    assert_eq!(a.view().section([1..2, 2..3])?.reshape([])?.to_vec()?, [5]);
    assert_fails(a.view().transpose().flatten(), ErrorKind::Shape, "not contiguous");
    assert_eq!(a.flatten().shape(), [6]);
    Ok(())
}

#[test]
fn bad_ranges_and_lengths_are_errors() -> Result<()> {
    let stream = stream()?;
    let mut a = stream.zeros_nd::<i32, 2>([2, 3])?;
    let (view, shape, (two, one)) = (a.view(), ErrorKind::Shape, (2, 1));
    assert_fails(view.slice(0, 0..3), shape, "range 0..3 does not fit axis 0, whose extent is 2");
    assert_fails(view.slice(1, two..one), shape, "range 2..1");
    assert_fails(view.slice(1, ..=usize::MAX), shape, "does not fit axis 1");
    assert_fails(view.reverse(2), shape, "rank 2 has no axis 2");
    assert_fails(view.step_by(0, 0), shape, "step along axis 0 is 0");
    assert_fails(view.index_axis(1, 3), shape, "index 3 does not fit");
    assert_fails(view.split_at(0, 3), shape, "does not fit");
    assert_fails(view.copy_to_host(&mut [0; 5]), shape, "has 6 elements, but there are 5");
    assert_fails(a.copy_from_host(&[0]), shape, "has 6 elements, but there are 1");
    assert_fails(stream.upload_nd(&[0], [2, 2]), shape, "has 4 elements, but there are 1");
    let other = stream.zeros_nd([3, 2])?;
    assert_fails(a.copy_from(&other), shape, "cannot copy shape [3, 2] to shape [2, 3]");
    Ok(())
}

#[test]
fn a_large_array_on_the_cpu_is_zeros_and_gives_its_memory_back() -> Result<()> {
    let stream = cuf_sys::Device::cpu()?.stream()?;
    for len in [(1 << 20) - 1, 1 << 20, (1 << 20) + 1, 1 << 20] {
        let mut array = stream.zeros::<i64>(len)?;
        assert!(array.to_vec()? == vec![0; len]);
        array.fill(-1)?;
        assert!(array.to_vec()? == vec![-1; len]);
    }
    // Together these are twice the 47 bits of a process's addresses.
    for _ in 0..1 << 18 {
        stream.zeros::<i8>(1 << 30)?;
    }
    Ok(())
}

#[test]
fn sizes_that_cannot_be_had_are_errors() -> Result<()> {
    let (stream, kind) = (stream()?, ErrorKind::OutOfMemory);
    assert_fails(stream.zeros::<f64>(usize::MAX / 8 + 2), kind, "too large");
    assert_fails(stream.zeros_nd::<i8, 3>([0, 1 << 32, 1 << 32]), kind, "too large");
    assert_fails(stream.zeros::<i8>(1 << 60), kind, "cannot allocate 1152921504606846976 bytes");
    Ok(())
}

#[test]
fn logicals_compare_by_truth() {
    // SAFETY: `Logical` is a transparent `i32`, for which any bits are valid.
    let all_ones = unsafe { std::mem::transmute::<i32, Logical>(-1) };
    assert_eq!(all_ones, Logical::new(true));
    assert!(bool::from(all_ones) && !bool::from(Logical::default()));
}

//! Array arguments of each form, views, grids and streams.

use cuf_kernel_tests::arrays::*;
use cuf_sys::{Complex, Result};

use crate::{each, stream};

#[test]
fn saxpy_at_lengths_that_end_inside_a_vector() -> Result<()> {
    let s = stream();
    for n in [0, 1, 15, 16, 17, 1000] {
        let (x, mut y) =
            (s.upload(&each(n, |i| i as f32))?, s.upload(&each(n, |i| 0.5 - i as f32))?);
        saxpy(s.cover(n, 100), 3.0, &x, &mut y)?;
        assert_eq!(y.to_vec()?, each(n, |i| 2.0 * i as f32 + 0.5));
    }
    Ok(())
}

#[test]
fn strided_and_reversed_views() -> Result<()> {
    let s = stream();
    let (x, mut y) = (s.upload(&each(20, |i| i as f32))?, s.zeros::<f32>(40)?);
    saxpy(s.launch(1, 32), 1.0, &x.view().reverse(0)?, &mut y.view_mut().step_by(0, 2)?)?;
    assert_eq!(y.to_vec()?, each(40, |i| if i % 2 == 1 { (20 - i / 2) as f32 } else { 0.0 }));
    Ok(())
}

#[test]
fn pinned_and_managed_arrays() -> Result<()> {
    let s = stream();
    let (mut x, mut y) = (s.pinned::<f32>(3)?, s.managed::<f32>(3)?);
    x.as_mut_slice()?.copy_from_slice(&[1.0, 2.0, 3.0]);
    saxpy(s.launch(1, 4), 2.0, &x, &mut y)?;
    assert_eq!(y.as_slice()?, [2.0, 4.0, 6.0]);
    Ok(())
}

#[test]
fn cudarc_slices_and_streams() -> Result<()> {
    let device = cuf_sys::Device::best()?;
    let Some(context) = device.as_cudarc() else { return Ok(()) };
    let theirs = context.new_stream().unwrap();
    let (x, mut y) =
        (theirs.clone_htod(&[1.0f32, 2.0, 3.0]).unwrap(), theirs.alloc_zeros::<f32>(3).unwrap());
    saxpy(cuf_sys::Stream::from_cudarc(&theirs)?.launch(1, 4), 2.0, &x, &mut y)?;
    saxpy(device.stream()?.launch(1, 4), 1.0, &x.slice(1..), &mut y.slice_mut(..2))?;
    assert_eq!(theirs.clone_dtoh(&y).unwrap(), [4.0, 7.0, 6.0]);
    Ok(())
}

#[test]
fn work_is_ordered_across_streams_and_outlives_its_handles() -> Result<()> {
    let (first, second) = (stream(), stream());
    let (x, mut y, mut z) =
        (first.upload(&[1.0f32; 500])?, first.zeros::<f32>(500)?, second.zeros::<f32>(500)?);
    for _ in 0..3 {
        saxpy(first.cover(500, 64), 1.0, &x, &mut y)?;
        saxpy(second.cover(500, 64), 1.0, &y, &mut z)?;
    }
    drop(x);
    #[expect(clippy::forget_non_drop, reason = "no promise may rest on a view's destructor")]
    {
        let mut view = y.view_mut();
        saxpy(second.cover(500, 64), 1.0, &z, &mut view)?;
        std::mem::forget(view);
    }
    drop(z);
    assert_eq!(y.to_vec()?, [9.0; 500]);
    Ok(())
}

#[test]
fn three_dimensional_grids() -> Result<()> {
    let s = stream();
    let mut r = s.zeros_nd::<i32, 3>([10, 9, 8])?;
    geometry(s.launch((2, 3, 4), (5, 3, 2)), &mut r)?;
    let expected = each(720, |n| {
        let (x, y, z) = ((n - 1) % 10, (n - 1) / 10 % 9, (n - 1) / 90);
        (x % 5 + 10 * (y % 3) + 100 * (z % 2) + 111)
            + 1000 * (x / 5 + 10 * (y / 3) + 100 * (z / 2) + 111)
            + 56_000_000
    });
    assert_eq!(r.to_vec()?, expected);
    Ok(())
}

#[test]
fn any_lower_bounds() -> Result<()> {
    let s = stream();
    let (a, mut b, mut limits) =
        (s.upload(&each(18, |i| i))?, s.zeros_nd::<i32, 2>([9, 1])?, s.zeros::<i32>(8)?);
    lower_bounds(s.launch(1, 9), 4, &a, &mut b, &mut limits)?;
    assert_eq!(b.to_vec()?, each(9, |i| i + 100 * (19 - i)));
    assert_eq!(limits.to_vec()?, [-4, 0, 4, 1, -3, 5, 5, 9]);
    Ok(())
}

#[test]
fn assumed_size_columns() -> Result<()> {
    let s = stream();
    let (a, mut sums) = (s.upload_nd(&each(21, f64::from), [3, 7])?, s.zeros::<f64>(7)?);
    assumed_size(s.launch(1, 7), 3, &a, &mut sums)?;
    assert_eq!(sums.to_vec()?, each(7, |j| f64::from(12 * j - 5)));
    Ok(())
}

#[test]
fn a_section_of_rank_three() -> Result<()> {
    let s = stream();
    let (from, mut to) =
        (s.upload_nd(&each(84, |i| -i as i16), [7, 4, 3])?, s.zeros_nd::<i64, 3>([5, 2, 3])?);
    copy3(s.launch(1, (5, 2)), &from.view().section([1..6, 2..4, 0..3])?, &mut to)?;
    assert_eq!(
        to.to_vec()?,
        each(30, |n| i64::from(
            -(2 + (n - 1) % 5 + 7 * (2 + (n - 1) / 5 % 2) + 28 * ((n - 1) / 10))
        ))
    );
    Ok(())
}

#[test]
fn a_contiguous_dummy_refuses_a_strided_view() -> Result<()> {
    let s = stream();
    let mut a = s.upload_nd(&each(8, |i| i as f32), [4, 2])?;
    assert!(packed(s.launch(1, 2), &mut a.view_mut().slice(0, 0..2)?).is_err());
    packed(s.launch(1, 4), &mut a)?;
    assert_eq!(a.to_vec()?, each(8, |i| 2.0 * i as f32));
    Ok(())
}

#[test]
fn indirect_subscripts_in_a_grid_stride_loop() -> Result<()> {
    let s = stream();
    let (from, order) = (each(101, |i| i * i), each(101, |i| i * 30 % 101 + 1));
    let mut to = s.zeros::<i32>(202)?;
    gather_scatter(s.launch(2, 20), &s.upload(&from)?, &s.upload(&order)?, &mut to, 101)?;
    let to = to.to_vec()?;
    for (i, &k) in order.iter().enumerate() {
        assert_eq!((to[i], to[100 + k as usize]), (k * k, from[100 - i]));
    }
    Ok(())
}

#[test]
fn scalars_by_value_and_by_reference() -> Result<()> {
    let s = stream();
    let mut to = s.scalar(0.0)?;
    scalars(
        s.launch(1, 1),
        -3,
        0.5,
        -300,
        1 << 40,
        true,
        Complex::new(1.0, 2.0),
        &s.scalar(7)?,
        &mut to,
    )?;
    assert_eq!(to.to_scalar()?, -0.5 - 303.0 + 2f64.powi(40) + 7.0 - 2.0);
    Ok(())
}

#[test]
fn optional_arguments_are_passed_on() -> Result<()> {
    let s = stream();
    let (mut r, weights, mut count) = (s.zeros::<i32>(4)?, s.upload(&[5, 6, 7, 8])?, s.scalar(0)?);
    optionals(s.launch(1, 4), &mut r, None, Some(&weights), Some(&mut count))?;
    assert_eq!((r.to_vec()?, count.to_scalar()?), (vec![5, 12, 21, 32], 4));
    optionals(s.launch(1, 4), &mut r, Some(10), None, None)?;
    assert_eq!(r.to_vec()?, [11, 12, 13, 14]);
    Ok(())
}

#[test]
fn a_guarded_subscript_is_not_evaluated() -> Result<()> {
    let s = stream();
    let mut r = s.zeros::<i32>(6)?;
    guarded(s.launch(1, 6), &s.upload(&[1, 3, 5])?, &mut r, 3)?;
    assert_eq!(r.to_vec()?, [1, 3, 105, 99, -1, -1]);
    Ok(())
}

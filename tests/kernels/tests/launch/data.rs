//! Derived types, named constants and module variables.

use cuf_kernel_tests::derived::*;
use cuf_kernel_tests::vectors::{ORIGIN, Vec as Point};
use cuf_kernel_tests::{tables, variables};
use cuf_sys::{Complex, Result};

use crate::{each, stream};

fn point(x: f64, y: f64, z: f64) -> Point {
    Point { x, y, z }
}

#[test]
fn generics_and_defined_operators_from_another_file() -> Result<()> {
    let s = stream();
    let a = s.upload(&each(10, |t| point(3.0 * f64::from(t), 4.0 * f64::from(t), 0.0)))?;
    let (mut r, mut lengths) = (s.zeros_nd::<Point, 2>([4, 10])?, s.zeros::<f64>(10)?);
    operators(s.launch(1, 10), &a, point(0.0, 0.0, 1.0), &mut r, &mut lengths)?;
    let expected = each(10, |t| {
        let t = f64::from(t);
        [
            point(11.0 * t, -2.0 * t, 0.0),
            point(t, -t, 0.0),
            point(t + 1.0, 2.0 - t, 3.0),
            point(11.0 * t + 1.0, 2.0 - 2.0 * t, 3.0),
        ]
    });
    assert_eq!(r.to_vec()?, expected.as_flattened());
    assert_eq!(lengths.to_vec()?, each(10, |t| f64::from(5 * t + 100 * (t.ilog2() as i32 + 1))));
    Ok(())
}

#[test]
fn arrays_of_components() -> Result<()> {
    let s = stream();
    let particle = |i: i32, hit, y| Particle {
        species: i as i8,
        at: point(i.into(), y, 0.0),
        hits: [0, hit, 0],
        alive: (i != 2).into(),
    };
    let (mut p, mut total) =
        (s.upload(&each(4, |i| particle(i, 10 * i, 5.0)))?, s.zeros::<f64>(2)?);
    components(s.launch(1, 1), &mut p, &mut total)?;
    assert_eq!(
        p.to_vec()?,
        each(4, |i| particle(i, i + 10 * (5 - i), if i > 1 { -1.0 } else { 5.0 }))
    );
    assert_eq!(total.to_vec()?, [8.0, 4.0]);
    Ok(())
}

#[test]
fn default_initialization_is_the_same_in_rust() -> Result<()> {
    let s = stream();
    let mut c = s.zeros::<Charged>(6)?;
    defaults(s.launch(1, 6), &mut c)?;
    let expected = each(6, |t| {
        let mut particle = Particle { species: t as i8, ..Particle::default() };
        particle.hits[t as usize % 3] = 0;
        Charged { particle: if t == 1 { FIRST } else { particle }, ..Charged::default() }
    });
    assert_eq!(c.to_vec()?, expected);
    assert_eq!((FIRST.at, FIRST.hits, expected[1].particle.hits), (ORIGIN, [5; 3], [1, 2, 0]));
    assert_eq!(expected[1].charge, Complex::new(1.0, -1.0));
    Ok(())
}

#[test]
fn a_value_argument_is_private_to_each_thread() -> Result<()> {
    let s = stream();
    let settings =
        Settings { n: 40, table: [[0.5; 40], std::array::from_fn(|i| 100.0 * i as f32)] };
    let mut r = s.zeros::<f32>(40)?;
    assert!(private_copy(s.launch(1, 40), Settings { n: 41, ..settings }, &mut r).is_err());
    private_copy(s.launch(1, 40), settings, &mut r)?;
    assert_eq!(r.to_vec()?, each(40, |t| 101.0 * t as f32 - 99.5));
    Ok(())
}

#[test]
fn parameters_are_constants() {
    let numbers = (tables::DEGREE, tables::SIZES, tables::PI, tables::UNIT, tables::GREEN);
    assert_eq!(numbers, (3, [[1, 2], [3, 4]], std::f64::consts::PI, Complex::new(0.0, 1.0), 5));
    assert_eq!((tables::VERBOSE, tables::TITLE), (true, r#"a "title" \ {0}"#));
}

#[test]
fn a_module_variable_is_one_for_the_kernels_of_every_file() -> Result<()> {
    let s = stream();
    let mut r = s.zeros::<f64>(6)?;
    tables::count_launch(s.launch(1, 1))?;
    tables::COEFFICIENTS.write(&s, &[1.0, 0.0, -2.0, 0.5])?;
    variables::horner(s.launch(1, 5), &mut r)?;
    assert_eq!(r.to_vec()?, [-0.5, -3.0, -3.5, 1.0, 13.5, 0.0]);

    let other = stream();
    tables::WIDTH.write(&other, &[6])?;
    tables::count_launch(other.launch(1, 1))?;
    variables::horner(s.launch(1, 6), &mut r)?;
    assert_eq!(r.to_vec()?[5], 37.0);
    assert_eq!(
        (tables::LAUNCHES.read(&s)?, tables::HISTORY.read(&other)?),
        (vec![21], vec![9, 15, 21])
    );
    Ok(())
}

#[test]
fn names_that_rust_reserves() -> Result<()> {
    let s = stream();
    let mut r = s.scalar(0)?;
    variables::r#match(s.launch(1, 1), 1, 2, 3, &mut r)?;
    assert_eq!(r.to_scalar()?, 321);
    Ok(())
}

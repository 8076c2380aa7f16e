//! What each form of argument puts in the packed parameters, on any device.

use std::cell::Cell;

use cuf_sys::__private::{Call, CufBlock, CufRecord, Kernel, List, Text};
use cuf_sys::{ContiguousMut, ErrorKind, Launch, Result, Strided};

use crate::kernels::{BASE, Params};
use crate::{assert_fails, stream};

thread_local! {
    static SEEN: Cell<[i64; 14]> = const { Cell::new([0; 14]) };
}

/// Notes the parameters and refuses the launch.
unsafe extern "C" fn note(params: *const u8, _: *const CufBlock, _: *mut CufRecord) -> i32 {
    // SAFETY: `EVERY_FORM` has that many bytes of parameters.
    SEEN.set(unsafe { params.cast::<Params<14>>().read() }.1);
    1
}

static EVERY_FORM: Kernel = Kernel {
    name: Text::new("every_form"),
    offsets: List::new(&[0, 40, 48, 56, 64, 72, 80, 88, 96, 104, 112, 120, 128, 136, 144]),
    param_bytes: 152,
    check: note,
    ..BASE
};

fn every_form(
    launch: Launch<'_>,
    a: f32,
    x: &impl Strided<f32, 1>,
    y: &mut impl ContiguousMut<f32, 3>,
    w: Option<&dyn Strided<f32, 2>>,
    z: Option<&mut dyn ContiguousMut<f32, 0>>,
    k: Option<i32>,
) -> Result<()> {
    let mut call = Call::new(launch, &EVERY_FORM);
    call.value(a);
    call.contiguous_strided("x", Some(x))?;
    call.sequence_mut("y", Some(y))?;
    call.strided("w", w)?;
    call.scalar_mut("z", z)?;
    call.optional_value(k);
    // SAFETY: the check refuses every launch.
    unsafe { call.launch() }
}

/// The parameters, with each address that is not null as 1.
#[track_caller]
fn seen(result: Result<()>) -> [i64; 14] {
    assert_fails(result, ErrorKind::Fault, "test.cuf");
    let mut words = SEEN.get();
    [1, 4, 6, 11].into_iter().for_each(|address| words[address] = i64::from(words[address] != 0));
    words
}

#[test]
fn arguments_are_packed_as_the_header_says() -> Result<()> {
    let stream = stream()?;
    let (launch, a) = (stream.launch(1, 1), i64::from(2f32.to_bits()));
    let (mut y, mut z, w) = (stream.zeros(24)?, stream.scalar(0.0)?, stream.zeros_nd([3, 5])?);
    let one = w.view().index_axis(0, 1)?.slice(0, 2..3)?;
    let turned = w.view().reverse(1)?.transpose();
    let given = every_form(launch, 2.0, &one, &mut y, Some(&turned), Some(&mut z), Some(7));
    assert_eq!(seen(given), [a, 1, 1, 4, 1, 24, 1, 5, -12, 3, 4, 1, 7, 1]);

    let (none, mut cube) = (stream.zeros(0)?, stream.zeros_nd([2, 0, 2])?);
    let absent = every_form(launch, 2.0, &none, &mut cube, None, None, None);
    assert_eq!(seen(absent), [a, 1, 0, 4, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
    Ok(())
}

#[test]
fn gaps_and_empty_scalars_are_refused_by_name() -> Result<()> {
    let (stream, kind) = (stream()?, ErrorKind::Shape);
    let (launch, x, mut y, mut z) =
        (stream.launch(1, 1), stream.zeros(4)?, stream.zeros(4)?, stream.zeros(0)?);
    let refused = every_form(launch, 0.0, &x.view().reverse(0)?, &mut y, None, None, None);
    assert_fails(
        refused,
        kind,
        "cannot launch `every_form`: argument `x`: the view is not contiguous",
    );
    let refused = every_form(launch, 0.0, &x, &mut y.view_mut().step_by(0, 2)?, None, None, None);
    assert_fails(refused, kind, "argument `y`: the view is not contiguous");
    let refused = every_form(launch, 0.0, &x, &mut y, None, Some(&mut z), None);
    assert_fails(refused, kind, "argument `z`: it is a scalar, but the array is empty");
    Ok(())
}

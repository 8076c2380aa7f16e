//! Routines that copy and fill. They count elements of the destination, or of the source if the destination
//! is a C address, and bytes if both are.
//!
//! Addresses are unified, so a direction is checked only for being one.

use smallvec::smallvec;

use crate::Result;
use crate::cuda::argument::{Described, Storage};
use crate::cuda::card::Card;
use crate::cuda::status::{Code, narrow};
use crate::cuda::stream::{self, NO_STREAM};
use crate::cuda::transfer::{self, Side, Waiting};
use crate::error::bail;
use crate::layout::{Dim, Region};

const LAST_DIRECTION: i64 = 4;

/// The stream of a copy, and whether to wait for it.
type Timing = (i64, Waiting);

const BLOCKING: Timing = (NO_STREAM, Waiting::Always);

routines! {
    fn cuf_cudamemcpy(to: Described, from: Described, count: i64, direction: Option<&i64>) {
        check(direction.copied())?;
        flat([to, from], [0; 2], count, BLOCKING)
    }

    fn cuf_cudamemcpyasync(
        to: Described, from: Described, count: i64, direction: Described, stream: Option<&i64>,
    ) {
        flat([to, from], [0; 2], count, queued(direction, stream)?)
    }

    fn cuf_cudamemcpytosymbol(
        to: Described, from: Described, count: i64, offset: Option<&i64>, direction: Option<&i64>,
    ) {
        check(direction.copied())?;
        flat([to, from], [*offset.unwrap_or(&0), 0], count, BLOCKING)
    }

    fn cuf_cudamemcpyfromsymbol(
        to: Described, from: Described, count: i64, offset: Option<&i64>, direction: Option<&i64>,
    ) {
        check(direction.copied())?;
        flat([to, from], [0, *offset.unwrap_or(&0)], count, BLOCKING)
    }

    fn cuf_cudamemcpypeer(to: Described, to_card: i64, from: Described, from_card: i64, count: i64) {
        for card in [Card::numbered(to_card)?, Card::numbered(from_card)?] {
            stream::wait_for_card(card)?;
        }
        flat([to, from], [0; 2], count, BLOCKING)
    }

    fn cuf_cudamemcpypeerasync(
        to: Described, to_card: i64, from: Described, from_card: i64, count: i64, stream: Option<&i64>,
    ) {
        Card::numbered(to_card).and(Card::numbered(from_card))?;
        flat([to, from], [0; 2], count, (*stream.unwrap_or(&NO_STREAM), Waiting::Never))
    }

    fn cuf_cudamemcpy2d(
        to: Described, to_pitch: i64, from: Described, from_pitch: i64, width: i64, height: i64,
        direction: Option<&i64>,
    ) {
        check(direction.copied())?;
        rows([to, from], [0; 2], [to_pitch, from_pitch], [width, height], BLOCKING)
    }

    fn cuf_cudamemcpy2dasync(
        to: Described, to_pitch: i64, from: Described, from_pitch: i64, width: i64, height: i64,
        direction: Described, stream: Option<&i64>,
    ) {
        rows([to, from], [0; 2], [to_pitch, from_pitch], [width, height], queued(direction, stream)?)
    }

    fn cuf_cudamemset(to: Described, value: Described, count: i64) {
        fill(to, value, count, (NO_STREAM, Waiting::ForHostMemory))
    }

    fn cuf_cudamemsetasync(to: Described, value: Described, count: i64, stream: Option<&i64>) {
        fill(to, value, count, (*stream.unwrap_or(&NO_STREAM), Waiting::Never))
    }
}

fn check(direction: Option<i64>) -> Result<()> {
    Code::InvalidMemcpyDirection
        .unless(direction.is_none_or(|way| (0..=LAST_DIRECTION).contains(&way)))
}

/// The stream may stand in the place of the direction, and then its kind tells it apart.
fn queued(direction: Described, stream: Option<&i64>) -> Result<Timing> {
    let stream = match (direction.integer(), stream) {
        (Some((stream, 8)), None) => stream,
        (direction, stream) => {
            check(direction.map(|(direction, _)| direction))?;
            *stream.unwrap_or(&NO_STREAM)
        }
    };
    Ok((stream, Waiting::Never))
}

fn flat(sides: [Described; 2], offsets: [i64; 2], count: i64, timing: Timing) -> Result<()> {
    rows(sides, offsets, [count; 2], [count, 1], timing)
}

/// Each pair has the destination's first.
fn rows(
    sides: [Described; 2],
    offsets: [i64; 2],
    pitches: [i64; 2],
    [width, height]: [i64; 2],
    (stream, waiting): Timing,
) -> Result<()> {
    let [to, from] = [sides[0].storage("dst")?, sides[1].storage("src")?];
    let counted = if to.typed { &to } else { &from };
    let (width, height) = (counted.bytes(width)?, narrow::<usize>(height)?);
    let side = |storage: &Storage, n: usize| {
        let (offset, pitch) = (counted.bytes(offsets[n])?, counted.bytes(pitches[n])?);
        Code::InvalidPitchValue.unless(pitch >= width)?;
        if width > 0 && height > 0 {
            storage.expect(
                pitch.saturating_mul(height - 1).saturating_add(width).saturating_add(offset),
            )?;
        }
        let rows = Dim { extent: height, stride: pitch as isize };
        // As far as it is not known, memory is taken for a device's: the driver copies rows from anywhere.
        let on_device = !storage.typed || sides[n].in_device_memory();
        Ok::<_, crate::Error>(Side::rows(storage.address + offset as u64, width, rows, on_device))
    };
    // SAFETY: both sides have been checked as far as they can be, and the program vouches for the rest.
    unsafe { transfer::transfer(&side(&to, 0)?, &side(&from, 1)?, stream, waiting) }
}

fn fill(
    described: Described,
    value: Described,
    count: i64,
    (stream, waiting): Timing,
) -> Result<()> {
    let (to, given) = (described.storage("devptr")?, value.present()?);
    to.expect(to.bytes(count)?)?;
    let fits = if to.typed {
        (given.code(), given.element_bytes()) == (described.present()?.code(), to.unit)
    } else {
        given.ty() == cuf_fortran::Type::Integer
    };
    if !fits || given.rank() > 0 || value.in_device_memory() {
        bail!(
            Shape,
            "`value` must be a host scalar of the array's type, or an integer for a C address"
        );
    }
    // For a C address that is the integer's first byte, and so its lowest.
    let value = Region { address: value.region()?.address, item: to.unit, dims: smallvec![] };
    let elements = Dim { extent: count as usize, stride: to.unit as isize };
    let to = Side::rows(to.address, to.unit, elements, !to.typed || described.in_device_memory());
    // SAFETY: the array has been checked as far as it can be, and the program vouches for the rest.
    unsafe { transfer::fill(&to, value, stream, waiting) }
}

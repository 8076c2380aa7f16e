//! Cooperative groups, and the barrier of a whole grid.

use cuf_kernel_tests::groups::*;
use cuf_sys::{DeviceKind, FaultKind, Result};

use crate::{each, stream};

#[test]
fn ranks_count_from_one() -> Result<()> {
    let s = stream();
    let mut out = s.zeros_nd::<i32, 2>([5, 480])?;
    ranks(s.launch((2, 3, 2), (5, 4, 2)), &mut out)?;
    let column = |rank| [480, 40, (rank - 1) % 40 + 1, 32, (rank - 1) % 40 % 32 + 1];
    assert_eq!(out.to_vec()?, each(480, column).concat());
    Ok(())
}

#[test]
fn every_block_waits_for_every_other() -> Result<()> {
    let s = stream();
    for (grid, block) in [((1, 1), 480), ((3, 2), 80), ((12, 1), 40)] {
        let mut expected = each(480, |i| i);
        let mut a = s.upload(&expected)?;
        rotate(s.launch(grid, block), &mut a, 101, 7)?;
        expected.rotate_left(101 * 7 % 480);
        assert_eq!(a.to_vec()?, expected);
    }
    Ok(())
}

#[cfg(not(feature = "unchecked"))]
#[test]
fn a_fault_hangs_no_block_and_spoils_no_later_launch() -> Result<()> {
    let s = stream();
    for length in [96, 127] {
        let mut short = s.zeros::<i32>(length)?;
        rotate(s.launch(4, 32), &mut short, 0, 3)?;
        let error = s.synchronize().unwrap_err();
        assert_eq!(error.fault().map(|fault| fault.kind()), Some(FaultKind::Bounds), "{error}");
    }
    let mut a = s.upload(&each(128, |i| i))?;
    rotate(s.launch(4, 32), &mut a, 64, 1)?;
    assert_eq!(a.to_vec()?, each(128, |i| (i + 63) % 128 + 1));
    Ok(())
}

#[test]
fn threads_that_never_arrive_are_a_fault() -> Result<()> {
    let s = stream();
    // A GPU cannot tell a block that has finished from one that is slow.
    let sees_blocks = s.device().kind() == DeviceKind::Cpu;
    for whole_block in [false].into_iter().chain(sees_blocks.then_some(true)) {
        leave_early(s.launch(3, 32), whole_block)?;
        let error = s.synchronize().unwrap_err();
        assert_eq!(error.fault().map(|fault| fault.kind()), Some(FaultKind::Deadlock), "{error}");
    }
    Ok(())
}

#[test]
fn a_grid_that_cannot_be_resident_is_refused() {
    leave_early(stream().launch(1 << 20, 32), false).unwrap_err();
}

//! Which of a kernel's two entries a GPU runs.

use cuf_sys::__private::{Call, CufBlock, Kernel, List, Text};
use cuf_sys::{Device, DeviceKind, ErrorKind, Result};

use crate::assert_fails;
use crate::kernels::BASE;

const GENERAL: i32 = -1;

static MARK: Kernel = Kernel {
    name: Text::new("mark"),
    entry: Text::new("mark"),
    proved_entry: Text::new("mark$proved"),
    proof: Some(one_block),
    offsets: List::new(&[0, 40, 48, 56]),
    param_bytes: 64,
    ..BASE
};

/// Holds for a grid of one block, and derives the number of its threads.
unsafe extern "C" fn one_block(_: *const u8, block: *const CufBlock, derived: *mut u64) -> i32 {
    // SAFETY: the runtime gives a block, and room for what is derived.
    unsafe {
        *derived = (*block).block_dim.x.into();
        if (*block).grid_dim.x == 1 { 1 } else { -1 }
    }
}

#[test]
fn the_proved_entry_runs_if_its_proof_holds_and_the_block_fits() -> Result<()> {
    let device = Device::best()?;
    if device.kind() == DeviceKind::Cpu {
        return Ok(());
    }
    let stream = device.stream()?;
    let mark = |blocks: i32, threads: i32| {
        let mut x = stream.zeros::<i32>(1)?;
        let mut call = Call::new(stream.launch(blocks, threads), &MARK);
        call.strided_mut("x", Some(&mut x))?;
        // SAFETY: that is its argument.
        unsafe { call.launch() }?;
        x.to_vec().map(|marks| marks[0])
    };
    assert_eq!([mark(1, 64)?, mark(2, 64)?, mark(1, 65)?], [64, GENERAL, GENERAL]);
    assert_fails(mark(1, 129), ErrorKind::Launch, "the card has registers for 128");
    Ok(())
}

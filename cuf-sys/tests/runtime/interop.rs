//! cudarc's slices, streams and contexts.

use std::error::Error;
use std::io::{self, Write};

use cuf_sys::cudarc::driver::CudaContext;
use cuf_sys::{Device, DeviceKind, ErrorKind, Stream};

use crate::assert_fails;
use crate::kernels::add;

#[test]
fn cudarc_slices_stay_in_order_with_their_own_stream() -> Result<(), Box<dyn Error>> {
    let device = Device::best()?;
    let ours = device.stream()?;
    if device.kind() == DeviceKind::Cpu {
        assert!(device.as_cudarc().is_none() && ours.as_cudarc().is_none());
        // Not `eprintln!`, which the test harness would swallow.
        writeln!(io::stderr(), "skipped: cudarc needs a GPU or the simulator")?;
        return Ok(());
    }
    // A second handle on the context has made no stream, so at first it tracks no events.
    let context = CudaContext::new(device.as_cudarc().unwrap().ordinal())?;
    assert_eq!(Device::from_cudarc(&context)?, device);
    for tracked in [false, true] {
        let theirs = if tracked { context.new_stream()? } else { context.default_stream() };
        let x = theirs.clone_htod(&[1, 2, 3])?;
        let mut y = theirs.alloc_zeros::<i32>(3)?;
        add(ours.launch(1, 1), 3, &x, &mut y)?;
        let wrapped = Stream::from_cudarc(&theirs)?;
        add(wrapped.launch(1, 1), 2, &x.slice(1..), &mut y.slice_mut(..2))?;
        add(ours.launch(1, 1), 3, &x, &mut y)?;
        drop(x);
        let host = theirs.clone_dtoh(&y)?;
        theirs.synchronize()?;
        assert_eq!(host, [4, 7, 6]);

        let mut copy = ours.zeros(3)?;
        copy.copy_from(&y)?;
        assert_eq!(copy.to_vec()?, host);
        let cpu = Device::cpu()?.stream()?;
        assert_fails(cpu.zeros(3)?.copy_from(&y), ErrorKind::WrongDevice, "another context");
    }
    let refused = Stream::from_cudarc(&context.per_thread_stream());
    assert_fails(refused, ErrorKind::Unavailable, "per-thread stream");
    Ok(())
}

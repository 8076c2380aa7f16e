//! Routines that make, wait for and choose streams.

use crate::cuda::argument::Described;
use crate::cuda::card::Card;
use crate::cuda::status::{Code, narrow};
use crate::cuda::stream::{NO_STREAM, Stream};
use crate::cuda::{memory, thread};

routines! {
    fn cuf_cudastreamcreate(stream: &mut i64) {
        Stream::create(0, 0).map(|made| *stream = made)
    }

    fn cuf_cudastreamcreatewithflags(stream: &mut i64, flags: i64) {
        Stream::create(narrow(flags)?, 0).map(|made| *stream = made)
    }

    fn cuf_cudastreamcreatewithpriority(stream: &mut i64, flags: i64, priority: i64) {
        Stream::create(narrow(flags)?, narrow(priority)?).map(|made| *stream = made)
    }

    fn cuf_cudadevicegetstreampriorityrange(least: &mut i32, greatest: &mut i32) {
        let gpu = Card::current()?.device.as_gpu();
        [*least, *greatest] = gpu.map_or(Ok([0; 2]), |gpu| gpu.priorities())?;
        Ok(())
    }

    fn cuf_cudastreamdestroy(stream: i64) {
        Stream::destroy(stream)
    }

    fn cuf_cudastreamsynchronize(stream: Option<&i64>) {
        Stream::find(*stream.unwrap_or(&NO_STREAM))?.wait()
    }

    fn cuf_cudastreamquery(stream: i64) {
        let stream = Stream::find(stream)?;
        Code::NotReady.unless(stream.start()?.gpu.as_ref().map_or(Ok(true), |gpu| gpu.is_idle())?)?;
        stream.wait()
    }

    fn cuf_cudaforsetdefaultstream(first: Described, stream: Option<&i64>) {
        if let Some(&stream) = stream {
            return memory::bind_stream(first.storage("devptr")?.address, stream);
        }
        let is_stream = |first: cuf_fortran::Descriptor<'_>| {
            first.rank() == 0 && first.ty() == cuf_fortran::Type::Integer
        };
        Code::InvalidValue.unless(is_stream(first.present()?) && !first.in_device_memory())?;
        let (handle, _) = first.integer().unwrap_or_default();
        Stream::find(handle)?;
        thread::with(|thread| thread.default_stream = handle.max(0));
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuf_cudaforgetdefaultstream(variable: Described) -> i64 {
    let known = variable.storage("devptr").ok().and_then(|data| memory::find(data.address));
    let bound = known.and_then(|known| known.bound_stream());
    bound.unwrap_or_else(|| thread::with(|thread| thread.default_stream))
}

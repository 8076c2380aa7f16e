//! Routines that allocate, free, page-lock and advise about memory.

use std::ffi::c_void;

use crate::Result;
use crate::cuda::argument::Described;
use crate::cuda::card::Card;
use crate::cuda::memory::{self, Known};
use crate::cuda::status::{Code, narrow};
use crate::cuda::stream::{NO_STREAM, Stream};
use crate::memory::{Space, address_of, pointer_to};

/// What the rows of `cudaMallocPitch` are aligned to.
const PITCH_BYTES: i64 = 512;
const CPU_DEVICE_ID: i64 = -1;

routines! {
    fn cuf_cudamemgetinfo(free: &mut i64, total: &mut i64) {
        [*free, *total] = Card::current()?.memory()?.map(|bytes| bytes as i64);
        Ok(())
    }

    fn cuf_cudamalloc(target: Described, count: i64) {
        target.allocate(&[count], |bytes| memory::allocate(bytes, Space::Device))
    }

    fn cuf_cudamallocmanaged(target: Described, count: i64, flags: Option<&i64>) {
        Code::InvalidValue.unless(flags.is_none_or(|flags| (1..=2).contains(flags)))?;
        target.allocate(&[count], |bytes| memory::allocate(bytes, Space::Managed))
    }

    fn cuf_cudamallocpitch(target: Described, pitch: Described, width: i64, height: i64) {
        let unit = if target.c_address().is_some() { 1 } else { target.region()?.item as i64 };
        let step = (PITCH_BYTES >> unit.trailing_zeros().min(PITCH_BYTES.ilog2())) as u64;
        let row = narrow::<u32>(width).map(|width| u64::from(width).next_multiple_of(step) as i64)?;
        target.allocate(&[row, height], |bytes| memory::allocate(bytes, Space::Device))?;
        pitch.present()?.elements().for_each(|pitch| pitch.set_integer(row));
        Ok(())
    }

    fn cuf_cudafree(target: Described) {
        target.free()
    }

    fn cuf_cudahostalloc(target: &mut *mut c_void, bytes: i64, flags: Option<&i64>) {
        let flags = narrow(*flags.unwrap_or(&0))?;
        Code::InvalidValue.unless(flags < 8)?;
        let address = memory::allocate(narrow(bytes)?, Space::Pinned)?;
        memory::change(address, |known| known.flags = flags);
        *target = pointer_to(address);
        Ok(())
    }

    fn cuf_cudafreehost(address: *mut c_void) {
        memory::free(address_of(address))
    }

    fn cuf_cudahostregister(address: *mut c_void, bytes: i64, flags: i64) {
        // SAFETY: the program vouches for the range.
        unsafe { memory::register(address_of(address), narrow(bytes)?, narrow(flags)?) }
    }

    fn cuf_cudahostunregister(address: *mut c_void) {
        memory::unregister(address_of(address))
    }

    fn cuf_cudahostgetflags(flags: &mut i32, address: *mut c_void) {
        holding(address_of(address), Space::Pinned).map(|known| *flags = known.flags as i32)
    }

    fn cuf_cudahostgetdevicepointer(device: &mut u64, host: *mut c_void, flags: i64) {
        Code::InvalidValue.unless(flags == 0)?;
        let gpu = holding(address_of(host), Space::Pinned)?.card.device.as_gpu();
        *device = gpu.map_or(Ok(address_of(host)), |gpu| gpu.device_address(host))?;
        Ok(())
    }

    fn cuf_cudamemprefetchasync(data: Described, count: i64, device: i64, stream: Option<&i64>) {
        let (address, bytes) = managed(data, count, device)?;
        let stream = Stream::find(*stream.unwrap_or(&NO_STREAM))?;
        let gpu = stream.start()?.gpu.as_ref().filter(|_| bytes > 0);
        gpu.map_or(Ok(()), |gpu| gpu.prefetch(address, bytes, device as i32))
    }

    fn cuf_cudamemadvise(data: Described, count: i64, advice: i64, device: i64) {
        Code::InvalidValue.unless((1..=6).contains(&advice))?;
        let (address, bytes) = managed(data, count, device)?;
        let gpu = Card::current()?.device.as_gpu().filter(|_| bytes > 0);
        gpu.map_or(Ok(()), |gpu| gpu.advise(address, bytes, advice as u32, device as i32))
    }
}

fn holding(address: u64, space: Space) -> Result<Known> {
    memory::find(address)
        .filter(|known| known.space == space)
        .ok_or_else(|| Code::InvalidValue.error())
}

/// The address and the size of managed memory that is to be moved to a device, or advised about for one.
fn managed(data: Described, count: i64, device: i64) -> Result<(u64, usize)> {
    Code::InvalidDevice.unless((CPU_DEVICE_ID..Card::count()? as i64).contains(&device))?;
    let data = data.storage("devptr")?;
    let bytes = data.bytes(count)?;
    data.expect(bytes)?;
    holding(data.address, Space::Managed).map(|_| (data.address, bytes))
}

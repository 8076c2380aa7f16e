//! Entry points that allocate, free and describe memory.

use std::ffi::c_void;

use super::{offer, put};
use crate::driver::queue::Work;
use crate::driver::{Driver, Handle};
use crate::memory::{Allocation, Kind};
use crate::status::{Result, Status, require};

const ATTACH_GLOBAL: u32 = 1;
const PITCH_ALIGNMENT: usize = 512;
const POOL_RELEASE_THRESHOLD: u32 = 4;

entry_points! {
    fn cuMemGetInfo_v2(driver, free: Option<&mut usize>, total: Option<&mut usize>) {
        let card = driver.context()?.device;
        offer(free, driver.memory.available(card));
        offer(total, driver.config.memory_bytes);
        Ok(())
    }

    fn cuMemAlloc_v2(driver, address: Option<&mut u64>, bytes: usize) {
        allocate(driver, address, Kind::Device, bytes).map(drop)
    }

    fn cuMemAllocPitch_v2(
        driver, address: Option<&mut u64>, pitch: Option<&mut usize>, width: usize, height: usize,
        element: u32,
    ) {
        require([4, 8, 16].contains(&element))?;
        let row = width.checked_next_multiple_of(PITCH_ALIGNMENT).ok_or(Status::OUT_OF_MEMORY)?;
        put(pitch, row)?;
        allocate(driver, address, Kind::Device, row.saturating_mul(height)).map(drop)
    }

    fn cuMemAllocManaged(driver, address: Option<&mut u64>, bytes: usize, flags: u32) {
        require((1..=2).contains(&flags))?;
        let address = allocate(driver, address, Kind::Managed, bytes)?;
        attach(driver, address, flags)
    }

    fn cuMemAllocHost_v2(driver, address: Option<&mut u64>, bytes: usize) {
        allocate(driver, address, Kind::Pinned, bytes).map(drop)
    }

    fn cuMemHostAlloc(driver, address: Option<&mut u64>, bytes: usize, flags: u32) {
        require(flags < 8)?;
        allocate(driver, address, Kind::Pinned, bytes).map(drop)
    }

    fn cuMemAllocAsync(driver, address: Option<&mut u64>, bytes: usize, stream: Handle) {
        allocate_on(driver, address, bytes, stream)
    }

    fn cuMemAllocFromPoolAsync(
        driver, address: Option<&mut u64>, bytes: usize, pool: Handle, stream: Handle,
    ) {
        let (_, context) = driver.stream(stream)?;
        require(card_of_pool(driver, pool)? == driver.contexts[&context].device)?;
        allocate_on(driver, address, bytes, stream)
    }

    fn cuMemFree_v2(driver, address: u64) {
        free(driver, address, &[Kind::Device, Kind::Pooled, Kind::Managed])
    }

    fn cuMemFreeHost(driver, address: u64) {
        free(driver, address, &[Kind::Pinned])
    }

    fn cuMemFreeAsync(driver, address: u64, stream: Handle) {
        driver.bound()?;
        driver.stream(stream)?;
        if address != 0 {
            releasable(driver, address, &[Kind::Device, Kind::Pooled])?.released = true;
            driver.enqueue(stream, Work::Free(address))?;
        }
        Ok(())
    }

    fn cuMemHostRegister_v2(driver, address: u64, bytes: usize, flags: u32) {
        require(address != 0 && bytes > 0 && flags < 16)?;
        let context = driver.current()?;
        let owner = driver.owner(context)?;
        driver.memory.register(address, bytes, owner).ok_or(Status::HOST_MEMORY_ALREADY_REGISTERED)
    }

    fn cuMemHostUnregister(driver, address: u64) {
        driver.current()?;
        free(driver, address, &[Kind::Registered]).map_err(|_| Status::HOST_MEMORY_NOT_REGISTERED)
    }

    fn cuMemHostGetDevicePointer_v2(driver, device: Option<&mut u64>, host: u64, flags: u32) {
        driver.current()?;
        require(flags == 0 && holding(driver, host, 1)?.kind.host_reaches())?;
        put(device, host)
    }

    fn cuMemGetAddressRange_v2(
        driver, start: Option<&mut u64>, bytes: Option<&mut usize>, address: u64,
    ) {
        let found = driver.memory.find(address, 1).ok_or(Status::NOT_FOUND)?;
        offer(start, found.address);
        offer(bytes, found.bytes);
        Ok(())
    }

    fn cuPointerGetAttribute(driver, value: *mut c_void, attribute: u32, address: u64) {
        let found = holding(driver, address, 1)?;
        let is_pinned = found.kind.host_reaches() && found.kind != Kind::Managed;
        // Context, memory type, device and host pointers, is-managed, card, start and size.
        let (answer, bytes) = match attribute {
            1 => (found.owner.context as u64, 8),
            2 => (if is_pinned { 1 } else { 2 }, 4),
            3 => (address, 8),
            4 => require(found.kind.host_reaches()).map(|()| (address, 8))?,
            8 => ((found.kind == Kind::Managed).into(), 4),
            9 => (found.owner.device as u64, 4),
            11 => (found.address, 8),
            12 => (found.bytes as u64, 8),
            _ => {
                let text = format!("the simulator has no pointer attribute {attribute}");
                return Err(driver.refuse(Status::NOT_SUPPORTED, text));
            }
        };
        // SAFETY: the client gives room for the attribute's type, which has this size.
        unsafe { put_sized(value, answer, bytes) }
    }

    fn cuStreamAttachMemAsync(driver, stream: Handle, address: u64, _bytes: usize, flags: u32) {
        driver.stream(stream)?;
        require([1, 2, 4].contains(&flags))?;
        attach(driver, address, flags)
    }

    fn cuMemPrefetchAsync(driver, address: u64, bytes: usize, _device: i32, stream: Handle) {
        prefetch(driver, address, bytes, stream)
    }

    fn cuMemPrefetchAsync_v2(
        driver, address: u64, bytes: usize, _location: u64, _flags: u32, stream: Handle,
    ) {
        prefetch(driver, address, bytes, stream)
    }

    fn cuMemAdvise(driver, address: u64, bytes: usize, _advice: u32, _device: i32) {
        require(holding(driver, address, bytes)?.kind == Kind::Managed)
    }

    fn cuMemAdvise_v2(driver, address: u64, bytes: usize, _advice: u32, _location: u64) {
        require(holding(driver, address, bytes)?.kind == Kind::Managed)
    }

    fn cuDeviceGetDefaultMemPool(driver, pool: Option<&mut Handle>, device: i32) {
        put(pool, driver.primaries[driver.card(device)?].pool)
    }

    fn cuDeviceGetMemPool(driver, pool: Option<&mut Handle>, device: i32) {
        put(pool, driver.primaries[driver.card(device)?].pool)
    }

    fn cuDeviceSetMemPool(driver, device: i32, pool: Handle) {
        require(card_of_pool(driver, pool)? == driver.card(device)?)
    }

    fn cuMemPoolTrimTo(driver, pool: Handle, _bytes: usize) {
        card_of_pool(driver, pool).map(drop)
    }

    fn cuMemPoolSetAttribute(driver, pool: Handle, attribute: u32, value: *mut c_void) {
        require(!value.is_null())?;
        let (setting, bytes) = pool_setting(driver, pool, attribute)?;
        // SAFETY: the client points at the attribute's type, which has this size, at most 8 bytes.
        unsafe { value.copy_to(std::ptr::from_mut(setting).cast(), bytes) };
        Ok(())
    }

    fn cuMemPoolGetAttribute(driver, pool: Handle, attribute: u32, value: *mut c_void) {
        let (setting, bytes) = pool_setting(driver, pool, attribute)?;
        // SAFETY: the client gives room for the attribute's type, which has this size.
        unsafe { put_sized(value, *setting, bytes) }
    }
}

/// # Safety
/// `out` must be null or have `bytes` writable bytes, and `bytes` must be at most 8.
unsafe fn put_sized(out: *mut c_void, value: u64, bytes: usize) -> Result<()> {
    require(!out.is_null())?;
    // SAFETY: as the caller has promised.
    unsafe { out.copy_from(value.to_le_bytes().as_ptr().cast(), bytes) };
    Ok(())
}

fn allocate(driver: &mut Driver, out: Option<&mut u64>, kind: Kind, bytes: usize) -> Result<u64> {
    let context = driver.current()?;
    require(out.is_some() && (bytes > 0 || kind == Kind::Pinned))?;
    let address = if bytes == 0 { 0 } else { driver.allocate(context, kind, bytes)? };
    put(out, address).map(|()| address)
}

fn allocate_on(
    driver: &mut Driver,
    out: Option<&mut u64>,
    bytes: usize,
    stream: Handle,
) -> Result<()> {
    driver.bound()?;
    let (_, context) = driver.stream(stream)?;
    require(out.is_some())?;
    put(out, if bytes == 0 { 0 } else { driver.allocate(context, Kind::Pooled, bytes)? })
}

/// Frees at once. The driver does not promise to wait for work that uses the memory.
fn free(driver: &mut Driver, address: u64, kinds: &[Kind]) -> Result<()> {
    driver.current()?;
    if address != 0 {
        releasable(driver, address, kinds)?;
        driver.memory.free(address);
    }
    Ok(())
}

fn releasable<'d>(
    driver: &'d mut Driver,
    address: u64,
    kinds: &[Kind],
) -> Result<&'d mut Allocation> {
    let found = driver.memory.starting_at(address);
    found.filter(|a| a.is_outstanding() && kinds.contains(&a.kind)).ok_or(Status::INVALID_VALUE)
}

fn holding(driver: &Driver, address: u64, bytes: usize) -> Result<&Allocation> {
    driver.memory.find(address, bytes).ok_or(Status::INVALID_VALUE)
}

fn attach(driver: &mut Driver, address: u64, flags: u32) -> Result<()> {
    releasable(driver, address, &[Kind::Managed])?.attached_globally = flags == ATTACH_GLOBAL;
    Ok(())
}

fn prefetch(driver: &mut Driver, address: u64, bytes: usize, stream: Handle) -> Result<()> {
    driver.stream(stream)?;
    require(holding(driver, address, bytes)?.kind == Kind::Managed)?;
    if driver.config.concurrent_managed { Ok(()) } else { Err(Status::INVALID_DEVICE) }
}

fn card_of_pool(driver: &Driver, pool: Handle) -> Result<usize> {
    driver.primaries.iter().position(|primary| primary.pool == pool).ok_or(Status::INVALID_VALUE)
}

/// A pool's setting, and the size of its C type.
fn pool_setting(driver: &mut Driver, pool: Handle, attribute: u32) -> Result<(&mut u64, usize)> {
    let card = card_of_pool(driver, pool)?;
    if !(1..=POOL_RELEASE_THRESHOLD).contains(&attribute) {
        let text = format!("the simulator has no pool attribute {attribute}");
        return Err(driver.refuse(Status::NOT_SUPPORTED, text));
    }
    let bytes = if attribute == POOL_RELEASE_THRESHOLD { 8 } else { 4 };
    Ok((&mut driver.primaries[card].pool_settings[attribute as usize], bytes))
}

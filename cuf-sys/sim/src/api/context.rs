//! Entry points for initialization, errors, cards and contexts.

use std::ffi::{c_char, c_void};

use super::{code, offer, put, put_text};
use crate::driver::card::{Card, MAX_STACK_BYTES};
use crate::driver::{Driver, Handle, STACK_LIMIT};
use crate::status::{Result, Status, require};

/// The driver's `cuGetErrorName`, which works even when nothing else does.
#[unsafe(no_mangle)]
pub extern "C" fn cuGetErrorName(error: i32, text: Option<&mut *const c_char>) -> i32 {
    error_text(error, text, 0)
}

/// The driver's `cuGetErrorString`, which works even when nothing else does.
#[unsafe(no_mangle)]
pub extern "C" fn cuGetErrorString(error: i32, text: Option<&mut *const c_char>) -> i32 {
    error_text(error, text, 1)
}

fn error_text(error: i32, out: Option<&mut *const c_char>, which: usize) -> i32 {
    let text = Status(error).texts().map_or(std::ptr::null(), |texts| texts[which].as_ptr());
    code(put(out, text).and(require(!text.is_null())))
}

entry_points! {
    fn cuInit(driver, flags: u32) {
        require(flags == 0)?;
        driver.initialized = driver.config.cards > 0;
        if driver.initialized { Ok(()) } else { Err(Status::NO_DEVICE) }
    }

    fn cuDriverGetVersion(driver, version: Option<&mut i32>) {
        put(version, (driver.config.driver / 10 * 1000 + driver.config.driver % 10 * 10) as i32)
    }

    fn cuDeviceGetCount(driver, count: Option<&mut i32>) {
        put(count, driver.config.cards as i32)
    }

    fn cuDeviceGet(driver, device: Option<&mut i32>, ordinal: i32) {
        put(device, driver.card(ordinal)? as i32)
    }

    fn cuDeviceGetName(driver, name: *mut c_char, room: i32, device: i32) {
        driver.card(device)?;
        require(!name.is_null() && room > 0)?;
        let text = format!("cuf-sim (simulated sm_{})", driver.config.capability);
        // SAFETY: the client gives a buffer of `room` bytes.
        unsafe { put_text(name, room as usize, &text) };
        Ok(())
    }

    fn cuDeviceGetUuid(driver, uuid: Option<&mut [u8; 16]>, device: i32) {
        identify(driver, uuid, device)
    }

    fn cuDeviceGetUuid_v2(driver, uuid: Option<&mut [u8; 16]>, device: i32) {
        identify(driver, uuid, device)
    }

    fn cuDeviceTotalMem_v2(driver, bytes: Option<&mut usize>, device: i32) {
        driver.card(device)?;
        put(bytes, driver.config.memory_bytes)
    }

    fn cuDeviceGetAttribute(driver, value: Option<&mut i32>, attribute: u32, device: i32) {
        let card = Card::new(&driver.config);
        let found = card.attribute(&driver.config, driver.card(device)?, attribute);
        put(value, found.ok_or(Status::INVALID_VALUE)? as i32)
    }

    fn cuDeviceCanAccessPeer(driver, can: Option<&mut i32>, device: i32, peer: i32) {
        put(can, (driver.card(device)? != driver.card(peer)?).into())
    }

    fn cuDevicePrimaryCtxRetain(driver, out: Option<&mut Handle>, device: i32) {
        let card = driver.card(device)?;
        let primary = &mut driver.primaries[card];
        let (context, flags) = (primary.context, primary.flags);
        put(out, context)?;
        primary.references += 1;
        if !driver.contexts.contains_key(&context) {
            driver.start_context(context, card, flags);
        }
        Ok(())
    }

    fn cuDevicePrimaryCtxRelease_v2(driver, device: i32) {
        let card = driver.card(device)?;
        let primary = &mut driver.primaries[card];
        primary.references = primary.references.checked_sub(1).ok_or(Status::INVALID_CONTEXT)?;
        if primary.references == 0 {
            driver.end_context(driver.primaries[card].context, false);
        }
        Ok(())
    }

    fn cuDevicePrimaryCtxReset_v2(driver, device: i32) {
        driver.end_context(driver.primaries[driver.card(device)?].context, true);
        Ok(())
    }

    fn cuDevicePrimaryCtxGetState(
        driver, device: i32, flags: Option<&mut u32>, active: Option<&mut i32>,
    ) {
        let primary = &driver.primaries[driver.card(device)?];
        put(flags, primary.flags)?;
        put(active, driver.contexts.contains_key(&primary.context).into())
    }

    fn cuDevicePrimaryCtxSetFlags_v2(driver, device: i32, flags: u32) {
        let card = driver.card(device)?;
        driver.primaries[card].flags = flags;
        driver.contexts.entry(driver.primaries[card].context).and_modify(|live| live.flags = flags);
        Ok(())
    }

    fn cuCtxCreate_v2(driver, out: Option<&mut Handle>, flags: u32, device: i32) {
        create(driver, out, flags, device)
    }

    fn cuCtxCreate_v3(
        driver, out: Option<&mut Handle>, _affinities: *mut c_void, count: i32, flags: u32, device: i32,
    ) {
        if count == 0 { create(driver, out, flags, device) } else { Err(Status::NOT_SUPPORTED) }
    }

    fn cuCtxCreate_v4(
        driver, out: Option<&mut Handle>, options: *mut c_void, flags: u32, device: i32,
    ) {
        if options.is_null() { create(driver, out, flags, device) } else { Err(Status::NOT_SUPPORTED) }
    }

    fn cuCtxDestroy_v2(driver, context: Handle) {
        if driver.is_primary(context) || !driver.contexts.contains_key(&context) {
            return Err(Status::INVALID_CONTEXT);
        }
        driver.end_context(context, false);
        driver.thread().contexts.pop_if(|current| *current == context);
        Ok(())
    }

    fn cuCtxGetCurrent(driver, context: Option<&mut Handle>) {
        put(context, driver.bound().unwrap_or(0))
    }

    fn cuCtxSetCurrent(driver, context: Handle) {
        let next = if context == 0 { None } else { Some(known(driver, context)?) };
        driver.thread().contexts.pop();
        driver.thread().contexts.extend(next);
        Ok(())
    }

    fn cuCtxPushCurrent_v2(driver, context: Handle) {
        known(driver, context).map(|context| driver.thread().contexts.push(context))
    }

    fn cuCtxPopCurrent_v2(driver, context: Option<&mut Handle>) {
        offer(context, driver.thread().contexts.pop().ok_or(Status::INVALID_CONTEXT)?);
        Ok(())
    }

    fn cuCtxGetDevice(driver, device: Option<&mut i32>) {
        put(device, driver.context()?.device as i32)
    }

    fn cuCtxGetId(driver, context: Handle, id: Option<&mut u64>) {
        let context = if context == 0 { driver.bound()? } else { context };
        // The legacy stream is new after each reset, as the identity must be.
        let live = driver.contexts.get(&context).ok_or(Status::CONTEXT_IS_DESTROYED)?;
        put(id, live.legacy_stream as u64)
    }

    fn cuCtxSynchronize(driver) {
        let context = driver.current()?;
        driver.synchronize(context)
    }

    fn cuCtxGetFlags(driver, flags: Option<&mut u32>) {
        put(flags, driver.context()?.flags)
    }

    fn cuCtxSetFlags(driver, flags: u32) {
        driver.context().map(|context| context.flags = flags)
    }

    fn cuCtxGetLimit(driver, value: Option<&mut usize>, limit: u32) {
        put(value, *driver.context()?.limits.get(limit as usize).ok_or(Status::UNSUPPORTED_LIMIT)?)
    }

    fn cuCtxSetLimit(driver, limit: u32, value: usize) {
        require(limit as usize != STACK_LIMIT || value <= MAX_STACK_BYTES)?;
        *driver.context()?.limits.get_mut(limit as usize).ok_or(Status::UNSUPPORTED_LIMIT)? = value;
        Ok(())
    }

    fn cuCtxGetCacheConfig(driver, config: Option<&mut u32>) {
        put(config, driver.context()?.cache_config)
    }

    fn cuCtxSetCacheConfig(driver, config: u32) {
        require(config <= 3)?;
        driver.context().map(|context| context.cache_config = config)
    }

    fn cuCtxGetStreamPriorityRange(driver, least: Option<&mut i32>, greatest: Option<&mut i32>) {
        driver.current()?;
        offer(least, 0);
        offer(greatest, super::stream::GREATEST_PRIORITY);
        Ok(())
    }

    fn cuCtxEnablePeerAccess(driver, peer: Handle, flags: u32) {
        require(flags == 0)?;
        set_peer_access(driver, peer, true, Status::PEER_ACCESS_ALREADY_ENABLED)
    }

    fn cuCtxDisablePeerAccess(driver, peer: Handle) {
        set_peer_access(driver, peer, false, Status::PEER_ACCESS_NOT_ENABLED)
    }

    fn cuProfilerStart(driver) {
        driver.current().map(drop)
    }

    fn cuProfilerStop(driver) {
        driver.current().map(drop)
    }
}

fn identify(driver: &Driver, out: Option<&mut [u8; 16]>, device: i32) -> Result<()> {
    let mut uuid = *b"cuf-sim card no.";
    uuid[15] = driver.card(device)? as u8;
    put(out, uuid)
}

fn create(driver: &mut Driver, out: Option<&mut Handle>, flags: u32, device: i32) -> Result<()> {
    let (card, context) = (driver.card(device)?, driver.new_handle());
    put(out, context)?;
    driver.start_context(context, card, flags);
    driver.thread().contexts.push(context);
    Ok(())
}

fn known(driver: &Driver, context: Handle) -> Result<Handle> {
    let known = driver.contexts.contains_key(&context) || driver.is_primary(context);
    if known { Ok(context) } else { Err(Status::INVALID_CONTEXT) }
}

fn set_peer_access(driver: &mut Driver, peer: Handle, on: bool, already: Status) -> Result<()> {
    let card = driver.contexts.get(&peer).ok_or(Status::INVALID_CONTEXT)?.device;
    let context = driver.context()?;
    if card == context.device {
        return Err(Status::PEER_ACCESS_UNSUPPORTED);
    }
    if (context.peers >> card & 1 == 1) == on {
        return Err(already);
    }
    context.peers ^= 1 << card;
    Ok(())
}

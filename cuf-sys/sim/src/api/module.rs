//! Entry points for modules, functions, occupancy and launches.

use std::ffi::{CStr, c_char, c_void};

use super::{c_text, offer, put, put_text};
use crate::driver::card::{Card, REGISTERS_PER_THREAD};
use crate::driver::module::Shape;
use crate::driver::{Driver, Handle};
use crate::program::Function;
use crate::status::{Result, Status, require};

/// The `CUjit_option`s for the information log and the error log. The option for its size follows each.
const JIT_INFO_LOG: u32 = 3;
const JIT_ERROR_LOG: u32 = 5;
const MAX_DYNAMIC_SHARED: u32 = 8;
const CARVEOUT: u32 = 9;
const BUFFER_POINTER: usize = 1;
const BUFFER_SIZE: usize = 2;

type SharedForBlock = Option<extern "C" fn(i32) -> usize>;

entry_points! {
    fn cuModuleLoad(driver, module: Option<&mut Handle>, path: *const c_char) {
        // SAFETY: the client gives a C string.
        let image = std::fs::read(&*unsafe { c_text(path) }?).map_err(|_| Status::FILE_NOT_FOUND)?;
        require(module.is_some())?;
        put(module, driver.load(&image)?)
    }

    fn cuModuleLoadData(driver, module: Option<&mut Handle>, image: *const c_char) {
        // SAFETY: the client gives a module's image.
        unsafe { load(driver, module, image) }
    }

    fn cuModuleLoadDataEx(
        driver, module: Option<&mut Handle>, image: *const c_char, count: u32, options: *const u32,
        values: *mut usize,
    ) {
        require(count == 0 || !(options.is_null() || values.is_null()))?;
        // SAFETY: the client gives a module's image.
        let outcome = unsafe { load(driver, module, image) };
        let log = driver.thread().last_report.clone();
        for (option, text) in [(JIT_INFO_LOG, String::new()), (JIT_ERROR_LOG, log.unwrap_or_default())] {
            // SAFETY: both arrays have `count` entries, and a log's buffer has the size given for it.
            unsafe {
                let value = |option| (0..count as usize).find(|&i| *options.add(i) == option).map(|i| values.add(i));
                if let Some((buffer, size)) = value(option).zip(value(option + 1)) {
                    *size = put_text(*buffer as *mut c_char, *size as u32 as usize, &text);
                }
            }
        }
        outcome
    }

    fn cuModuleUnload(driver, module: Handle) {
        driver.bound()?;
        driver.unload(module)
    }

    fn cuModuleGetFunction(driver, kernel: Option<&mut Handle>, module: Handle, name: *const c_char) {
        // SAFETY: the client gives a C string.
        put(kernel, driver.find_kernel(module, &unsafe { c_text(name) }?)?)
    }

    fn cuModuleGetGlobal_v2(
        driver, address: Option<&mut u64>, bytes: Option<&mut usize>, module: Handle, name: *const c_char,
    ) {
        // SAFETY: the client gives a C string.
        let name = unsafe { c_text(name) }?;
        let found = driver.module(module)?.program.globals.get(&*name).ok_or(Status::NOT_FOUND)?;
        offer(address, found.0);
        offer(bytes, found.1);
        Ok(())
    }

    fn cuFuncGetAttribute(driver, value: Option<&mut i32>, attribute: u32, kernel: Handle) {
        let capability = driver.config.capability;
        let kernel = driver.kernel(kernel)?;
        let function = kernel.function();
        // In the order of `CUfunction_attribute`.
        put(value, match attribute {
            0 => kernel.max_threads() as i32,
            1 => function.static_shared_bytes as i32,
            3 => function.frame_bytes as i32,
            4 => REGISTERS_PER_THREAD,
            5 => kernel.target() as i32,
            6 => capability as i32,
            MAX_DYNAMIC_SHARED => kernel.max_dynamic_shared_bytes as i32,
            CARVEOUT => kernel.carveout,
            11..=13 => function.bounds.cluster.map_or(0, |extents| extents[attribute as usize - 11] as i32),
            2 | 7 | 10 | 14 | 15 => 0,
            _ => return Err(Status::INVALID_VALUE),
        })
    }

    fn cuFuncSetAttribute(driver, kernel: Handle, attribute: u32, value: i32) {
        let most = Card::new(&driver.config).max_shared_bytes();
        let kernel = driver.kernel(kernel)?;
        match attribute {
            MAX_DYNAMIC_SHARED if value >= 0 => {
                require(value as usize + kernel.function().static_shared_bytes <= most)?;
                kernel.max_dynamic_shared_bytes = value as usize;
            }
            CARVEOUT if (-1..=100).contains(&value) => kernel.carveout = value,
            _ => return Err(Status::INVALID_VALUE),
        }
        Ok(())
    }

    fn cuFuncSetCacheConfig(driver, kernel: Handle, config: u32) {
        driver.kernel(kernel).and(require(config <= 3))
    }

    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
        driver, blocks: Option<&mut i32>, kernel: Handle, threads: i32, shared_bytes: usize,
    ) {
        put(blocks, occupancy(driver, kernel, threads, shared_bytes)?)
    }

    fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        driver, blocks: Option<&mut i32>, kernel: Handle, threads: i32, shared_bytes: usize, _flags: u32,
    ) {
        put(blocks, occupancy(driver, kernel, threads, shared_bytes)?)
    }

    fn cuOccupancyMaxPotentialBlockSize(
        driver, blocks: Option<&mut i32>, threads: Option<&mut i32>, kernel: Handle,
        shared_for: SharedForBlock, shared_bytes: usize, limit: i32,
    ) {
        let best = best_block(driver, kernel, shared_for, shared_bytes, limit)?;
        put(blocks, best.0).and(put(threads, best.1))
    }

    fn cuOccupancyMaxPotentialBlockSizeWithFlags(
        driver, blocks: Option<&mut i32>, threads: Option<&mut i32>, kernel: Handle,
        shared_for: SharedForBlock, shared_bytes: usize, limit: i32, _flags: u32,
    ) {
        let best = best_block(driver, kernel, shared_for, shared_bytes, limit)?;
        put(blocks, best.0).and(put(threads, best.1))
    }

    fn cuOccupancyAvailableDynamicSMemPerBlock(
        driver, bytes: Option<&mut usize>, kernel: Handle, blocks: i32, threads: i32,
    ) {
        require((1..=occupancy(driver, kernel, threads, 0)?).contains(&blocks))?;
        let each = Card::new(&driver.config).shared_each(blocks as usize);
        let kernel = driver.kernel(kernel)?;
        put(bytes, (each - kernel.function().static_shared_bytes).min(kernel.max_dynamic_shared_bytes))
    }

    fn cuLaunchKernel(
        driver, kernel: Handle, grid_x: u32, grid_y: u32, grid_z: u32, x: u32, y: u32, z: u32,
        shared_bytes: u32, stream: Handle, arguments: *const *const c_void, extra: *const usize,
    ) {
        let (grid, dynamic_shared_bytes) = ([grid_x, grid_y, grid_z], shared_bytes as usize);
        let shape = Shape { grid, block: [x, y, z], dynamic_shared_bytes, stream, cooperative: false };
        // SAFETY: the client gives the kernel's arguments in one of the two ways.
        let parameters = unsafe { parameters(driver.kernel(kernel)?.function(), arguments, extra) }?;
        driver.launch(kernel, shape, parameters)
    }

    fn cuLaunchCooperativeKernel(
        driver, kernel: Handle, grid_x: u32, grid_y: u32, grid_z: u32, x: u32, y: u32, z: u32,
        shared_bytes: u32, stream: Handle, arguments: *const *const c_void,
    ) {
        let (grid, dynamic_shared_bytes) = ([grid_x, grid_y, grid_z], shared_bytes as usize);
        let shape = Shape { grid, block: [x, y, z], dynamic_shared_bytes, stream, cooperative: true };
        // SAFETY: the client gives a pointer to each of the kernel's arguments.
        let parameters = unsafe { gather(driver.kernel(kernel)?.function(), arguments) }?;
        driver.launch(kernel, shape, parameters)
    }
}

/// # Safety
/// `image` must be null, or have a zero byte after it, as PTX text and the binary headers do.
unsafe fn load(
    driver: &mut Driver,
    module: Option<&mut Handle>,
    image: *const c_char,
) -> Result<()> {
    require(module.is_some() && !image.is_null())?;
    // SAFETY: as the caller has promised.
    put(module, driver.load(unsafe { CStr::from_ptr(image) }.to_bytes())?)
}

fn occupancy(
    driver: &mut Driver,
    kernel: Handle,
    threads: i32,
    shared_bytes: usize,
) -> Result<i32> {
    require(threads > 0)?;
    let card = Card::new(&driver.config);
    Ok(driver.kernel(kernel)?.occupancy(&card, threads as u32, shared_bytes) as i32)
}

/// The grid and the block size that keep the most threads resident.
fn best_block(
    driver: &mut Driver,
    kernel: Handle,
    shared_for: SharedForBlock,
    shared_bytes: usize,
    limit: i32,
) -> Result<(i32, i32)> {
    require(limit >= 0)?;
    let most = (driver.kernel(kernel)?.max_threads() as i32).min(if limit == 0 {
        i32::MAX
    } else {
        limit
    });
    let mut best = (0, 0);
    for threads in (32..most + 32).step_by(32).map(|threads| threads.min(most)) {
        let blocks =
            occupancy(driver, kernel, threads, shared_for.map_or(shared_bytes, |f| f(threads)))?;
        if blocks > 0 && blocks * threads >= best.0 * best.1 {
            best = (blocks, threads);
        }
    }
    Ok((best.0 * driver.config.multiprocessors as i32, best.1))
}

/// # Safety
/// `arguments` must be as for `gather`, and `extra` null or a list of launch options that ends in 0.
unsafe fn parameters(
    kernel: &Function,
    arguments: *const *const c_void,
    mut extra: *const usize,
) -> Result<Vec<u8>> {
    if extra.is_null() {
        // SAFETY: as the caller has promised.
        return unsafe { gather(kernel, arguments) };
    }
    require(arguments.is_null())?;
    let (mut buffer, mut bytes) = (std::ptr::null::<u8>(), 0);
    // SAFETY: each option is followed by its value, and the buffer has the size that is given for it.
    unsafe {
        while *extra != 0 {
            match (*extra, *extra.add(1)) {
                (BUFFER_POINTER, address) => buffer = address as *const u8,
                (BUFFER_SIZE, address @ 1..) => bytes = *(address as *const usize),
                _ => return Err(Status::INVALID_VALUE),
            }
            extra = extra.add(2);
        }
        match bytes.cmp(&kernel.parameter_bytes()) {
            std::cmp::Ordering::Greater => Err(Status::LAUNCH_OUT_OF_RESOURCES),
            std::cmp::Ordering::Equal if bytes == 0 => Ok(Vec::new()),
            std::cmp::Ordering::Equal if !buffer.is_null() => {
                Ok(std::slice::from_raw_parts(buffer, bytes).to_vec())
            }
            _ => Err(Status::INVALID_VALUE),
        }
    }
}

/// # Safety
/// `arguments` must be null, or point at a pointer to each of the kernel's arguments.
unsafe fn gather(kernel: &Function, arguments: *const *const c_void) -> Result<Vec<u8>> {
    require(kernel.parameters.is_empty() || !arguments.is_null())?;
    let mut block = vec![0u8; kernel.parameter_bytes()];
    for (index, slot) in kernel.parameters.iter().enumerate() {
        // SAFETY: there is a pointer for each parameter, to a value of its size, and the slot lies in the block.
        unsafe {
            let argument = *arguments.add(index);
            require(!argument.is_null())?;
            argument.copy_to(block[slot.offset..].as_mut_ptr().cast(), slot.bytes);
        }
    }
    Ok(block)
}

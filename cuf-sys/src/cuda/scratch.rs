//! Device memory that a stream keeps, so that reductions and staged copies need not allocate each time.

use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use super::status::{self, File};
use super::stream::Stream;
use crate::memory::{Memory, Purpose, Space, pointer_to};
use crate::queue::Queue;
use crate::{Result, lock};

const LEAST_BYTES: usize = 4 << 10;
/// A larger stage is freed after its copy, which takes far longer than allocating does.
const MOST_STAGE_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(crate) struct Scratch {
    /// What `cuf_cuda_scratch` gives.
    kernels: Mutex<Option<Block>>,
    stage: Mutex<Option<Block>>,
}

struct Block {
    memory: Memory,
    bytes: usize,
}

impl Block {
    fn new(queue: &Queue, bytes: usize) -> Result<Block> {
        let bytes = if bytes > MOST_STAGE_BYTES {
            bytes
        } else {
            bytes.max(LEAST_BYTES).next_power_of_two()
        };
        let memory = Memory::new(queue.device, Space::Device, bytes)?;
        memory.declare(Purpose::Fortran);
        Ok(Block { memory, bytes })
    }
}

/// Gives `work` the address of `bytes` of device memory, and then waits for the queue.
pub(super) fn staged(
    queue: &Queue,
    bytes: usize,
    work: impl FnOnce(u64) -> Result<()>,
) -> Result<()> {
    let kept = lock(&queue.scratch.stage).take().filter(|block| block.bytes >= bytes);
    let block = kept.map_or_else(|| Block::new(queue, bytes), Ok)?;
    let outcome = work(block.memory.address()).and(queue.wait());
    if block.bytes <= MOST_STAGE_BYTES {
        *lock(&queue.scratch.stage) = Some(block);
    }
    outcome
}

fn for_kernels(queue: &Arc<Queue>, bytes: usize) -> Result<u64> {
    let mut kept = lock(&queue.scratch.kernels);
    if let Some(block) = kept.as_ref().filter(|block| block.bytes >= bytes) {
        return Ok(block.memory.address());
    }
    queue.wait()?;
    let block = kept.insert(Block::new(queue, bytes)?);
    // SAFETY: the block has that many bytes, and is freed only once the queue has been waited for.
    queue.submit(&[], |_| unsafe { queue.zero(block.memory.address(), block.bytes) })?;
    Ok(block.memory.address())
}

#[unsafe(no_mangle)]
extern "C" fn cuf_cuda_scratch(bytes: i64, stream: i64, file: File, line: u32) -> *mut c_void {
    let address =
        Stream::find(stream).and_then(|stream| for_kernels(stream.start()?, bytes as usize));
    pointer_to(status::or_raise(address, file, line).unwrap_or(0))
}

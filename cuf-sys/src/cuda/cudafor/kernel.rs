//! Routines that describe and tune kernels.

use crate::cuda::card::Card;
use crate::cuda::launch::{self, Procedure};
use crate::cuda::status::{Code, narrow};

/// The `CUfunction_attribute` for each `integer(8)` of `cudaFuncAttributes`, and each `integer(4)`.
const WIDE: [i32; 3] = [STATIC_SHARED, 2, 3];
const NARROW: [i32; 7] = [MAX_THREADS, 4, 5, 6, 7, MAX_DYNAMIC_SHARED, CARVEOUT];
const MAX_THREADS: i32 = 0;
const STATIC_SHARED: i32 = 1;
const MAX_DYNAMIC_SHARED: i32 = 8;
const CARVEOUT: i32 = 9;

/// `cudaFuncAttributes`.
#[repr(C)]
struct Attributes {
    wide: [i64; WIDE.len()],
    narrow: [i32; NARROW.len()],
}

routines! {
    fn cuf_cudafuncgetattributes(attributes: &mut Attributes, procedure: Procedure) {
        let (kernel, card) = (procedure.kernel()?, Card::current()?);
        let entries = launch::entries(kernel, card)?;
        let attribute = |which| match (which, entries) {
            // A launch opts in to all the shared memory that it needs.
            (MAX_DYNAMIC_SHARED, _) => Ok((card.device.max_shared_bytes() - kernel.static_shared) as i32),
            (_, Some((gpu, entries))) => entries.attribute(gpu, which),
            (MAX_THREADS, None) => Ok(kernel.max_threads as i32),
            (STATIC_SHARED, None) => Ok(kernel.static_shared as i32),
            (_, None) => Ok(0),
        };
        for (value, which) in attributes.wide.iter_mut().zip(WIDE) {
            *value = attribute(which)?.into();
        }
        for (value, which) in attributes.narrow.iter_mut().zip(NARROW) {
            *value = attribute(which)?;
        }
        Ok(())
    }

    fn cuf_cudafuncsetattribute(procedure: Procedure, which: i64, value: i64) {
        let (kernel, card) = (procedure.kernel()?, Card::current()?);
        let room = i64::from(card.device.max_shared_bytes()) - i64::from(kernel.static_shared);
        match narrow(which)? {
            MAX_DYNAMIC_SHARED => Code::InvalidValue.unless((0..=room).contains(&value)),
            CARVEOUT if (-1..=100).contains(&value) => launch::entries(kernel, card)?
                .map_or(Ok(()), |(gpu, entries)| entries.set_carveout(gpu, value as i32)),
            _ => Err(Code::InvalidValue.error()),
        }
    }

    fn cuf_cudafuncsetcacheconfig(procedure: Procedure, config: i64) {
        Code::InvalidValue.unless((0..=3).contains(&config))?;
        let entries = launch::entries(procedure.kernel()?, Card::current()?)?;
        entries.map_or(Ok(()), |(gpu, entries)| entries.set_cache_config(gpu, config as u32))
    }

    fn cuf_cudaoccupancymaxactiveblockspermultiprocessor(
        blocks: &mut i32, procedure: Procedure, threads: i64, shared_bytes: i64,
    ) {
        *blocks = launch::occupancy(procedure.kernel()?, Card::current()?, threads, shared_bytes)?;
        Ok(())
    }
}

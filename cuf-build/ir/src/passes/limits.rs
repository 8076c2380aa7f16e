//! Refuses a linked kernel that a GPU could not run, or that needs what we do not support.

use super::link::Linker;
use crate::*;

/// Limits of every GPU, in bytes. The CPU keeps to them too, so that what runs on one runs on both.
const MAX_STATIC_SHARED: u64 = 48 << 10;
const MAX_CONSTANT: u64 = 64 << 10;
const MAX_LOCALS: u64 = 512 << 10;
const MAX_PARAMS: u64 = 32764;
pub(super) const MAX_SMALL_PARAMS: u64 = 4096;
/// In blocks.
const MAX_CLUSTER: u64 = 8;

impl Linker {
    pub fn check_kernel(&mut self, kernel: &Kernel, callee_locals: u64) {
        let Header { name, loc, .. } = kernel.header();
        let locals = kernel.general.slot_bytes().saturating_add(callee_locals);
        for (bytes, limit, what, help) in [
            (
                if kernel.abi.is_twin { 0 } else { kernel.static_shared(&self.globals) },
                MAX_STATIC_SHARED,
                "static shared memory",
                "declare the largest array with `(*)`, and give its size at the launch",
            ),
            (
                locals,
                MAX_LOCALS,
                "local variables in each thread",
                "pass the largest as a device array",
            ),
            (
                kernel.packed_params().1,
                MAX_PARAMS,
                "parameters",
                "pass the largest `value` argument by reference",
            ),
        ] {
            if bytes > limit {
                self.error(
                    *loc,
                    format!(
                        "kernel `{name}` has {bytes} bytes of {what}, but a GPU allows {limit}"
                    ),
                    help,
                );
            }
        }
        for (param, argument) in &kernel.abi.descriptors {
            if kernel.effects.written_params.contains(param) {
                self.error(
                    *loc,
                    format!("not supported yet: kernel `{name}` may change the allocation or target of its argument `{argument}`"),
                    "where it is passed on, make the dummy an assumed-shape array, or assign to it as a section",
                );
            }
        }
        for symbol in &kernel.effects.written_globals {
            let global = &self.globals[symbol];
            if matches!(global.space, Space::Constant | Space::Table) {
                self.error(
                    *loc,
                    format!("kernel `{name}` passes the constant `{}` to a procedure that writes it", global.name),
                    "pass a copy; declaring that procedure's argument `intent(in)` will show the write. \
                     In a kernel, where a module's allocatable or pointer lies is constant too",
                );
            }
        }
    }

    pub fn check_grid_barrier(&mut self, kernel: &Kernel) {
        let func = &kernel.general;
        let is_barrier = |&arg: &Value| func[arg].op == Op::Special(Special::GridBarrier);
        let wait = func.code().find(|inst| inst.args.iter().any(is_barrier));
        if let Some(wait) = wait.filter(|_| !kernel.abi.cooperative) {
            let name = &func.header.name;
            self.error(
                wait.loc,
                format!("kernel `{name}` waits for its whole grid, whose blocks may not all have started"),
                &format!("give `{name}` `attributes(grid_global)`"),
            );
        }
    }

    pub fn check_cluster<'f>(
        &mut self,
        kernel: &'f Kernel,
        callees: impl Iterator<Item = &'f Function>,
    ) {
        let Header { name, loc, .. } = kernel.header();
        let needs_cluster = |func: &Function| {
            let used = func.block_ids().flat_map(|block| func.uses(block));
            let mut ops = used.map(|value| &func[value].op).chain(func.code().map(|inst| &inst.op));
            ops.any(|op| {
                matches!(
                    op,
                    Op::Special(Special::ClusterDim(_)) | Op::Sync(Sync::Cluster) | Op::MapShared
                )
            })
        };
        let blocks =
            |extents: [u32; 3]| extents.map(u64::from).into_iter().fold(1, u64::saturating_mul);
        match kernel.abi.cluster.map(blocks) {
            Some(blocks) if blocks > MAX_CLUSTER => self.error(
                *loc,
                format!("kernel `{name}` has {blocks} blocks in a cluster, but a GPU allows {MAX_CLUSTER}"),
                "make `cluster_dims` smaller",
            ),
            None if callees.chain([&kernel.general]).any(needs_cluster) => self.error(
                *loc,
                format!("not supported yet: kernel `{name}` uses its cluster, but has no `cluster_dims`"),
                &format!("give `{name}` `cluster_dims(1, 1, 1)`, or a larger cluster"),
            ),
            _ => {}
        }
    }

    pub fn check_callee(&mut self, func: &Function) {
        if let Some(inst) = func.code().find(|inst| matches!(inst.op, Op::Sync(_))) {
            self.error(
                inst.loc,
                format!(
                    "not supported yet: a barrier or warp operation inside the recursion of `{}`",
                    func.header.name
                ),
                "write the recursion as a loop",
            );
        }
    }

    pub fn check_constant_bank(&mut self, image: &Image) {
        let mut bytes = 0;
        for (_, global) in image.variables() {
            (if global.space == Space::Constant { global.layout } else { Layout::of(Ty::Ptr) })
                .place(&mut bytes);
        }
        if bytes > MAX_CONSTANT {
            self.error(
                image.kernels[0].header().loc,
                format!("the kernels of this file use {bytes} bytes of constant memory, but a GPU allows {MAX_CONSTANT}"),
                "give the largest array the `device` attribute instead",
            );
        }
    }
}

//! Gives the values of the special registers.

use super::coordinates;
use super::frame::Register;
use super::warp::Step;
use crate::program::{Mask, Special, WARP};

impl Step<'_, '_> {
    pub fn special(&self, to: &Register, which: Special, active: Mask) {
        let launch = self.machine.launch;
        let cluster = launch.cluster().map(u64::from);
        let block = |axis: usize| coordinates(self.block.index, launch.grid)[axis];
        let multiprocessors = u64::from(self.machine.config.multiprocessors);
        let uniform = match which {
            Special::Thread(axis) => {
                // Counting on from lane 0 spares each lane two divisions.
                let mut thread = coordinates(self.warp.first.into(), launch.block);
                let values: [u64; WARP] = std::array::from_fn(|_| {
                    let value = thread[axis];
                    for (index, extent) in thread.iter_mut().zip(launch.block) {
                        *index += 1;
                        if *index < extent.into() {
                            break;
                        }
                        *index = 0;
                    }
                    value
                });
                return to.fill(active, |lane| values[lane]);
            }
            Special::Lane => return to.fill(active, |lane| lane as u64),
            Special::LaneMask(wanted) => {
                return to.fill(active, |lane| {
                    let parts: [u32; 3] = [(1 << lane) - 1, 1 << lane, !1 << lane];
                    parts
                        .into_iter()
                        .zip(wanted)
                        .map(|(part, on)| u64::from(part) * u64::from(on))
                        .sum()
                });
            }
            Special::BlockExtent(axis) => launch.block[axis].into(),
            Special::Block(axis) => block(axis),
            Special::GridExtent(axis) => launch.grid[axis].into(),
            Special::Cluster(axis) => block(axis) / cluster[axis],
            Special::Clusters(axis) => u64::from(launch.grid[axis]) / cluster[axis],
            Special::BlockInCluster(axis) => block(axis) % cluster[axis],
            Special::ClusterExtent(axis) => cluster[axis],
            Special::RankInCluster => {
                (0..3).rfold(0, |rank, axis| rank * cluster[axis] + block(axis) % cluster[axis])
            }
            Special::ClusterSize => cluster.iter().product(),
            Special::Warp => u64::from(self.warp.first) / WARP as u64,
            Special::ActiveMask => active.into(),
            Special::Multiprocessor => self.block.index % multiprocessors,
            Special::Multiprocessors => multiprocessors,
            Special::Clock { shift } => self.machine.clock >> shift,
            Special::DynamicSharedBytes => launch.dynamic_shared_bytes as u64,
            Special::TotalSharedBytes => {
                (launch.dynamic_shared_bytes + launch.function().static_shared_bytes) as u64
            }
            Special::Workspace { shift } => launch.workspace >> shift,
        };
        to.fill(active, |_| uniform);
    }
}

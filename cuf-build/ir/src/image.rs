//! Kernels linked with all that they reach: what a back end compiles into one module.

use std::collections::BTreeMap;
use std::sync::Arc;

use cuf_abi::{CUF_BLOCK_ALIGN, CufHeader};
use serde::{Deserialize, Serialize};

use crate::*;

/// Kernels that need the same of a GPU, with all that they reach. It has no `Alloca` or `StackTop`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Image {
    /// What `Loc::file` indexes.
    pub files: Vec<Arc<str>>,
    /// The globals that are used.
    pub globals: BTreeMap<Symbol, Global>,
    /// The functions that are still called, and what a call of each may do. None waits for other threads.
    pub functions: BTreeMap<Symbol, (Function, Effects)>,
    /// The kernels, in source order.
    pub kernels: Vec<Kernel>,
    /// What they need.
    pub needs: Needs,
}

/// What a kernel needs beyond the oldest supported GPU and driver.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Needs {
    /// Thread block clusters.
    pub clusters: bool,
    /// More than 4,096 bytes of parameters, which is all that older drivers promise.
    pub large_params: bool,
}

/// A kernel, in its versions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kernel {
    /// Takes any arguments that pass `check`.
    pub general: Function,
    /// For the CPU: assumes `KernelAbi::unit_strides`, if there are any.
    pub unit_stride: Option<Function>,
    /// For a GPU: assumes what the host has proved of the launch.
    pub proved: Option<Proved>,
    /// The checks that can be made before the launch, as one block.
    pub check: Function,
    /// What it may do, in any version.
    pub effects: Effects,
    /// Its parameters and limits.
    pub abi: KernelAbi,
}

/// A version of a kernel, and the test of whether a launch may run it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proved {
    /// After the kernel's own parameters it takes those that `proof` derives.
    pub kernel: Function,
    /// The body of a `CufProof`. After the kernel's parameters it takes the address for the derived ones.
    pub proof: Function,
    /// The parameters that are addresses of a known alignment, and that alignment.
    pub aligned: BTreeMap<u32, u32>,
}

impl KernelAbi {
    /// The offset of the `CufHeader` and then of each of these parameters, and the size of them all.
    pub fn pack(&self, params: &[Ty]) -> (Vec<u64>, u64) {
        let mut end = size_of::<CufHeader>() as u64;
        let layouts = params.iter().zip(&self.by_value);
        let offsets = layouts.map(|(&ty, copy)| copy.unwrap_or(Layout::of(ty)).place(&mut end));
        (std::iter::once(0).chain(offsets).collect(), end)
    }

    /// Computes whether these values of the parameters have `unit_strides`.
    pub fn has_unit_strides(&self, b: &mut Builder, params: &[Value]) -> Value {
        let mut all = b.flag(true);
        for &(stride, unit) in &self.unit_strides {
            let mut will_do = b.compare_const(Compare::Eq, params[stride as usize], unit);
            if let Some(&address) = self.optional_strides.get(&stride) {
                let is_absent = b.compare_const(Compare::Eq, params[address as usize], 0);
                will_do = b.binary(Binary::Or, will_do, is_absent);
            }
            all = b.binary(Binary::And, all, will_do);
        }
        all
    }
}

impl Kernel {
    /// Its name and parameters.
    pub fn header(&self) -> &Header {
        &self.general.header
    }

    /// The offset of the `CufHeader` and then of each parameter, and the size of them all.
    pub fn packed_params(&self) -> (Vec<u64>, u64) {
        self.abi.pack(&self.header().params)
    }

    /// The size of the static shared variables that it reaches.
    pub fn static_shared(&self, globals: &BTreeMap<Symbol, Global>) -> u64 {
        self.shared_offsets(globals).1
    }

    /// The offset of each static shared variable that it reaches, and the size of them all.
    pub fn shared_offsets(
        &self,
        globals: &BTreeMap<Symbol, Global>,
    ) -> (BTreeMap<Symbol, u64>, u64) {
        let mut shared: Vec<_> = self.effects.globals.iter().map(|s| (s, &globals[s])).collect();
        shared.retain(|(_, global)| global.space == Space::Shared);
        shared.sort_by_key(|(_, global)| std::cmp::Reverse(global.layout.align));
        let mut end = 0;
        let offsets = shared.into_iter().map(|(s, g)| (s.clone(), g.layout.place(&mut end)));
        (offsets.collect(), end)
    }

    /// Where its dynamic shared memory starts on the CPU.
    pub fn dynamic_shared_offset(&self, globals: &BTreeMap<Symbol, Global>) -> u64 {
        self.static_shared(globals).next_multiple_of(CUF_BLOCK_ALIGN.into())
    }
}

impl Image {
    /// What the CPU runs in a kernel's place.
    pub fn twin(&self, kernel: &Kernel) -> Option<&Kernel> {
        let symbol = crate::twin_of(&kernel.header().symbol);
        self.kernels.iter().find(|other| other.header().symbol == symbol)
    }

    /// The globals that the runtime owns, in the order of `CufBlock::variables`.
    pub fn variables(&self) -> impl Iterator<Item = (&Symbol, &Global)> {
        self.globals.iter().filter(|(_, g)| matches!(g.space, Space::Device | Space::Constant))
    }
}

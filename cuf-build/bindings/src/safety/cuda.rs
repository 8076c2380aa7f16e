//! What checks cover of the host side of CUDA Fortran: memory spaces, launches, loops and `cudafor`.
//!
//! A free waits for the device, and a transfer for host memory, so work that is still queued cannot
//! outlive its data. What is left to find is data on the wrong side, and threads that share a descriptor.

use cuf_sema::typed::*;

use super::walk::Walker;
use super::{Facts, Root};

/// The routines of `cudafor` that take only numbers, or handles that the runtime looks up.
const CHECKED: &[&str] = &[
    "cudadevicecanaccesspeer",
    "cudadevicegetattribute",
    "cudadevicegetlimit",
    "cudadevicegetstreampriorityrange",
    "cudadevicesetcacheconfig",
    "cudadevicesetlimit",
    "cudadevicesetsharedmemconfig",
    "cudadevicesynchronize",
    "cudadrivergetversion",
    "cudaeventcreate",
    "cudaeventcreatewithflags",
    "cudaeventdestroy",
    "cudaeventelapsedtime",
    "cudaeventquery",
    "cudaeventrecord",
    "cudaeventsynchronize",
    "cudaforgetdefaultstream",
    "cudaforsetdefaultstream",
    "cudagetdevice",
    "cudagetdevicecount",
    "cudagetdeviceproperties",
    "cudageterrorstring",
    "cudagetlasterror",
    "cudamemgetinfo",
    "cudapeekatlasterror",
    "cudaruntimegetversion",
    "cudastreamcreate",
    "cudastreamcreatewithflags",
    "cudastreamcreatewithpriority",
    "cudastreamquery",
    "cudastreamsynchronize",
    "cudastreamwaitevent",
];

impl Facts {
    /// Notes that host code names data in some memory.
    pub(super) fn uses(&mut self, memory: Memory) {
        self.uses_device |= memory != Memory::Host;
        self.uses_managed |= matches!(memory, Memory::Managed | Memory::Unified);
    }
}

impl Walker<'_> {
    pub(super) fn launch(&mut self, launch: &Launch) {
        let Launch { call, grid, block, shared_bytes, stream } = launch;
        self.node.facts.uses_device = true;
        self.reads([*grid, Some(*block), *shared_bytes, *stream].into_iter().flatten());
        for (dummy, arg) in call.callee.dummies.iter().zip(&call.args) {
            // Such a variable is copied for the kernel.
            let is_lent = has_device_parts(&dummy.ty, &|name| &self.declarations.types[name]);
            if let Some(arg) = arg.filter(|_| dummy.passing != Passing::Value && !is_lent) {
                self.give_to_device(arg);
            }
        }
        self.call(call);
    }

    pub(super) fn kernel_loop(&mut self, kernel: &KernelLoop) {
        self.node.facts.uses_device = true;
        kernel.counters.iter().for_each(|counter| self.counter(counter));
        self.reads(kernel.grid.into_iter().chain(kernel.block).chain([kernel.stream]).flatten());
        self.reads(kernel.captures.iter().map(|capture| capture.selector));
        for capture in kernel.captures.iter().filter(|capture| !capture.by_value) {
            self.give_to_device(capture.selector);
        }
        self.outputs(kernel.reductions.iter().map(|reduction| reduction.target));
        (self.on_device, self.in_loop) = (true, true);
        self.scope(&kernel.body);
        (self.on_device, self.in_loop) = (false, false);
    }

    pub(super) fn give_to_device(&mut self, data: ExprId) {
        if self.root(data).is_some_and(|root| self.is_only_assumed_managed(&root)) {
            self.risk(
                "gives a device an argument that has no attribute, and may be in host memory",
            );
        }
    }

    /// Whether it is a dummy that takes host memory, though the options have it count as managed.
    pub(super) fn is_only_assumed_managed(&self, root: &Root) -> bool {
        self.declared(root)
            .is_some_and(|(dummy, var)| dummy.memory == Memory::Host && var.memory != Memory::Host)
    }

    /// Where an expression of host code lies, as far as that is sure.
    pub(super) fn memory(&self, id: ExprId) -> Memory {
        let Declarations { types, globals, .. } = self.declarations;
        let component = |ty: &Name, index: usize| types[ty].components[index].own_memory();
        match self.root(id) {
            Some(root) if self.is_only_assumed_managed(&root) => Memory::Host,
            _ => self.procedure.body.memory(id, globals, &component),
        }
    }

    /// Whether an actual is where a host procedure takes it to be, as without `ignore_tkr`.
    pub(super) fn is_within_reach(&self, arg: ExprId, dummy: &Dummy, callee: &Signature) -> bool {
        let wanted = if callee.target == Target::HostDevice { Memory::Host } else { dummy.memory };
        match (self.memory(arg), wanted) {
            _ if dummy.passing == Passing::Value || matches!(self.at(arg).kind, ExprKind::Null) => {
                true
            }
            // The callee may move other memory into it.
            (given, wanted) if matches!(dummy.passing, Passing::Deferred(_)) => given == wanted,
            (Memory::Managed | Memory::Unified, _) => true,
            (given, Memory::Host | Memory::Pinned) => !given.is_device(),
            (given, wanted) => given.is_device() && wanted.is_device(),
        }
    }

    /// What a routine of `cudafor` does that checks cannot cover.
    pub(super) fn cuda_routine(&mut self, name: &str, args: &[Option<ExprId>]) -> Option<String> {
        self.node.facts.uses_device = true;
        let (arrays, waits) = match name {
            _ if CHECKED.contains(&name) => return None,
            "cudamemcpy" | "cudamemcpy2d" | "cudamemcpyasync" | "cudamemcpy2dasync" => {
                (if name.contains("2d") { &[0, 2][..] } else { &[0, 1] }, !name.ends_with("async"))
            }
            "cudamemset" | "cudamemsetasync" => (&[0][..], name == "cudamemset"),
            _ => return Some(format!("calls CUDA's `{name}`")),
        };
        let mut arrays = arrays.iter().filter_map(|&at| args[at]);
        // A `pinned` dummy takes any host memory.
        let may_be_pageable = |array| {
            let declared = self.root(array).and_then(|root| self.declared(&root));
            self.memory(array) == Memory::Host
                || declared
                    .is_some_and(|(it, var)| it.memory == Memory::Pinned && var.deferred.is_none())
        };
        let why = arrays.find_map(|array| match () {
            _ if !self.has_known_size(array) => Some("an address whose size it cannot check"),
            _ if !waits && may_be_pageable(array) => {
                Some("host memory, which may not outlast the copy")
            }
            _ => None,
        })?;
        Some(format!("gives CUDA's `{name}` {why}"))
    }

    /// Whether it is an array of numbers, and not of assumed size.
    fn has_known_size(&self, id: ExprId) -> bool {
        let Expr { kind, ty, shape, .. } = self.at(id);
        let is_sequence =
            |(dummy, _): (&Dummy, _)| matches!(dummy.passing, Passing::Sequence { .. });
        let is_assumed =
            |(_, var): (_, &Variable)| var.dims.last().is_some_and(|it| it.upper.is_none());
        let whole = self.root(id).filter(|_| matches!(kind, ExprKind::Var(_)));
        let declared = whole.and_then(|root| self.declared(&root));
        matches!(ty, Type::Integer(_) | Type::Real(_) | Type::Complex(_) | Type::Logical(_))
            && !shape.is_empty()
            && !declared.is_some_and(|it| is_sequence(it) && is_assumed(it))
    }
}

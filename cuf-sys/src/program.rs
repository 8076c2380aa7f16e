//! What a device keeps for each kernel, module and module variable. Each is made on first use, and
//! lasts as long as the process.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::gpu::{Entries, GpuModule};
use crate::image::{Kernel, Module, Variable, VariableKind};
use crate::memory::address_of;
use crate::queue::Queue;
use crate::variable::Instance;
use crate::{Result, lock};

pub(crate) struct Programs {
    kernels: Cache<Program>,
    modules: Cache<GpuModule>,
    variables: Cache<Instance>,
}

/// A kernel that is ready to run on one device.
pub(crate) struct Program {
    /// The variables that it uses and whether it writes each, in the order in which to lock them.
    pub variables: Vec<(&'static Instance, bool)>,
    /// For each variable of its module, its address. For a GPU, that of the host variable that it is a copy of, if any.
    pub addresses: Vec<usize>,
    /// Its code, on a GPU.
    pub entries: Option<Entries>,
}

/// Values keyed by the address of a static table.
struct Cache<T: 'static> {
    made: Mutex<BTreeMap<u64, &'static T>>,
    /// Held while making one, which may be slow, so that looking up others does not wait.
    making: Mutex<()>,
}

/// The `managed` variables of all GPUs, which share one instance of each.
static MANAGED: Cache<Instance> = Cache::new();

impl Programs {
    pub(crate) const fn new() -> Self {
        Self { kernels: Cache::new(), modules: Cache::new(), variables: Cache::new() }
    }

    /// Variables last for ever, and must not keep the streams that used them.
    pub(crate) fn release_streams(&self) {
        lock(&self.variables.made).values().for_each(|one| one.buffer.forget_settled());
        lock(&MANAGED.made).values().for_each(|one| one.buffer.forget_settled());
    }

    /// Gives each of this device's own variables its initial value again.
    pub(crate) fn reinitialize(&self, queue: &Arc<Queue>) -> Result<()> {
        let instances: Vec<_> = lock(&self.variables.made).values().copied().collect();
        instances.into_iter().try_for_each(|instance| instance.initialize(queue))
    }
}

impl Program {
    pub(crate) fn of(kernel: &'static Kernel, queue: &Arc<Queue>) -> Result<&'static Self> {
        queue.device.programs().kernels.get(kernel, || Self::new(kernel, queue))
    }

    fn new(kernel: &'static Kernel, queue: &Arc<Queue>) -> Result<Self> {
        let module = kernel.module;
        let all = module.variables.iter().map(|variable| instance(variable, queue));
        let all = all.collect::<Result<Vec<_>>>()?;
        let mut used = BTreeMap::new();
        for (indices, writes) in [(&*kernel.reads, false), (&*kernel.writes, true)] {
            for instance in indices.iter().map(|&index| all[index as usize]) {
                used.insert(address_of(instance), (instance, writes));
            }
        }
        let entries = match queue.device.as_gpu() {
            Some(gpu) => {
                let load = || queue.device.with_room(|| GpuModule::load(gpu, module, &all, queue));
                let loaded = queue.device.programs().modules.get::<Module>(module, load)?;
                Some(Entries::find(loaded, kernel)?)
            }
            None => None,
        };
        let address = |one: &&Instance| match entries {
            Some(_) => one.variable.host.map_or(0, |host| host.as_ptr().expose_provenance()),
            None => one.buffer.memory.address() as usize,
        };
        let addresses = all.iter().map(address).collect();
        Ok(Self { variables: used.into_values().collect(), addresses, entries })
    }
}

/// The one instance of `variable` on the queue's device.
pub(crate) fn instance(
    variable: &'static Variable,
    queue: &Arc<Queue>,
) -> Result<&'static Instance> {
    let shared = variable.kind == VariableKind::Managed && queue.gpu.is_some();
    let cache = if shared { &MANAGED } else { &queue.device.programs().variables };
    cache.get(variable, || Instance::new(variable, queue))
}

/// Whether any GPU has used a `managed` variable.
pub(crate) fn has_managed() -> bool {
    !lock(&MANAGED.made).is_empty()
}

impl<T> Cache<T> {
    const fn new() -> Self {
        Self { made: Mutex::new(BTreeMap::new()), making: Mutex::new(()) }
    }

    fn get<K>(&self, key: &'static K, make: impl FnOnce() -> Result<T>) -> Result<&'static T> {
        let key = address_of(key);
        let find = || lock(&self.made).get(&key).copied();
        if let Some(value) = find() {
            return Ok(value);
        }
        let _making = lock(&self.making);
        if let Some(value) = find() {
            return Ok(value);
        }
        let value = Box::leak(Box::new(make()?));
        lock(&self.made).insert(key, value);
        Ok(value)
    }
}

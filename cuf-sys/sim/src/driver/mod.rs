//! The driver's state: contexts and what lives in them. All of it is behind one lock.

pub mod card;
pub mod copy;
pub mod module;
pub mod queue;

use std::collections::{BTreeMap, HashMap};

use crate::config::{Config, Injection};
use crate::memory::{Kind, Memory, Owner};
use crate::profile::Profile;
use crate::status::{Report, Result, Status, announce};
use module::{Kernel, Module};
use queue::{Event, Stream};

/// A context, stream, event, module, function or pool. No number is used twice.
pub type Handle = usize;

pub const STACK_LIMIT: usize = 0;
pub const HEAP_LIMIT: usize = 2;
/// By `CUlimit`.
const DEFAULT_LIMITS: [usize; 7] = [1024, 1 << 20, 8 << 20, 2, 2048, 64, 0];

pub struct Driver {
    pub config: Config,
    pub initialized: bool,
    pub memory: Memory,
    pub contexts: HashMap<Handle, Context>,
    /// By card.
    pub primaries: Vec<Primary>,
    pub streams: BTreeMap<Handle, Stream>,
    pub events: HashMap<Handle, Event>,
    pub modules: HashMap<Handle, Module>,
    pub kernels: HashMap<Handle, Kernel>,
    pub threads: HashMap<u64, Thread>,
    /// The host thread that is making the current call.
    pub caller: u64,
    queued_launches: usize,
    profile: Profile,
    /// Allocations that were still live when their context ended.
    leaked: Vec<String>,
    last_handle: Handle,
}

pub struct Primary {
    pub context: Handle,
    pub references: usize,
    pub flags: u32,
    pub pool: Handle,
    /// By `CUmemPool_attribute`, for those that are only remembered.
    pub pool_settings: [u64; 5],
}

pub struct Context {
    pub device: usize,
    pub flags: u32,
    pub legacy_stream: Handle,
    pub limits: [usize; 7],
    pub cache_config: u32,
    /// The other cards that its kernels may reach, one bit each.
    pub peers: u32,
    pub sticky: Option<Report>,
    /// Each host thread's own default stream.
    thread_streams: HashMap<u64, Handle>,
}

/// What belongs to one host thread.
#[derive(Default)]
pub struct Thread {
    /// The current context is the last.
    pub contexts: Vec<Handle>,
    pub calls: BTreeMap<&'static str, u64>,
    pub injections: Vec<Injection>,
    /// The report behind its last call that failed, if that had one.
    pub last_report: Option<String>,
}

impl Driver {
    pub fn new(config: Config) -> Driver {
        let mut driver = Driver {
            memory: Memory::new(config.memory_bytes, config.concurrent_managed),
            config,
            initialized: false,
            contexts: HashMap::new(),
            primaries: Vec::new(),
            streams: BTreeMap::new(),
            events: HashMap::new(),
            modules: HashMap::new(),
            kernels: HashMap::new(),
            threads: HashMap::new(),
            caller: 0,
            queued_launches: 0,
            profile: Profile::default(),
            leaked: Vec::new(),
            last_handle: 0x1000,
        };
        for _ in 0..driver.config.cards {
            let (context, pool) = (driver.new_handle(), driver.new_handle());
            driver.primaries.push(Primary {
                context,
                references: 0,
                flags: 0,
                pool,
                pool_settings: [0, 1, 1, 1, 0],
            });
        }
        driver
    }

    pub fn new_handle(&mut self) -> Handle {
        self.last_handle += 16;
        self.last_handle
    }

    pub fn thread(&mut self) -> &mut Thread {
        self.threads.entry(self.caller).or_default()
    }

    /// Counts a call, and fails it if that was asked for.
    pub fn admit(&mut self, call: &'static str) -> Result<()> {
        let thread = self.threads.entry(self.caller).or_default();
        *thread.calls.entry(call).or_default() += 1;
        let mut outcome = Ok(());
        for injection in thread.injections.iter_mut().chain(&mut self.config.injections) {
            if injection.strikes(call) {
                outcome = Err(injection.status);
            }
        }
        outcome
    }

    /// Brings the host's view of managed memory up to date, at the end of each call.
    pub fn settle(&mut self) {
        self.memory.close_managed(self.queued_launches > 0);
    }

    /// Says on stderr why this call fails.
    pub fn refuse(&mut self, status: Status, text: String) -> Status {
        let report = Report { status, text };
        report.publish();
        self.deliver(report)
    }

    /// Makes `report` the reason for which this thread's call fails.
    fn deliver(&mut self, report: Report) -> Status {
        self.thread().last_report = Some(report.text);
        report.status
    }

    pub fn card(&self, ordinal: i32) -> Result<usize> {
        usize::try_from(ordinal)
            .ok()
            .filter(|&card| card < self.config.cards)
            .ok_or(Status::INVALID_DEVICE)
    }

    /// This thread's current context, even if it is broken or destroyed.
    pub fn bound(&mut self) -> Result<Handle> {
        self.thread().contexts.last().copied().ok_or(Status::INVALID_CONTEXT)
    }

    /// This thread's current context, if it can still work.
    pub fn current(&mut self) -> Result<Handle> {
        let context = self.bound()?;
        self.usable(context).map(|_| context)
    }

    pub fn context(&mut self) -> Result<&mut Context> {
        let context = self.bound()?;
        self.usable(context)
    }

    pub fn usable(&mut self, context: Handle) -> Result<&mut Context> {
        if let Some(report) = self.contexts.get(&context).and_then(|found| found.sticky.clone()) {
            return Err(self.deliver(report));
        }
        self.contexts.get_mut(&context).ok_or(Status::CONTEXT_IS_DESTROYED)
    }

    pub fn is_primary(&self, context: Handle) -> bool {
        self.primaries.iter().any(|primary| primary.context == context)
    }

    pub fn owner(&mut self, context: Handle) -> Result<Owner> {
        Ok(Owner { context, device: self.usable(context)?.device, thread: self.caller })
    }

    pub fn start_context(&mut self, context: Handle, device: usize, flags: u32) {
        let legacy_stream = self.create_stream(context, 0, 0);
        let fresh = Context {
            device,
            flags,
            legacy_stream,
            limits: DEFAULT_LIMITS,
            cache_config: 0,
            peers: 0,
            sticky: None,
            thread_streams: HashMap::new(),
        };
        self.contexts.insert(context, fresh);
    }

    /// Destroys all that a context owns. What a reset frees was meant to go, and is no leak.
    pub fn end_context(&mut self, context: Handle, is_reset: bool) {
        self.finish_context(context);
        let Some(ended) = self.contexts.remove(&context) else { return };
        self.streams.retain(|_, stream| stream.context != context);
        self.events.retain(|_, event| event.context != context);
        self.modules.retain(|_, module| module.context != context);
        self.kernels.retain(|_, kernel| self.modules.contains_key(&kernel.module));
        let owned =
            self.memory.live().filter(|a| a.owner.context == context && a.kind != Kind::Pooled);
        let owned: Vec<_> = owned.collect();
        if !is_reset && ended.sticky.is_none() {
            self.leaked.extend(owned.iter().filter(|a| a.is_forgotten()).map(|a| a.describe()));
        }
        let addresses: Vec<_> = owned.iter().map(|allocation| allocation.address).collect();
        addresses.into_iter().for_each(|address| self.memory.free(address));
    }

    pub fn allocate(&mut self, context: Handle, kind: Kind, bytes: usize) -> Result<u64> {
        let owner = self.owner(context)?;
        if bytes > self.memory.available(owner.device) && self.memory.live().any(|a| a.released) {
            // A card would have got to those frees by now.
            self.finish_context(context);
        }
        let made = self.memory.allocate(kind, bytes, owner).ok_or(Status::OUT_OF_MEMORY)?;
        made.attached_globally = true;
        Ok(made.address)
    }

    /// Writes the profile and warns of leaks.
    pub fn exit(&mut self) {
        if let Some(path) = &self.config.profile
            && let Err(error) = self.profile.append_to(path)
        {
            announce(&format!("error: cannot write the profile to {}: {error}", path.display()));
        }
        // After a sticky error nothing can be freed.
        let broken =
            |context| self.contexts.get(context).is_some_and(|found| found.sticky.is_some());
        let live = self.memory.live().filter(|a| a.is_forgotten() && !broken(&a.owner.context));
        let mut leaks = BTreeMap::<String, usize>::new();
        for leak in live.map(|allocation| allocation.describe()).chain(self.leaked.iter().cloned())
        {
            *leaks.entry(leak).or_default() += 1;
        }
        if self.config.warns_of_leaks && !leaks.is_empty() {
            let lines = leaks.iter().take(10).map(|(leak, times)| format!("\n  {times} x {leak}"));
            let total: usize = leaks.values().sum();
            announce(&format!(
                "warning: leaked allocations at exit: {total}{}",
                lines.collect::<String>()
            ));
        }
    }
}

//! Loads modules, and checks a launch of one of their kernels against the card's limits.

use std::sync::Arc;

use super::card::{self, Card};
use super::copy::Side;
use super::queue::Work;
use super::{Driver, HEAP_LIMIT, Handle, STACK_LIMIT};
use crate::decode;
use crate::exec::Launch;
use crate::memory::{Kind, SET};
use crate::program::{Function, Program};
use crate::ptx::{self, Space};
use crate::status::{Result, Status, require};

/// The first bytes of a cubin and of a fatbin.
const BINARY_MAGIC: [&[u8]; 2] = [b"\x7fELF", b"\x50\xed\x55\xba"];

pub struct Module {
    pub context: Handle,
    pub program: Arc<Program>,
    variables: Vec<u64>,
}

/// A `CUfunction`.
#[derive(Clone)]
pub struct Kernel {
    pub module: Handle,
    program: Arc<Program>,
    index: usize,
    pub max_dynamic_shared_bytes: usize,
    pub carveout: i32,
}

impl Kernel {
    pub fn function(&self) -> &Function {
        &self.program.functions[self.index]
    }

    pub fn target(&self) -> u32 {
        self.program.target
    }

    pub fn max_threads(&self) -> u32 {
        let bounds = self.function().bounds;
        let bound = bounds.required_threads.or(bounds.max_threads).unwrap_or(card::MAX_BLOCK);
        bound.into_iter().fold(1, u32::saturating_mul).min(card::MAX_THREADS)
    }

    /// How many of its blocks one multiprocessor holds.
    pub fn occupancy(&self, card: &Card, threads: u32, dynamic_shared_bytes: usize) -> usize {
        if threads > self.max_threads() || dynamic_shared_bytes > self.max_dynamic_shared_bytes {
            return 0;
        }
        card.occupancy(threads as usize, dynamic_shared_bytes + self.function().static_shared_bytes)
    }
}

/// What a client asks of a launch, besides its kernel and parameters.
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: usize,
    pub stream: Handle,
    pub cooperative: bool,
}

impl Driver {
    pub fn load(&mut self, image: &[u8]) -> Result<Handle> {
        let context = self.current()?;
        if BINARY_MAGIC.iter().any(|magic| image.starts_with(magic)) {
            let text = "the simulator loads PTX, and this module is a cubin or a fatbin";
            return Err(self.refuse(Status::NO_BINARY_FOR_GPU, text.into()));
        }
        let text = String::from_utf8_lossy(image);
        let source = ptx::parse(&text).map_err(|error| self.refuse_ptx(error))?;
        let dotted = |version: u32| format!("{}.{}", version / 10, version % 10);
        let (newest, capability) = (self.config.ptx_version(), self.config.capability);
        if source.version > newest {
            let text = format!(
                "the module is PTX {}, and this driver reads up to {}",
                dotted(source.version),
                dotted(newest)
            );
            return Err(self.refuse(Status::UNSUPPORTED_PTX_VERSION, text));
        }
        if source.target > capability || (source.target_is_exact && source.target != capability) {
            let text =
                format!("the module is for sm_{}, and this card is sm_{capability}", source.target);
            return Err(self.refuse(Status::INVALID_PTX, text));
        }
        let mut variables = Vec::new();
        match self.link(context, &source, &mut variables) {
            Ok(program) => {
                let handle = self.new_handle();
                self.modules
                    .insert(handle, Module { context, program: Arc::new(program), variables });
                Ok(handle)
            }
            Err(status) => {
                variables.into_iter().for_each(|address| self.memory.free(address));
                Err(status)
            }
        }
    }

    fn link(
        &mut self,
        context: Handle,
        source: &ptx::Module,
        addresses: &mut Vec<u64>,
    ) -> Result<Program> {
        let variables = decode::resident_variables(source);
        for variable in &variables {
            let kind = match variable.space {
                Space::Const => Kind::Constant,
                _ if variable.is_managed => Kind::Managed,
                _ => Kind::Variable,
            };
            addresses.push(self.allocate(context, kind, variable.bytes)?);
        }
        let (program, images) =
            decode::decode(source, addresses).map_err(|error| self.refuse_ptx(error))?;
        for ((variable, &address), image) in variables.iter().zip(addresses.iter()).zip(images) {
            let allocation = self.memory.starting_at(address).ok_or(Status::UNKNOWN)?;
            allocation.name = Some(variable.name.into());
            let span = allocation.span();
            // SAFETY: the allocation has the variable's size, and the parser lets no image exceed that.
            unsafe {
                span.data.copy_from(image.as_ptr(), image.len());
                span.states.inspect(|states| states.write_bytes(SET, variable.bytes));
            }
        }
        Ok(program)
    }

    fn refuse_ptx(&mut self, error: ptx::Error) -> Status {
        self.refuse(
            Status::INVALID_PTX,
            format!("line {} of the PTX: {}", error.line, error.message),
        )
    }

    pub fn unload(&mut self, handle: Handle) -> Result<()> {
        let module = self.modules.remove(&handle).ok_or(Status::INVALID_HANDLE)?;
        self.kernels.retain(|_, kernel| kernel.module != handle);
        // Its queued launches keep the code, but its variables must outlast them too.
        if !module.variables.is_empty() {
            self.finish_context(module.context);
        }
        module.variables.into_iter().for_each(|address| self.memory.free(address));
        Ok(())
    }

    pub fn module(&mut self, handle: Handle) -> Result<&Module> {
        self.current()?;
        self.modules.get(&handle).ok_or(Status::INVALID_HANDLE)
    }

    pub fn find_kernel(&mut self, module: Handle, name: &str) -> Result<Handle> {
        let program = self.module(module)?.program.clone();
        let index = program
            .functions
            .iter()
            .position(|f| f.is_kernel && f.name == name)
            .ok_or(Status::NOT_FOUND)?;
        if let Some((&handle, _)) =
            self.kernels.iter().find(|(_, k)| (k.module, k.index) == (module, index))
        {
            return Ok(handle);
        }
        let max_dynamic_shared_bytes =
            card::DEFAULT_SHARED_BYTES - program.functions[index].static_shared_bytes;
        let handle = self.new_handle();
        self.kernels.insert(
            handle,
            Kernel { module, program, index, max_dynamic_shared_bytes, carveout: -1 },
        );
        Ok(handle)
    }

    pub fn kernel(&mut self, handle: Handle) -> Result<&mut Kernel> {
        self.kernels.get_mut(&handle).ok_or(Status::INVALID_HANDLE)
    }

    pub fn launch(&mut self, handle: Handle, shape: Shape, parameters: Vec<u8>) -> Result<()> {
        let Shape { grid, block, dynamic_shared_bytes, stream, cooperative } = shape;
        let (kernel, (_, context)) = (self.kernel(handle)?.clone(), self.stream(stream)?);
        if self.modules[&kernel.module].context != context || self.bound()? != context {
            return Err(Status::INVALID_HANDLE);
        }
        let within =
            |extents: [u32; 3], most: [u32; 3]| (0..3).all(|i| (1..=most[i]).contains(&extents[i]));
        require(within(grid, card::MAX_GRID) && within(block, card::MAX_BLOCK))?;
        let (threads, bounds) = (block.iter().product(), kernel.function().bounds);
        require(bounds.required_threads.is_none_or(|required| required == block))?;
        let occupancy = kernel.occupancy(&Card::new(&self.config), threads, dynamic_shared_bytes);
        require(occupancy > 0)?;
        if bounds.cluster.is_some_and(|cluster| (0..3).any(|i| grid[i] % cluster[i] != 0)) {
            return Err(Status::INVALID_CLUSTER_SIZE);
        }
        if kernel.function().static_stack_bytes > card::MAX_STACK_BYTES {
            return Err(Status::LAUNCH_OUT_OF_RESOURCES);
        }
        let resident_blocks = occupancy * self.config.multiprocessors as usize;
        let mut workspace = 0;
        if cooperative {
            if grid.iter().map(|&extent| extent as usize).product::<usize>() > resident_blocks {
                return Err(Status::COOPERATIVE_LAUNCH_TOO_LARGE);
            }
            // The layout that CUDA C's grid barrier expects: a size, and a count of arrivals.
            workspace = self.allocate(context, Kind::Device, 8)?;
            self.memory.starting_at(workspace).ok_or(Status::UNKNOWN)?.released = true;
            self.fill(Side::device(workspace), &[0], [8, 1], Some(stream))?;
        }
        let (owner, settings) = (self.owner(context)?, &self.contexts[&context]);
        let launch = Launch {
            program: kernel.program,
            kernel: kernel.index,
            grid,
            block,
            dynamic_shared_bytes,
            parameters,
            stack_bytes: settings.limits[STACK_LIMIT],
            heap_bytes: settings.limits[HEAP_LIMIT],
            resident_blocks,
            workspace,
            owner,
            cards: settings.peers | 1 << owner.device,
        };
        self.enqueue(stream, Work::Launch(Box::new(launch)))?;
        if cooperative {
            self.enqueue(stream, Work::Free(workspace))?;
        }
        Ok(())
    }
}

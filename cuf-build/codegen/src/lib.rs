//! Compiles a verified image to PTX and to an object for the CPU, and verified host code to an
//! object, by way of LLVM IR as text.
//!
//! LLVM is the library that rustc itself uses, opened at run time. Nothing here knows Fortran.

mod cpu;
mod gpu;
mod host;
mod llvm;
mod module;
mod prefixes;
mod tables;
mod text;

use std::ffi::CStr;

use cuf_ir::{Image, Kernel, Verified};

pub use host::HostText;
pub use llvm::{Error, Llvm};
pub use module::*;
pub use prefixes::Prefixes;
pub use tables::{Variable, variable_tables};

pub use text::mangle;

use text::Sites;

/// How to compile.
#[derive(Clone, Debug, Hash)]
pub struct Options {
    /// What starts host symbols, so that libraries can be linked together.
    pub prefixes: Prefixes,
    /// Whether the code was lowered with checks, and so must leave nothing undefined.
    pub checked: bool,
    /// The GPU architectures to compile for besides the oldest that serves: 90 for `sm_90`.
    pub archs: Vec<u32>,
    /// The machine that runs the host object.
    pub host: Host,
}

/// The machine that runs the host object.
#[derive(Clone, Debug, Hash, serde::Serialize, serde::Deserialize)]
pub struct Host {
    /// The target triple, for x86-64 or AArch64.
    pub triple: String,
    /// LLVM's name for the processor, or `native`. Without one the object is portable.
    pub cpu: Option<String>,
    /// Whether to write line tables.
    pub debug: bool,
    /// How much to optimize host procedures, from 0 to 3. Kernels always are.
    pub opt_level: u8,
}

impl Host {
    fn compile(
        &self,
        llvm: &Llvm,
        text: &str,
        passes: Option<&CStr>,
        pack_scalars: bool,
    ) -> Result<Vec<u8>, Error> {
        let (cpu, features) = &match self.cpu.as_deref() {
            Some("native") => llvm.native_cpu(),
            Some(cpu) => (cpu.to_owned(), String::new()),
            None => (if self.is_x86() { "x86-64" } else { "generic" }.to_owned(), String::new()),
        };
        let triple = &self.triple;
        llvm.compile(&llvm::Job { text, triple, cpu, features, passes, pack_scalars, object: true })
    }

    fn is_x86(&self) -> bool {
        self.triple.starts_with("x86_64")
    }
}

/// The GPU architectures that [`Options::archs`] may name.
pub fn architectures() -> impl Iterator<Item = u32> {
    gpu::ISA.iter().map(|&(arch, _)| arch)
}

/// An image's PTX for each architecture, lowest first, with no work done for the CPU.
pub fn ptx(image: Verified<'_>, llvm: &Llvm, options: &Options) -> Result<Vec<Ptx>, Error> {
    let text = gpu::write(&image, options, &mut Sites::default());
    let has_cluster = image.kernels.iter().any(|kernel| kernel.abi.cluster.is_some());
    gpu::compile(llvm, &text, image.needs, has_cluster, &options.archs)
}

/// An image as LLVM IR, before it is optimized.
pub struct Text {
    /// For the GPU.
    pub gpu: String,
    /// For the host.
    pub host: String,
    module: Module,
}

impl Text {
    /// Writes an image as LLVM IR.
    pub fn new(image: Verified<'_>, options: &Options) -> Text {
        let mut sites = Sites::default();
        let gpu = gpu::write(&image, options, &mut sites);
        let (host, entries) = cpu::write(&image, options, &mut sites);
        let variables = image.variables().map(|(symbol, global)| (symbol.clone(), global.clone()));
        let module = Module {
            needs: image.needs,
            ptx: Vec::new(),
            object: Vec::new(),
            sites: sites.finish(&image.files),
            variables: variables.collect(),
            kernels: image
                .kernels
                .iter()
                .zip(entries)
                .map(|(k, cpu)| describe(&image, k, cpu))
                .collect(),
        };
        Text { gpu, host, module }
    }

    /// Its description, with no code.
    pub fn describe(self) -> Module {
        self.module
    }

    /// The PTX, the host object and their description. `file` is the source's name, for messages.
    pub fn compile(self, llvm: &Llvm, options: &Options, file: &str) -> Result<Module, Error> {
        let has_cluster = self.module.kernels.iter().any(|kernel| kernel.cluster.is_some());
        let ptx = gpu::compile(llvm, &self.gpu, self.module.needs, has_cluster, &options.archs)?;
        let module = Module { ptx, ..self.module };
        let tables = host::beside_kernels(&tables::image_tables(&module, file), options);
        let object = cpu::compile(llvm, &(self.host + &tables), &options.host)?;
        Ok(Module { object, ..module })
    }
}

fn describe(image: &Image, kernel: &Kernel, cpu: CpuEntries) -> CompiledKernel {
    let effects = &kernel.effects;
    let variables = |written: bool| {
        let numbered = (0..).zip(image.variables().map(|(symbol, _)| symbol));
        let chosen = numbered.filter(|(_, s)| {
            effects.globals.contains(*s) && effects.written_globals.contains(*s) == written
        });
        chosen.map(|(index, _)| index).collect()
    };
    let (offsets, param_bytes) = kernel.packed_params();
    CompiledKernel {
        symbol: kernel.header().symbol.clone(),
        name: kernel.header().name.clone(),
        entry: gpu::entry_name(kernel, false),
        proved_entry: kernel.proved.as_ref().map(|_| gpu::entry_name(kernel, true)),
        offsets,
        param_bytes,
        cpu,
        static_shared: kernel.static_shared(&image.globals),
        max_threads: kernel.abi.launch_bounds.first().copied(),
        cluster: kernel.abi.cluster,
        uses_stack: effects.uses_stack,
        prints: effects.prints,
        cooperative: kernel.abi.cooperative,
        twin: image.twin(kernel).map(|twin| twin.header().symbol.clone()),
        reads: variables(false),
        writes: variables(true),
        writes_argument: kernel
            .abi
            .arguments
            .iter()
            .map(|param| effects.written_params.contains(param))
            .collect(),
    }
}

//! Opens LLVM, and has it optimize and compile IR text.

mod api;
mod find;

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use api::{Api, Owned, Ref};
use libloading::Library;

/// The first version whose NVPTX back end has everything that we write.
const OLDEST_VERSION: u32 = 19;

/// Why there is no code.
#[derive(Clone, Debug)]
pub enum Error {
    /// No usable LLVM was found, or it cannot do what was asked. The text says how to mend that.
    Toolchain(String),
    /// LLVM refused what we wrote.
    Internal(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Error::Toolchain(text) | Error::Internal(text)) = self;
        f.write_str(text)
    }
}

/// An open LLVM library. It can compile on several threads at once.
pub struct Llvm {
    api: Api,
    path: PathBuf,
    version: [u32; 3],
}

/// One run of the optimizer and a back end.
pub(crate) struct Job<'a> {
    pub text: &'a str,
    pub triple: &'a str,
    pub cpu: &'a str,
    pub features: &'a str,
    /// The optimizer's pipeline, if it is to run.
    pub passes: Option<&'a CStr>,
    /// Whether to make vectors of straight-line code too.
    pub pack_scalars: bool,
    pub object: bool,
}

impl Llvm {
    /// Opens the library at `path`, or else the one that `rustc` links.
    pub fn open(path: Option<&Path>, rustc: &OsStr) -> Result<Llvm, Error> {
        let found = path.map_or_else(|| find::rustc_llvm(rustc), |path| Ok(path.to_owned()));
        found.and_then(Llvm::load).map_err(|cause| {
            Error::Toolchain(format!(
                "cannot find an LLVM to compile kernels with: {cause}\n\
                 Rust for glibc Linux comes with one. Elsewhere, set CUF_LLVM to the path of a shared \
                 LLVM library, version {OLDEST_VERSION} or later, that has the NVPTX back end."
            ))
        })
    }

    /// The library that was opened.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its major, minor and patch version.
    pub fn version(&self) -> [u32; 3] {
        self.version
    }

    /// The name and the features of the processor that this is running on.
    pub fn native_cpu(&self) -> (String, String) {
        let api = &self.api;
        // SAFETY: both functions return messages that are ours to free.
        unsafe { (api.take((api.LLVMGetHostCPUName)()), api.take((api.LLVMGetHostCPUFeatures)())) }
    }

    fn load(path: PathBuf) -> Result<Llvm, String> {
        let failed = |error: libloading::Error| {
            let cause = std::error::Error::source(&error)
                .map_or_else(|| error.to_string(), ToString::to_string);
            format!("`{}` is not a usable LLVM library ({cause})", path.display())
        };
        // SAFETY: the library is rustc's own or the one that the user named as LLVM. It is leaked,
        // so it outlives `api`, and each function is called as its header declares it.
        unsafe {
            let library = Box::leak(Box::new(Library::new(path.as_os_str()).map_err(failed)?));
            let api = Api::load(library).map_err(failed)?;
            let mut version = [0; 3];
            let [major, minor, patch] = &mut version;
            (api.LLVMGetVersion)(major, minor, patch);
            if version[0] < OLDEST_VERSION {
                return Err(format!("`{}` is LLVM {}", path.display(), version[0]));
            }
            for backend in ["NVPTX", "X86", "AArch64"] {
                for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter"] {
                    match library.get::<unsafe extern "C" fn()>(
                        format!("LLVMInitialize{backend}{part}").as_str(),
                    ) {
                        Ok(initialize) => initialize(),
                        Err(_) if backend == "NVPTX" => {
                            return Err(format!("`{}` has no NVPTX back end", path.display()));
                        }
                        Err(_) => {}
                    }
                }
            }
            (api.LLVMInstallFatalErrorHandler)(on_fatal_error);
            Ok(Llvm { api, path, version })
        }
    }

    pub(crate) fn compile(&self, job: &Job<'_>) -> Result<Vec<u8>, Error> {
        let api = &self.api;
        let c_string = |text: &str| {
            CString::new(text)
                .map_err(|_| Error::Toolchain(format!("{text:?} is not a valid target")))
        };
        let (triple, cpu, features) =
            (c_string(job.triple)?, c_string(job.cpu)?, c_string(job.features)?);
        let mut collected = Collected { api, errors: Vec::new() };
        let collected = &raw mut collected;
        // SAFETY: each handle is used only after the call that made it has succeeded, and before
        // its `Owned` is dropped. Parsing takes the buffer, and the context owns the module.
        // `collected` outlives the context, and is only touched through this pointer.
        unsafe {
            let (mut target, mut module, mut output, mut message) =
                (null_mut(), null_mut(), null_mut(), null_mut());
            let internal = |message| Err(Error::Internal(api.take(message)));
            if (api.LLVMGetTargetFromTriple)(triple.as_ptr(), &mut target, &mut message) != 0 {
                return Err(Error::Toolchain(format!(
                    "`{}` cannot compile for {}: {}",
                    self.path.display(),
                    job.triple,
                    api.take(message)
                )));
            }
            let machine = (api.LLVMCreateTargetMachine)(
                target,
                triple.as_ptr(),
                cpu.as_ptr(),
                features.as_ptr(),
                if job.passes.is_some() { api::OPT_AGGRESSIVE } else { api::OPT_NONE },
                api::RELOC_PIC,
                api::CODE_MODEL_DEFAULT,
            );
            let machine = Owned(machine, api.LLVMDisposeTargetMachine);
            let context = Owned((api.LLVMContextCreate)(), api.LLVMContextDispose);
            (api.LLVMContextSetDiagnosticHandler)(context.0, on_diagnostic, collected.cast());
            let input = (api.LLVMCreateMemoryBufferWithMemoryRangeCopy)(
                job.text.as_ptr(),
                job.text.len(),
                c"cuf".as_ptr(),
            );
            if (api.LLVMParseIRInContext)(context.0, input, &mut module, &mut message) != 0
                || (api.LLVMVerifyModule)(module, api::RETURN_STATUS, &mut message) != 0
            {
                return internal(message);
            }
            api.take(message);
            let layout =
                Owned((api.LLVMCreateTargetDataLayout)(machine.0), api.LLVMDisposeTargetData);
            (api.LLVMSetModuleDataLayout)(module, layout.0);

            let options =
                Owned((api.LLVMCreatePassBuilderOptions)(), api.LLVMDisposePassBuilderOptions);
            (api.LLVMPassBuilderOptionsSetSLPVectorization)(options.0, job.pack_scalars.into());
            let error = job.passes.map_or(null_mut(), |passes| {
                (api.LLVMRunPasses)(module, passes.as_ptr(), machine.0, options.0)
            });
            if !error.is_null() {
                let message = (api.LLVMGetErrorMessage)(error);
                let text = CStr::from_ptr(message).to_string_lossy().into_owned();
                (api.LLVMDisposeErrorMessage)(message);
                return Err(Error::Internal(text));
            }
            let kind = if job.object { api::OBJECT_FILE } else { api::ASSEMBLY_FILE };
            if (api.LLVMTargetMachineEmitToMemoryBuffer)(
                machine.0,
                module,
                kind,
                &mut message,
                &mut output,
            ) != 0
            {
                return internal(message);
            }
            let output = Owned(output, api.LLVMDisposeMemoryBuffer);
            let errors = std::mem::take(&mut (*collected).errors);
            if !errors.is_empty() {
                return Err(Error::Internal(errors.join("\n")));
            }
            Ok(std::slice::from_raw_parts(
                (api.LLVMGetBufferStart)(output.0),
                (api.LLVMGetBufferSize)(output.0),
            )
            .to_vec())
        }
    }
}

struct Collected<'a> {
    api: &'a Api,
    errors: Vec<String>,
}

/// Without this handler LLVM ends the process on the first error.
unsafe extern "C" fn on_diagnostic(info: Ref, collected: *mut c_void) {
    // SAFETY: `compile` registered a `Collected` that outlives the context, and LLVM passes a live `info`.
    unsafe {
        let Collected { api, errors } = &mut *collected.cast::<Collected<'_>>();
        if (api.LLVMGetDiagInfoSeverity)(info) == api::SEVERITY_ERROR {
            errors.push(api.take((api.LLVMGetDiagInfoDescription)(info)));
        }
    }
}

/// LLVM cannot go on after this, and would otherwise abort with no word of whose fault it is.
unsafe extern "C" fn on_fatal_error(reason: *const c_char) {
    // SAFETY: LLVM passes a NUL-terminated string.
    let reason = unsafe { CStr::from_ptr(reason) }.to_string_lossy();
    // With a processor that it does not know, LLVM has named it and gone on with one that has no features.
    let text = if reason.starts_with("64-bit code requested") {
        "the target CPU is unknown or has no 64-bit mode: `rustc --print target-cpus` lists those \
         that are known"
    } else {
        &format!("internal error in cargo-cuf, not in your code: LLVM stopped with: {reason}")
    };
    // The lock is never given up, so only the first thread to fail speaks.
    let mut stderr = std::io::stderr().lock();
    let _ = writeln!(stderr, "error: {text}");
    // SAFETY: it has no preconditions. `exit` would destroy LLVM's statics under the other threads.
    unsafe { libc::_exit(1) }
}

//! The functions of LLVM's C API that we call, as `llvm-c/*.h` declares them.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use libloading::Library;

/// Any of LLVM's opaque handles.
pub(super) type Ref = *mut c_void;
type Message = *mut *mut c_char;

pub(super) const RETURN_STATUS: c_int = 2;
pub(super) const OPT_NONE: c_int = 0;
pub(super) const OPT_AGGRESSIVE: c_int = 3;
pub(super) const RELOC_PIC: c_int = 2;
pub(super) const CODE_MODEL_DEFAULT: c_int = 0;
pub(super) const ASSEMBLY_FILE: c_int = 0;
pub(super) const OBJECT_FILE: c_int = 1;
pub(super) const SEVERITY_ERROR: c_int = 0;

macro_rules! api {
    ($(fn $name:ident($($param:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case, reason = "named as in C")]
        pub(super) struct Api {
            $(pub $name: unsafe extern "C" fn($($param),*) $(-> $result)?,)*
        }

        impl Api {
            /// # Safety
            /// `library` must be LLVM, and must outlive the result.
            pub unsafe fn load(library: &Library) -> Result<Api, libloading::Error> {
                // SAFETY: each type below is that of the C declaration, which LLVM keeps stable.
                unsafe { Ok(Api { $($name: *library.get(stringify!($name))?,)* }) }
            }
        }
    };
}

api! {
    fn LLVMGetVersion(*mut c_uint, *mut c_uint, *mut c_uint);
    fn LLVMInstallFatalErrorHandler(unsafe extern "C" fn(*const c_char));
    fn LLVMDisposeMessage(*mut c_char);
    fn LLVMContextCreate() -> Ref;
    fn LLVMContextDispose(Ref);
    fn LLVMContextSetDiagnosticHandler(Ref, unsafe extern "C" fn(Ref, *mut c_void), *mut c_void);
    fn LLVMGetDiagInfoDescription(Ref) -> *mut c_char;
    fn LLVMGetDiagInfoSeverity(Ref) -> c_int;
    fn LLVMCreateMemoryBufferWithMemoryRangeCopy(*const u8, usize, *const c_char) -> Ref;
    fn LLVMGetBufferStart(Ref) -> *const u8;
    fn LLVMGetBufferSize(Ref) -> usize;
    fn LLVMDisposeMemoryBuffer(Ref);
    fn LLVMParseIRInContext(Ref, Ref, *mut Ref, Message) -> c_int;
    fn LLVMVerifyModule(Ref, c_int, Message) -> c_int;
    fn LLVMGetHostCPUName() -> *mut c_char;
    fn LLVMGetHostCPUFeatures() -> *mut c_char;
    fn LLVMGetTargetFromTriple(*const c_char, *mut Ref, Message) -> c_int;
    fn LLVMCreateTargetMachine(Ref, *const c_char, *const c_char, *const c_char, c_int, c_int, c_int) -> Ref;
    fn LLVMDisposeTargetMachine(Ref);
    fn LLVMCreateTargetDataLayout(Ref) -> Ref;
    fn LLVMSetModuleDataLayout(Ref, Ref);
    fn LLVMDisposeTargetData(Ref);
    fn LLVMCreatePassBuilderOptions() -> Ref;
    fn LLVMDisposePassBuilderOptions(Ref);
    fn LLVMPassBuilderOptionsSetSLPVectorization(Ref, c_int);
    fn LLVMRunPasses(Ref, *const c_char, Ref, Ref) -> Ref;
    fn LLVMGetErrorMessage(Ref) -> *mut c_char;
    fn LLVMDisposeErrorMessage(*mut c_char);
    fn LLVMTargetMachineEmitToMemoryBuffer(Ref, Ref, c_int, Message, *mut Ref) -> c_int;
}

impl Api {
    /// Copies and frees a string that LLVM allocated.
    ///
    /// # Safety
    /// `message` must be null, or a message from LLVM that is not used again.
    pub unsafe fn take(&self, message: *mut c_char) -> String {
        if message.is_null() {
            return String::new();
        }
        // SAFETY: the caller vouches for `message`.
        unsafe {
            let text = CStr::from_ptr(message).to_string_lossy().into_owned();
            (self.LLVMDisposeMessage)(message);
            text
        }
    }
}

/// A handle that is disposed of when dropped.
pub(super) struct Owned(pub Ref, pub unsafe extern "C" fn(Ref));

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: it was made with the function that disposes of its handle, and nothing else does.
        unsafe { (self.1)(self.0) }
    }
}

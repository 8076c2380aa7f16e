//! NVTX: the routines of the module `nvtx`, and the C functions that programs bind by hand.
//!
//! A profiler names a library in `NVTX_INJECTION64_PATH`, which is given our table of functions to fill
//! in. With no profiler the table stays empty, and each call does nothing.

use std::ffi::{CString, c_char, c_void};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Acquire;
use std::sync::{LazyLock, Once};
use std::{array, env, mem, ptr};

use libloading::Library;

/// NVTX numbers its groups of functions from 1, and the functions of each from 1.
const GROUPS: usize = 7;
const FUNCTIONS: usize = 32;
const CORE: usize = 1;
/// The numbers of the tables that a profiler may ask for.
const CALLBACKS: u32 = 1;
const VERSION_INFO: u32 = 3;
const VERSION: u16 = 3;
/// What a push or a pop returns when nobody counts the depth.
const NO_DEPTH: i32 = -2;
const COLOURS: [u32; 7] = [0x00ff00, 0x0000ff, 0xffff00, 0xff00ff, 0x00ffff, 0xff0000, 0xffffff];

type Slot = AtomicPtr<c_void>;

static SLOTS: [[Slot; FUNCTIONS]; GROUPS] =
    [const { [const { AtomicPtr::new(ptr::null_mut()) }; FUNCTIONS] }; GROUPS];

#[repr(C)]
struct Callbacks {
    bytes: usize,
    get_table:
        extern "C" fn(u32, Option<&mut *const Option<&'static Slot>>, Option<&mut u32>) -> i32,
}

#[repr(C)]
struct VersionInfo {
    bytes: usize,
    version: u32,
    reserved: u32,
    set_injection_version: extern "C" fn(u32),
}

/// `nvtxEventAttributes_t`, with a colour and a message in ASCII.
#[repr(C)]
struct Attributes {
    version: u16,
    bytes: u16,
    category: u32,
    colour_type: i32,
    colour: u32,
    payload_type: i32,
    reserved: i32,
    payload: u64,
    message_type: i32,
    message: *const c_char,
}

/// Defines NVTX's functions, each by its number in the core group and what it gives with no profiler.
macro_rules! forwarded {
    ($($number:literal $name:ident($($argument:ident: $ty:ty),*) -> $result:ty = $idle:expr;)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(non_snake_case, reason = "NVTX's name")]
        unsafe extern "C" fn $name($($argument: $ty),*) -> $result {
            // SAFETY: a profiler puts a function of this type in this slot, and the caller keeps to NVTX.
            unsafe {
                let injected: Option<unsafe extern "C" fn($($ty),*) -> $result> = mem::transmute(slot($number));
                injected.map_or($idle, |injected| injected($($argument),*))
            }
        }
    )*};
}

forwarded! {
    1 nvtxMarkEx(attributes: *const Attributes) -> () = ();
    2 nvtxMarkA(message: *const c_char) -> () = ();
    4 nvtxRangeStartEx(attributes: *const Attributes) -> u64 = 0;
    5 nvtxRangeStartA(message: *const c_char) -> u64 = 0;
    7 nvtxRangeEnd(range: u64) -> () = ();
    8 nvtxRangePushEx(attributes: *const Attributes) -> i32 = NO_DEPTH;
    9 nvtxRangePushA(message: *const c_char) -> i32 = NO_DEPTH;
    11 nvtxRangePop() -> i32 = NO_DEPTH;
    12 nvtxNameCategoryA(category: u32, name: *const c_char) -> () = ();
    14 nvtxNameOsThreadA(thread: u32, name: *const c_char) -> () = ();
}

fn slot(number: usize) -> *mut c_void {
    static INJECTED: Once = Once::new();
    INJECTED.call_once(|| _ = inject());
    SLOTS[CORE][number].load(Acquire)
}

/// As in NVTX itself, a profiler that cannot be loaded does not stop the program.
fn inject() -> Option<()> {
    type Initialize = unsafe extern "C" fn(extern "C" fn(u32) -> *const c_void) -> i32;
    // SAFETY: the user named this library to be run, and that is the type of its entry.
    unsafe {
        let library =
            Box::leak(Box::new(Library::new(env::var_os("NVTX_INJECTION64_PATH")?).ok()?));
        if library.get::<Initialize>("InitializeInjectionNvtx2").ok()?(export_table) == 0 {
            SLOTS[CORE]
                .iter()
                .for_each(|slot| slot.store(ptr::null_mut(), std::sync::atomic::Ordering::Release));
        }
    }
    Some(())
}

extern "C" fn export_table(which: u32) -> *const c_void {
    extern "C" fn ignore(_version: u32) {}
    static TABLES: Callbacks = Callbacks { bytes: size_of::<Callbacks>(), get_table };
    static INFO: VersionInfo = VersionInfo {
        bytes: size_of::<VersionInfo>(),
        version: VERSION as u32,
        reserved: 0,
        set_injection_version: ignore,
    };
    match which {
        CALLBACKS => (&raw const TABLES).cast(),
        VERSION_INFO => (&raw const INFO).cast(),
        _ => ptr::null(),
    }
}

extern "C" fn get_table(
    group: u32,
    table: Option<&mut *const Option<&'static Slot>>,
    size: Option<&mut u32>,
) -> i32 {
    /// The address of each slot, and then a null.
    static ADDRESSES: LazyLock<[[Option<&Slot>; FUNCTIONS + 1]; GROUPS]> =
        LazyLock::new(|| array::from_fn(|group| array::from_fn(|number| SLOTS[group].get(number))));
    let Some(addresses) = ADDRESSES.get(group as usize).filter(|_| group > 0) else { return 0 };
    table.into_iter().for_each(|table| *table = addresses.as_ptr());
    size.into_iter().for_each(|size| *size = FUNCTIONS as u32);
    1
}

/// Fortran's text, less its trailing blanks and anything from a NUL on.
///
/// # Safety
///
/// `length` bytes at `text` must be readable.
unsafe fn label(text: *const c_char, length: i64) -> CString {
    // SAFETY: as the caller promised.
    let text = cuf_fortran::trimmed(unsafe { cuf_fortran::bytes(text, length) });
    CString::new(text.split(|&byte| byte == 0).next().unwrap_or_default()).unwrap_or_default()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_nvtxstartrange(text: *const c_char, colour: Option<&i64>, length: i64) {
    // SAFETY: compiled code gives text and its length, and the message outlives each call.
    unsafe {
        let message = label(text, length);
        match colour {
            None => nvtxRangePushA(message.as_ptr()),
            Some(colour) => nvtxRangePushEx(&Attributes {
                version: VERSION,
                bytes: size_of::<Attributes>() as u16,
                category: 0,
                colour_type: 1,
                colour: 0xff << 24 | COLOURS[colour.rem_euclid(COLOURS.len() as i64) as usize],
                payload_type: 0,
                reserved: 0,
                payload: 0,
                message_type: 1,
                message: message.as_ptr(),
            }),
        };
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_nvtxrangepush(text: *const c_char, length: i64) -> i32 {
    // SAFETY: compiled code gives text and its length.
    unsafe { nvtxRangePushA(label(text, length).as_ptr()) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_nvtxrangestart(text: *const c_char, length: i64) -> u64 {
    // SAFETY: compiled code gives text and its length.
    unsafe { nvtxRangeStartA(label(text, length).as_ptr()) }
}

#[unsafe(no_mangle)]
extern "C" fn cuf_nvtxendrange() {
    cuf_nvtxrangepop();
}

#[unsafe(no_mangle)]
extern "C" fn cuf_nvtxrangepop() -> i32 {
    // SAFETY: it takes nothing.
    unsafe { nvtxRangePop() }
}

#[unsafe(no_mangle)]
extern "C" fn cuf_nvtxrangeend(range: u64) {
    // SAFETY: a profiler ignores a number that is no range's.
    unsafe { nvtxRangeEnd(range) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_nvtxmark(text: *const c_char, length: i64) {
    // SAFETY: compiled code gives text and its length.
    unsafe { nvtxMarkA(label(text, length).as_ptr()) }
}

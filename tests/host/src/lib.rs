//! The bindings that the tests call.
//!
//! Fortran cannot reallocate a component while Rust has a view of it:
//!
//! ```compile_fail,E0502
//! let mut table = cuf_host_tests::handles::filled(2).unwrap();
//! let list = table.list().unwrap();
//! cuf_host_tests::handles::fill(&mut table, 3).unwrap();
//! assert_eq!(list, [1, 2]);
//! ```

cuf_sys::include_cuf!("host");

/// One of the same files, with default reals of 8 bytes.
pub mod wide {
    cuf_sys::include_cuf!("wide");
}

/// Launches whose descriptors come from an allocator in Fortran.
pub mod own {
    cuf_sys::include_cuf!("own");
}

/// The same launches, with an allocator in Rust that counts its calls.
pub mod counted {
    use std::ffi::{c_char, c_void};
    use std::sync::atomic::AtomicU32;
    use std::sync::atomic::Ordering::Relaxed;

    cuf_sys::include_cuf!("counted");

    /// How many blocks it has given out, and how many have come back.
    pub static CALLS: [AtomicU32; 2] = [const { AtomicU32::new(0) }; 2];

    unsafe extern "C" {
        fn cuf_cuda_descriptor_allocate(bytes: u64, file: *const c_char, line: u32) -> *mut c_void;
        fn cuf_cuda_descriptor_free(address: *mut c_void, file: *const c_char, line: u32);
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn counting_allocate(
        bytes: u64,
        file: *const c_char,
        line: u32,
    ) -> *mut c_void {
        CALLS[0].fetch_add(1, Relaxed);
        // SAFETY: these are the runtime's own arguments.
        unsafe { cuf_cuda_descriptor_allocate(bytes, file, line) }
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn counting_free(address: *mut c_void, file: *const c_char, line: u32) {
        CALLS[1].fetch_add(1, Relaxed);
        // SAFETY: the block came from the default allocator.
        unsafe { cuf_cuda_descriptor_free(address, file, line) }
    }
}

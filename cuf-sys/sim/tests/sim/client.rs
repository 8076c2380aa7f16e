//! cudarc finds the built library under NVIDIA's name, and its safe layer works on it.

use std::ffi::CString;
use std::os::unix::ffi::OsStringExt;

use cudarc::driver::{CudaContext, DriverError, LaunchConfig, PushKernelArg};

use crate::support::{isolated, kernel_text};

#[test]
fn cudarc_runs_a_kernel() {
    let [_, stderr] = isolated(&[], || {
        let library = std::env::current_exe().unwrap().with_file_name("libcuf_sim.so");
        let library = CString::new(library.into_os_string().into_vec()).unwrap();
        // SAFETY: the name is a C string, and the library has no initializers of its own.
        assert!(!unsafe { libc::dlopen(library.as_ptr(), libc::RTLD_NOW) }.is_null());
        use_cudarc().unwrap();
    });
    assert_eq!(stderr, "");
}

fn use_cudarc() -> Result<(), DriverError> {
    let context = CudaContext::new(0)?;
    assert!(context.name()?.starts_with("cuf-sim"));
    let ptx = kernel_text("red.add.u32 [%a], 1;");
    let kernel = context.load_module(ptx.into())?.load_function("k")?;
    let (first, second) = (context.new_stream()?, context.new_stream()?);
    let mut counter = first.clone_htod(&[5u32])?;
    // SAFETY: the kernel takes one pointer, to a `u32`.
    unsafe {
        second.launch_builder(&kernel).arg(&mut counter).launch(LaunchConfig::for_num_elems(2048))
    }?;
    assert_eq!(first.clone_dtoh(&counter)?, [2053]);
    let error = first.alloc_zeros::<u8>(1 << 50).unwrap_err();
    assert!(format!("{error:?}").contains("out of memory"));
    Ok(())
}

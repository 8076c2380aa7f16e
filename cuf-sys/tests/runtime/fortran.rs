//! Launches as compiled host code makes them, with a descriptor to lend.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use cuf_abi::*;
use cuf_sys::__private::fortran::catch;

use crate::kernels::{ADD, Params};

thread_local! {
    static LENT: RefCell<HashSet<usize>> = RefCell::default();
}

unsafe extern "C" fn noting_allocate(bytes: u64, file: *const c_char, line: u32) -> *mut c_void {
    // SAFETY: the runtime passes on the launch's file.
    let address = unsafe {
        assert_eq!((CStr::from_ptr(file), line), (c"host.cuf", 9));
        cuf_cuda_descriptor_allocate(bytes, file, line)
    };
    assert!(LENT.with_borrow_mut(|lent| lent.insert(address.addr())), "lent twice at once");
    address
}

unsafe extern "C" fn noting_free(address: *mut c_void, file: *const c_char, line: u32) {
    assert!(LENT.with_borrow_mut(|lent| lent.remove(&address.addr())), "freed twice");
    // SAFETY: it came from the default allocator.
    unsafe { cuf_cuda_descriptor_free(address, file, line) }
}

/// Launches `y = y + x` on one element each, both in host memory unless they are not `lent`.
fn add(x: *const i32, y: *mut i32, lent: &[CufLoan]) {
    #[repr(align(16))]
    struct Aligned(Params<7>);
    let [x, y] = [x, y.cast_const()].map(|address| address.expose_provenance() as i64);
    let mut params = Aligned(Params(CufHeader::default(), [1, x, 1, 4, y, 1, 4]));
    let launch = CufLaunch {
        grid: [1; 3],
        block: [1; 3],
        shared_bytes: 0,
        stream: CUF_NO_STREAM.into(),
        flags: CUF_LAUNCH_MUST_START.into(),
        parts: 0,
        params: (&raw mut params.0).cast(),
        param_bytes: ADD.param_bytes.into(),
        loans: lent.as_ptr(),
        loan_count: lent.len() as i64,
        allocate: Some(noting_allocate),
        free: Some(noting_free),
    };
    // SAFETY: these are its parameters, and the runtime's table is laid out as the header's.
    unsafe { cuf_cuda_launch(ptr::from_ref(&ADD).cast(), &launch, c"host.cuf".as_ptr(), 9) };
}

fn count(counter: CufCounter) -> i64 {
    // SAFETY: it has no preconditions.
    unsafe { cuf_cuda_count(counter) }
}

const X: CufLoan = CufLoan { offset: 48, bytes: 4, kind: CUF_LOAN_DESCRIPTOR as i64 };
const Y: CufLoan = CufLoan { offset: 72, bytes: 4, kind: CUF_LOAN_WRITTEN as i64 };

#[test]
fn a_replaced_allocator_serves_every_loan_and_none_piles_up() {
    const LAUNCHES: i32 = 100_000;
    let outcome = catch(|| {
        // SAFETY: the memory is managed and has room for an `i32`, which is read once the stream is idle.
        unsafe {
            let total = cuf_cuda_allocate(4, CUF_ALLOCATOR_MANAGED).cast::<i32>();
            total.write(0);
            let mut most = 0;
            for launch in 0..LAUNCHES {
                add(&(launch % 3), total, &[X]);
                most = most.max(LENT.with_borrow(HashSet::len));
            }
            cuf_cuda_wait(CUF_NO_STREAM.into(), ptr::null(), 0);
            let sum = total.read();
            cuf_cuda_free(total.cast(), CUF_ALLOCATOR_MANAGED);
            (sum, most)
        }
    });
    let (sum, most) = outcome.unwrap();
    assert_eq!(sum, (0..LAUNCHES).map(|launch| launch % 3).sum());
    assert!(most <= 1024 && count(CUF_COUNT_POOL_BLOCKS) <= 3, "{most} at once");
    assert_eq!(LENT.with_borrow(HashSet::len), 0);
    assert_eq!(count(CUF_COUNT_DESCRIPTOR_ALLOCATIONS), LAUNCHES.into());
    assert_eq!(count(CUF_COUNT_DESCRIPTOR_FREES), LAUNCHES.into());
}

#[test]
fn what_a_kernel_writes_in_a_lent_variable_comes_back() {
    let mut y = 40;
    catch(|| add(&2, &raw mut y, &[X, Y])).unwrap();
    assert_eq!(y, 42);
    assert_eq!(LENT.with_borrow(HashSet::len), 0);
}

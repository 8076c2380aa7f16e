//! Not a module: `main.rs` has rustc compile it, and expects the errors that its comments name.

use cuf_sys::{Array, Launch, ManagedArray, Stream, View};

mod kernels {
    cuf_sys::include_cuf!("kernels");
}
use kernels::arrays::{assumed_size, saxpy};

fn right(l: Launch, x: &Array<f32>, y: &mut Array<f32>) {
    saxpy(l, 2.0, x, y);
}

fn wrong_scalar(l: Launch, x: &Array<f32>, y: &mut Array<f32>) {
    saxpy(l, 2.0f64, x, y); // error: expected `f32`, found `f64`
}

fn wrong_element(l: Launch, x: &Array<f64>, y: &mut Array<f32>) {
    saxpy(l, 2.0, x, y); // error: E0277
}

fn wrong_rank(l: Launch, x: &Array<f32, 2>, y: &mut Array<f32>) {
    saxpy(l, 2.0, x, y); // error: E0277
}

fn wrong_rank_of_a_sequence(l: Launch, a: &Array<f64, 3>, sums: &mut Array<f64>) {
    assumed_size(l, 3, a, sums); // error: E0277
}

fn host_memory(l: Launch, x: &Vec<f32>, y: &mut Array<f32>) {
    saxpy(l, 2.0, x, y); // error: E0277
}

fn shared_borrow_for_output(l: Launch, x: &Array<f32>, y: &Array<f32>) {
    saxpy(l, 2.0, x, y); // error: types differ in mutability
}

fn shared_view_for_output(l: Launch, x: &Array<f32>, y: &mut View<f32, 1>) {
    saxpy(l, 2.0, x, y); // error: E0277
}

fn written_by_a_callee(l: Launch, written: &Array<i32>, only_read: &Array<i32>) {
    kernels::faults::hidden_write(l, written, only_read); // error: types differ in mutability
}

fn aliased(l: Launch, mut y: Array<f32>) {
    saxpy(l, 2.0, &y, &mut y); // error: cannot borrow `y` as mutable
}

fn view_outlives_its_array(l: Launch, x: Array<f32>, y: &mut Array<f32>) {
    let view = x.view();
    drop(x); // error: cannot move out of `x` because it is borrowed
    saxpy(l, 2.0, &view, y);
}

fn host_slice_across_a_launch(l: Launch, x: &Array<f32>, mut y: ManagedArray<f32, 1>) -> f32 {
    let host = y.as_slice().unwrap();
    saxpy(l, 2.0, x, &mut y); // error: cannot borrow `y` as mutable
    host[0]
}

fn bool_is_not_a_logical(stream: &Stream) {
    stream.upload(&[true]); // error: cannot be an element of a device array
}

fn wrong_variable_type(stream: &Stream) {
    kernels::tables::WIDTH.write(stream, &[1.0]); // error: expected `i32`
}

struct Forged;
impl cuf_sys::Strided<f32, 1> for Forged {} // error: E0277

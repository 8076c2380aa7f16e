//! `matmul` of large real and complex matrices, in tiles that stay in registers.
//!
//! Each element adds its terms in order and rounds each twice, so the result has the bits of a plain
//! loop on every processor.

use std::array;
use std::ffi::c_void;

use cuf_abi::*;

/// The columns of a tile.
const COLUMNS: usize = 4;
/// How many terms are added in one pass, so that a strip of the left operand stays in the nearest cache.
const DEPTH: usize = 128;
/// How many columns of the right operand a strip meets, so that they stay in the next cache.
const WIDTH: usize = 256;

trait Number: Copy + Default {
    fn plus_product(self, x: Self, y: Self) -> Self;
}

macro_rules! numbers {
    ($($real:ty),*) => {$(
        impl Number for $real {
            #[inline(always)]
            fn plus_product(self, x: Self, y: Self) -> Self {
                self + x * y
            }
        }

        impl Number for [$real; 2] {
            #[inline(always)]
            fn plus_product(self, [p, q]: Self, [r, s]: Self) -> Self {
                [self[0] + (p * r + q * -s), self[1] + (q * r + p * s)]
            }
        }
    )*};
}
numbers!(f32, f64);

/// A matrix whose elements are all readable.
#[derive(Clone, Copy)]
struct Matrix<T> {
    first: *const T,
    extents: [usize; 2],
    strides: [isize; 2],
}

impl<T: Number> Matrix<T> {
    fn new(CufMatrix { first, extents, strides }: CufMatrix) -> Self {
        let (extents, strides) = (extents.map(|it| it as usize), strides.map(|it| it as isize));
        Self { first: first.cast(), extents, strides }
    }

    fn transposed(self) -> Self {
        let Self { first, extents: [rows, columns], strides: [down, across] } = self;
        Self { first, extents: [columns, rows], strides: [across, down] }
    }

    /// # Safety
    /// The row and the column are within the extents.
    #[inline(always)]
    unsafe fn at(self, row: usize, column: usize) -> T {
        let bytes = row as isize * self.strides[0] + column as isize * self.strides[1];
        // SAFETY: the caller's promise makes it one of the elements.
        unsafe { self.first.byte_offset(bytes).read_unaligned() }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_matmul(
    product: *mut c_void,
    code: CufTypeCode,
    a: &CufMatrix,
    b: &CufMatrix,
) {
    let dispatch = match code {
        CUF_TYPE_REAL4 => dispatch::<f32, 16>,
        CUF_TYPE_REAL8 => dispatch::<f64, 8>,
        CUF_TYPE_COMPLEX4 => dispatch::<[f32; 2], 8>,
        _ => dispatch::<[f64; 2], 4>,
    };
    // SAFETY: compiled code keeps to `cuf_host.h`.
    unsafe { dispatch(product, a, b) }
}

/// # Safety
/// The operands hold numbers of this type, and `product` is room for theirs that nothing else uses.
unsafe fn dispatch<T: Number, const ROWS: usize>(
    product: *mut c_void,
    a: &CufMatrix,
    b: &CufMatrix,
) {
    let (a, b, product) = (Matrix::new(*a), Matrix::new(*b), product.cast::<T>());
    let count = a.extents[0] * b.extents[1];
    // SAFETY: the caller's promise, and bytes of zero are a number.
    let product = unsafe {
        product.write_bytes(0, count);
        std::slice::from_raw_parts_mut(product, count)
    };
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn wide<T: Number, const ROWS: usize>(product: &mut [T], a: Matrix<T>, b: Matrix<T>) {
            multiply::<T, ROWS>(product, a, b)
        }
        // SAFETY: the processor has just said that it has AVX2.
        return unsafe { wide::<T, ROWS>(product, a, b) };
    }
    multiply::<T, ROWS>(product, a, b)
}

/// Adds the product to zeros.
#[inline(always)]
fn multiply<T: Number, const ROWS: usize>(product: &mut [T], a: Matrix<T>, b: Matrix<T>) {
    let (rows, terms, columns) = (a.extents[0], a.extents[1].min(b.extents[0]), b.extents[1]);
    if rows == 1 || columns == 1 {
        let (a, x) = if columns == 1 { (a, b) } else { (b.transposed(), a.transposed()) };
        return times_vector(product, a, x);
    }
    let mut strip = [[T::default(); ROWS]; DEPTH];
    for left in (0..columns).step_by(WIDTH) {
        for start in (0..terms).step_by(DEPTH) {
            let strip = &mut strip[..DEPTH.min(terms - start)];
            for top in (0..rows).step_by(ROWS) {
                for (term, part) in (start..).zip(&mut *strip) {
                    // SAFETY: `term` is below `terms`, and rows beyond the last repeat it.
                    *part = array::from_fn(|row| unsafe { a.at((top + row).min(rows - 1), term) });
                }
                for column in (left..columns.min(left + WIDTH)).step_by(COLUMNS) {
                    add_tile(product, strip, b, [rows, top, start, column]);
                }
            }
        }
    }
}

/// Adds to the tile at `top` and `column` the terms from `start` on, of which `strip` has the left factors.
#[inline(always)]
fn add_tile<T: Number, const ROWS: usize>(
    product: &mut [T],
    strip: &[[T; ROWS]],
    b: Matrix<T>,
    [rows, top, start, column]: [usize; 4],
) {
    // Columns beyond the last repeat it, and so store the same values again.
    let columns: [_; COLUMNS] = array::from_fn(|index| (column + index).min(b.extents[1] - 1));
    let (height, mut tile) = (ROWS.min(rows - top), [[T::default(); ROWS]; COLUMNS]);
    let copy = |to: &mut [T], from: &[T]| match height == ROWS {
        true => to[..ROWS].copy_from_slice(&from[..ROWS]),
        false => to[..height].copy_from_slice(&from[..height]),
    };
    for (totals, column) in tile.iter_mut().zip(columns) {
        copy(totals, &product[column * rows + top..]);
    }
    let mut sums = tile;
    for (term, factors) in (start..).zip(strip) {
        for index in 0..COLUMNS {
            // SAFETY: the strip ends with the terms, and `columns` with the columns.
            let y = unsafe { b.at(term, columns[index]) };
            for row in 0..ROWS {
                sums[index][row] = sums[index][row].plus_product(factors[row], y);
            }
        }
    }
    tile = sums;
    for (totals, column) in tile.iter().zip(columns) {
        copy(&mut product[column * rows + top..], totals);
    }
}

#[inline(always)]
fn times_vector<T: Number>(product: &mut [T], a: Matrix<T>, x: Matrix<T>) {
    let (rows, terms) = (a.extents[0].min(product.len()), a.extents[1].min(x.extents[0]));
    let product = &mut product[..rows];
    if a.strides[0] == size_of::<T>() as isize {
        let (a, whole) =
            (Matrix { strides: [size_of::<T>() as isize, a.strides[1]], ..a }, terms - terms % 4);
        // SAFETY: the columns are below `terms`, and `product` has no more than the rows.
        unsafe {
            for start in (0..whole).step_by(4) {
                add_columns::<T, 4>(product, a, x, start);
            }
            for start in whole..terms {
                add_columns::<T, 1>(product, a, x, start);
            }
        }
        return;
    }
    // Several rows at once, since each sum waits for its last term.
    for (top, totals) in (0..).step_by(8).zip(product.chunks_mut(8)) {
        let (these, mut sums): ([_; 8], _) =
            (array::from_fn(|row| (top + row).min(rows - 1)), [T::default(); 8]);
        for term in 0..terms {
            for row in 0..8 {
                // SAFETY: `these` are below `rows`, and `term` is below `terms`.
                sums[row] =
                    unsafe { sums[row].plus_product(a.at(these[row], term), x.at(term, 0)) };
            }
        }
        totals.copy_from_slice(&sums[..totals.len()]);
    }
}

/// # Safety
/// `a` has a row for each total, and `a` and `x` have `N` terms from `start` on.
#[inline(always)]
unsafe fn add_columns<T: Number, const N: usize>(
    totals: &mut [T],
    a: Matrix<T>,
    x: Matrix<T>,
    start: usize,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let factors: [T; N] = array::from_fn(|term| x.at(start + term, 0));
        for (row, total) in totals.iter_mut().enumerate() {
            *total = (0..N)
                .fold(*total, |sum, term| sum.plus_product(a.at(row, start + term), factors[term]));
        }
    }
}

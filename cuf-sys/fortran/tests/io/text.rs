//! The functions for text and for `forall`.

use cuf_abi::*;

#[test]
fn text_compares_as_if_padded() {
    // SAFETY: each text has its length.
    let compare = |a: &str, b: &str| unsafe {
        cuf_compare_text(a.as_ptr().cast(), a.len() as i64, b.as_ptr().cast(), b.len() as i64)
    };
    for (less, more) in [("a", "b"), ("a", "a  b"), ("a\t", "a"), ("", "\u{e9}")] {
        assert_eq!((compare(less, more), compare(more, less)), (-1, 1), "{less:?} {more:?}");
    }
    assert_eq!(compare("a  ", "a"), 0);
}

#[test]
fn blanks_are_moved_and_counted() {
    let (from, mut left, mut right) = (c" a b  ".as_ptr(), [0u8; 6], [0u8; 6]);
    // SAFETY: all three are 6 bytes long.
    let length = unsafe {
        cuf_adjust(left.as_mut_ptr().cast(), from, 6, 0);
        cuf_adjust(right.as_mut_ptr().cast(), from, 6, 1);
        cuf_trimmed_length(from, 6)
    };
    assert_eq!((&left, &right, length), (b"a b   ", b"   a b", 4));
}

#[test]
fn stores_wait_for_the_end() {
    let mut rows = [[1i64; 3], [2; 3], [3; 3]];
    let first = rows.as_mut_ptr();
    // SAFETY: every place is one of the rows, and each value is put in place before the next call.
    unsafe {
        let stores = cuf_stores_begin();
        for row in 0..3 {
            cuf_stores_add(stores, first.add(row).cast(), 24)
                .cast::<[i64; 3]>()
                .write(*first.add(2 - row));
        }
        cuf_stores_end(stores);
    }
    assert_eq!(rows, [[3; 3], [2; 3], [1; 3]]);
}

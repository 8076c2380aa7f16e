//! The operations on text that compiled code calls.

use std::ffi::c_char;
use std::ptr;

use crate::bytes;

/// Text without its trailing blanks.
pub fn trimmed(text: &[u8]) -> &[u8] {
    let mut text = text;
    while let Some((rest, last)) = text.split_last_chunk::<16>()
        && *last == [b' '; 16]
    {
        text = rest;
    }
    &text[..text.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)]
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_compare_text(
    a: *const c_char,
    a_length: i64,
    b: *const c_char,
    b_length: i64,
) -> i32 {
    // SAFETY: compiled code keeps to `cuf_host.h`.
    let (a, b) = unsafe { (bytes(a, a_length), bytes(b, b_length)) };
    let common = a.len().min(b.len());
    let against_blanks =
        |rest: &[u8]| trimmed(rest).iter().find(|&&byte| byte != b' ').unwrap_or(&b' ').cmp(&b' ');
    let order = a[..common].cmp(&b[..common]);
    order.then_with(|| against_blanks(&a[common..]).then(against_blanks(&b[common..]).reverse()))
        as i32
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_trimmed_length(text: *const c_char, length: i64) -> i64 {
    // SAFETY: compiled code keeps to `cuf_host.h`.
    trimmed(unsafe { bytes(text, length) }).len() as i64
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuf_adjust(to: *mut c_char, from: *const c_char, length: i64, right: i32) {
    // SAFETY: `from` and `to` are `length` bytes each and do not overlap, and `kept` is part of `from`.
    unsafe {
        let from = bytes(from, length);
        let (kept, start) = if right != 0 {
            let kept = trimmed(from);
            (kept, from.len() - kept.len())
        } else {
            (&from[from.iter().take_while(|&&byte| byte == b' ').count()..], 0)
        };
        ptr::write_bytes(to, b' ', from.len());
        ptr::copy(kept.as_ptr(), to.add(start).cast(), kept.len());
    }
}

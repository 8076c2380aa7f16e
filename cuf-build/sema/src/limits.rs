//! The sizes past which a program gets a diagnostic. `docs/language.md` lists them for users.

/// Elements of a constant that must be one.
pub const CONSTANT_ELEMENTS: u64 = 1 << 20;
/// Elements of an array that is folded when it could as well be computed at run time.
pub const FOLDED_ELEMENTS: u64 = 1 << 12;
/// Elements that one constant expression may compute on the way, for each that its result may have.
pub const WORK_PER_ELEMENT: u64 = 8;
/// Bytes of a derived type, or of a variable other than a thread's.
pub const STATIC_BYTES: u64 = 1 << 36;
/// Bytes of a local variable of device code: the local memory of a CUDA thread.
pub const LOCAL_BYTES: u64 = 512 << 10;
/// Bytes of a procedure's `shared` variables of fixed size.
pub const SHARED_BYTES: u64 = 48 << 10;
/// Bytes of a `constant` variable: the constant bank.
pub const CONSTANT_BYTES: u64 = 64 << 10;
/// Expressions of a procedure, past which it may use no more statement functions.
pub const EXPANDED_EXPRESSIONS: usize = 1 << 21;
/// Dimensions of an array.
pub const RANK: usize = 15;
/// Declarations that wait on later ones at once, and types within types.
pub const NESTING: usize = 64;

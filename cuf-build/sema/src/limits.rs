//! The sizes past which a program gets a diagnostic. `docs/language.md` lists them for users.

/// Elements of a constant that must be one.
pub const CONSTANT_ELEMENTS: u64 = 1 << 20;
/// Elements of an array that is folded when it could as well be computed at run time.
pub const FOLDED_ELEMENTS: u64 = 1 << 12;
/// Elements that one constant expression may compute on the way, for each that its result may have.
pub const WORK_PER_ELEMENT: u64 = 8;
/// Elements that the constants of one file may compute, before [`WORK_PER_EXPRESSION`]. What is folded
/// though it need not be has as many again.
pub const WORK_PER_FILE: u64 = 1 << 24;
/// The further elements for each expression in the file.
pub const WORK_PER_EXPRESSION: u64 = 16;
/// Elements that each constant may compute without counting against its file.
pub const FREE_WORK: u64 = 256;
/// Bytes of a file's variables that do not start as zeros, or of a type that has default values.
pub const INITIAL_BYTES: u64 = 256 << 20;
/// Components of a type, with those of its components.
pub const COMPONENTS: u64 = 100_000;
/// Dummies of a dummy procedure or a procedure pointer, with those of its own dummy procedures.
pub const INTERFACE_DUMMIES: usize = 10_000;
/// Operations that an expression may gain where intrinsics are written out with an argument in several places.
pub const REPEATED_OPERATIONS: usize = 1 << 14;
/// Bytes of a derived type, or of a variable other than a thread's.
pub const STATIC_BYTES: u64 = 1 << 36;
/// Bytes of a local variable of device code: the local memory of a CUDA thread.
pub const LOCAL_BYTES: u64 = 512 << 10;
/// Bytes of a procedure's `shared` variables of fixed size.
pub const SHARED_BYTES: u64 = 48 << 10;
/// Bytes of a `constant` variable: the constant bank.
pub const CONSTANT_BYTES: u64 = 64 << 10;
/// Expressions that statement functions may add to a procedure, beyond as many as its file has.
pub const EXPANDED_EXPRESSIONS: usize = 1 << 17;
/// `entry` statements of a procedure, each of which gets a copy of its code.
pub const ENTRIES: usize = 256;
/// Dimensions of an array.
pub const RANK: usize = 15;
/// Declarations that wait on later ones at once, types within types, indices of one loop and arms of a `where`.
pub const NESTING: usize = 64;

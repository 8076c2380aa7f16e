//! The intrinsic procedures that compiled code calls instead of holding in line.

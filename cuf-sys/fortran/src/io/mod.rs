//! Input and output.

/// Writes out what every unit has buffered.
pub fn flush_all() -> Result<(), String> {
    Ok(())
}

/// Writes out what one unit has buffered. A unit that is not open has nothing.
pub fn flush(_unit: i32) -> Result<(), String> {
    Ok(())
}

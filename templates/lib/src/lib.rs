//! Operations on vectors, with the kernels in `fortran/`.

use cuf_sys::{Array, Result, Stream};

mod kernels {
    cuf_sys::include_cuf!("kernels");
}

/// Queues `y += a * x` on a stream.
///
/// If `x` is shorter than `y`, the next wait or read gives an error.
pub fn saxpy(stream: &Stream, a: f32, x: &Array<f32>, y: &mut Array<f32>) -> Result<()> {
    kernels::blas::saxpy(stream.cover(y.len(), 256), a, x, y)
}

#[cfg(test)]
mod tests {
    use super::*;
    use cuf_sys::Device;

    #[test]
    fn adds_a_multiple() -> Result<()> {
        let stream = Device::best()?.stream()?;
        let x = stream.upload(&[1.0, 2.0, 3.0])?;
        let mut y = stream.upload(&[10.0, 20.0, 30.0])?;
        saxpy(&stream, 2.0, &x, &mut y)?;
        assert_eq!(y.to_vec()?, [12.0, 24.0, 36.0]);
        Ok(())
    }

    #[test]
    fn a_subscript_out_of_bounds_is_an_error() -> Result<()> {
        let stream = Device::best()?.stream()?;
        let x = stream.upload(&[1.0, 2.0])?;
        let mut y = stream.zeros(3)?;
        saxpy(&stream, 2.0, &x, &mut y)?;
        let error = y.to_vec().unwrap_err();
        assert!(error.to_string().contains("blas.cuf"), "{error}");
        Ok(())
    }
}

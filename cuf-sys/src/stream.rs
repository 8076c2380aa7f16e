//! The public face of a stream. The ordering itself is in `queue`.

use std::fmt;
use std::sync::Arc;

use cudarc::driver::CudaStream;

use crate::gpu::GpuStream;
use crate::queue::Queue;
use crate::{
    Array, Device, Element, Event, IntoDim3, Launch, ManagedArray, PinnedArray, Result, Strided,
    StridedMut, transfer,
};

/// A queue of work on one device, which runs in order.
///
/// A launch may return before its kernel has run. A [`Fault`](crate::Fault) in it is returned once,
/// by the next wait or read, and that is also when its `print` output appears. Dropping a stream
/// waits for it, and prints to stderr any fault that nobody collected.
///
/// ```
/// let device = cuf_sys::Device::best()?;
/// let (first, second) = (device.stream()?, device.stream()?);
/// let x = first.upload(&[1.0f64, 2.0])?;
/// let mut y = first.zeros::<f64>(2)?;
/// second.copy(&x, &mut y)?; // waits for `first` to zero `y`
/// assert_eq!(y.to_vec()?, [1.0, 2.0]); // waits for `second`
/// # Ok::<(), cuf_sys::Error>(())
/// ```
pub struct Stream {
    pub(crate) queue: Arc<Queue>,
}

impl Stream {
    /// The device that it runs on.
    pub fn device(&self) -> Device {
        self.queue.device
    }

    /// Copies host data to a new array.
    pub fn upload<T: Element>(&self, values: &[T]) -> Result<Array<T, 1>> {
        self.upload_nd(values, [values.len()])
    }

    /// Copies host data, in column-major order, to a new array of the given shape.
    pub fn upload_nd<T: Element, const N: usize>(
        &self,
        values: &[T],
        shape: [usize; N],
    ) -> Result<Array<T, N>> {
        Array::upload(&self.queue, values, shape)
    }

    /// Makes an array of rank 0, for a scalar argument without `value`.
    ///
    /// ```
    /// # let stream = cuf_sys::Device::best()?.stream()?;
    /// let total = stream.scalar(1.5f32)?;
    /// assert_eq!(total.to_scalar()?, 1.5);
    /// # Ok::<(), cuf_sys::Error>(())
    /// ```
    pub fn scalar<T: Element>(&self, value: T) -> Result<Array<T, 0>> {
        self.upload_nd(&[value], [])
    }

    /// Makes an array of `len` zeros.
    pub fn zeros<T: Element>(&self, len: usize) -> Result<Array<T, 1>> {
        self.zeros_nd([len])
    }

    /// Makes an array of zeros with the given shape, as in `zeros_nd::<f32, 2>([rows, columns])`.
    pub fn zeros_nd<T: Element, const N: usize>(&self, shape: [usize; N]) -> Result<Array<T, N>> {
        Array::zeros(&self.queue, shape)
    }

    /// Makes a pinned array of `len` zeros.
    pub fn pinned<T: Element>(&self, len: usize) -> Result<PinnedArray<T, 1>> {
        self.pinned_nd([len])
    }

    /// Makes a pinned array of zeros with the given shape.
    pub fn pinned_nd<T: Element, const N: usize>(
        &self,
        shape: [usize; N],
    ) -> Result<PinnedArray<T, N>> {
        PinnedArray::zeros(&self.queue, shape)
    }

    /// Makes a managed array of `len` zeros.
    pub fn managed<T: Element>(&self, len: usize) -> Result<ManagedArray<T, 1>> {
        self.managed_nd([len])
    }

    /// Makes a managed array of zeros with the given shape.
    pub fn managed_nd<T: Element, const N: usize>(
        &self,
        shape: [usize; N],
    ) -> Result<ManagedArray<T, N>> {
        ManagedArray::zeros(&self.queue, shape)
    }

    /// Queues a copy between arrays or views of one shape, on this stream's device.
    pub fn copy<T: Element, const N: usize>(
        &self,
        from: &(impl Strided<T, N> + ?Sized),
        to: &mut (impl StridedMut<T, N> + ?Sized),
    ) -> Result<()> {
        transfer::copy(&self.queue, to.operand_mut(), from.operand())
    }

    /// Describes a launch of `grid` blocks of `block` threads, as `<<<grid, block>>>` does.
    ///
    /// Bad extents are an error from the binding that is given the launch.
    pub fn launch(&self, grid: impl IntoDim3, block: impl IntoDim3) -> Launch<'_> {
        Launch::new(self, grid.extents(), block.extents())
    }

    /// Describes a launch with enough blocks to give a thread to each of `elements`, and at least
    /// one. `cover(1000, 256)` is `launch(4, 256)`, and `cover((100, 10), (32, 8))` has a grid of 4
    /// by 2.
    pub fn cover(&self, elements: impl IntoDim3, block: impl IntoDim3) -> Launch<'_> {
        let (elements, block) = (elements.extents(), block.extents());
        let grid = std::array::from_fn(|axis| match elements[axis] {
            negative @ ..0 => negative,
            count => (count.max(1) - 1) / block[axis].max(1) + 1,
        });
        Launch::new(self, grid, block)
    }

    /// Waits for all its work, prints that work's output, and returns its first fault.
    pub fn synchronize(&self) -> Result<()> {
        self.queue.synchronize()
    }

    /// Marks the point after all work queued so far.
    pub fn record(&self) -> Result<Event> {
        Event::record(&self.queue)
    }

    /// Makes later work on this stream wait for `event`, which may be of any device.
    ///
    /// Work that shares an array needs no such call.
    pub fn wait(&self, event: &Event) -> Result<()> {
        event.precede(&self.queue)
    }

    /// Queues work on a cudarc stream, in order with whatever else uses it.
    ///
    /// It refuses the per-thread stream, which is a different one on each thread.
    pub fn from_cudarc(stream: &Arc<CudaStream>) -> Result<Self> {
        Self::new(Device::from_cudarc(stream.context())?, Some(Arc::clone(stream)))
    }

    /// The cudarc stream, or `None` on the CPU.
    pub fn as_cudarc(&self) -> Option<&Arc<CudaStream>> {
        self.queue.gpu.as_ref().and_then(|gpu| gpu.cudarc.as_ref())
    }

    pub(crate) fn new(device: Device, cudarc: Option<Arc<CudaStream>>) -> Result<Self> {
        let gpu = device.as_gpu().zip(cudarc).map(|(gpu, stream)| GpuStream::new(gpu, stream));
        Ok(Self { queue: Queue::new(device, gpu.transpose()?)? })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if let Err(error) = self.queue.close() {
            eprintln!("error on a stream that was dropped without a wait: {error}");
        }
        self.device().programs().release_streams();
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("device", &self.device()).finish_non_exhaustive()
    }
}

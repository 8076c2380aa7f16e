//! Compiles the suite's CUDA C with nvcc, and launches it through the driver.

use std::ffi::{CString, c_void};
use std::fs;
use std::process::Command;
use std::sync::Arc;

use cuf_sys::cudarc::driver::{CudaSlice, CudaStream, DevicePtr, result, sys};
use cuf_sys::{Device, DeviceKind};

use super::Side;
use super::cases::{self, Case, Kernel, Shape};
use crate::Result;
use crate::tool::stdout_of;

/// How many blocks a reduction has: about as many as a large card holds at once.
const BLOCKS: usize = 1024;

/// What `nvcc -O3` makes of a kernel, given its other flags.
pub fn compile(kernel: &Kernel, flags: [&str; 2]) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("kernel.cu"), kernel.cuda)?;
    fs::write(folder.path().join("block.cuh"), include_str!("../../suite/block.cuh"))?;
    let mut nvcc = Command::new("nvcc");
    stdout_of(nvcc.current_dir(&folder).args(flags).args(["-O3", "kernel.cu", "-o", "out"]))?;
    Ok(fs::read(folder.path().join("out"))?)
}

/// Compiles and loads the file of the kernel with this name, and gives a way to find its entries.
pub fn load(
    name: &str,
    device: &Device,
) -> Result<impl Fn(&str) -> Result<sys::CUfunction> + use<>> {
    let mut image = compile(
        cases::named(name)?,
        match device.kind() {
            DeviceKind::Gpu => ["-cubin", "-arch=native"],
            _ => ["-ptx", "-arch=compute_80"],
        },
    )?;
    image.push(0);
    device.as_cudarc().ok_or("CUDA C needs a card")?.bind_to_thread()?;
    // SAFETY: nvcc wrote the image, a zero ends it, and the context is current.
    let module = unsafe { result::module::load_data(image.as_ptr().cast()) }?;
    // SAFETY: the module is never unloaded.
    Ok(move |name: &str| Ok(unsafe { result::module::get_function(module, CString::new(name)?) }?))
}

struct Launch {
    function: sys::CUfunction,
    grid: [usize; 3],
    block: [usize; 3],
    /// Each is at the start of its eight bytes.
    parameters: Vec<u64>,
}

pub struct Cuda<'a> {
    case: &'a Case,
    stream: Arc<CudaStream>,
    arrays: Vec<CudaSlice<u8>>,
    launches: Vec<Launch>,
    /// The last array, as last read.
    result: Vec<u8>,
}

impl<'a> Cuda<'a> {
    pub fn new(case: &'a Case, device: &Device) -> Result<Self> {
        let stream = device.as_cudarc().ok_or("CUDA C needs a card")?.new_stream()?;
        let entry = load(case.kernel.name, device)?;

        let mut arrays = Vec::new();
        let mut upload = |bytes: &[u8]| -> Result<u64> {
            let array = stream.clone_htod(bytes)?;
            let address = array.device_ptr(&stream).0;
            arrays.push(array);
            Ok(address)
        };
        let mut parameters = Vec::new();
        for argument in &case.arguments {
            let (bytes, mut word) = (argument.bytes(), [0; 8]);
            parameters.push(if argument.is_array() {
                upload(bytes)?
            } else {
                word[..bytes.len()].copy_from_slice(bytes);
                u64::from_ne_bytes(word)
            });
        }
        let function = entry(case.kernel.name)?;
        let launches = match case.shape {
            Shape::Launch { grid, block } => vec![Launch { function, grid, block, parameters }],
            Shape::Totals(count) => {
                let totals = [upload(&vec![0; 8 * count * BLOCKS])?, upload(&vec![0; 8 * count])?];
                parameters.extend(totals);
                let (block, last) = ([256, 1, 1], vec![BLOCKS as u64, totals[0], totals[1]]);
                vec![
                    Launch { function, grid: [BLOCKS, 1, 1], block, parameters },
                    Launch { function: entry("finish")?, grid: [1; 3], block, parameters: last },
                ]
            }
        };
        Ok(Cuda { case, stream, arrays, launches, result: Vec::new() })
    }

    fn read(&mut self) -> Result<()> {
        self.result = self.stream.clone_dtoh(self.arrays.last().ok_or("no array")?)?;
        Ok(self.stream.synchronize()?)
    }
}

impl Side for Cuda<'_> {
    fn run(&mut self, times: usize) -> Result<()> {
        for _ in 0..times {
            for Launch { function, grid, block, parameters } in &mut self.launches {
                let [grid, block] = [grid, block].map(|it| it.map(|extent| extent as u32).into());
                let mut pointers: Vec<*mut c_void> =
                    parameters.iter_mut().map(|it| std::ptr::from_mut(it).cast()).collect();
                // SAFETY: the case lists the kernel's arguments, and its arrays are as large as its sizes say.
                unsafe {
                    result::launch_kernel(
                        *function,
                        grid,
                        block,
                        0,
                        self.stream.cu_stream(),
                        &mut pointers,
                    )
                }?;
            }
            // A `!$cuf` loop gives its totals to the host, so its peer does too.
            if let Shape::Totals(_) = self.case.shape {
                self.read()?;
            }
        }
        Ok(self.stream.synchronize()?)
    }

    fn results(&mut self) -> Result<Vec<Vec<f64>>> {
        self.read()?;
        Ok(self.case.results(&self.result))
    }
}

//! What only a card can tell: how near we come to its bandwidth, and to the driver's cost of a launch.
//!
//! On the simulator the same code runs on a little data, and its times are thrown away.

use std::ffi::c_void;
use std::process::Command;
use std::{fs, ptr};

use cuf_sys::cudarc::driver::{CudaSlice, DevicePtr, DeviceRepr, result, sys};
use cuf_sys::{Device, DeviceKind, Element, Stream};
use libloading::Library;

use crate::Result;
use crate::suite::{checked, cuda, unchecked};
use crate::table::Limit::Each;
use crate::table::{Row, Table};
use crate::tool::{Tool, installed, least, seconds, stdout_of};

mod fortran {
    cuf_sys::include_cuf!("card");
}

/// More than CUB asks for on any card.
const CUB_BYTES: usize = 1 << 20;

/// A function of `sums.cu`.
type CubSum<T> = unsafe extern "C" fn(u64, i32, u64, usize, &mut T, sys::CUstream) -> i32;

struct Bench {
    stream: Stream,
    /// The size of each array, which on a card is far more than its caches hold.
    bytes: usize,
    rounds: usize,
    /// How many launches make one figure: of a long kernel, and of a short one.
    launches: [usize; 2],
}

pub fn tables(_: &Tool) -> Result<Vec<Table>> {
    const WHAT: &str = "bandwidth and the cost of a launch on a card";
    let device = Device::best()?;
    if device.kind() != DeviceKind::Cpu && !installed(WHAT, &["nvcc"]) {
        return Ok(Vec::new());
    }
    let tables = if device.kind() == DeviceKind::Cpu { Vec::new() } else { measure(device)? };
    if device.kind() == DeviceKind::Gpu {
        return Ok(tables);
    }
    println!("not measured: {WHAT}, since there is none\n");
    Ok(Vec::new())
}

fn measure(device: Device) -> Result<Vec<Table>> {
    let (stream, on_card) = (device.stream()?, device.kind() == DeviceKind::Gpu);
    let bench = match on_card {
        true => Bench { stream, bytes: 1 << 29, rounds: 9, launches: [10, 500] },
        false => Bench { stream, bytes: 1 << 14, rounds: 1, launches: [2, 2] },
    };
    // CUB needs NVIDIA's runtime, which the simulator cannot serve.
    let cub = on_card.then(|| cub("-arch=native")).transpose()?;
    let sums = vec![
        bench.sum("of_singles", fortran::sums::of_singles, cub.as_ref())?,
        bench.sum("of_doubles", fortran::sums::of_doubles, cub.as_ref())?,
    ];
    let (on, bandwidth) = (format!("On {}", device.name()), [Each(1.0 / 0.9)]);
    Ok(vec![
        Table::new(&on, "ms for each GB", "a copy", &bandwidth, vec![bench.triad()?]),
        Table::new(&on, "ms for each GB", "CUB", &bandwidth, sums),
        Table::new(&on, "us", "the driver", &[Each(1.15)], vec![bench.launch()?]),
    ])
}

/// Compiles `sums.cu` and loads it.
fn cub(architecture: &str) -> Result<Library> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("sums.cu"), include_str!("../card/sums.cu"))?;
    let mut nvcc = Command::new("nvcc");
    nvcc.args([architecture, "-O3", "-shared", "-Xcompiler=-fPIC", "sums.cu", "-o", "sums.so"]);
    stdout_of(nvcc.current_dir(&folder))?;
    // SAFETY: it runs only the initializers of NVIDIA's runtime.
    Ok(unsafe { Library::new(folder.path().join("sums.so")) }?)
}

impl Bench {
    /// The seconds that each of so many runs takes, until the stream has finished them.
    fn time(&self, runs: usize, mut run: impl FnMut() -> Result<()>) -> Result<f64> {
        let all = seconds(|| {
            (0..runs).try_for_each(|_| run())?;
            Ok(self.stream.synchronize()?)
        });
        Ok(all? / runs as f64)
    }

    /// The milliseconds for each gigabyte, of work that goes through so many arrays.
    fn pace(&self, arrays: usize, run: impl FnMut() -> Result<()>) -> Result<f64> {
        Ok(self.time(self.launches[0], run)? * 1e12 / (arrays * self.bytes) as f64)
    }

    fn triad(&self) -> Result<Row> {
        let (stream, n) = (&self.stream, self.bytes / size_of::<f64>());
        let values: Vec<_> = (0..n).map(|i| (i % 1000) as f64).collect();
        let (b, c) = (stream.upload(&values)?, stream.upload(&vec![1.0; n])?);
        let (mut a, mut copy) = (stream.zeros::<f64>(n)?, stream.zeros::<f64>(n)?);
        let launch = stream.cover(n, 256);
        let mut triad = || Ok(unchecked::triad_m::triad(launch, n as i32, 0.5, &b, &c, &mut a)?);
        let [ours, peer] = least(
            self.rounds,
            [&mut || self.pace(3, &mut triad), &mut || {
                self.pace(2, || Ok(stream.copy(&b, &mut copy)?))
            }],
        )?;
        if copy.to_vec()? != values || a.to_vec()?.iter().zip(&values).any(|(a, b)| *a != b + 0.5) {
            return Err("the triad or the copy is wrong".into());
        }
        Ok(Row::new("triad", ours, peer))
    }

    /// Without CUB, the peer's figure is not a number.
    fn sum<T: Element + DeviceRepr + From<u8> + Into<f64>>(
        &self,
        name: &str,
        ours: impl Fn(&Stream, &CudaSlice<T>) -> cuf_sys::Result<T>,
        cub: Option<&Library>,
    ) -> Result<Row> {
        let (stream, n) = (self.stream.as_cudarc().ok_or("no card")?, self.bytes / size_of::<T>());
        // So few ones that their sum is exact in any order.
        let values: Vec<_> = (0..n).map(|i| T::from((i % 17 == 0).into())).collect();
        let (x, room) = (stream.clone_htod(&values)?, stream.alloc_zeros::<u8>(CUB_BYTES)?);
        let check = |who: &str, total: T| match total.into() {
            total if total == n.div_ceil(17) as f64 => Ok(()),
            total => Err(format!("the sum {name} is wrong: {who} gives {total}").into()),
        };
        let mut ours = || self.pace(1, || check("our loop", ours(&self.stream, &x)?));
        let mut peer = || {
            let Some(cub) = cub else { return Ok(f64::NAN) };
            // SAFETY: `sums.cu` gives the function of this name that type.
            let sum = unsafe { *cub.get::<CubSum<T>>(name)? };
            let (x, room) = (x.device_ptr(stream).0, room.device_ptr(stream).0);
            self.pace(1, || {
                let mut total = T::from(0);
                // SAFETY: both arrays have those sizes, and it waits for its work on them.
                match unsafe { sum(x, n as i32, room, CUB_BYTES, &mut total, stream.cu_stream()) } {
                    0 => check("CUB", total),
                    error => Err(format!("CUB failed with CUDA's error {error}").into()),
                }
            })
        };
        let [ours, peer] = least(self.rounds, [&mut ours, &mut peer])?;
        Ok(Row::new(format!("`!$cuf` sum {}", name.replace('_', " ")), ours, peer))
    }

    /// A triad of one element: through its checked binding, and nvcc's with its arguments ready.
    fn launch(&self) -> Result<Row> {
        let (stream, raw) = (&self.stream, self.stream.as_cudarc().ok_or("no card")?);
        let (b, mut a) = (stream.upload(&[2.0])?, stream.zeros::<f64>(1)?);
        let mut ours =
            || Ok(checked::triad_m::triad(stream.launch(1, 32), 1, 0.5, &b, &b, &mut a)?);

        let function = cuda::load("triad", &stream.device())?("triad")?;
        let (given, taken) = (raw.clone_htod(&[2.0f64])?, raw.alloc_zeros::<f64>(1)?);
        let [from, to] = [&given, &taken].map(|array| array.device_ptr(raw).0);
        let mut words = [1, 0.5f64.to_bits(), from, from, to];
        let mut pointers = words.each_mut().map(|word| ptr::from_mut(word).cast::<c_void>());
        // SAFETY: those are the kernel's arguments, and its arrays outlast the waits below.
        let mut peer = || unsafe {
            let on = raw.cu_stream();
            Ok(result::launch_kernel(function, (1, 1, 1), (32, 1, 1), 0, on, &mut pointers)?)
        };
        let launches = self.launches[1];
        let [ours, peer] = least(
            5 * self.rounds,
            [&mut || self.time(launches, &mut ours), &mut || self.time(launches, &mut peer)],
        )?;
        if a.to_vec()? != [3.0] || raw.clone_dtoh(&taken)? != [3.0] {
            return Err("a triad of one element is wrong".into());
        }
        Ok(Row::new("a launch through a binding", ours * 1e6, peer * 1e6))
    }
}

#[test]
fn both_sides_are_right_as_far_as_the_device_can_run_them() -> Result<()> {
    let device = Device::best()?;
    match device.kind() {
        _ if !cuf_test_support::have("nvcc") => {}
        DeviceKind::Cpu => {
            let library = cub("-arch=sm_80")?;
            for name in ["of_singles", "of_doubles"] {
                // SAFETY: it is only looked for.
                unsafe { library.get::<unsafe extern "C" fn()>(name) }?;
            }
        }
        _ => assert_eq!(measure(device)?.iter().map(|table| table.rows.len()).sum::<usize>(), 4),
    }
    Ok(())
}

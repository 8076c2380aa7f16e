//! The suite's kernels: their data, their launches, and how to find their loops in machine code.

use std::sync::OnceLock;

use crate::Result;
use Argument::{Double, Doubles, Int, Ints, Real, Reals};

/// How large the data is.
#[derive(Clone, Copy)]
pub enum Scale {
    #[cfg(test)]
    Test,
    Simulator,
    Cpu,
    Card,
}

/// A kernel's argument, with its arrays of type `I`, `R` or `D`.
pub enum Argument<I = Vec<i32>, R = Vec<f32>, D = Vec<f64>> {
    Int(i32),
    Real(f32),
    Double(f64),
    Ints(I),
    Reals(R),
    Doubles(D),
}

impl Argument {
    pub fn is_array(&self) -> bool {
        matches!(self, Ints(_) | Reals(_) | Doubles(_))
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Int(value) => bytemuck::bytes_of(value),
            Real(value) => bytemuck::bytes_of(value),
            Double(value) => bytemuck::bytes_of(value),
            Ints(values) => bytemuck::cast_slice(values),
            Reals(values) => bytemuck::cast_slice(values),
            Doubles(values) => bytemuck::cast_slice(values),
        }
    }
}

pub struct Kernel {
    /// The name of its files and of its entry.
    pub name: &'static str,
    pub title: &'static str,
    pub cuda: &'static str,
    pub opencl: &'static str,
    /// For each loop that counts, a machine instruction and how many of them one pass has.
    pub loops: &'static [(&'static str, usize)],
    /// Its size in a test, on the simulator, on the CPU and on a card.
    sizes: [usize; 4],
    data: fn(usize) -> (Vec<Argument>, Shape),
}

#[derive(Clone, Copy)]
pub enum Shape {
    /// One launch, whose result is its last argument.
    Launch { grid: [usize; 3], block: [usize; 3] },
    /// A `!$cuf` loop that gives so many totals. A peer's kernel also takes arrays for partial and
    /// for final totals, and is followed by its kernel `finish`.
    Totals(usize),
}

pub struct Case {
    pub kernel: &'static Kernel,
    pub arguments: Vec<Argument>,
    pub shape: Shape,
}

impl Kernel {
    pub fn case(&'static self, scale: Scale) -> Case {
        let [_test, simulator, cpu, card] = self.sizes;
        let (arguments, shape) = (self.data)(match scale {
            #[cfg(test)]
            Scale::Test => _test,
            Scale::Simulator => simulator,
            Scale::Cpu => cpu,
            Scale::Card => card,
        });
        Case { kernel: self, arguments, shape }
    }
}

impl Case {
    /// The results in the bytes of a peer's last array.
    pub fn results(&self, bytes: &[u8]) -> Vec<Vec<f64>> {
        fn read<T: bytemuck::Pod + Into<f64>>(bytes: &[u8]) -> Vec<f64> {
            let each = bytes.chunks(size_of::<T>());
            each.map(|bytes| bytemuck::pod_read_unaligned::<T>(bytes).into()).collect()
        }
        match (self.shape, self.arguments.last()) {
            (Shape::Totals(_), _) => bytes.chunks(8).map(read::<f64>).collect(),
            (_, Some(Ints(_))) => vec![read::<i32>(bytes)],
            (_, Some(Reals(_))) => vec![read::<f32>(bytes)],
            _ => vec![read::<f64>(bytes)],
        }
    }

    /// The relative difference that two right results may have.
    pub fn tolerance(&self) -> f64 {
        match self.arguments.last() {
            Some(Reals(_)) => 1e-3,
            Some(Doubles(_)) => 1e-10,
            _ => 0.0,
        }
    }
}

static CHOSEN: OnceLock<Vec<String>> = OnceLock::new();

/// Narrows the suite to the kernels of these names, if there are any.
pub fn choose(names: Vec<String>) -> Result<()> {
    names.iter().try_for_each(|name| named(name).map(drop))?;
    CHOSEN.get_or_init(|| names);
    Ok(())
}

pub fn named(name: &str) -> Result<&'static Kernel> {
    KERNELS.iter().find(|kernel| kernel.name == name).ok_or_else(|| {
        let known = KERNELS.each_ref().map(|kernel| kernel.name);
        format!("no kernel is called `{name}`; there are {}", known.join(", ")).into()
    })
}

pub fn chosen() -> impl Iterator<Item = &'static Kernel> {
    let names = CHOSEN.get().filter(|names| !names.is_empty());
    KERNELS.iter().filter(move |kernel| names.is_none_or(|it| it.iter().any(|n| n == kernel.name)))
}

macro_rules! kernel {
    ($name:ident, $title:literal, $loops:expr, $sizes:expr) => {
        Kernel {
            name: stringify!($name),
            title: $title,
            cuda: include_str!(concat!("../../suite/", stringify!($name), ".cu")),
            opencl: include_str!(concat!("../../suite/", stringify!($name), ".cl")),
            loops: $loops,
            sizes: $sizes,
            data: $name,
        }
    };
}

#[rustfmt::skip]
static KERNELS: [Kernel; 14] = [
    kernel!(triad, "triad", &[], [1000, 1 << 16, 1 << 22, 1 << 26]),
    kernel!(inner, "dot product", &[("DFMA", 1)], [1000, 1 << 23, 1 << 22, 1 << 26]),
    kernel!(transposed, "transpose", &[], [70, 250, 2000, 8000]),
    kernel!(multiply, "tiled matmul", &[("FFMA", 16)], [32, 128, 512, 4096]),
    kernel!(stencil, "3-D stencil", &[], [20, 66, 162, 514]),
    kernel!(boltzmann, "lattice Boltzmann", &[], [40, 128, 1000, 4096]),
    kernel!(nbody, "n-body", &[("MUFU.RSQ", 1)], [256, 1024, 4096, 1 << 17]),
    kernel!(options, "Black-Scholes", &[], [1000, 1 << 15, 1 << 20, 1 << 26]),
    kernel!(falloff, "exp, log and pow", &[], [1000, 1 << 14, 1 << 18, 1 << 25]),
    kernel!(sparse, "sparse mat-vec", &[("DFMA", 1)], [300, 1 << 13, 1 << 17, 1 << 22]),
    kernel!(histogram, "histogram", &[("ATOMS", 1)], [1000, 1 << 18, 1 << 22, 1 << 27]),
    kernel!(prefix, "scan", &[("SHFL", 5)], [2, 16, 512, 1 << 14]),
    kernel!(thomas, "tridiagonal solves", &[("MUFU.RCP64H", 1), ("DFMA", 1)], [100, 1000, 16000, 1 << 19]),
    kernel!(residual, "3-deep loop, two reductions", &[("DFMA", 2)], [12, 194, 162, 514]),
];

type Data = (Vec<Argument>, Shape);

/// Numbers spread evenly from `low` to `high`, which differ with the seed and are the same in every run.
fn spread(seed: u64, len: usize, low: f64, high: f64) -> impl Iterator<Item = f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len).map(move |_| low + (high - low) * random.f64())
}

fn doubles(seed: u64, len: usize, low: f64, high: f64) -> Argument {
    Doubles(spread(seed, len, low, high).collect())
}

fn reals(seed: u64, len: usize, low: f64, high: f64) -> Argument {
    Reals(spread(seed, len, low, high).map(|value| value as f32).collect())
}

fn size(n: usize) -> Argument {
    Int(n as i32)
}

fn cover(points: [usize; 3], block: [usize; 3]) -> Shape {
    Shape::Launch { grid: [0, 1, 2].map(|axis| points[axis].div_ceil(block[axis])), block }
}

fn line(threads: usize) -> Shape {
    cover([threads, 1, 1], [256, 1, 1])
}

fn triad(n: usize) -> Data {
    let [b, c] = [1, 2].map(|seed| doubles(seed, n, 0.0, 1.0));
    (vec![size(n), Double(0.4), b, c, Doubles(vec![0.0; n])], line(n))
}

fn inner(n: usize) -> Data {
    (vec![size(n), doubles(1, n, 0.0, 1.0), doubles(2, n, 0.0, 1.0)], Shape::Totals(1))
}

fn transposed(n: usize) -> Data {
    let m = n + 48;
    let shape = Shape::Launch { grid: [n.div_ceil(32), m.div_ceil(32), 1], block: [32, 8, 1] };
    (vec![size(n), size(m), reals(1, n * m, 0.0, 1.0), Reals(vec![0.0; n * m])], shape)
}

fn multiply(n: usize) -> Data {
    let (m, l) = (n + 16, n + 32);
    let (a, b) = (reals(1, n * m, -1.0, 1.0), reals(2, m * l, -1.0, 1.0));
    let shape = cover([n, l, 1], [16, 16, 1]);
    (vec![size(n), size(m), size(l), a, b, Reals(vec![0.0; n * l])], shape)
}

fn stencil(n: usize) -> Data {
    let (ny, nz) = (n - 3, n - 5);
    let (u, v) = (doubles(1, n * ny * nz, 0.0, 1.0), Doubles(vec![0.0; n * ny * nz]));
    let shape = cover([n - 2, ny - 2, nz - 2], [32, 4, 2]);
    (vec![size(n), size(ny), size(nz), Double(0.1), u, v], shape)
}

fn boltzmann(n: usize) -> Data {
    let (ny, len) = (n / 2, 9 * n * (n / 2));
    let (old, new) = (reals(1, len, 0.1, 0.12), Reals(vec![0.0; len]));
    (vec![size(n), size(ny), Real(1.2), old, new], cover([n, ny, 1], [128, 2, 1]))
}

fn nbody(n: usize) -> Data {
    let (x, mass) = (reals(1, 3 * n, -1.0, 1.0), reals(2, n, 0.5, 1.5));
    (vec![size(n), x, mass, Reals(vec![0.0; 3 * n])], line(n))
}

fn options(n: usize) -> Data {
    let (spot, strike) = (reals(1, n, 5.0, 30.0), reals(2, n, 1.0, 100.0));
    let (years, price) = (reals(3, n, 0.25, 10.0), Reals(vec![0.0; 2 * n]));
    (vec![size(n), Real(0.02), Real(0.3), spot, strike, years, price], line(n))
}

fn falloff(n: usize) -> Data {
    let (t, density) = (doubles(1, n, 300.0, 2500.0), doubles(2, n, 0.1, 50.0));
    (vec![size(n), Double(0.7), Double(1500.0), t, density, Doubles(vec![0.0; n])], line(n))
}

/// Rows of 8 to 31 entries near the diagonal, as an unstructured mesh gives.
fn sparse(n: usize) -> Data {
    let (mut random, mut start, mut column) = (fastrand::Rng::with_seed(1), vec![1], Vec::new());
    for row in 0..n {
        let near = row.saturating_sub(2000) as i32 + 1..=n.min(row + 2000) as i32;
        let mut columns: Vec<_> =
            (0..random.u32(8..32)).map(|_| random.i32(near.clone())).collect();
        columns.sort_unstable();
        column.extend(columns);
        start.push(column.len() as i32 + 1);
    }
    let entries = column.len();
    let (a, x) = (doubles(2, entries, -1.0, 1.0), doubles(3, n, 0.0, 1.0));
    (vec![size(n), size(entries), Ints(start), Ints(column), a, x, Doubles(vec![0.0; n])], line(n))
}

fn histogram(n: usize) -> Data {
    (vec![size(n), reals(1, n, 0.0, 0.999), Ints(vec![0; 256])], line(n.div_ceil(64)))
}

fn prefix(columns: usize) -> Data {
    let n = 4096;
    let a = Ints(spread(1, n * columns, 0.0, 100.0).map(|value| value as i32).collect());
    (vec![size(n), size(columns), a, Ints(vec![0; n * columns])], line(256 * columns))
}

fn thomas(systems: usize) -> Data {
    let len = systems * 64;
    let [below, above, rhs] = [1, 2, 3].map(|seed| doubles(seed, len, -1.0, 1.0));
    let [work, x] = [(); 2].map(|()| Doubles(vec![0.0; len]));
    let diagonal = doubles(4, len, 3.0, 4.0);
    (vec![size(systems), Int(64), below, diagonal, above, rhs, work, x], line(systems))
}

fn residual(n: usize) -> Data {
    let (ny, nz) = (n - 3, n - 5);
    let [u, f] = [1, 2].map(|seed| doubles(seed, n * ny * nz, 0.0, 1.0));
    (vec![size(n), size(ny), size(nz), u, f], Shape::Totals(2))
}

//! Compiles the CUDA C, wraps the driver API for brevity, and reruns a test in a process of its own.

use std::ffi::{CString, c_void};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use cuf_sim::api::*;
use cuf_test_support::{have, run};

/// Set in a process that runs one test alone.
const CHILD: &str = "CUF_SIM_TEST_CHILD";

/// Calls the driver and gives its status.
macro_rules! status {
    ($call:expr) => {
        // SAFETY: tests pass live buffers of the stated sizes, and addresses that the driver checks.
        unsafe { $call }
    };
}

/// Calls the driver, which must succeed.
macro_rules! ok {
    ($call:expr) => {
        assert_eq!(status!($call), 0, "{}", $crate::support::last_report())
    };
}

/// Calls the driver, which must succeed, and gives the result that its first parameter returns.
macro_rules! get {
    ($function:ident($($argument:expr),*)) => {{
        let mut result = Default::default();
        ok!($function(Some(&mut result), $($argument),*));
        result
    }};
}

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/kernels").join(name)
}

pub fn scratch(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

/// The number of the line of `file` that ends in `@marker`.
pub fn marked_line(file: &str, marker: &str) -> Option<usize> {
    let text = std::fs::read_to_string(source(file)).unwrap();
    text.lines().position(|line| line.ends_with(&format!("@{marker}"))).map(|index| index + 1)
}

/// The PTX of `known` or `faults`, or `None` if nvcc is missing.
pub fn compiled(name: &str) -> Option<String> {
    static BUILT: LazyLock<bool> = LazyLock::new(|| {
        let mut nvcc = Command::new("nvcc");
        nvcc.args(["-ptx", "-lineinfo", "-arch=sm_80", "-odir"]).arg(scratch(""));
        nvcc.args(["known.cu", "faults.cu"].map(source));
        have("nvcc").then(|| run(&mut nvcc)).is_some()
    });
    if !is_child() && !*BUILT {
        return None;
    }
    Some(std::fs::read_to_string(scratch(&format!("{name}.ptx"))).unwrap())
}

fn is_child() -> bool {
    std::env::var_os(CHILD).is_some()
}

/// Runs `body` in a new process that has `settings`, and returns what became of that process.
pub fn spawn(settings: &[(&str, &str)], body: impl FnOnce()) -> Output {
    if is_child() {
        body();
        std::process::exit(0);
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([&test, "--exact", "--nocapture"]).env(CHILD, "1").envs(settings.iter().copied());
    command.output().unwrap()
}

/// As `spawn`, for a body that must pass. Returns its stdout and stderr.
pub fn isolated(settings: &[(&str, &str)], body: impl FnOnce()) -> [String; 2] {
    let output = spawn(settings, body);
    let texts = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(output.status.success() && texts[0].contains("running 1 test"), "{}", texts[1]);
    texts
}

pub fn last_report() -> String {
    let mut buffer = vec![0u8; 4096];
    let length = status!(cufSimLastReport(buffer.as_mut_ptr().cast(), buffer.len()));
    String::from_utf8_lossy(&buffer[..length]).into_owned()
}

/// Makes a new context current, so that a sticky error spoils no other test.
pub fn context() -> usize {
    ok!(cuInit(0));
    get!(cuCtxCreate_v2(0, 0))
}

pub fn allocate(bytes: usize) -> u64 {
    get!(cuMemAlloc_v2(bytes))
}

pub fn upload<T: Copy>(values: &[T]) -> u64 {
    let address = allocate(size_of_val(values));
    ok!(cuMemcpyHtoD_v2(address, values.as_ptr() as u64, size_of_val(values)));
    address
}

pub fn download<T: Copy + Default>(address: u64, count: usize) -> Vec<T> {
    let mut values = vec![T::default(); count];
    ok!(cuMemcpyDtoH_v2(values.as_mut_ptr() as u64, address, count * size_of::<T>()));
    values
}

pub fn try_load(ptx: &str) -> Result<Module, i32> {
    let (mut module, text) = (0, CString::new(ptx).unwrap());
    match status!(cuModuleLoadData(Some(&mut module), text.as_ptr())) {
        0 => Ok(Module(module)),
        error => Err(error),
    }
}

/// Loads `ptx` in a new context.
pub fn load(ptx: &str) -> Module {
    context();
    try_load(ptx).unwrap_or_else(|_| panic!("{}", last_report()))
}

/// A module whose kernel `k` has this body, and its one parameter in `%a`.
pub fn kernel_text(body: &str) -> String {
    format!(
        ".version 8.0\n.target sm_80\n.address_size 64\n.entry k(.param .u64 a) {{
        .reg .b64 %a, %d<4>; .reg .b32 %r<4>; .reg .b16 %h<4>; .reg .pred %p<4>;
        ld.param.u64 %a, [a];\n{body}\n}}"
    )
}

/// A kernel that adds 1 to the integer that its parameter points at.
pub fn increment() -> Launch {
    load(&kernel_text("ld.u32 %r0, [%a]; add.u32 %r0, %r0, 1; st.u32 [%a], %r0;")).kernel("k", 1, 1)
}

pub struct Module(pub usize);

impl Module {
    pub fn kernel(&self, name: &str, blocks: u32, threads: u32) -> Launch {
        let name = CString::new(name).unwrap();
        let function = get!(cuModuleGetFunction(self.0, name.as_ptr()));
        Launch {
            function,
            grid: [blocks, 1, 1],
            block: [threads, 1, 1],
            shared: 0,
            stream: 0,
            cooperative: false,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Launch {
    pub function: usize,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
    pub stream: usize,
    pub cooperative: bool,
}

impl Launch {
    /// Queues the launch. A parameter narrower than 64 bits takes the low bits of its argument.
    pub fn queue(self, arguments: &[u64]) -> i32 {
        let pointers: Vec<_> =
            arguments.iter().map(|value| std::ptr::from_ref(value).cast()).collect();
        self.queue_pointers(&pointers)
    }

    pub fn queue_pointers(self, pointers: &[*const c_void]) -> i32 {
        let Launch { function, grid: [i, j, k], block: [x, y, z], shared, stream, cooperative } =
            self;
        let pointers = pointers.as_ptr();
        status!(match cooperative {
            true => cuLaunchCooperativeKernel(function, i, j, k, x, y, z, shared, stream, pointers),
            false => cuLaunchKernel(
                function,
                i,
                j,
                k,
                x,
                y,
                z,
                shared,
                stream,
                pointers,
                std::ptr::null()
            ),
        })
    }

    /// Queues the launch, and gives the status of the wait for it.
    pub fn outcome(self, arguments: &[u64]) -> i32 {
        assert_eq!(self.queue(arguments), 0);
        status!(cuStreamSynchronize(self.stream))
    }

    pub fn run(self, arguments: &[u64]) {
        assert_eq!(self.outcome(arguments), 0, "{}", last_report());
    }

    /// Runs with a new array of `count` elements as the last argument, and returns that array.
    pub fn results<T: Copy + Default>(self, arguments: &[u64], count: usize) -> Vec<T> {
        let out = allocate(count * size_of::<T>());
        self.run(&[arguments, &[out]].concat());
        download(out, count)
    }
}

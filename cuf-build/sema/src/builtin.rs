//! The modules and external procedures that come with the compiler, and the modules that users may expect to.

/// The name and the Fortran source of each built-in module.
pub(crate) const MODULES: &[(&str, &str)] = &[
    ("cooperative_groups", include_str!("../modules/cooperative_groups.cuf")),
    ("cudadevice", include_str!("../modules/cudadevice.cuf")),
    ("cudafor", include_str!("../modules/cudafor.cuf")),
    ("ieee_arithmetic", include_str!("../modules/ieee_arithmetic.cuf")),
    ("ieee_exceptions", include_str!("../modules/ieee_exceptions.cuf")),
    ("ieee_features", include_str!("../modules/ieee_features.cuf")),
    ("iso_c_binding", include_str!("../modules/iso_c_binding.cuf")),
    ("iso_fortran_env", include_str!("../modules/iso_fortran_env.cuf")),
    ("nvtx", include_str!("../modules/nvtx.cuf")),
    ("omp_lib", include_str!("../modules/omp_lib.cuf")),
    ("omp_lib_kinds", include_str!("../modules/omp_lib_kinds.cuf")),
    ("wmma", include_str!("../modules/wmma.cuf")),
];

/// The Fortran source of the built-in module with this lower-case name.
pub fn builtin_module(name: &str) -> Option<&'static str> {
    MODULES.iter().find(|(own, _)| *own == name).map(|(_, source)| *source)
}

/// The source of the external procedures that a program may use without defining them.
pub const LIBRARY_SOURCE: &str = include_str!("../modules/library.cuf");

/// Their names.
pub const LIBRARY_PROCEDURES: &[&str] =
    &["abort", "exit", "flush", "getarg", "getenv", "getpid", "hostnm", "iargc", "sleep", "system"];

/// Whether other CUDA Fortran compilers, or libraries often used with them, have this module.
pub(crate) fn is_well_known(name: &str) -> bool {
    "cublas cublas_v2 cublasxt cudnn cufft curand curand_device cusolver cusolverdn \
     cusparse cutensor cutensorex libm mpi mpi_f08 nccl nvshmem \
     openacc sort"
        .split(' ')
        .any(|known| known == name)
}

/// The way out for a name that nothing declares, if it is spelt as those of a built-in module are.
pub fn missing_use(name: &str) -> Option<String> {
    let starts = [
        ("cuda", "cudafor"),
        ("ieee_", "ieee_arithmetic"),
        ("omp_", "omp_lib"),
        ("c_", "iso_c_binding"),
        ("", "iso_fortran_env"),
    ];
    let (_, module) = starts.iter().find(|(start, _)| name.starts_with(start))?;
    let code = builtin_module(module)?.to_ascii_lowercase();
    let declarations = code.lines().filter(|line| !line.trim_start().starts_with('!'));
    let mut words =
        declarations.flat_map(|it| it.split(|c: char| !c.is_alphanumeric() && c != '_'));
    // The module's own keywords and dummies have no digit or underscore.
    let is_distinct = name.starts_with("cuda") || name.contains(|c: char| !c.is_alphabetic());
    (is_distinct && words.any(|word| word == name))
        .then(|| format!("it is in a module: `use {module}`"))
}

/// Whether gfortran has an intrinsic procedure of this name that we lack. Here it is an external procedure.
pub fn is_gnu_intrinsic(name: &str) -> bool {
    "access alarm backtrace chmod ctime fdate fget fgetc fnum fput fputc fseek fstat ftell gerror getgid getlog \
     getuid gmtime ierrno isatty kill link lstat ltime mclock mclock8 perror secnds signal stat symlnk ttynam umask"
        .split(' ')
        .any(|known| known == name)
}

//! The modules and external procedures that come with the compiler, and the modules that users may expect to.

/// The Fortran source of the built-in module with this lower-case name.
pub fn builtin_module(name: &str) -> Option<&'static str> {
    Some(match name {
        "cooperative_groups" => include_str!("../modules/cooperative_groups.cuf"),
        "cudadevice" => include_str!("../modules/cudadevice.cuf"),
        "cudafor" => include_str!("../modules/cudafor.cuf"),
        "ieee_arithmetic" => include_str!("../modules/ieee_arithmetic.cuf"),
        "ieee_exceptions" => include_str!("../modules/ieee_exceptions.cuf"),
        "ieee_features" => include_str!("../modules/ieee_features.cuf"),
        "iso_c_binding" => include_str!("../modules/iso_c_binding.cuf"),
        "iso_fortran_env" => include_str!("../modules/iso_fortran_env.cuf"),
        "nvtx" => include_str!("../modules/nvtx.cuf"),
        "omp_lib" => include_str!("../modules/omp_lib.cuf"),
        "omp_lib_kinds" => include_str!("../modules/omp_lib_kinds.cuf"),
        "wmma" => include_str!("../modules/wmma.cuf"),
        _ => return None,
    })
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

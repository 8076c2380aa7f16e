//! Runs the programs of `tests/mpi` under Debian's Open MPI and MPICH, on this machine alone.

use crate::support::{Folder, turn};

const BUFFERS: &str = include_str!("../mpi/buffers.cuf");
const MISTAKES: &str = include_str!("../mpi/mistakes.cuf");

/// Lets either MPI start any number of ranks, as any user, and keeps them off the network.
pub fn on_this_machine(folder: Folder) -> Folder {
    folder
        .with("OMPI_ALLOW_RUN_AS_ROOT", "1")
        .with("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")
        .with("OMPI_MCA_rmaps_base_oversubscribe", "1")
        .with("OMPI_MCA_pml", "ob1")
        .with("OMPI_MCA_btl", "self,vader")
        .with("OMPI_MCA_btl_vader_single_copy_mechanism", "none")
        .with("UCX_TLS", "self,posix")
}

/// For each MPI that is installed: a folder set up for it, and the command that starts ranks.
fn mpis() -> impl Iterator<Item = (Folder, String)> {
    let names = ["openmpi", "mpich"].into_iter();
    names.filter(|name| cuf_test_support::have(&format!("mpif90.{name}"))).map(|name| {
        let folder = on_this_machine(Folder::new()).with("CUF_MPIF90", &format!("mpif90.{name}"));
        (folder, format!("timeout 300 mpirun.{name} -n"))
    })
}

#[test]
fn device_buffers_go_through_every_kind_of_call() {
    let _turn = turn();
    for (folder, start) in mpis() {
        folder.write("buffers.cuf", BUFFERS);
        for (ranks, device) in [(1, "sim"), (3, "sim"), (2, "cpu")] {
            let line = format!("{start} {ranks} cargo-cuf run --mpi --device {device} buffers.cuf");
            folder.run(&line).exits(0).prints(&format!("right on {ranks} ranks"));
        }
    }
}

#[test]
fn one_ranks_mistake_ends_the_job_with_its_message() {
    let _turn = turn();
    for (folder, start) in mpis() {
        folder.write("m.cuf", MISTAKES);
        let run = "cargo-cuf run --mpi --device sim m.cuf --";
        folder.run(&format!("{start} 1 {run} aware")).exits(0).prints("staged");
        let aware = folder.with("CUF_MPI_CUDA_AWARE", "1");
        aware.run(&format!("{start} 1 {run} aware")).exits(0).prints("direct");
        for (mistake, message) in [
            ("stop", "m.cuf:17: ERROR STOP no input"),
            ("count", "m.cuf:19: `mpi_send` would use bytes 0..16 of `buf`"),
            ("arguments", "m.cuf:21: `mpi_bcast` takes 6 arguments"),
            ("window", "m.cuf:23: not supported yet: device memory as `base` of `mpi_win_create`"),
            ("freed", "m.cuf:28: the device buffer of this request no longer exists"),
            ("gaps", "m.cuf:30: `mpi_irecv` cannot take a section with gaps"),
            ("tag", "m.cuf:32: `tag` of `mpi_send` must be host data"),
        ] {
            folder.run(&format!("{start} 2 {run} {mistake}")).fails().says(message);
        }
        folder.run(&format!("{start} 2 {run} abort")).fails();
        assert_eq!(folder.read("log"), "last words\n");
    }
}

#[test]
fn a_missing_flag_or_wrapper_is_named() {
    let folder = Folder::new().with("CUF_MPIF90", "no-such-wrapper");
    folder.write("a.f90", "use mpi\nend\n").write("b.f90", "include 'mpif.h'\nend\n");
    folder.run("cargo-cuf run a.f90").exits(1).says("pass `--mpi`");
    folder.run("cargo-cuf run b.f90").exits(1).says("pass `--mpi`");
    folder
        .run("cargo-cuf run --mpi a.f90")
        .exits(1)
        .says("cannot find an MPI: `no-such-wrapper -show`");
    folder.run("cargo-cuf run --mpi -i8 a.f90").exits(2).says("cannot be used with");
}

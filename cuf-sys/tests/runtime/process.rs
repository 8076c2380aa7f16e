//! What can only be seen from outside a process: its output, and the effect of its environment.

use std::collections::HashSet;
use std::process::Command;
use std::sync::Mutex;
use std::{env, thread};

use cuf_sys::{Device, DeviceKind, ErrorKind, Result};

use crate::kernels::{add, count_to};
use crate::scheduler::runs_wide;
use crate::script::{NARROW, launch};
use crate::{assert_fails, stream};

/// Runs the calling test again in a child process, where `body` runs. Gives the parent the child's
/// stdout and stderr.
fn in_child(variables: &[(&str, &str)], body: impl FnOnce() -> Result<()>) -> Option<[String; 2]> {
    if env::var_os("CUF_TEST_CHILD").is_some() {
        body().unwrap();
        return None;
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child.args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
    let output = child.env("CUF_TEST_CHILD", "1").envs(variables.iter().copied()).output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success() && stdout.contains("1 passed"), "{stdout}{stderr}");
    Some([stdout, stderr])
}

fn best_fails(variables: &[(&str, &str)], kind: ErrorKind, words: &str) {
    in_child(variables, || {
        assert_fails(Device::best(), kind, words);
        Ok(())
    });
}

#[test]
fn output_appears_at_a_wait_and_at_a_drop() {
    let output = in_child(&[], || {
        let stream = stream()?;
        count_to(stream.launch(1, 1), 2)?;
        println!("launched");
        stream.synchronize()?;
        stream.synchronize()?;
        count_to(stream.launch(1, 1), 1)?;
        println!("waited");
        drop(stream);
        println!("dropped");
        Ok(())
    });
    let Some([stdout, _]) = output else { return };
    let expected = "launched\n           1\n           2\nwaited\n           1\ndropped\n";
    assert!(stdout.contains(expected), "{stdout}");
}

#[test]
fn lost_lines_are_counted() {
    let output = in_child(&[], || count_to(stream()?.launch(1, 1), (1 << 17) + 3));
    let Some([stdout, stderr]) = output else { return };
    assert!(stdout.contains(" 131072\n") && !stdout.contains(" 131073\n"));
    assert!(stderr.contains("3 lines that kernels printed were lost"), "{stderr}");
}

#[test]
fn a_fault_that_nobody_collects_is_printed() {
    let output = in_child(&[], || {
        let stream = stream()?;
        let (x, mut y) = (stream.upload(&[1, 2])?, stream.zeros(1)?);
        add(stream.launch(1, 1), 2, &x, &mut y)?;
        drop(stream);
        assert_fails(y.to_vec(), ErrorKind::Fault, "index 2 of `y`");
        Ok(())
    });
    let Some([_, stderr]) = output else { return };
    assert_eq!(stderr.matches("test.cuf:12: index 2 of `y`").count(), 1, "{stderr}");
}

#[test]
fn the_environment_can_ask_for_one_scalar_thread_of_the_cpu() {
    in_child(&[("CUF_DEVICE", "cpu"), ("CUF_CPU_THREADS", "1"), ("CUF_CPU_LANES", "1")], || {
        assert_eq!(Device::best()?.kind(), DeviceKind::Cpu);
        assert!(!runs_wide(32, 1, 8)?);
        let threads = Mutex::new(HashSet::new());
        launch(stream()?.launch(10_000, 1), &NARROW, &|_| {
            threads.lock().unwrap().insert(thread::current().id());
            None
        })?;
        assert_eq!(threads.into_inner().unwrap(), HashSet::from([thread::current().id()]));
        Ok(())
    });
}

#[test]
fn an_unknown_device_is_an_error() {
    best_fails(&[("CUF_DEVICE", "gpu:x")], ErrorKind::Environment, "CUF_DEVICE is `gpu:x`");
}

#[test]
fn a_missing_gpu_is_never_replaced_by_the_cpu() {
    best_fails(&[("CUF_DEVICE", "gpu:99")], ErrorKind::Unavailable, "there is no GPU");
}

#[test]
fn a_bad_thread_count_is_an_error() {
    let variables = [("CUF_DEVICE", "cpu"), ("CUF_CPU_THREADS", "0")];
    best_fails(&variables, ErrorKind::Environment, "CUF_CPU_THREADS is `0`");
}

#[test]
fn the_simulator_needs_its_library() {
    let variables = [("CUF_DEVICE", "sim"), ("CUF_SIM_LIBRARY", "")];
    best_fails(&variables, ErrorKind::Environment, "use `cargo cuf test --device sim`");
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn another_library_does_not_pass_for_the_simulator() {
    let variables = [("CUF_DEVICE", "sim"), ("CUF_SIM_LIBRARY", "libm.so.6")];
    best_fails(&variables, ErrorKind::Environment, "which is not the simulator");
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn a_broken_driver_is_never_replaced_by_the_cpu() {
    let folder = env::temp_dir().join(format!("cuf-broken-driver-{}", std::process::id()));
    std::fs::create_dir_all(&folder).unwrap();
    for name in ["libcuda.so", "libcuda.so.1"] {
        std::fs::write(folder.join(name), "cut short").unwrap();
    }
    let variables = [("CUF_DEVICE", ""), ("LD_LIBRARY_PATH", folder.to_str().unwrap())];
    best_fails(&variables, ErrorKind::Driver, "is there but cannot be loaded");
    std::fs::remove_dir_all(folder).unwrap();
}

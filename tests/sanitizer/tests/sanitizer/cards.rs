//! Machines that differ from the usual one: in their driver, or in the number or age of their cards.

use cuf_sanitizer_tests::races::lost_update;
use cuf_sys::cudarc::driver::CudaContext;
use cuf_sys::{Device, DeviceKind, ErrorKind};

use crate::support::*;

const TWO_CARDS: &[(&str, &str)] = &[("CUF_SIM_CARDS", "2")];

/// Has the simulator be the machine's own driver, with no device asked for.
fn as_installed(setting: (&str, &str), body: impl FnOnce() -> Outcome) {
    silently(&[setting, ("CUF_DEVICE", ""), ("LD_PRELOAD", library().to_str().unwrap())], body);
}

#[test]
fn a_broken_driver_is_not_replaced_by_the_cpu() {
    as_installed(("CUF_SIM_FAIL", "cuInit:0:803"), || {
        assert_fails(Device::best(), ErrorKind::Driver, "does not match the kernel module");
        assert_fails(Device::gpu_count(), ErrorKind::Driver, "is there but cannot be used");
        Ok(workload(Device::cpu()?)?)
    });
}

#[test]
fn an_old_driver_is_not_replaced_by_the_cpu() {
    as_installed(("CUF_SIM_DRIVER", "11.8"), || {
        assert_fails(Device::best(), ErrorKind::Driver, "for CUDA 11.8, and kernels need 12.0");
        Ok(())
    });
}

#[test]
fn no_card_means_the_cpu_unless_one_was_asked_for() {
    as_installed(("CUF_SIM_CARDS", "0"), || {
        assert_eq!(Device::best()?.kind(), DeviceKind::Cpu);
        assert_fails(Device::gpu(0), ErrorKind::Unavailable, "the driver finds 0");
        Ok(())
    });
}

#[test]
fn a_busy_card_can_be_tried_again() {
    silently(&[("CUF_SIM_FAIL", "cuDevicePrimaryCtxRetain:1:46")], || {
        assert_fails(Device::best(), ErrorKind::Driver, "opening GPU 0 failed: the device is busy");
        Ok(workload(Device::best()?)?)
    });
}

#[test]
fn a_bad_setting_is_named() {
    on_sim(&[("CUF_SIM_CARDS", "many")], || {
        assert_fails(Device::best(), ErrorKind::Environment, "CUF_SIM_CARDS is `many`");
        Ok(())
    });
}

#[test]
fn an_old_card_is_named() {
    silently(&[("CUF_SIM_CAPABILITY", "6.1")], || {
        let stream = stream()?;
        let launched = lost_update(stream.launch(1, 1), false, &mut stream.zeros(1)?);
        let text = assert_fails(launched, ErrorKind::Unavailable, "needs sm_70");
        assert!(text.contains("is sm_61"), "{text}");
        let strided = stream.zeros::<i32>(4)?.fill(1);
        assert_fails(strided, ErrorKind::Unavailable, "needs sm_70");
        Ok(())
    });
}

#[test]
fn the_oldest_card_and_driver_are_enough() {
    let settings = [("CUF_SIM_CAPABILITY", "7.0"), ("CUF_SIM_DRIVER", "12.0")];
    silently(&settings, || Ok(workload(Device::best()?)?));
}

#[test]
fn managed_memory_stays_readable_without_concurrent_access() {
    silently(&[("CUF_SIM_CONCURRENT_MANAGED", "0")], || {
        let stream = stream()?;
        let (mut managed, mut other) = (stream.managed::<i32>(1)?, stream.zeros(1)?);
        lost_update(stream.launch(1, 3), false, &mut managed)?;
        let lent = managed.as_slice()?;
        lost_update(stream.launch(1, 3), false, &mut other)?;
        assert_eq!(std::hint::black_box(lent), [3]);
        Ok(workload(stream.device())?)
    });
}

#[test]
fn another_cards_array_is_refused() {
    silently(TWO_CARDS, || {
        let (near, far) = (Device::gpu(0)?.stream()?, Device::gpu(1)?.stream()?);
        let (launch, mut a) = (near.launch(1, 1), far.zeros(1)?);
        let wrong = ErrorKind::WrongDevice;
        assert_fails(lost_update(launch, false, &mut a), wrong, "argument `a`: it is on sim:1");
        assert_fails(near.zeros(1)?.copy_from(&a), wrong, "it is on sim:1");
        let mut slice = far.as_cudarc().unwrap().alloc_zeros::<i32>(1)?;
        assert_fails(lost_update(launch, false, &mut slice), wrong, "another context, on GPU 1");
        assert_fails(Device::gpu(2), ErrorKind::Unavailable, "the driver finds 2");
        Ok(())
    });
}

#[test]
fn two_cards_take_turns_on_one_thread() {
    silently(TWO_CARDS, || {
        let (near, far) = (Device::gpu(0)?.stream()?, Device::gpu(1)?.stream()?);
        let (mut a, mut b) = (near.zeros(1)?, far.zeros(1)?);
        let elsewhere = CudaContext::new(1)?;
        for _ in 0..2 {
            lost_update(far.launch(1, 2), false, &mut b)?;
            near.wait(&far.record()?)?;
            lost_update(near.launch(1, 1), false, &mut a)?;
            // The runtime does not see this change of the current context.
            elsewhere.bind_to_thread()?;
            lost_update(near.launch(1, 10), false, &mut a)?;
        }
        assert_eq!((a.to_vec()?, b.to_vec()?), (vec![22], vec![4]));
        workload(near.device())?;
        Ok(workload(far.device())?)
    });
}

//! Procedures that use a device, and the handles that own Fortran's values. `CUF_DEVICE` picks the device.

use cuf_host_tests::devices;
use cuf_host_tests::extended::Pair;
use cuf_host_tests::handles::{self, Field, Table};
use cuf_sys::{Device, DeviceKind, ErrorKind, FaultKind, Result, Stream};

fn streams() -> Result<(Stream, Stream)> {
    Ok((Device::best()?.stream()?, Device::best()?.stream()?))
}

#[test]
fn launches_lie_between_the_work_of_other_streams() -> Result<()> {
    let (first, second) = streams()?;
    let (mut x, mut y) = (first.zeros::<i32>(3)?, first.zeros::<i32>(6)?);
    devices::add(first.launch(1, 32), &first.upload(&[1, 2, 3])?, &mut x)?;
    devices::add_twice(&second, &x, &mut y.view_mut().step_by(0, 2)?.reverse(0)?)?;
    devices::add(first.launch(1, 32), &y, &mut x)?;
    assert_eq!((x.to_vec()?, y.to_vec()?), (vec![7, 2, 7], vec![6, 0, 4, 0, 2, 0]));
    Ok(())
}

#[test]
fn work_on_fortrans_own_stream_is_waited_for() -> Result<()> {
    let (stream, _) = streams()?;
    let (x, mut y) = (stream.upload(&[1, 2])?, stream.zeros::<i32>(2)?);
    let own = devices::new_stream(&stream)?;
    devices::add_twice(&stream, &x, &mut y)?;
    devices::add_on(&stream, own, &x, &mut y)?;
    assert_eq!(y.to_vec()?, [3, 6]);
    let fault = devices::add_on(&stream, own, &x.view().slice(0, ..1)?, &mut y).unwrap_err();
    assert_eq!(fault.fault().map(|it| it.kind()), Some(FaultKind::Bounds));
    Ok(())
}

#[test]
fn a_kernels_fault_and_a_failed_launch_are_errors() -> Result<()> {
    let (stream, _) = streams()?;
    let (x, mut y) = (stream.upload(&[1])?, stream.zeros::<i32>(2)?);
    let error = devices::add_twice(&stream, &x, &mut y).and_then(|()| y.to_vec()).unwrap_err();
    assert_eq!(error.fault().map(|it| (it.line(), it.array())), Some((9, Some("x"))));
    let error = devices::too_wide(&stream, &mut y).unwrap_err();
    assert!(error.to_string().contains("cannot launch `add`"), "{error}");
    stream.synchronize()
}

#[test]
fn each_form_of_device_dummy_is_checked() -> Result<()> {
    let (stream, _) = streams()?;
    let (x, weight) = (stream.upload(&[1, 2, 3])?, stream.scalar(10)?);
    let bonus = stream.upload_nd(&[1, 2, 3, 4], [2, 2])?;
    assert_eq!(devices::weighted(&stream, 2, &x, &weight, None)?, 30);
    assert_eq!(devices::weighted(&stream, 3, &x, &weight, Some(&bonus))?, 70);
    let short = devices::weighted(&stream, 4, &x, &weight, None).unwrap_err();
    assert_eq!(short.fault().map(|it| it.kind()), Some(FaultKind::ArraySize));
    let gaps = devices::weighted(&stream, 2, &x.view().step_by(0, 2)?, &weight, None).unwrap_err();
    assert_eq!(gaps.to_string(), "argument `x`: the view is not contiguous");
    Ok(())
}

#[test]
fn transfers_and_managed_arrays_see_earlier_kernels() -> Result<()> {
    let (first, second) = streams()?;
    let (x, mut d, mut m) = (first.upload(&[1, 2])?, first.zeros(2)?, first.managed(2)?);
    devices::add(first.launch(1, 32), &x, &mut d)?;
    let mut h = [8, 9];
    devices::exchange(&second, &mut d, &mut h)?;
    devices::add(first.launch(1, 32), &d, &mut m)?;
    devices::double_on_host(&second, &mut m)?;
    assert_eq!((h, m.as_slice()?), ([1, 2], &[16, 18][..]));
    assert_eq!(devices::double_on_host(&first, &mut d).unwrap_err().kind(), ErrorKind::Shape);
    Ok(())
}

#[test]
fn module_arrays_and_handles_stay_on_their_device() -> Result<()> {
    let (first, second) = streams()?;
    let (x, mut y) = (first.upload(&[1, 2])?, second.upload(&[10, 20])?);
    devices::keep(&first, &x)?;
    devices::use_kept(&second, &mut y)?;
    assert_eq!(y.to_vec()?, [11, 22]);
    if first.device().kind() != DeviceKind::Cpu {
        let cpu = Device::cpu()?.stream()?;
        let errors = [
            devices::use_kept(&cpu, &mut cpu.zeros(2)?),
            devices::add_twice(&cpu, &x, &mut cpu.zeros(2)?),
            handles::field_of(&first, &x)?.shift(&cpu, 1),
        ];
        assert_eq!(errors.map(|it| it.unwrap_err().kind()), [ErrorKind::WrongDevice; 3]);
    }
    Ok(())
}

#[test]
fn a_handle_lends_its_components() -> Result<()> {
    let mut table = Table::new()?;
    assert_eq!((table.id(), table.corner()), (7, &[1.0, 2.0]));
    assert_eq!(table.list().unwrap_err().to_string(), "`list` is not allocated");
    *table.id_mut() = 8;
    handles::fill(&mut table, 3)?;
    table.rename("first")?;
    assert_eq!((table.id(), table.name()?, table.list()?), (7, &b"first"[..], &[1, 2, 3][..]));
    assert_eq!((table.grid()?.shape(), table.grid()?[[1, 2]]), ([2, 3], 6));
    table.list_mut()?[0] = 11;
    table.grid_mut()?[[0, 0]] = 0;
    *table.one_mut()? = 200;
    assert_eq!(table.count()?, 16 + 20 + 200 + 1000);
    let other = handles::filled(1)?;
    assert_eq!(handles::count_both(&other, None)?, 1122);
    assert_eq!(handles::count_both(&other, Some(&table))?, 1122 + 1236);
    Ok(())
}

#[test]
fn an_extension_in_another_file_inherits_methods() -> Result<()> {
    let mut pair = Pair::new()?;
    pair.rename("abc")?;
    assert_eq!(pair.tag()?, handles::Label { id: 7, length: 3 });
    assert_eq!(handles::count_both(&pair, Some(&handles::filled(1)?))?, 2 + 1122);
    Ok(())
}

#[test]
fn a_handle_is_finalized_once_on_any_thread() -> Result<()> {
    let mut table = handles::filled(2)?;
    *table.id_mut() = -1;
    assert_eq!(handles::tables_ended()?, 0);
    std::thread::spawn(move || drop(table)).join().unwrap();
    assert_eq!(handles::tables_ended()?, 1);
    Ok(())
}

#[test]
fn views_of_a_handle_are_ordered_with_its_procedures() -> Result<()> {
    let (first, second) = streams()?;
    assert!(Field::new(&first)?.d().is_err());
    let x = first.upload(&[1, 2])?;
    let mut field = handles::field_of(&first, &x)?;
    devices::add(second.launch(1, 32), &x, &mut field.d_mut()?)?;
    field.shift(&first, 10)?;
    devices::add_twice(&second, &x, &mut field.m_mut()?)?;
    assert_eq!((field.m_host()?, field.d()?.to_vec()?), (&[14, 18][..], vec![12, 14]));
    field.m_host_mut()?.fill(1);
    let mut y = second.zeros(2)?;
    devices::add(second.launch(1, 32), &field.m()?, &mut y)?;
    drop((field, first));
    assert_eq!(y.to_vec()?, [1, 1]);
    Ok(())
}

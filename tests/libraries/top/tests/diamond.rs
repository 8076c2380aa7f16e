//! Fortran that uses the modules of other crates: `top` depends on `left` and `right`, and they on `base`.

use base::fields;
use cuf_library_top::{fields::Point, top};
use cuf_sys::{Device, Result};

#[test]
fn modules_of_one_name_stay_apart() -> Result<()> {
    let stream = Device::best()?.stream()?;
    let mut tags = stream.zeros::<i32>(4)?;
    top::device_tags(stream.launch(1, 1), &mut tags)?;
    assert_eq!(tags.to_vec()?, [1, 2, 3, 4]);
    assert_eq!(top::host_tags()?, [1, 2, 3, 4]);
    assert_eq!([base::utils::tag()?, cuf_library_right::utils::tag()?], [1, 3]);
    Ok(())
}

#[test]
fn a_library_keeps_its_own_kinds_and_macros() -> Result<()> {
    let stream = Device::best()?.stream()?;
    let mut weighed = stream.zeros::<f64>(2)?;
    for weight in [2.0, 3.0] {
        fields::WEIGHT.write(&stream, &[weight])?;
        top::weigh(stream.launch(1, 1), Point { x: 1.5, y: 16.0 }, &mut weighed)?;
        assert_eq!(weighed.to_vec()?, [19.0 * weight, 1.5 * weight]);
    }
    assert_eq!(fields::SEEN.read(&stream)?, [2]);
    Ok(())
}

#[test]
fn a_module_variable_has_one_instance() -> Result<()> {
    let stream = Device::best()?.stream()?;
    let mut found = stream.zeros::<i32>(4)?;
    fields::COUNTER.write(&stream, &[1000])?;
    fields::make_table(&stream, 4)?;
    top::count_everywhere(&stream, &mut found)?;
    assert_eq!(found.to_vec()?, [0, 101, 102, 103]);
    assert_eq!(fields::COUNTER.read(&stream)?, [1105]);
    assert_eq!([top::call_everywhere()?, fields::count_call()?], [20, 31]);
    Ok(())
}

#[test]
fn external_procedures_and_common_blocks_are_shared() -> Result<()> {
    let stream = Device::best()?.stream()?;
    let mut tickets = stream.zeros::<i32>(2)?;
    // SAFETY: the interface of `advance` matches it, and it writes one element.
    unsafe { top::tickets(&stream, &mut tickets)? };
    assert_eq!(tickets.to_vec()?, [1, 2]);
    // SAFETY: `legacy` takes one integer and gives one.
    assert_eq!(unsafe { top::old_style()? }, 78);
    Ok(())
}

#[test]
fn a_type_is_the_same_type_in_every_crate() -> Result<()> {
    assert_eq!(top::sorts()?, [1, 2, 3, 18]);
    let strip = top::make_strip(5)?;
    assert_eq!([strip.area()?, top::twice(&strip)?], [10, 20]);
    Ok(())
}

#[test]
fn a_fault_names_the_other_crates_line() -> Result<()> {
    let stream = Device::best()?.stream()?;
    let mut a = stream.zeros::<i32>(2)?;
    top::clear_at(stream.launch(1, 1), &mut a, 3)?;
    let error = a.to_vec().unwrap_err().to_string();
    assert!(error.contains("<cuf-library-base>/fortran/fields.cuf:46"), "{error}");
    Ok(())
}

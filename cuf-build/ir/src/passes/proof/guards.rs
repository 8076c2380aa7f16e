//! Makes the tests that remain cheaper.

use super::facts::Context;
use super::host::Host;
use super::position;
use super::ranges::Ranges;
use crate::*;

/// Makes each bounds check compare 32 bits, for launches whose extents fit.
pub(super) fn narrow_checks(func: &mut Function, host: &mut Host) {
    host.follow(func);
    let checks = func.code().filter(|inst| matches!(inst.op, Op::Check(_)));
    for test in checks.map(|check| check.args[0]).collect::<Vec<_>>() {
        let (Op::Compare(Compare::Below), &[wide, extent]) = (&func[test].op, &func[test].args[..])
        else {
            continue;
        };
        let narrow = position(func, wide);
        if narrow != wide
            && func[narrow].ty == Ty::I32
            && host.is_uniform(extent)
            && host.has_room(1)
        {
            let extent = host.copy(func, extent);
            let fits = host.compare_const(Compare::BelowEq, extent, i32::MAX.into());
            if host.b.known(fits) != Some(0) {
                host.assume(fits);
                let extent = host.emit(Op::Cast(Cast::Signed), &[extent], Ty::I32);
                func[test].args = vec![narrow, host.hand(func, extent)];
            }
        }
    }
}

/// Moves the constant of a guard such as `i <= n` to its uniform side, where the host subtracts it.
/// Fortran counts threads and elements from 1 and addresses from 0, so that addition serves only the guard.
pub(super) fn shift(
    ranges: &mut Ranges<'_>,
    context: Context,
    to: &mut Function,
    compare: Value,
) -> Option<()> {
    let func = ranges.func;
    let (&Op::Compare(op @ (Compare::Lt | Compare::Le)), &[a, b]) =
        (&func[compare].op, &func[compare].args[..])
    else {
        return None;
    };
    let side = usize::from(ranges.host.is_uniform(a));
    let (varying, limit) = if side == 0 { (a, b) } else { (b, a) };
    let Inst { op: Op::Binary(Binary::Add), args, ty: Ty::I32, .. } = &func[varying] else {
        return None;
    };
    // Only the range of a sum shows that the addition does not wrap.
    let constant = func.constant(args[1]).filter(|_| ranges.sums[varying.index()].is_some())?;
    let is_free = func.constant(limit).is_some();
    (ranges.host.is_uniform(limit)
        && !ranges.host.is_uniform(varying)
        && !is_free
        && ranges.host.has_room(1))
    .then_some(())?;

    // `x + 1 <= n` is `x < n`, and needs no new parameter.
    let (op, constant) = match (op, side, constant) {
        (Compare::Le, 0, 1) => (Compare::Lt, 0),
        (Compare::Lt, 1, 1) => (Compare::Le, 0),
        _ => (op, constant),
    };
    let ([low, high], [least, most]) =
        (ranges.range(varying, context)?, ranges.range(args[0], context)?);
    let host = &mut ranges.host;
    let limit = host.long(func, limit);
    let limit = host.binary_const(Binary::Sub, limit, constant);
    let mut needs = [low, high, least, most]
        .into_iter()
        .flat_map(|bound| bound.needs)
        .collect::<super::Needs>();
    needs.insert(host.fits(limit, Ty::I32));
    ranges.require(&needs, context).then_some(())?;
    let limit = ranges.host.emit(Op::Cast(Cast::Signed), &[limit], Ty::I32);
    let limit = ranges.host.hand(to, limit);
    to[compare].op = Op::Compare(op);
    to[compare].args = if side == 0 { vec![args[0], limit] } else { vec![limit, args[0]] };
    Some(())
}

//! The math intrinsics that host code takes from the C library, so that it computes as gfortran's does.

use std::sync::Arc;

use cuf_ir::{Abi, Behavior, Op, Pass, Ty};
use cuf_sema::typed::Type;

use crate::Lowerer;
use crate::array::{Array, Scalar};

fn name_in_c(name: &str, complex: bool) -> Option<String> {
    let both = "acos acosh asin asinh atan atanh cos cosh exp log pow sin sinh tan tanh";
    let among = |names: &str| names.split(' ').any(|known| known == name);
    Some(match name {
        _ if complex => format!("c{}", Some(name).filter(|_| among(both) || among("abs sqrt"))?),
        "gamma" => "tgamma".to_owned(),
        "log_gamma" => "lgamma".to_owned(),
        "mod" => "fmod".to_owned(),
        _ if among(both) || among("atan2 erf erfc hypot log10") => name.to_owned(),
        _ => name.strip_prefix("bessel_")?.to_owned(),
    })
}

impl Lowerer<'_> {
    /// A call of the C library's function, if it has one.
    pub fn c_math(
        &mut self,
        name: &str,
        types: &[Type],
        args: &[Scalar],
        result: &Type,
    ) -> Option<Scalar> {
        let deciding = types.iter().find(|ty| matches!(ty, Type::Real(_) | Type::Complex(_)))?;
        let suffix = if matches!(deciding, Type::Real(4) | Type::Complex(4)) { "f" } else { "" };
        let function =
            self.foreign(&(name_in_c(name, matches!(deciding, Type::Complex(_)))? + suffix));
        let params: Vec<_> = types.iter().map(|ty| self.types.by_value(ty)).collect();
        let mut operands = vec![function];
        let out = matches!(result, Type::Complex(_)).then(|| self.temporary(result));
        operands.extend(out.as_ref().map(|out| out.address));
        for ((ty, &arg), pass) in types.iter().zip(args).zip(&params) {
            operands.push(match pass {
                Pass::Value(_) => arg.one(),
                Pass::Struct(..) => self.materialize(&Array::scalar(ty, arg)).address,
            });
        }
        let behavior =
            if matches!(deciding, Type::Real(_)) { Behavior::Pure } else { Behavior::Any };
        let abi = Abi { params, result: self.types.by_value(result), behavior };
        let ty = if out.is_some() { Ty::Void } else { abi.in_ir().1 };
        let value = self.b.emit(Op::Invoke(Arc::new(abi)), &operands, ty);
        Some(out.map_or(value.into(), |out| self.load(&out)))
    }
}

//! The bytes of a constant as they lie in memory, for `transfer`.

use super::number::{RealModel, wrap};
use super::{Fault, libm};
use crate::typed::{Constant, Dim, Scalar, Type};
use crate::types::{Types, element_count};

/// The bytes of `source` as a value of this type and bounds. Bytes that it lacks are zero.
pub fn transfer(
    source: &Constant,
    ty: &Type,
    dims: &[Dim],
    types: &Types,
) -> Result<Constant, Fault> {
    // Only the running program has the bytes of a descriptor or of an address.
    if ![&source.ty, ty].into_iter().all(|ty| is_inline(ty, types)) {
        return Err(Fault::NotConstant);
    }

    let size = types.bytes(&source.ty, &source.dims).max(types.bytes(ty, dims));
    let mut bytes = vec![0; size as usize];
    write(source, &mut bytes, types);
    read(ty, dims, &bytes, types)
}

fn is_inline(ty: &Type, types: &Types) -> bool {
    match ty {
        Type::Derived(name) => {
            let mut parts = types.get(name).layout.components.iter();
            parts.all(|part| part.deferred.is_none() && is_inline(&part.ty, types))
        }
        ty => *ty != Type::Procedure,
    }
}

/// The real of this kind with these bits.
pub fn real_from_bits(bits: u64, kind: u8) -> Result<f64, Fault> {
    let value = match kind {
        2 => {
            let (exponent, fraction) = ((bits >> 10 & 31) as i32, bits & 1023);
            let magnitude = match exponent {
                0 => libm::scalbn(fraction as f64, -24),
                31 => f64::from_bits(f64::INFINITY.to_bits() | fraction << 42),
                _ => libm::scalbn((fraction + 1024) as f64, exponent - 25),
            };
            if bits & 0x8000 == 0 { magnitude } else { -magnitude }
        }
        4 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    };
    // A signalling NaN does not survive being widened.
    if wrap(real_to_bits(value, kind), kind) == wrap(bits, kind) {
        Ok(value)
    } else {
        Err(Fault::Domain)
    }
}

fn real_to_bits(x: f64, kind: u8) -> u64 {
    match kind {
        2 => {
            let ulp = RealModel::of(2).ulp(x);
            let magnitude = if x.is_finite() {
                (((libm::ilogb(ulp) + 24) as u64) << 10) + (x.abs() / ulp) as u64
            } else {
                0x7c00 | x.to_bits() >> 42 & 1023
            };
            u64::from(x.is_sign_negative()) << 15 | magnitude
        }
        4 => (x as f32).to_bits().into(),
        _ => x.to_bits(),
    }
}

fn write(value: &Constant, bytes: &mut [u8], types: &Types) {
    let size = types.size_of(&value.ty) as usize;
    let put =
        |bytes: &mut [u8], bits: u64| bytes.copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
    for (index, element) in value.elements.iter().enumerate() {
        let bytes = &mut bytes[index * size..][..size];
        match (element, &value.ty) {
            (Scalar::Real(x), _) => put(bytes, real_to_bits(*x, size as u8)),
            (Scalar::Complex(x, y), _) => {
                let (real, imaginary) = bytes.split_at_mut(size / 2);
                put(real, real_to_bits(*x, size as u8 / 2));
                put(imaginary, real_to_bits(*y, size as u8 / 2));
            }
            (Scalar::Character(text), _) => bytes.copy_from_slice(text),
            (Scalar::Derived(values), Type::Derived(name)) => {
                for (value, component) in values.iter().zip(&types.get(name).layout.components) {
                    write(value, &mut bytes[component.offset as usize..], types);
                }
            }
            (Scalar::Logical(truth), _) => put(bytes, (*truth).into()),
            _ => put(bytes, element.integer() as u64),
        }
    }
}

fn read(ty: &Type, dims: &[Dim], bytes: &[u8], types: &Types) -> Result<Constant, Fault> {
    let size = types.size_of(ty) as usize;
    let bits =
        |bytes: &[u8]| bytes.iter().rev().fold(0u64, |bits, byte| bits << 8 | u64::from(*byte));
    let element = |index: usize| {
        let bytes = &bytes[index * size..][..size];
        Ok(match ty {
            Type::Integer(kind) => Scalar::Integer(wrap(bits(bytes), *kind)),
            Type::Real(kind) => Scalar::Real(real_from_bits(bits(bytes), *kind)?),
            Type::Complex(kind) => {
                let (real, imaginary) = bytes.split_at(size / 2);
                Scalar::Complex(
                    real_from_bits(bits(real), *kind)?,
                    real_from_bits(bits(imaginary), *kind)?,
                )
            }
            // Other bits would be lost on the way back.
            Type::Logical(_) if bits(bytes) > 1 => return Err(Fault::Domain),
            Type::Logical(_) => Scalar::Logical(bits(bytes) == 1),
            Type::Class(_) | Type::Assumed | Type::Procedure => return Err(Fault::NotConstant),
            Type::Character(_) => Scalar::Character(bytes.to_vec()),
            Type::Derived(name) => Scalar::Derived(
                (types.get(name).layout.components.iter())
                    .map(|part| read(&part.ty, &part.dims, &bytes[part.offset as usize..], types))
                    .collect::<Result<_, _>>()?,
            ),
        })
    };
    let elements = (0..element_count(dims) as usize).map(element).collect::<Result<_, _>>()?;
    Ok(Constant { ty: ty.clone(), dims: dims.to_vec(), elements })
}

//! `dot_product` and `matmul`. However a product is computed, each element adds its terms in order.

use cuf_ir::{Behavior, Compare, Ty, Value};
use cuf_sema::typed::{BinaryOp, Type};

use crate::Lowerer;
use crate::array::{Array, Scalar};
use crate::place::Place;
use crate::reduce::{Masked, with};

/// Host code makes this many multiplications itself, and has the runtime make more.
const MOST_IN_LINE: i64 = 256;
/// The same where the extents are constant, and so the loops can be unrolled.
const MOST_UNROLLED: i64 = 1024;

impl<'a> Lowerer<'a> {
    /// The sum of the products of two vectors' elements.
    pub fn inner_product(&mut self, mut a: Array<'a>, b: &Array<'a>, ty: &Type) -> Scalar {
        a.extents = self.conform([&a.extents[..], &b.extents]);
        let zero = self.number(0, ty);
        self.fold(&Masked { array: a, mask: None }, ty, zero, |l, total, x, index| {
            let y = b.at(l, index);
            l.add_product(total, x, y, ty)
        })
    }

    fn add_product(&mut self, total: Scalar, x: Scalar, y: Scalar, ty: &Type) -> Scalar {
        let (multiply, add) = match ty {
            Type::Real(4 | 8) => return self.multiply_add(x.one(), y.one(), total.one()).into(),
            Type::Logical(_) => (BinaryOp::And, BinaryOp::Or),
            _ => (BinaryOp::Multiply, BinaryOp::Add),
        };
        let product = self.apply(multiply, x, y, ty);
        self.apply(add, total, product, ty)
    }

    pub fn matrix_product(&mut self, a: Array<'a>, b: Array<'a>, ty: &'a Type) -> Array<'a> {
        if !self.on_host {
            let product = self.inner_products(a, b, ty);
            return self.settle(product);
        }
        // Each element of an operand is used many times.
        let [a, b] = [a, b].map(|it| it.stored().cloned().unwrap_or_else(|| self.materialize(&it)));
        let [x, y] = [&a, &b].map(|it| self.read(it.clone()));
        let product = self.inner_products(x.clone(), y.clone(), ty);
        let result = self.temporary_array(ty, &product.extents);
        let work = self.product(&[&product.extents[..], &y.extents[..1]].concat());
        let most = if self.b.known(work).is_some() { MOST_UNROLLED } else { MOST_IN_LINE };
        let is_small = self.b.compare_const(Compare::Le, work, most);
        let large = |l: &mut Self| match ty {
            Type::Real(4 | 8) | Type::Complex(4 | 8) if a.ty == *ty && b.ty == *ty => {
                l.multiply_in_runtime(&result, &a, &b)
            }
            _ if a.dims.len() == 2 => l.add_columns(&result, &x, &y),
            _ => l.fill(&result, &product),
        };
        self.either(is_small, |l| l.fill(&result, &product), large);
        self.read_temporary(result)
    }

    fn inner_products(&mut self, a: Array<'a>, b: Array<'a>, ty: &'a Type) -> Array<'a> {
        let rows = a.extents.len() - 1;
        let inner = self.conform([&a.extents[rows..], &b.extents[..1]]);
        let extents = [&a.extents[..rows], &b.extents[1..]].concat();
        Array::new(ty.clone(), extents, move |l, index| {
            let line = |array: &Array<'a>, rest: &[Value], dim| {
                let (array, rest) = (array.clone(), rest.to_vec());
                Array::new(ty.clone(), inner.clone(), move |l, at| {
                    array.at(l, &with(&rest, dim, at[0]))
                })
            };
            l.inner_product(line(&a, &index[..rows], rows), &line(&b, &index[rows..], 0), ty)
        })
    }

    /// Makes each column of the result a sum of the columns of `a`, which are read as they lie.
    fn add_columns(&mut self, result: &Place<'a>, a: &Array<'a>, b: &Array<'a>) {
        let zero = self.number(0, &result.ty);
        self.fill(result, &Array::scalar(&result.ty, zero));
        self.for_each(&b.extents, &mut |l, at| {
            let y = b.at(l, at);
            l.for_each(&a.extents[..1], &mut |l, row| {
                let (x, total) =
                    (a.at(l, &[row[0], at[0]]), l.element(result, &[row, &at[1..]].concat()));
                let so_far = l.load(&total);
                let next = l.add_product(so_far, x, y, &result.ty);
                l.store(&total, next);
            });
        });
    }

    fn multiply_in_runtime(&mut self, result: &Place<'a>, a: &Place<'a>, b: &Place<'a>) {
        let (bytes, one) = (self.element_bytes(result), self.b.long(1));
        let mut args = vec![result.address, self.b.int(Ty::I32, crate::data::code(&result.ty))];
        // A vector is a row on the left, and a column on the right.
        for (operand, missing) in [(a, 0), (b, 1)] {
            let mut dims: Vec<_> =
                operand.dims.iter().map(|dim| [dim.extent, dim.stride]).collect();
            if dims.len() == 1 {
                dims.insert(missing, [one, bytes]);
            }
            let matrix = self
                .b
                .slot(cuf_ir::Layout { size: size_of::<cuf_abi::CufMatrix>() as u64, align: 8 });
            let fields = [operand.address, dims[0][0], dims[1][0], dims[0][1], dims[1][1]];
            (0..).zip(fields).for_each(|(index, value)| self.put(matrix, 8 * index, value));
            args.push(matrix);
        }
        self.external("cuf_matmul", &args, Ty::Void, Behavior::Any);
    }
}

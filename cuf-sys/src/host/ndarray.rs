//! Conversions between host views and the arrays of the `ndarray` crate. Nothing is copied.

use std::marker::PhantomData;

use ndarray::{Array, ArrayBase, ArrayView, ArrayViewMut, Data, DataMut, Dimension, ShapeBuilder};

use super::{HostArray, HostView, HostViewMut};
use crate::Element;
use crate::layout::{Dim, Layout};

type Rank<const N: usize> = ndarray::Dim<[usize; N]>;

fn layout<T, const N: usize>(first: *const T, shape: &[usize], strides: &[isize]) -> Layout<N> {
    let item = size_of::<T>();
    // A stride that leads to no element may be anything.
    let matters = |axis: usize| shape[axis] > 1 && !shape.contains(&0);
    let stride = |axis| if matters(axis) { strides[axis] * item as isize } else { 0 };
    let dims = std::array::from_fn(|axis| Dim { extent: shape[axis], stride: stride(axis) });
    Layout { address: first.expose_provenance() as u64, item, dims }
}

macro_rules! conversions {
    ($name:ident: $theirs:ident $data:ident $address:ident $view:ident $($mut:tt)?) => {
        impl<'a, T: Element, const N: usize> From<$theirs<'a, T, Rank<N>>> for $name<'a, T, N>
        where
            Rank<N>: Dimension,
        {
            fn from($($mut)? view: $theirs<'a, T, Rank<N>>) -> Self {
                Self::new(PhantomData, layout::<T, N>(view.$address(), view.shape(), view.strides()))
            }
        }

        impl<'a, T: Element, S: $data<Elem = T>, const N: usize>
            From<&'a $($mut)? ArrayBase<S, Rank<N>>> for $name<'a, T, N>
        where
            Rank<N>: Dimension,
        {
            fn from(array: &'a $($mut)? ArrayBase<S, Rank<N>>) -> Self {
                array.$view().into()
            }
        }
    };
}
conversions!(HostView: ArrayView Data as_ptr view);
conversions!(HostViewMut: ArrayViewMut DataMut as_mut_ptr view_mut mut);

impl<T, const N: usize> From<HostArray<T, N>> for Array<T, Rank<N>>
where
    Rank<N>: Dimension,
{
    fn from(array: HostArray<T, N>) -> Self {
        let mut shape = Rank::<N>::zeros(N);
        (0..N).for_each(|axis| shape[axis] = array.shape[axis]);
        Array::from_shape_vec(shape.f(), array.elements).expect("a `HostArray` fills its shape")
    }
}

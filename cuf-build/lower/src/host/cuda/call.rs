//! The untyped data arguments of `cudafor`'s routines.

use cuf_abi::CUF_TYPE_C_POINTER;
use cuf_ir::{Binary, Ty, Value};
use cuf_sema::typed::{Dummy, ExprId, Intent, Linkage, Memory, Passing, Signature, Type};

use crate::Lowerer;
use crate::call::Actual;
use crate::place::Place;

impl<'a> Lowerer<'a> {
    /// The descriptor for a `device` dummy of any rank that the runtime has, which says where the data is.
    ///
    /// In a checked build it also says how much there is, so that counts can be checked: for an element,
    /// all from there to the end of its array. `intent(inout)` asks for an allocatable's or a pointer's own.
    pub fn runtime_actual(
        &mut self,
        callee: &Signature,
        arg: Option<ExprId>,
        dummy: &Dummy,
    ) -> Option<Actual<'a>> {
        let untyped = matches!(callee.linkage, Linkage::Runtime { .. })
            && matches!(dummy.passing, Passing::AssumedRank { .. })
            && dummy.memory == Memory::Device;
        let id = arg.filter(|_| untyped)?;
        let (expr, memory) = (&self.body.exprs[id], self.memory_of(id));
        if expr.shape.is_empty() && is_c_address(&expr.ty) && !memory.is_device() {
            let place = self.place(id);
            let descriptor = self.describe(&place, &Type::Assumed, Memory::Host);
            let code = self.b.int(Ty::I8, CUF_TYPE_C_POINTER.into());
            self.put(descriptor, std::mem::offset_of!(cuf_abi::CufDescriptor, code) as u64, code);
            return Some(Actual::Described(descriptor, None));
        }
        if dummy.intent == Some(Intent::InOut)
            && let Some(held) = self.held(id)
        {
            return Some(Actual::Described(held.descriptor.address, None));
        }
        // A first argument that may be a stream is wanted for its value.
        let counted = self.file.options.checked && !dummy.target;
        let mut place = match expr.shape.is_empty() {
            true if counted && self.is_variable(id) => self.rest_of_array(id),
            true => self.place(id),
            false => self.source(id).place,
        };
        if counted && place.storage.is_some() {
            let count = self.size(&place);
            place = self.one_based(place.address, &place, &[count]);
        } else if !counted {
            // Old code declares `a(1)` for an array of any length.
            let contiguous = self.is_contiguous(&place);
            if let Some(last) = place.dims.last_mut() {
                let unknown = self.b.long(-1);
                last.extent = self.b.select(contiguous, unknown, last.extent);
            }
        }
        Some(Actual::Described(self.describe(&place, &Type::Assumed, memory), None))
    }

    fn rest_of_array(&mut self, element: ExprId) -> Place<'a> {
        let (first, bytes): (Place<'a>, Value) = self.start_of_sequence(element);
        let each = self.element_bytes(&first);
        let each = self.b.binary_const(Binary::Max, each, 1);
        let count = self.b.binary(Binary::Div, bytes, each);
        self.one_based(first.address, &first, &[count])
    }
}

fn is_c_address(ty: &Type) -> bool {
    let Type::Derived(name) = ty else { return false };
    matches!(
        (name.module.as_deref(), &*name.name),
        (Some("iso_c_binding"), "c_ptr") | (Some("cudafor"), "c_devptr")
    )
}

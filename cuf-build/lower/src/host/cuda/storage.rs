//! Where host code finds variables that are not in its own memory, and how long they last.
//!
//! A local is allocated on entry, and its free is deferred like any other clean-up, so every way out of the
//! scope runs it. The runtime makes a free harmless after `cudaDeviceReset`. Device code never comes here.

use cuf_ir::{Behavior, Compare, FaultKind, Op, Ty, Value};
use cuf_sema::typed::{Allocate, Memory, Name};

use super::Located;
use crate::Lowerer;
use crate::descriptor::Held;
use crate::mold::Mold;
use crate::place::Place;

impl<'a> Lowerer<'a> {
    /// The address of a variable with static storage that the runtime keeps.
    pub fn device_address(&mut self, name: &Name) -> Value {
        let table =
            self.b.emit(Op::Global(cuf_ir::variable_table(&crate::symbol(name))), &[], Ty::Ptr);
        // Managed memory never moves, so a loop need ask only once. Each device has its own of any other.
        let moves = self.file.declarations.globals[name].memory.is_device();
        let behavior = if moves { Behavior::Any } else { Behavior::Pure };
        let address = self.external("cuf_cuda_variable", &[table], Ty::Ptr, behavior);
        let found = self.b.compare_const(Compare::Ne, address, 0);
        self.unless(found, Self::unwind);
        address
    }

    /// Room for `count` elements of the variable `name`, until the end of the enclosing `scoped`.
    pub fn allocate_in(&mut self, memory: Memory, mold: &Mold, count: Value, name: &str) -> Value {
        if memory == Memory::Host || !self.on_host {
            return self.allocate(mold, count, name);
        }
        let (bytes, allocator) = (self.bytes(mold, count), self.allocator(memory));
        let address = self.obtain(bytes, allocator, name, None);
        self.defer(move |l| l.release(address, allocator));
        address
    }

    /// Gives fresh memory its type's default value, if it has one.
    pub fn initialize_in(&mut self, memory: Memory, place: &Place<'a>) {
        if !(self.on_host && memory.is_device()) {
            return self.initialize_default(place);
        }
        if self.types.has_default(&place.ty) {
            let value = self.temporary(place);
            self.initialize_default(&value);
            self.transfer_elements(
                &Located { place: place.clone(), memory },
                &Located::host(value),
            );
        }
    }

    /// The address of what `move_alloc` takes from one allocatable, in the memory that `to` allocates from.
    /// If that is another, the elements are copied, which only a pointer to them could tell.
    pub fn in_memory_of(
        &mut self,
        to: &Held,
        from: &Held,
        moved: &Place<'a>,
        (name, pointed_at): (&str, bool),
    ) -> Value {
        let [ours, theirs] = [to, from].map(|held| self.allocator_of(held));
        let differs = self.b.compare(Compare::Ne, ours, theirs);
        let copy = |l: &mut Self| {
            let (unseen, count) = (l.b.flag(!pointed_at), l.size(moved));
            let message = format!(
                "not supported yet: `move_alloc` from another kind of memory to the target `{name}`"
            );
            l.require(unseen, FaultKind::Allocation, name, &message, &[]);
            let bytes = l.bytes(moved, count);
            let address = l.obtain(bytes, ours, name, None);
            l.copy_within(Some(Memory::Managed), address, moved.address, bytes);
            l.release(moved.address, theirs);
            address
        };
        if self.on_host { self.pick(differs, copy, moved.address) } else { moved.address }
    }

    /// What `stream=` does for an object that has just been allocated.
    pub fn bind_stream(&mut self, statement: &Allocate, held: &Held) {
        if statement.stream.is_some() {
            let args = [self.contents(held).address, self.stream(statement.stream)];
            self.fallible("cuf_cuda_bind_stream", &args, Ty::Void);
        }
    }

    /// Sets the variable of `pinned=`. Memory that cannot be page-locked is not allocated at all.
    pub fn report_pinned(&mut self, statement: &Allocate, allocated: bool) {
        let Some(flag) = statement.pinned else { return };
        let pinned =
            statement.objects.iter().all(|(object, _)| self.memory_of(*object) == Memory::Pinned);
        let (flag, value) = (self.place(flag), self.b.flag(allocated && pinned));
        self.store(&flag, value.into());
    }
}

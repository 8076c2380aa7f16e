//! Loads and stores with a hint for a GPU's caches.

use cuf_ir::{Access, Hint, Op, Ty};
use cuf_sema::typed::{Cache, ExprId};

use crate::array::Array;
use crate::place::Place;
use crate::{Lowerer, data};

impl<'a> Lowerer<'a> {
    pub fn hinted_load(&mut self, cache: Cache, args: &[Option<ExprId>]) -> Array<'a> {
        let from = self.place(args[0].expect("the argument is required"));
        let to = self.temporary_array(&from, &from.extents());
        self.move_words((&to, Access::Plain), (&from, access(cache)));
        self.read_temporary(to)
    }

    pub fn hinted_store(&mut self, cache: Cache, target: ExprId, value: ExprId) {
        let (from, to) = (self.copy_of(value), self.place(target));
        self.conform_to(&self.name_of(target), [&to.extents()[..], &from.extents()]);
        self.move_words((&to, access(cache)), (&from, Access::Plain));
    }

    fn move_words(
        &mut self,
        (to, store): (&Place<'a>, Access),
        (from, load): (&Place<'a>, Access),
    ) {
        let ty = data::stored(&to.ty);
        let (word, size) = (Ty::int(ty.bytes()), self.types.layout(&to.ty).size);
        // A temporary that is read as another type than it was written stays in memory.
        let typed = |access| if access == Access::Plain { ty } else { word };
        self.for_each(&to.extents(), &mut |l, index| {
            let (to, from) = (l.element(to, index).address, l.element(from, index).address);
            for offset in (0..size).step_by(ty.bytes() as usize) {
                let (to, from) = (l.b.field(to, offset), l.b.field(from, offset));
                let value = l.b.emit(Op::Load(load), &[from], typed(load));
                let value = l.b.cast(cuf_ir::Cast::Bits, value, typed(store));
                l.b.emit(Op::Store(store), &[to, value], Ty::Void);
            }
        });
    }
}

fn access(cache: Cache) -> Access {
    Access::Hinted(match cache {
        Cache::Volatile => return Access::Volatile,
        Cache::All => Hint::Ca,
        Cache::Global => Hint::Cg,
        Cache::Streaming => Hint::Cs,
        Cache::LastUse => Hint::Lu,
        Cache::WriteBack => Hint::Wb,
        Cache::WriteThrough => Hint::Wt,
    })
}

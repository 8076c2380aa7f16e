//! A list on the heap, for what one pass over some indices leaves to later ones.

use cuf_ir::{Binary, Compare, Ty, Value};

use crate::Lowerer;

/// Each entry comes after the address of the next.
const LINK: u64 = 8;

/// Entries of any size, in the order that they were added.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Chain {
    /// The link to the first entry.
    head: Value,
    /// Holds the address of the link to the next entry to add or to read.
    cursor: Value,
}

impl<'a> Lowerer<'a> {
    /// An empty chain. When the scope ends, each entry is given to `last` and freed.
    pub fn chain(&mut self, last: impl Fn(&mut Self, Value) + 'a) -> Chain {
        let [head, cursor] = [(); 2].map(|()| self.b.slot(cuf_ir::Layout::of(Ty::Ptr)));
        let (chain, null) = (Chain { head, cursor }, self.b.int(Ty::Ptr, 0));
        self.b.store(head, null);
        self.rewind(chain);
        self.defer(move |l| {
            l.each_link(chain, |l, link| {
                let (entry, host) = (l.b.field(link, LINK), l.host_allocator());
                last(l, entry);
                l.release(link, host);
            })
        });
        chain
    }

    /// Room for one more entry. Nothing may have been read yet.
    pub fn append(&mut self, chain: Chain, bytes: Value) -> Value {
        let (bytes, host) =
            (self.b.binary_const(Binary::Add, bytes, LINK as i64), self.host_allocator());
        let link = self.obtain(bytes, host, "", None);
        let (before, null) = (self.b.load(chain.cursor, Ty::Ptr), self.b.int(Ty::Ptr, 0));
        self.b.store(link, null);
        self.b.store(before, link);
        self.b.store(chain.cursor, link);
        self.b.field(link, LINK)
    }

    pub fn rewind(&mut self, chain: Chain) {
        self.b.store(chain.cursor, chain.head);
    }

    /// Reads on. There must be another entry.
    pub fn next_entry(&mut self, chain: Chain) -> Value {
        let before = self.b.load(chain.cursor, Ty::Ptr);
        let link = self.b.load(before, Ty::Ptr);
        self.b.store(chain.cursor, link);
        self.b.field(link, LINK)
    }

    pub fn each_in_chain(&mut self, chain: Chain, body: impl FnOnce(&mut Self, Value)) {
        self.each_link(chain, |l, link| {
            let entry = l.b.field(link, LINK);
            body(l, entry);
        });
    }

    fn each_link(&mut self, chain: Chain, body: impl FnOnce(&mut Self, Value)) {
        let (header, pass, after) =
            (self.b.block(&[Ty::Ptr]), self.b.block(&[]), self.b.block(&[]));
        let first = self.b.load(chain.head, Ty::Ptr);
        self.b.jump(header, &[first]);
        let link = self.b.enter(header)[0];
        let more = self.b.compare_const(Compare::Ne, link, 0);
        self.b.branch(more, pass, after);
        self.b.enter(pass);
        let next = self.b.load(link, Ty::Ptr);
        self.scoped(|l| body(l, link));
        self.b.jump(header, &[next]);
        self.b.enter(after);
    }
}

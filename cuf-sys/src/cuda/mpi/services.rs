//! Questions for the program's MPI, which the built-in module `cuf_mpi` puts to it.

use std::mem::MaybeUninit;
use std::sync::OnceLock;

/// The module's `services`.
pub(super) type Describe = extern "C" fn(&mut MaybeUninit<Services>);

/// The module's `cuf_services`. MPI checks the handles that these are given, and ends the job at a bad one.
#[repr(C)]
pub(super) struct Services {
    /// The address of `MPI_IN_PLACE`.
    pub in_place: u64,
    pub no_process: i32,
    pub no_request: i32,
    group: extern "C" fn(&i32, &mut i32, &mut i32, &mut i32, &mut i32),
    neighbours: extern "C" fn(&i32, &mut i32, &mut i32),
    measure: extern "C" fn(&i32, &mut i64, &mut i64, &mut i64, &mut i64),
    unpack: unsafe extern "C" fn(*const u8, &i32, *mut u8, &i32),
    is_complete: extern "C" fn(&i32, &mut i32),
    free: extern "C" fn(&mut i32),
}

/// This process in a communicator.
#[derive(Default)]
pub(super) struct Group {
    pub rank: i32,
    pub members: i32,
    /// How many it exchanges with: the other group's members, in an intercommunicator.
    pub peers: i32,
    /// What a collective's `root` is if this process is the root.
    pub as_root: i32,
}

/// One item of a datatype.
#[derive(Default)]
pub(super) struct Measure {
    /// How many bytes of data it has. They lie within `span` bytes from `first`.
    pub bytes: i64,
    pub first: i64,
    pub span: i64,
    /// The distance to the next item.
    pub extent: i64,
}

impl Services {
    /// A process has one MPI, so any library's copy of the module serves all.
    pub(super) fn get(describe: Describe) -> &'static Services {
        static SERVICES: OnceLock<Services> = OnceLock::new();
        SERVICES.get_or_init(|| {
            let mut services = MaybeUninit::uninit();
            describe(&mut services);
            // SAFETY: it has set every field.
            unsafe { services.assume_init() }
        })
    }

    pub(super) fn group(&self, comm: i32) -> Group {
        let mut it = Group::default();
        (self.group)(&comm, &mut it.rank, &mut it.members, &mut it.peers, &mut it.as_root);
        it
    }

    /// How many processes this one receives from, and sends to, in a topology.
    pub(super) fn neighbours(&self, comm: i32) -> (i32, i32) {
        let (mut sources, mut destinations) = (0, 0);
        (self.neighbours)(&comm, &mut sources, &mut destinations);
        (sources, destinations)
    }

    pub(super) fn measure(&self, datatype: i32) -> Measure {
        let mut it = Measure::default();
        (self.measure)(&datatype, &mut it.bytes, &mut it.extent, &mut it.first, &mut it.span);
        it
    }

    /// The span of one item, with 0 in its gaps only. Unpacking shows that for any datatype, however it was built.
    pub(super) fn mask(&self, datatype: i32) -> Option<Vec<u8>> {
        let Measure { bytes, first, span, .. } = self.measure(datatype);
        let bytes = i32::try_from(bytes).ok()?;
        let (ones, mut mask) = (vec![u8::MAX; bytes as usize], vec![0; span as usize]);
        let origin = mask.as_mut_ptr().wrapping_offset(-first as isize);
        // SAFETY: MPI has just said that an item takes so many bytes, and puts them within that span.
        unsafe { (self.unpack)(ones.as_ptr(), &bytes, origin, &datatype) };
        Some(mask)
    }

    pub(super) fn is_complete(&self, request: i32) -> bool {
        let mut complete = 0;
        (self.is_complete)(&request, &mut complete);
        complete != 0
    }

    pub(super) fn free(&self, mut request: i32) {
        (self.free)(&mut request);
    }
}

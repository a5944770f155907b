//! What differs between the ABIs. Bodies see only canonical values, which are the standard ABI's.

use crate::args::{PredefinedTypes, RawHandle};
use crate::constants::{mpich, standard};

/// A binary interface. Only the shims are generic over it.
pub trait Abi {
    type Handle: RawHandle;
    const DIALECT: &'static Dialect;
}

/// The ABI of MPICH, Intel MPI and MVAPICH.
pub struct Mpich;

/// The ABI of MPI 5.0.
pub struct Standard;

macro_rules! families {
    ($($family:ident $table:ident,)*) => {
        /// A set of constants that one kind of argument takes.
        #[derive(Clone, Copy)]
        pub enum Family { $($family,)* }

        macro_rules! tables {
            ($abi:ident) => { &[$($abi::$table),*] };
        }
    };
}

families! {
    Comm COMM_FAMILY,
    Errhandler ERRHANDLER_FAMILY,
    File FILE_FAMILY,
    Group GROUP_FAMILY,
    Info INFO_FAMILY,
    Keyval KEYVAL_FAMILY,
    Message MESSAGE_FAMILY,
    Op OP_FAMILY,
    Request REQUEST_FAMILY,
    Session SESSION_FAMILY,
    Win WIN_FAMILY,
    Class CLASS_FAMILY,
    Combiner COMBINER_FAMILY,
    Comparison COMPARISON_FAMILY,
    Distribution DISTRIBUTION_FAMILY,
    Mode MODE_FAMILY,
    Offset OFFSET_FAMILY,
    Whence WHENCE_FAMILY,
    Flavor FLAVOR_FAMILY,
    Lock LOCK_FAMILY,
    Model MODEL_FAMILY,
    Order ORDER_FAMILY,
    Split SPLIT_FAMILY,
    Thread THREAD_FAMILY,
    Topology TOPOLOGY_FAMILY,
    Typeclass TYPECLASS_FAMILY,
    Verbosity VERBOSITY_FAMILY,
    Binding BINDING_FAMILY,
    Scope SCOPE_FAMILY,
    PvarClass PVAR_CLASS_FAMILY,
    Safety SAFETY_FAMILY,
    Ordering ORDERING_FAMILY,
}

/// An ABI as data, so that a body can reach arrays and callbacks without being generic. Where a body is inlined into
/// its shim, all of it folds to constants.
pub struct Dialect {
    /// The version of the standard ABI, if this is it.
    pub version: Option<(i32, i32)>,
    /// Handles are pointers, not `int`s.
    pub wide_handles: bool,
    /// For each [`Family`], pairs of this ABI's value and the canonical one.
    families: &'static [&'static [(i32, i32)]],
    pub datatypes: PredefinedTypes,
    /// `MPI_COMM_SELF` is the next value.
    pub comm_world: i32,
    pub any_source: i32,
    pub any_tag: i32,
    pub proc_null: i32,
    pub root: i32,
    pub default_darg: i32,
    pub last_code: i32,
    pub in_place: usize,
    pub automatic_buffer: usize,
    pub status_ignore: usize,
    /// A status is this many `int`s.
    pub status_words: usize,
    /// Where the source, tag and error start in a status.
    pub status_public: usize,
    /// Where the two `int`s with the length start in a status.
    pub status_private: usize,
}

macro_rules! implement {
    ($name:ident, $abi:ident, $handle:ty, version: $version:expr, status_private: $private:expr $(, $extra:ident: $raw:expr)*) => {
        impl Abi for $name {
            type Handle = $handle;
            const DIALECT: &'static Dialect = {
                static DIALECT: Dialect = Dialect {
                    version: $version,
                    wide_handles: size_of::<$handle>() > size_of::<i32>(),
                    families: tables!($abi),
                    datatypes: PredefinedTypes::new($abi::DATATYPE_FAMILY, $abi::DATATYPE_NAMES)
                        $(.with_extension($raw, dunlin_data::Named::$extra))*,
                    comm_world: {
                        assert!($abi::COMM_SELF == $abi::COMM_WORLD + 1);
                        $abi::COMM_WORLD
                    },
                    any_source: $abi::ANY_SOURCE,
                    any_tag: $abi::ANY_TAG,
                    proc_null: $abi::PROC_NULL,
                    root: $abi::ROOT,
                    default_darg: $abi::DISTRIBUTE_DFLT_DARG,
                    last_code: $abi::ERR_LASTCODE,
                    in_place: $abi::IN_PLACE as usize,
                    automatic_buffer: $abi::BUFFER_AUTOMATIC as usize,
                    status_ignore: $abi::STATUS_IGNORE as usize,
                    status_words: $abi::F_STATUS_SIZE as usize,
                    status_public: $abi::F_SOURCE as usize,
                    status_private: $private,
                };
                &DIALECT
            };
        }
    };
}

implement!(Mpich, mpich, i32, version: None, status_private: 0, CFloat16: 0x4c00_0246, Bfloat16: 0x4c00_024c);
implement!(Standard, standard, usize, version: Some((standard::ABI_VERSION, standard::ABI_SUBVERSION)), status_private: 3);

impl Dialect {
    pub fn is_standard(&self) -> bool {
        self.version.is_some()
    }

    /// The canonical value of one of this ABI's constants.
    #[inline(always)]
    pub fn import(&self, family: Family, value: i32) -> Option<i32> {
        self.families[family as usize].iter().find_map(|&(own, canonical)| (own == value).then_some(canonical))
    }

    /// This ABI's value for a canonical constant.
    #[inline(always)]
    pub fn export(&self, family: Family, canonical: i32) -> i32 {
        let mut pairs = self.families[family as usize].iter();
        pairs.find_map(|&(own, other)| (other == canonical).then_some(own)).unwrap_or(canonical)
    }
}

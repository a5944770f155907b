//! A table whose ids carry a generation, so that a stale id is noticed.

const GENERATION_BITS: u32 = 5;

struct Entry<T> {
    id: u32,
    value: Option<T>,
}

/// Ids have `INDEX_BITS` low bits of index, and five of generation. The first ids given are 0, 1, 2 and so on.
pub struct Slab<T, const INDEX_BITS: u32> {
    entries: Vec<Entry<T>>,
    /// The next ids of the vacant entries.
    vacant: Vec<u32>,
}

impl<T, const INDEX_BITS: u32> Slab<T, INDEX_BITS> {
    pub const CAPACITY: usize = 1 << INDEX_BITS;

    pub const fn new() -> Self {
        Self { entries: Vec::new(), vacant: Vec::new() }
    }

    #[inline]
    pub const fn index(id: u32) -> usize {
        id as usize % Self::CAPACITY
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len() - self.vacant.len()
    }

    /// The table must not be full. The value is made last, so that it is built in place.
    #[inline(always)]
    pub fn insert_with(&mut self, value: impl FnOnce() -> T) -> u32 {
        let id = self.vacant.pop().unwrap_or_else(|| self.grow());
        let entry = &mut self.entries[Self::index(id)];
        entry.id = id;
        // A vacant entry has nothing to drop.
        std::mem::forget(entry.value.replace(value()));
        id
    }

    #[cold]
    fn grow(&mut self) -> u32 {
        assert!(self.entries.len() < Self::CAPACITY, "more than {} objects of one kind", Self::CAPACITY);
        self.entries.push(Entry { id: 0, value: None });
        self.entries.len() as u32 - 1
    }

    #[inline(always)]
    pub fn get(&self, id: u32) -> Option<&T> {
        self.entries.get(Self::index(id)).filter(|entry| entry.id == id)?.value.as_ref()
    }

    #[inline(always)]
    pub fn get_mut(&mut self, id: u32) -> Option<&mut T> {
        self.entries.get_mut(Self::index(id)).filter(|entry| entry.id == id)?.value.as_mut()
    }

    /// `id` must be live.
    #[inline(always)]
    pub fn remove(&mut self, id: u32) -> T {
        self.vacant.push((id + (1 << INDEX_BITS)) % (1 << (INDEX_BITS + GENERATION_BITS)));
        self.entries[Self::index(id)].value.take().expect("a live id")
    }
}

/// Declares an id type for a [`Slab`] with this many index bits, and indexes that slab by it.
macro_rules! slab_id {
    ($(#[$doc:meta])* $name:ident, $index_bits:literal, $table:ident of $value:ty) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name(pub(crate) u32);

        pub(crate) type $table = $crate::slab::Slab<$value, $index_bits>;

        impl $name {
            /// The id as a number, for a handle.
            #[inline]
            pub const fn bits(self) -> u32 {
                self.0
            }

            /// Any number will do: the engine checks ids when they are used.
            #[inline]
            pub const fn from_bits(bits: u32) -> Self {
                Self(bits)
            }

            /// A small number that no other live id has.
            #[inline]
            pub const fn index(self) -> usize {
                $table::index(self.0)
            }
        }

        impl std::ops::Index<$name> for $table {
            type Output = $value;

            #[inline(always)]
            fn index(&self, id: $name) -> &$value {
                self.get(id.0).expect("a live id")
            }
        }

        impl std::ops::IndexMut<$name> for $table {
            #[inline(always)]
            fn index_mut(&mut self, id: $name) -> &mut $value {
                self.get_mut(id.0).expect("a live id")
            }
        }
    };
}
pub(crate) use slab_id;

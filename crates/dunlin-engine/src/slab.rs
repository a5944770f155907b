//! A table whose ids carry a generation, so that a stale id is noticed.

const GENERATION_BITS: u32 = 5;

/// Is no id, since no table reaches its index.
const NONE: u32 = u32::MAX;

struct Entry<T> {
    /// `NONE` while the entry is vacant. Its value then stays until the entry is reused.
    id: u32,
    /// The id that follows this entry's in the chain of vacant ones.
    next: u32,
    value: T,
}

/// Ids have `INDEX_BITS` low bits of index, and five of generation. The first ids given are 0, 1, 2 and so on.
pub struct Slab<T, const INDEX_BITS: u32> {
    entries: Vec<Entry<T>>,
    /// The next id to give, unless the table has to grow.
    vacant: u32,
}

impl<T, const INDEX_BITS: u32> Slab<T, INDEX_BITS> {
    pub const CAPACITY: usize = (1 << INDEX_BITS) - 1;

    pub const fn new() -> Self {
        Self { entries: Vec::new(), vacant: NONE }
    }

    #[inline]
    pub const fn index(id: u32) -> usize {
        id as usize & Self::CAPACITY
    }

    /// Whether the table can take another value without growing past `limit`.
    #[inline(always)]
    pub fn has_room(&self, limit: usize) -> bool {
        self.vacant != NONE || self.entries.len() < limit
    }

    /// Takes a vacant entry, with the value that was left in it.
    #[inline(always)]
    pub fn reuse(&mut self) -> Option<(u32, &mut T)> {
        let entry = self.entries.get_mut(Self::index(self.vacant))?;
        entry.id = std::mem::replace(&mut self.vacant, entry.next);
        Some((entry.id, &mut entry.value))
    }

    /// The table must not be full.
    pub fn insert(&mut self, value: T) -> u32 {
        if let Some((id, old)) = self.reuse() {
            *old = value;
            return id;
        }
        assert!(self.entries.len() < Self::CAPACITY, "more than {} objects of one kind", Self::CAPACITY);
        let id = self.entries.len() as u32;
        self.entries.push(Entry { id, next: NONE, value });
        id
    }

    #[inline(always)]
    pub fn get(&self, id: u32) -> Option<&T> {
        self.entries.get(Self::index(id)).filter(|entry| entry.id == id).map(|entry| &entry.value)
    }

    #[inline(always)]
    pub fn get_mut(&mut self, id: u32) -> Option<&mut T> {
        self.entries.get_mut(Self::index(id)).filter(|entry| entry.id == id).map(|entry| &mut entry.value)
    }

    #[inline(always)]
    pub fn live(&self, id: u32) -> &T {
        debug_assert!(self.get(id).is_some());
        &self.entries[Self::index(id)].value
    }

    #[inline(always)]
    pub fn live_mut(&mut self, id: u32) -> &mut T {
        debug_assert!(self.get(id).is_some());
        &mut self.entries[Self::index(id)].value
    }

    /// The live ids and their values.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &T)> {
        self.entries.iter().filter(|entry| entry.id != NONE).map(|entry| (entry.id, &entry.value))
    }

    /// Ends a live id, and gives its value for the caller to take from it what should not stay.
    #[inline(always)]
    pub fn vacate(&mut self, id: u32) -> &mut T {
        debug_assert!(self.get(id).is_some());
        let entry = &mut self.entries[Self::index(id)];
        let successor = (id + (1 << INDEX_BITS)) % (1 << (INDEX_BITS + GENERATION_BITS));
        (entry.id, entry.next) = (NONE, std::mem::replace(&mut self.vacant, successor));
        &mut entry.value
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
                self.live(id.0)
            }
        }

        impl std::ops::IndexMut<$name> for $table {
            #[inline(always)]
            fn index_mut(&mut self, id: $name) -> &mut $value {
                self.live_mut(id.0)
            }
        }
    };
}
pub(crate) use slab_id;

//! Dunlin's C entry points.

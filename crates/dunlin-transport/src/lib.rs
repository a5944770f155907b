//! Moves frames and bulk bytes between Dunlin's processes.

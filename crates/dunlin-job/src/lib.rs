//! A Dunlin rank's view of its job, its settings and its machine.

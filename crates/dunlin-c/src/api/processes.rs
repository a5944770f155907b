//! Dynamic processes.

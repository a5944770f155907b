//! Starts, watches and ends Dunlin jobs.

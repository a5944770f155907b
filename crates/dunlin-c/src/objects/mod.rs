//! The objects that exist only in the C interface.

pub mod attributes;
pub mod codes;
pub mod comms;
pub mod datareps;
pub mod files;
pub mod handlers;
pub mod sections;
pub mod table;
pub mod types;

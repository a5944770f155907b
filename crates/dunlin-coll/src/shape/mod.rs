//! How ranks and bytes are arranged: nodes, subgroups, trees and blocks.

mod group;
mod layout;
mod links;
mod nodes;
mod tree;

pub(crate) use group::{Group, Members};
pub(crate) use layout::{Layout, overlap, share};
pub(crate) use links::{Fan, Links};
pub(crate) use nodes::{Crossing, Nodes};
pub(crate) use tree::{Radix, Tree};

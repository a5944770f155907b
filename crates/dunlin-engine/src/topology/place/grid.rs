//! Splitting part of a grid with a plane.

use super::Cartesian;

/// Orders `vertices` so that a plane across the longest side of their bounding box parts the first `cut` from the rest.
pub(super) fn bisect(grid: &Cartesian, vertices: &mut [u32], cut: usize) {
    let longest = grid.axes.iter().filter(|axis| axis.length > 1).max_by_key(|axis| {
        let coords = vertices.iter().map(|&vertex| axis.coord(vertex));
        let (low, high) = coords.fold((u32::MAX, 0), |(low, high), coord| (low.min(coord), high.max(coord)));
        let layers = high - low + 1;
        // A whole ring breaks in two places, so it is worth half its length.
        (layers > 1, if axis.periodic && layers == axis.length { layers } else { 2 * layers })
    });
    let axis = longest.expect("two vertices differ in some dimension");
    vertices.select_nth_unstable_by_key(cut, |&vertex| (axis.coord(vertex), vertex));
}

use super::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Consecutive ranks fill each cache, and each node.
fn machine(nodes: u32, per_node: u32, per_cache: u32) -> Vec<Location> {
    (0..nodes * per_node).map(|rank| Location { node: rank / per_node, cache: rank % per_node / per_cache }).collect()
}

fn grid(dims: &[i32], periodic: bool) -> Cartesian {
    Cartesian::new(dims, &vec![periodic.into(); dims.len()], u32::MAX).unwrap()
}

/// What `ranks` cuts, after checking that it gives out each new rank once.
fn cuts(locations: &[Location], ranks: &[Option<u32>], edges: impl Iterator<Item = Edge>) -> (u64, u64) {
    let mut homes: Vec<_> = ranks.iter().zip(locations).filter_map(|(rank, &home)| Some(((*rank)?, home))).collect();
    homes.sort();
    assert!(ranks.len() == locations.len() && homes.iter().zip(0..).all(|(&(rank, _), expected)| rank == expected));
    crossings(&Vec::from_iter(homes.iter().map(|&(_, home)| home)), edges)
}

fn grid_cuts(grid: &Cartesian, locations: &[Location]) -> (u64, u64) {
    cuts(locations, &grid.place(locations), grid.links())
}

fn edge_cuts(edges: &[Edge], locations: &[Location]) -> (u64, u64) {
    cuts(locations, &place_edges(locations, edges), edges.iter().copied())
}

#[test]
fn a_square_is_cut_in_quarters_by_node_and_again_by_cache() {
    let (square, locations) = (grid(&[8, 8], false), machine(4, 16, 4));
    assert_eq!(crossings(&locations, square.links()).0, 24);
    assert_eq!(grid_cuts(&square, &locations), (16, 48));
    assert_eq!(edge_cuts(&Vec::from_iter(square.links()), &locations), (16, 48));
}

#[test]
fn grids_fall_into_blocks() {
    assert_eq!(grid_cuts(&grid(&[12, 12], false), &machine(9, 16, 16)).0, 48);
    assert_eq!(grid_cuts(&grid(&[8, 8, 8], true), &machine(8, 64, 64)).0, 384);
    assert_eq!(grid_cuts(&grid(&[2, 1, 32], false), &machine(4, 16, 16)).0, 6);
    assert_eq!(grid_cuts(&grid(&[256, 256], false), &machine(1024, 64, 64)).0, 2 * 31 * 256);
}

#[test]
fn nodes_may_be_uneven_and_dealt_in_turn() {
    let dealt = Vec::from_iter((0..64).map(|rank| Location { node: [7, 3, 7, 900][rank % 4], cache: 0 }));
    assert_eq!(grid_cuts(&grid(&[8, 8], false), &dealt).0, 12);
}

#[test]
fn a_small_topology_takes_the_fullest_node() {
    let locations = [0, 1, 2, 1, 1].map(|node| Location { node, cache: 0 });
    let expected = [None, Some(0), None, Some(1), Some(2)];
    assert_eq!(grid(&[3], false).place(&locations), expected);
    assert_eq!(Graph::new(&[1, 3, 4], &[1, 0, 2, 1], 5).unwrap().place(&locations), expected);
}

#[test]
fn ranks_stay_when_nothing_is_gained() {
    assert_eq!(grid(&[2, 2], true).place(&machine(1, 5, 5)), [Some(0), Some(1), Some(2), Some(3), None]);
    assert_eq!(Graph::new(&[], &[], 2).unwrap().place(&machine(2, 1, 1)), [None, None]);
}

#[test]
fn heavy_edges_stay_on_a_node() {
    let light = (0..8).map(|rank| (rank, (rank + 1) % 8, 1));
    let edges = Vec::from_iter(light.chain((0..4).map(|rank| (rank, rank + 4, 100))));
    assert_eq!(edge_cuts(&edges, &machine(4, 2, 2)).0, 8);
}

#[test]
fn a_large_scrambled_mesh_is_cut_nearly_as_well_as_by_blocks() {
    let scramble = |rank: u32| rank * 1237 % 4096;
    let edges = Vec::from_iter(grid(&[64, 64], false).links().map(|(from, to, _)| (scramble(from), scramble(to), 1)));
    let (cut, by_blocks) = (edge_cuts(&edges, &machine(64, 64, 64)).0, 2 * 7 * 64);
    assert!(cut <= by_blocks * 5 / 4, "{cut} edges are cut");
}

fn locations(count: usize) -> impl Strategy<Value = Vec<Location>> {
    vec((0..5u32, 0..3u32).prop_map(|(node, cache)| Location { node, cache }), count)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn grids_never_lose_to_rank_order(dims in vec(1..5, 0..4), periodic: bool, locations in locations(64)) {
        let grid = grid(&dims, periodic);
        prop_assert!(grid_cuts(&grid, &locations) <= crossings(&locations, grid.links()));
    }

    #[test]
    fn graphs_never_lose_to_rank_order(edges in vec((0..30u32, 0..30u32, 0..9u32), 0..90), locations in locations(30)) {
        prop_assert!(edge_cuts(&edges, &locations) <= crossings(&locations, edges.iter().copied()));
    }
}

/* Cartesian, graph and distributed graph communicators. */
#include "check.h"

static int topology_of(MPI_Comm comm) { return GET(int, MPI_Topo_test, comm); }

CASE(balanced_dimensions) {
    int square[2] = {0}, box[3] = {0}, partial[3] = {0, 3, 0};
    MPI_Dims_create(25, 2, square);
    MPI_Dims_create(16, 3, box);
    MPI_Dims_create(216, 3, partial);
    CHECK_INTS(square, 5, 5);
    CHECK_INTS(box, 4, 2, 2);
    CHECK_INTS(partial, 9, 3, 8);
}

CASE(grids) {
    EACH(reorder, 2) {
        int dims[2] = {0}, got_dims[2], periods[2], coords[2], from, to;
        MPI_Dims_create(ranks, 2, dims);
        MPI_Comm first = GET(MPI_Comm, MPI_Cart_create, WORLD, 2, dims, INTS(0, 1), reorder);
        MPI_Comm grid = GET(MPI_Comm, MPI_Comm_dup, first), plain = split(grid, 0, 0);
        int rank = rank_in(grid), row = rank / dims[1], column = rank % dims[1];
        CHECK(topology_of(grid) == MPI_CART && topology_of(plain) == MPI_UNDEFINED && (reorder || rank == me));
        CHECK(GET(int, MPI_Cartdim_get, grid) == 2 && sum_over(WORLD, rank) == ranks * last / 2);
        MPI_Cart_get(grid, 2, got_dims, periods, coords);
        CHECK_INTS(got_dims, dims[0], dims[1]);
        CHECK_INTS(periods, 0, 1);
        CHECK_INTS(coords, row, column);
        MPI_Cart_coords(grid, last, 2, coords);
        CHECK_INTS(coords, dims[0] - 1, dims[1] - 1);
        CHECK_EQ(GET(int, MPI_Cart_rank, grid, INTS(row, column - 3 * dims[1])), rank);
        MPI_Cart_shift(grid, 0, 1, &from, &to);
        CHECK_EQ(from, row ? rank - dims[1] : MPI_PROC_NULL);
        CHECK_EQ(to, row + 1 < dims[0] ? rank + dims[1] : MPI_PROC_NULL);
        MPI_Cart_shift(grid, 1, -1, &from, &to);
        CHECK_EQ(from, row * dims[1] + (column + 1) % dims[1]);

        MPI_Comm line = GET(MPI_Comm, MPI_Cart_sub, grid, INTS(1, 0));
        MPI_Cart_get(line, 1, got_dims, periods, coords);
        CHECK(got_dims[0] == dims[0] && !periods[0] && coords[0] == row && sum_over(line, column) == column * dims[0]);
        MPI_Comm_free(&line);
        MPI_Comm_free(&plain);
        MPI_Comm_free(&grid);
        MPI_Comm_free(&first);
    }
}

CASE(small_topologies_leave_ranks_out) {
    int size = (ranks + 1) / 2, mapped = GET(int, MPI_Cart_map, WORLD, 1, &size, INTS(0));
    MPI_Comm line = GET(MPI_Comm, MPI_Cart_create, WORLD, 1, &size, INTS(0), 1);
    MPI_Comm point = GET(MPI_Comm, MPI_Cart_create, WORLD, 0, NULL, NULL, 0);
    CHECK(sum_over(WORLD, mapped != MPI_UNDEFINED) == size && sum_over(WORLD, line != MPI_COMM_NULL) == size);
    CHECK_EQ(sum_over(WORLD, GET(int, MPI_Graph_map, WORLD, 1, INTS(0), INTS(0)) == 0), 1);
    CHECK(me ? point == MPI_COMM_NULL : size_of(point) == 1 && GET(int, MPI_Cartdim_get, point) == 0);
    CHECK(GET(MPI_Comm, MPI_Graph_create, WORLD, 0, NULL, NULL, 0) == MPI_COMM_NULL);
    if (line != MPI_COMM_NULL) MPI_Comm_free(&line);
    if (point != MPI_COMM_NULL) MPI_Comm_free(&point);
}

CASE(what_goes_down_arrives_from_above_even_on_a_ring_of_one) {
    int got[2];
    MPI_Comm ring = GET(MPI_Comm, MPI_Cart_create, SELF, 1, INTS(1), INTS(1), 0);
    MPI_Neighbor_alltoall(INTS(10, 20), 1, MPI_INT, got, 1, MPI_INT, ring);
    CHECK_INTS(got, 20, 10);
    MPI_Comm_free(&ring);
}

CASE(graphs) {
    int index[ranks], edges[2 * ranks], got_index[ranks], got_edges[2 * ranks], nodes, links;
    EACH(i, ranks) {
        index[i] = 2 * i + 2;
        edges[2 * i] = (i + 1) % ranks;
        edges[2 * i + 1] = (i + last) % ranks;
    }
    MPI_Comm ring = GET(MPI_Comm, MPI_Graph_create, WORLD, ranks, index, edges, 1);
    MPI_Graphdims_get(ring, &nodes, &links);
    MPI_Graph_get(ring, ranks, 2 * ranks, got_index, got_edges);
    CHECK(topology_of(ring) == MPI_GRAPH && nodes == ranks && links == 2 * ranks);
    CHECK(!memcmp(index, got_index, sizeof index) && !memcmp(edges, got_edges, sizeof edges));
    MPI_Graph_neighbors(ring, me, 2, got_edges);
    CHECK(GET(int, MPI_Graph_neighbors_count, ring, me) == 2 && got_edges[0] == right && got_edges[1] == left);
    MPI_Comm_free(&ring);
}

/* Each rank must send to the next, with its own rank as the weight. Frees the communicator. */
static void check_chain(MPI_Comm chain, int is_weighted) {
    int rank = rank_in(chain), before = (rank + last) % ranks, counts[3], from, to, in_weight, out_weight, got;
    MPI_Dist_graph_neighbors_count(chain, &counts[0], &counts[1], &counts[2]);
    CHECK(topology_of(chain) == MPI_DIST_GRAPH);
    CHECK_INTS(counts, 1, 1, is_weighted);
    MPI_Dist_graph_neighbors(chain, 1, &from, &in_weight, 1, &to, &out_weight);
    CHECK(from == before && to == (rank + 1) % ranks && (!is_weighted || (in_weight == before && out_weight == rank)));
    MPI_Neighbor_allgather(&rank, 1, MPI_INT, &got, 1, MPI_INT, chain);
    CHECK_EQ(got, before);
    MPI_Comm_free(&chain);
}

#define ADJACENT(...) GET(MPI_Comm, MPI_Dist_graph_create_adjacent, WORLD, __VA_ARGS__, MPI_INFO_NULL, reorder)
#define SPECIFIED(...) GET(MPI_Comm, MPI_Dist_graph_create, WORLD, __VA_ARGS__, MPI_INFO_NULL, reorder)

CASE(distributed_graphs) {
    int sources[ranks], degrees[ranks], destinations[ranks];
    EACH(i, ranks) {
        sources[i] = i;
        degrees[i] = 1;
        destinations[i] = (i + 1) % ranks;
    }
    EACH(reorder, 2) {
        check_chain(ADJACENT(1, &left, &left, 1, &right, &me), 1);
        check_chain(ADJACENT(1, &left, MPI_UNWEIGHTED, 1, &right, MPI_UNWEIGHTED), 0);
        check_chain(SPECIFIED(1, &left, degrees, &me, MPI_UNWEIGHTED), 0);
        int known = me == last ? ranks : 0;
        check_chain(SPECIFIED(known, sources, degrees, destinations, known ? sources : MPI_WEIGHTS_EMPTY), 1);
    }
}

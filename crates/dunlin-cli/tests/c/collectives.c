/* The collectives that move data, with a layout of its own on each rank. */
#include "collective.h"
#include <time.h>

enum shape { EVEN, VARYING, TYPED }; /* the plain, v and w forms */
static enum shape shape;

/* A buffer of blocks. Varying blocks take 0 to 2 slots and lie in reverse order, with gaps between them. */
struct blocks {
    struct buffer buffer;
    int count, first[MAX_PEERS], slots[MAX_PEERS];
    struct table table;
    MPI_Datatype types[MAX_PEERS], whole_slot;
};

/* The slots between two ranks; `other` is 0 where a rank's block is the same for everyone. */
static int slots_between(int id, int other) { return shape == EVEN ? 1 : (id + other + 1) % 3; }

static struct blocks new_blocks(int count, const int *ids, int other) {
    struct blocks blocks = {new_buffer(any_layout(), call.length, shape == EVEN ? count : 2 * count), count};
    struct buffer *buffer = &blocks.buffer;
    blocks.whole_slot = committed(GET(MPI_Datatype, MPI_Type_contiguous, buffer->count, buffer->type));
    EACH(i, count) {
        int whole = shape == TYPED && i % 2, unit = shape == TYPED ? buffer->span * sizeof(int) : buffer->count;
        blocks.first[i] = shape == EVEN ? i : 2 * (count - 1 - i);
        blocks.slots[i] = slots_between(ids[i] + 3, other);
        blocks.types[i] = whole ? blocks.whole_slot : buffer->type;
        set_entry(&blocks.table, i, blocks.slots[i] * (whole ? 1 : buffer->count), blocks.first[i] * unit);
    }
    return blocks;
}

static struct blocks own_block(void) { return new_blocks(1, &me, 0); }
static void free_blocks(struct blocks *blocks) {
    MPI_Type_free(&blocks->whole_slot);
    free_buffer(&blocks->buffer);
}

static void fill_block(struct blocks *blocks, int index, int seed) {
    EACH(i, blocks->slots[index]) fill(&blocks->buffer, blocks->first[index] + i, seed + 2 * i);
}

/* Block i must hold what `from[i]` sent as its block `sent_as[i]`, or as its only one. */
static void check_blocks(const struct blocks *blocks, const int *from, const int *sent_as) {
    long expected = 0;
    EACH(i, blocks->count) if (from[i] != NOBODY) EACH(slot, blocks->slots[i]) {
        int seed = seed_of(from[i], sent_as ? sent_as[i] : 0) + 2 * slot;
        CHECK_EQ(right_in(&blocks->buffer, blocks->first[i] + slot, seed), call.length);
        expected += call.length;
    }
    CHECK_EQ(written(&blocks->buffer), expected);
}

/* A buffer's arguments. One that is not `used` is junk, which the call must ignore. */
#define IF_USED(side, array) (side##_used ? array : NULL)
#define ADDRESS(side) (side##_in_place ? MPI_IN_PLACE : IF_USED(side, side.buffer.memory))
#define TYPE(side) (side##_used ? side.buffer.type : MPI_DATATYPE_NULL)
#define ONE(side) ADDRESS(side), side##_used ? side.table.counts[0] : -1, TYPE(side)
#define TABLE(side) ADDRESS(side), IF_USED(side, COUNTS(side.table)), IF_USED(side, DISPLACEMENTS(side.table))
#define MANY(side) TABLE(side), TYPE(side)
#define TYPES(side) TABLE(side), IF_USED(side, side.types)
#define NEIGHBOR_TYPES(side) ADDRESS(side), COUNTS(side.table), side.table.large_displacements, side.types

static void bcast(void) {
    struct blocks data = new_blocks(1, &call.root_id, 0);
    EACH_ROUND {
        if (is_root()) fill_block(&data, 0, seed_of(me, 0));
        COLLECTIVE(Bcast, Ibcast, MESSAGE(data.buffer), call.root);
        check_blocks(&data, INTS(is_root() || call.serves ? call.root_id : NOBODY), NULL);
    }
    free_blocks(&data);
}

static void gather(void) {
    int out_in_place = call.in_place && is_root(), out_used = call.serves && !out_in_place;
    int in_in_place = 0, in_used = is_root();
    struct blocks out = own_block(), in = new_blocks(in_used ? team.degree : 0, team.from, 0);
    EACH_ROUND {
        fill_block(out_in_place ? &in : &out, out_in_place ? team.rank : 0, seed_of(me, 0));
        if (shape == EVEN) COLLECTIVE(Gather, Igather, ONE(out), ONE(in), call.root);
        else COLLECTIVE(Gatherv, Igatherv, ONE(out), MANY(in), call.root);
        check_blocks(&in, team.from, NULL);
    }
    free_blocks(&out);
    free_blocks(&in);
}

static void scatter(void) {
    int in_in_place = call.in_place && is_root(), in_used = call.serves && !in_in_place;
    int out_in_place = 0, out_used = is_root();
    struct blocks out = new_blocks(out_used ? team.degree : 0, team.to, 0), in = own_block();
    EACH_ROUND {
        EACH(i, out.count) fill_block(&out, i, seed_of(me, i));
        if (shape == EVEN) COLLECTIVE(Scatter, Iscatter, ONE(out), ONE(in), call.root);
        else COLLECTIVE(Scatterv, Iscatterv, MANY(out), ONE(in), call.root);
        check_blocks(&in, INTS(in_used ? call.root_id : NOBODY), &team.rank);
    }
    free_blocks(&out);
    free_blocks(&in);
}

static void allgather(void) {
    int out_in_place = call.in_place, out_used = !out_in_place, in_in_place = 0, in_used = 1;
    struct blocks out = own_block(), in = new_blocks(team.degree, team.from, 0);
    EACH_ROUND {
        fill_block(out_in_place ? &in : &out, out_in_place ? team.rank : 0, seed_of(me, 0));
        if (team.neighborhood && shape == EVEN) COLLECTIVE(Neighbor_allgather, Ineighbor_allgather, ONE(out), ONE(in));
        else if (team.neighborhood) COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv, ONE(out), MANY(in));
        else if (shape == EVEN) COLLECTIVE(Allgather, Iallgather, ONE(out), ONE(in));
        else COLLECTIVE(Allgatherv, Iallgatherv, ONE(out), MANY(in));
        check_blocks(&in, team.from, NULL);
    }
    free_blocks(&out);
    free_blocks(&in);
}

static void alltoall(void) {
    int out_in_place = call.in_place, out_used = !out_in_place, in_in_place = 0, in_used = 1;
    struct blocks out = new_blocks(team.degree, team.to, me), in = new_blocks(team.degree, team.from, me);
    EACH_ROUND {
        EACH(i, team.degree) fill_block(out_in_place ? &in : &out, i, seed_of(me, i));
        if (!team.neighborhood && shape == EVEN) COLLECTIVE(Alltoall, Ialltoall, ONE(out), ONE(in));
        else if (!team.neighborhood && shape == VARYING) COLLECTIVE(Alltoallv, Ialltoallv, MANY(out), MANY(in));
        else if (!team.neighborhood) COLLECTIVE(Alltoallw, Ialltoallw, TYPES(out), TYPES(in));
        else if (shape == EVEN) COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall, ONE(out), ONE(in));
        else if (shape == VARYING) COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv, MANY(out), MANY(in));
        else COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw, NEIGHBOR_TYPES(out), NEIGHBOR_TYPES(in));
        check_blocks(&in, team.from, team.sent_as);
    }
    free_blocks(&out);
    free_blocks(&in);
}

CASE(broadcasts) {
    shape = EVEN;
    on_both_kinds(bcast, longest_vector());
}
CASE(gathers) { for (shape = EVEN; shape <= VARYING; shape++) on_both_kinds(gather, longest_vector() / 2); }
CASE(scatters) { for (shape = EVEN; shape <= VARYING; shape++) on_both_kinds(scatter, longest_vector() / 2); }
CASE(allgathers) { for (shape = EVEN; shape <= VARYING; shape++) on_both_kinds(allgather, longest_block()); }
CASE(alltoalls) { for (shape = EVEN; shape <= TYPED; shape++) on_both_kinds(alltoall, longest_block()); }

/* On few ranks a periodic dimension makes one rank both neighbours, or makes a rank its own. */
static void join_grid(void) {
    int dims[3] = {0};
    MPI_Dims_create(ranks, 3, dims);
    MPI_Cart_create(WORLD, 3, dims, INTS(1, 0, 1), 0, &team.comm);
    team.degree = 6;
    EACH(axis, 3) MPI_Cart_shift(team.comm, axis, 1, &team.to[2 * axis], &team.to[2 * axis + 1]);
    EACH(i, 6) {
        team.from[i] = team.to[i] = team.to[i] == MPI_PROC_NULL ? NOBODY : team.to[i];
        team.sent_as[i] = i ^ 1;
    }
}

/* Rank 0 neighbours everyone. */
static void join_star(void) {
    int index[MAX_PEERS], edges[2 * MAX_PEERS];
    EACH(i, ranks) index[i] = last + i;
    EACH(i, last) {
        edges[i] = i + 1;
        edges[last + i] = 0;
    }
    MPI_Graph_create(WORLD, ranks, index, edges, 0, &team.comm);
    team.degree = me ? 1 : last;
    EACH(i, team.degree) {
        team.from[i] = team.to[i] = me ? 0 : i + 1;
        team.sent_as[i] = me ? me - 1 : 0;
    }
}

/* Edges run one way, and two of them join the same ranks. */
static void join_directed(void) {
    int hops[] = {1, 0, 2, 1};
    team.degree = LENGTH(hops);
    EACH(i, team.degree) {
        team.to[i] = (me + hops[i]) % ranks;
        team.from[i] = (me + 2 * ranks - hops[i]) % ranks;
        team.sent_as[i] = i;
    }
    MPI_Dist_graph_create_adjacent(WORLD, team.degree, team.from, hops, team.degree, team.to, hops, MPI_INFO_NULL, 0,
                                   &team.comm);
}

static void among_neighbors(void (*join_topology)(void)) {
    team.inter = 0, team.neighborhood = 1;
    for (shape = EVEN; shape <= TYPED; shape++) {
        join_topology();
        in_every_form(alltoall, longest_vector() / 12);
        if (shape != TYPED) {
            join_topology();
            in_every_form(allgather, longest_vector() / 12);
        }
    }
}

CASE(neighbors_on_a_grid) { among_neighbors(join_grid); }
CASE(neighbors_in_a_graph) { among_neighbors(join_star); }
CASE(neighbors_in_a_distributed_graph) { among_neighbors(join_directed); }

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

/* Nobody leaves before the ranks that it waits for have come, though one of them is late. */
static void barrier(void) {
    EACH_ROUND {
        if (is_root()) usleep(1000);
        double came = now(), latest;
        IN_FORM(0, MPI_Barrier, MPI_Ibarrier, MPI_Barrier_init, team.comm);
        double gone = now();
        MPI_Allreduce(&came, &latest, 1, MPI_DOUBLE, MPI_MAX, team.comm);
        CHECK(gone >= latest);
    }
}

CASE(barriers) { on_both_kinds(barrier, 0); }

CASE(many_at_once_finish_in_any_order) {
    enum { CALLS = 60 };
    struct buffer buffers[CALLS];
    MPI_Request requests[CALLS];
    MPI_Comm comm = GET(MPI_Comm, MPI_Comm_dup, WORLD);
    EACH(i, CALLS) {
        buffers[i] = new_buffer(any_layout(), i * i * i / 8, 1);
        if (me == i % ranks) fill(&buffers[i], 0, i);
        MPI_Ibcast(MESSAGE(buffers[i]), i % ranks, comm, &requests[i]);
        if (i % 16 == 0) CHECK_EQ(sum_over(comm, i), i * ranks);
    }
    MPI_Comm_free(&comm);
    EACH(turn, CALLS) {
        int i = (CALLS - 1 - turn + 7 * me) % CALLS;
        MPI_Wait(&requests[i], IGNORE);
        CHECK(received(&buffers[i], buffers[i].length, i));
        free_buffer(&buffers[i]);
    }
}

CASE(a_root_may_run_far_ahead) {
    if (me == last) usleep(20000);
    EACH(i, 3000) {
        int value = me ? HOLE : i;
        MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
        CHECK_EQ(value, i);
    }
}

CASE(a_blocked_receive_moves_collectives_along) {
    int total;
    MPI_Request request = GET(MPI_Request, MPI_Iallreduce, &me, &total, 1, MPI_INT, MPI_SUM, WORLD);
    if (me) MPI_Recv(NULL, 0, MPI_INT, left, 0, WORLD, IGNORE);
    MPI_Wait(&request, IGNORE);
    if (me != last) MPI_Send(NULL, 0, MPI_INT, right, 0, WORLD);
    CHECK_EQ(total, ranks * last / 2);
}

CASE(persistent_calls_start_in_any_order) {
    int in[2], out[2] = {0};
    MPI_Request requests[2];
    EACH(i, 2) MPI_Allreduce_init(&out[i], &in[i], 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[i]);
    EACH(round, 4) {
        out[0] = round, out[1] = 100 + round;
        EACH(i, 2) MPI_Start(&requests[(i + me + round) % 2]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK_INTS(in, round * ranks, (100 + round) * ranks);
    }
    EACH(i, 2) MPI_Request_free(&requests[i]);
}

/* The standard forbids this, but other libraries allow it, and mpi4py does it. */
CASE(nonblocking_calls_keep_an_order_of_their_own) {
    int one = 1, sum = 0;
    MPI_Request request;
    if (me % 2) MPI_Barrier(WORLD);
    MPI_Iallreduce(&one, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
    if (me % 2 == 0) MPI_Barrier(WORLD);
    MPI_Wait(&request, IGNORE);
    CHECK_EQ(sum, ranks);
}

/* Groups, communicators and intercommunicators. */
#include "check.h"

#define GROUP(operation, ...) GET(MPI_Group, MPI_Group_##operation, __VA_ARGS__)
#define COMM(operation, ...) GET(MPI_Comm, MPI_Comm_##operation, __VA_ARGS__)

static MPI_Group group_of(MPI_Comm comm) { return GET(MPI_Group, MPI_Comm_group, comm); }
static int compare(MPI_Comm first, MPI_Comm second) { return GET(int, MPI_Comm_compare, first, second); }

/* Whether a group holds the world's ranks `first`, `first + step` and so on, `size` of them. Frees the group. */
static int runs(MPI_Group group, int first, int step, int size) {
    MPI_Group world = group_of(WORLD);
    int holds = GET(int, MPI_Group_size, group) == size, own = MPI_UNDEFINED;
    if (holds) EACH(i, size) {
        holds &= GET(int, MPI_Group_translate_ranks, group, 1, &i, world) == first + i * step;
        if (first + i * step == me) own = i;
    }
    holds &= GET(int, MPI_Group_rank, group) == own;
    MPI_Group_free(&group);
    MPI_Group_free(&world);
    return holds && group == MPI_GROUP_NULL;
}

/* As `runs`, for a communicator, which must also carry messages. Frees it. */
static int comm_runs(MPI_Comm comm, int first, int step, int size) {
    int rank = rank_in(comm), before = (rank + size - 1) % size, got;
    MPI_Status status;
    if (!runs(group_of(comm), first, step, size)) return 0;
    MPI_Sendrecv(&me, 1, MPI_INT, (rank + 1) % size, 0, &got, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, &status);
    int holds = got == first + before * step && status.MPI_SOURCE == before && sum_over(comm, 1) == size;
    MPI_Comm_free(&comm);
    return holds && comm == MPI_COMM_NULL;
}

static MPI_Group world_range(int first, int end, int step) {
    MPI_Group world = group_of(WORLD), range = GROUP(range_incl, world, 1, (int[][3]){{first, end, step}});
    MPI_Group_free(&world);
    return range;
}

CASE(group_operations) {
    MPI_Group world = group_of(WORLD), even = world_range(0, last, 2), reversed = world_range(last, 0, -1);
    int evens = (ranks + 1) / 2, translated[2];
    CHECK(runs(GROUP(incl, world, 1, &last), last, 1, 1) && runs(GROUP(excl, world, 1, INTS(0)), 1, 1, last));
    CHECK(runs(GROUP(range_excl, world, 1, (int[][3]){{0, last, 2}}), 1, 2, ranks / 2));
    CHECK(runs(GROUP(difference, world, even), 1, 2, ranks / 2) && runs(GROUP(union, reversed, even), last, -1, ranks));
    CHECK(runs(GROUP(intersection, reversed, even), 2 * (evens - 1), -2, evens));
    CHECK(GROUP(incl, world, 0, NULL) == MPI_GROUP_EMPTY && GROUP(difference, even, world) == MPI_GROUP_EMPTY);
    CHECK_EQ(GET(int, MPI_Group_compare, world, reversed), ranks > 1 ? MPI_SIMILAR : MPI_IDENT);
    CHECK_EQ(GET(int, MPI_Group_compare, world, even), ranks > 1 ? MPI_UNEQUAL : MPI_IDENT);
    MPI_Group_translate_ranks(world, 2, INTS(MPI_PROC_NULL, me), even, translated);
    CHECK_INTS(translated, MPI_PROC_NULL, me % 2 ? MPI_UNDEFINED : me / 2);
    MPI_Group_free(&world);
    MPI_Group_free(&even);
    MPI_Group_free(&reversed);
}

CASE(duplicates) {
    MPI_Comm copies[4] = {COMM(dup, WORLD), COMM(dup_with_info, WORLD, MPI_INFO_NULL)};
    MPI_Request requests[2];
    /* Starting a duplicate waits for nobody. */
    if (me) MPI_Recv(NULL, 0, MPI_INT, left, 0, WORLD, IGNORE);
    MPI_Comm_idup(WORLD, &copies[2], &requests[0]);
    MPI_Comm_idup_with_info(WORLD, MPI_INFO_NULL, &copies[3], &requests[1]);
    if (me != last) MPI_Ssend(NULL, 0, MPI_INT, right, 0, WORLD);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK_EQ(compare(WORLD, WORLD), MPI_IDENT);
    EACH(i, 4) CHECK(compare(WORLD, copies[i]) == MPI_CONGRUENT && comm_runs(copies[i], 0, 1, ranks));
}

CASE(splits) {
    MPI_Comm reversed = split(WORLD, 12345, -me), thirds = split(reversed, me % 3, 0);
    int third = (ranks + 2 - me % 3) / 3;
    CHECK_EQ(compare(WORLD, reversed), ranks > 1 ? MPI_SIMILAR : MPI_CONGRUENT);
    CHECK_EQ(compare(WORLD, thirds), ranks > 1 ? MPI_UNEQUAL : MPI_CONGRUENT);
    CHECK(comm_runs(reversed, last, -1, ranks) && comm_runs(thirds, me % 3 + 3 * (third - 1), -3, third));
    MPI_Comm rest = split(WORLD, me ? 0 : MPI_UNDEFINED, 0);
    CHECK(me ? comm_runs(rest, 1, 1, last) : rest == MPI_COMM_NULL);
    CHECK(comm_runs(COMM(split_type, WORLD, MPI_COMM_TYPE_SHARED, -me, MPI_INFO_NULL), last, -1, ranks));
    CHECK(COMM(split_type, WORLD, MPI_UNDEFINED, 0, MPI_INFO_NULL) == MPI_COMM_NULL);
}

CASE(from_groups) {
    MPI_Group even = world_range(0, last, 2), mine = world_range(me % 2, last, 2);
    int size = (ranks + 1 - me % 2) / 2;
    MPI_Comm some = COMM(create, WORLD, even);
    CHECK(me % 2 ? some == MPI_COMM_NULL : comm_runs(some, 0, 2, size));
    CHECK(comm_runs(COMM(create, WORLD, mine), me % 2, 2, size));
    CHECK(COMM(create_group, WORLD, MPI_GROUP_EMPTY, 0) == MPI_COMM_NULL);

    /* Only members take part, and the tag is no message's. */
    MPI_Request wild = GET(MPI_Request, MPI_Irecv, NULL, 0, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD);
    if (me % 2 == 0) CHECK(comm_runs(COMM(create_group, WORLD, even, 5), 0, 2, size));
    CHECK(!GET(int, MPI_Comm_test_inter, WORLD) && comm_runs(COMM(create_group, WORLD, mine, 5), me % 2, 2, size));
    MPI_Send(NULL, 0, MPI_INT, me, 5, WORLD);
    MPI_Wait(&wild, IGNORE);
    MPI_Group_free(&even);
    MPI_Group_free(&mine);
}

CASE(ranks_with_different_histories_agree) {
    MPI_Comm own[40];
    EACH(i, 40) {
        own[i] = i % (me + 2) ? MPI_COMM_NULL : COMM(dup, SELF);
        CHECK(comm_runs(COMM(dup, WORLD), 0, 1, ranks));
    }
    EACH(i, 40) if (own[i] != MPI_COMM_NULL) CHECK(comm_runs(own[i], me, 1, 1));
}

CASE(a_freed_communicator_finishes_its_messages) {
    MPI_Comm comm = COMM(dup, WORLD);
    MPI_Request requests[2];
    int got;
    MPI_Irecv(&got, 1, MPI_INT, left, 0, comm, &requests[0]);
    MPI_Send_init(&me, 1, MPI_INT, right, 0, comm, &requests[1]);
    MPI_Comm_free(&comm);
    CHECK(comm_runs(split(WORLD, 0, -me), last, -1, ranks));
    MPI_Start(&requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[1]);
    CHECK_EQ(got, left);
}

static int is_named(MPI_Comm comm, const char *expected) {
    char name[MPI_MAX_OBJECT_NAME];
    return GET(int, MPI_Comm_get_name, comm, name) == (int)strlen(expected) && !strcmp(name, expected);
}

CASE(names_and_hints) {
    MPI_Comm comm = COMM(dup, WORLD);
    MPI_Info hints;
    char value[8];
    CHECK(is_named(WORLD, "MPI_COMM_WORLD") && is_named(SELF, "MPI_COMM_SELF") && is_named(comm, ""));
    MPI_Comm_set_name(comm, "solver");
    CHECK(is_named(comm, "solver"));
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "mpi_assert_no_any_tag", "true");
    MPI_Comm_set_info(comm, hints);
    MPI_Info_free(&hints);
    MPI_Comm_get_info(comm, &hints);
    CHECK(GET(int, MPI_Info_get_string, hints, "mpi_assert_no_any_tag", INTS(8), value) && !strcmp(value, "true"));
    MPI_Info_free(&hints);
    MPI_Comm_free(&comm);
}

/* Whether an intercommunicator's remote group is as in `runs`, and every pair across it can talk. Frees it. */
static int faces(MPI_Comm inter, int first, int step, int size) {
    int holds = GET(int, MPI_Comm_test_inter, inter) && GET(int, MPI_Comm_remote_size, inter) == size, got;
    MPI_Request *sends = malloc(size * sizeof *sends);
    MPI_Status status;
    holds &= runs(GET(MPI_Group, MPI_Comm_remote_group, inter), first, step, size);
    EACH(i, size) MPI_Isend(&me, 1, MPI_INT, i, 0, inter, &sends[i]);
    EACH(i, size) {
        MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, inter, &status);
        holds &= got == first + status.MPI_SOURCE * step;
    }
    MPI_Waitall(size, sends, MPI_STATUSES_IGNORE);
    MPI_Comm_free(&inter);
    free(sends);
    return holds;
}

CASE(intercommunicators) {
    if (ranks == 1) return;
    int boundary = (ranks + 2) / 3, low = me < boundary;
    int first = low ? boundary : 0, size = low ? ranks - boundary : boundary;
    MPI_Comm inter = intercomm_at(boundary), copy = COMM(dup, inter), later;
    MPI_Request request = GET(MPI_Request, MPI_Comm_idup, inter, &later);
    MPI_Wait(&request, IGNORE);
    CHECK(compare(inter, copy) == MPI_CONGRUENT && compare(inter, WORLD) == MPI_UNEQUAL);
    CHECK(faces(copy, first, 1, size) && faces(later, first, 1, size));
    CHECK(faces(split(inter, 0, -me), first + size - 1, -1, size));
    CHECK(split(inter, low, 0) == MPI_COMM_NULL);

    MPI_Group leader = world_range(low ? 0 : last, low ? 0 : last, 1);
    MPI_Comm leaders = COMM(create, inter, leader);
    CHECK(me == 0 || me == last ? faces(leaders, last - me, 1, 1) : leaders == MPI_COMM_NULL);
    MPI_Group_free(&leader);

    CHECK(comm_runs(GET(MPI_Comm, MPI_Intercomm_merge, inter, !low), 0, 1, ranks));
    MPI_Comm swapped = GET(MPI_Comm, MPI_Intercomm_merge, inter, low);
    MPI_Comm tied = GET(MPI_Comm, MPI_Intercomm_merge, inter, 0);
    CHECK_EQ(rank_in(swapped), (me + ranks - boundary) % ranks);
    CHECK_EQ(sum_over(tied, rank_in(tied)), ranks * last / 2);
    MPI_Comm_free(&swapped);
    MPI_Comm_free(&tied);
    MPI_Comm_free(&inter);
}

CASE(any_rank_may_lead) {
    if (ranks == 1) return;
    int other = 1 - me % 2, size = (ranks + 1 - other) / 2;
    MPI_Comm side = split(WORLD, me % 2, 0), inter;
    MPI_Intercomm_create(side, size_of(side) - 1, WORLD, other + 2 * (size - 1), 3, &inter);
    CHECK(faces(inter, other, 2, size));
    MPI_Comm_free(&side);
}

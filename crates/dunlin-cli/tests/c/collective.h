/* Runs a test of a collective in each of its forms, on several communicators, at sizes from nothing to large. */
#pragma once
#include "buffer.h"

enum form { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };
enum { MAX_PEERS = 40, NOBODY = -1 };

/* A communicator as one rank sees it. Ranks are told apart by their ranks in MPI_COMM_WORLD, their ids. */
static struct {
    MPI_Comm comm;
    int inter, neighborhood, rank;
    int degree;          /* blocks in a buffer */
    int from[MAX_PEERS]; /* who sends each block that this rank receives */
    int to[MAX_PEERS];   /* who gets each block that it sends */
    int sent_as[MAX_PEERS]; /* where each received block lies in its sender's buffer */
} team;

/* What varies from call to call. */
static struct {
    enum form form;
    int large, in_place, length, round;
    int root, root_id; /* `root` is this rank's argument */
    int serves;        /* whether this rank sends to the root or hears from it */
    MPI_Request request;
} call;

/* Counts and displacements, in each type that some form wants. */
struct table {
    int counts[MAX_PEERS], displacements[MAX_PEERS];
    MPI_Count large_counts[MAX_PEERS];
    MPI_Aint large_displacements[MAX_PEERS];
};

static inline void set_entry(struct table *table, int index, int count, int displacement) {
    table->large_counts[index] = table->counts[index] = count;
    table->large_displacements[index] = table->displacements[index] = displacement;
}

#define COUNTS(table) __builtin_choose_expr(LARGE, (table).large_counts, (table).counts)
#define DISPLACEMENTS(table) __builtin_choose_expr(LARGE, (table).large_displacements, (table).displacements)

#define IN_FORM(is_large, blocking, nonblocking, persistent, ...)                                                      \
    do {                                                                                                               \
        enum { LARGE = is_large };                                                                                     \
        if (call.form == BLOCKING) blocking(__VA_ARGS__);                                                              \
        else if (call.form == NONBLOCKING) nonblocking(__VA_ARGS__, &call.request);                                    \
        else if (call.round == 0) persistent(__VA_ARGS__, MPI_INFO_NULL, &call.request);                               \
        if (call.form == PERSISTENT) MPI_Start(&call.request);                                                         \
        MPI_Wait(&call.request, IGNORE);                                                                               \
    } while (0)

/* Makes the call in the form in hand, such as COLLECTIVE(Bcast, Ibcast, buffer, count, type, root). */
#define COLLECTIVE(Name, Iname, ...)                                                                                   \
    do {                                                                                                               \
        if (call.large) IN_FORM(1, MPI_##Name##_c, MPI_##Iname##_c, MPI_##Name##_init_c, __VA_ARGS__, team.comm);      \
        else IN_FORM(0, MPI_##Name, MPI_##Iname, MPI_##Name##_init, __VA_ARGS__, team.comm);                           \
    } while (0)

/* Repeats a call with new data in the same buffers, which starts a persistent one again. */
#define EACH_ROUND for (call.round = 0; call.round < (call.form == PERSISTENT ? 2 : 1); call.round++)

static inline int is_root(void) { return me == call.root_id; }
static inline int seed_of(int id, int block) { return (id * MAX_PEERS + block) * 8 + call.round; }

static inline void join(MPI_Comm comm) {
    MPI_Group world = GET(MPI_Group, MPI_Comm_group, WORLD), peers;
    team.comm = comm;
    team.inter = GET(int, MPI_Comm_test_inter, comm);
    team.neighborhood = 0;
    team.rank = rank_in(comm);
    (team.inter ? MPI_Comm_remote_group : MPI_Comm_group)(comm, &peers);
    team.degree = GET(int, MPI_Group_size, peers);
    if (ranks > MAX_PEERS) abort();
    EACH(i, team.degree) {
        team.from[i] = team.to[i] = GET(int, MPI_Group_translate_ranks, peers, 1, &i, world);
        team.sent_as[i] = team.rank;
    }
    MPI_Group_free(&world);
    MPI_Group_free(&peers);
}

static inline void choose_root(int id) {
    int in_reach = NOBODY;
    EACH(i, team.degree) if (team.from[i] == id) in_reach = i;
    call.root_id = id, call.serves = in_reach != NOBODY;
    call.root = call.serves ? in_reach : id == me ? MPI_ROOT : MPI_PROC_NULL;
}

/* Runs `test` on the team, and frees its communicator. `longest` is the most ints in a block. */
static inline void in_every_form(void (*test)(void), int longest) {
    static uint64_t shared = 1;
    int lengths[] = {0, 1, 7, 130, longest / 37, longest}, turn = 0;
    EACH(in_place, team.inter || team.neighborhood ? 1 : 2) EACH(size, LENGTH(lengths)) EACH(form, FORMS) {
        if (size == LENGTH(lengths) - 1 && form != BLOCKING + in_place) continue;
        call.form = form;
        call.large = turn++ % 2;
        call.in_place = in_place;
        call.length = lengths[size];
        call.request = MPI_REQUEST_NULL;
        choose_root(draw(&shared, ranks));
        DESCRIBE("form %d, large %d, in place %d, %d ints, root %d, inter %d, neighbourhood %d", form, call.large,
                 in_place, call.length, call.root_id, team.inter, team.neighborhood);
        test();
        if (form == PERSISTENT) MPI_Request_free(&call.request);
    }
    MPI_Comm_free(&team.comm);
}

static inline void on_intracommunicator(void (*test)(void), int longest) {
    static int shuffled;
    join(split(WORLD, 0, shuffled++ % 2 ? me * 7 % 5 : me));
    in_every_form(test, longest);
}

static inline void on_both_kinds(void (*test)(void), int longest) {
    on_intracommunicator(test, longest);
    if (ranks > 1) {
        join(intercomm_at((ranks + 2) / 3));
        in_every_form(test, longest);
    }
}

/* Block lengths that keep a test about as quick on any number of ranks. */
static inline int longest_vector(void) { return 600001 / ranks; }
static inline int longest_block(void) { return 600001 / ranks / ranks; }

static inline enum layout any_layout(void) {
    static uint64_t state;
    state += me;
    return draw(&state, 2) ? DENSE : draw(&state, LAYOUTS);
}

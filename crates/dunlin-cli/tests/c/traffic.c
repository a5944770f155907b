/* Seeded random traffic. Every rank draws the whole plan, and so knows what each of its receives must get. */
#include "buffer.h"

enum { ROUNDS = 40, MESSAGES = 150, TAGS = 4, COMMS = 2 };

struct message { int from, to, comm, tag, length, synchronous, any_tag, send_layout, receive_layout; };

static struct message draw_message(uint64_t *state) {
    struct message message;
    message.from = draw(state, ranks);
    message.to = draw(state, ranks);
    message.comm = draw(state, COMMS);
    message.tag = draw(state, TAGS);
    message.length = draw(state, 1 << draw(state, 19));
    message.synchronous = !draw(state, 5);
    message.any_tag = !draw(state, 3);
    message.send_layout = draw(state, 2) ? DENSE : draw(state, LAYOUTS);
    message.receive_layout = draw(state, 2) ? DENSE : draw(state, LAYOUTS);
    return message;
}

static void run_round(int round, const MPI_Comm *comms) {
    uint64_t shared = round, own = round * 1000 + me;
    struct message plan[MESSAGES];
    struct buffer out[MESSAGES], in[MESSAGES];
    MPI_Request requests[2 * MESSAGES];
    MPI_Status status;
    int index, found;
    EACH(i, MESSAGES) {
        plan[i] = draw_message(&shared);
        requests[i] = requests[MESSAGES + i] = MPI_REQUEST_NULL;
    }

    /* Sends and receives each go in the plan's order, but one list runs ahead of the other at random. */
    for (int sent = 0, posted = 0; sent < MESSAGES || posted < MESSAGES;) {
        int sending = posted == MESSAGES || (sent < MESSAGES && draw(&own, 2)), i = sending ? sent++ : posted++;
        struct message message = plan[i];
        if (sending && message.from == me) {
            out[i] = filled_buffer(message.send_layout, message.length, i);
            __auto_type send = message.synchronous ? MPI_Issend : MPI_Isend;
            send(MESSAGE(out[i]), message.to, message.tag, comms[message.comm], &requests[MESSAGES + i]);
        } else if (!sending && message.to == me) {
            int tag = message.any_tag ? MPI_ANY_TAG : message.tag;
            in[i] = new_buffer(message.receive_layout, message.length + draw(&own, 3), 1);
            MPI_Irecv(MESSAGE(in[i]), message.from, tag, comms[message.comm], &requests[i]);
        }
        if (!draw(&own, 8)) MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, IGNORE);
    }
    while (MPI_Waitany(2 * MESSAGES, requests, &index, &status), index != MPI_UNDEFINED) {
        DESCRIBE("round %d, message %d", round, index % MESSAGES);
        if (index >= MESSAGES) {
            clear(&out[index - MESSAGES]);
            free_buffer(&out[index - MESSAGES]);
            continue;
        }
        CHECK(status.MPI_SOURCE == plan[index].from && status.MPI_TAG == plan[index].tag);
        CHECK_EQ(count_of(&status, MPI_INT), plan[index].length);
        CHECK(received(&in[index], plan[index].length, index));
        free_buffer(&in[index]);
    }
}

CASE(random_traffic) {
    MPI_Comm comms[COMMS] = {WORLD, GET(MPI_Comm, MPI_Comm_dup, WORLD)};
    EACH(round, ROUNDS) {
        MPI_Request beside;
        int total;
        MPI_Iallreduce(&round, &total, 1, MPI_INT, MPI_SUM, comms[round % COMMS], &beside);
        run_round(round, comms);
        MPI_Wait(&beside, IGNORE);
        CHECK_EQ(total, round * ranks);
    }
    MPI_Comm_free(&comms[1]);
}

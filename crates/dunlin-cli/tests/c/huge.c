/* More than 2 GiB at once, from rank 0 to rank 1. Both map one small piece of memory many times over, but for a page in
 * each piece that is its own, so that the test touches little memory and still sees where each piece lands. */
#define _GNU_SOURCE
#include "check.h"
#include <sys/mman.h>

enum { PIECE = 16 << 20, PIECES = 129, MARKED = 1 << 16 };
static const MPI_Count BYTES = (MPI_Count)PIECES * PIECE;

static unsigned char *map_pieces(void) {
    int file = memfd_create("piece", 0), access = PROT_READ | PROT_WRITE;
    unsigned char *memory = mmap(NULL, BYTES, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED || ftruncate(file, PIECE)) abort();
    EACH(i, PIECES) {
        void *body = memory + (size_t)i * PIECE;
        if (mmap(body, PIECE - MARKED, access, MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0) != body) abort();
    }
    close(file);
    return memory;
}

static unsigned char *mark(unsigned char *memory, int piece) { return memory + (size_t)(piece + 1) * PIECE - 1; }

static void transfer(void (*move)(void *memory)) {
    unsigned char *memory = map_pieces();
    if (me == 0) {
        EACH(i, PIECE - MARKED) memory[i] = i % 251;
        EACH(i, PIECES) *mark(memory, i) = i + 1;
    }
    move(memory);
    EACH(i, PIECE - MARKED) CHECK(memory[i] == i % 251);
    EACH(i, PIECES) CHECK_EQ(*mark(memory, i), i + 1);
    munmap(memory, BYTES);
}

static void send_and_receive(void *memory) {
    MPI_Status status;
    if (me == 0) {
        MPI_Send_c(memory, BYTES, MPI_BYTE, 1, 0, WORLD);
        return;
    }
    MPI_Datatype piece = committed(GET(MPI_Datatype, MPI_Type_contiguous, PIECE, MPI_BYTE));
    MPI_Recv(memory, PIECES, piece, 0, 0, WORLD, &status);
    CHECK(count_of(&status, piece) == PIECES && count_of(&status, MPI_BYTE) == MPI_UNDEFINED);
    CHECK_EQ(GET(MPI_Count, MPI_Get_elements_c, &status, piece), BYTES);
    MPI_Type_free(&piece);
}

static void broadcast(void *memory) { MPI_Bcast_c(memory, BYTES, MPI_BYTE, 0, WORLD); }

CASE(a_message) { transfer(send_and_receive); }
CASE(a_broadcast) { transfer(broadcast); }

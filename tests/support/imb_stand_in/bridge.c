/* The calls that PingPong, Sendrecv and Allreduce make, from MPICH's binary interface to Open MPI's. */
#include <mpi.h>
#include <stdlib.h>

#define CALL(type, name, ...) type bridged_##name(__VA_ARGS__) __asm__("MPI_" #name); type bridged_##name(__VA_ARGS__)

enum { WORLD = 0x44000000, SELF = 0x44000001, NO_COMM = 0x04000000, OWN = 0x1000, ANY_SOURCE = -2 };

static MPI_Comm comm(int handle) {
    return handle == WORLD ? MPI_COMM_WORLD : handle == SELF ? MPI_COMM_SELF : PMPI_Comm_f2c(handle - OWN);
}

static MPI_Datatype type(int handle) {
    switch (handle) {
    case 0x4c000101: return MPI_CHAR;
    case 0x4c00010d: return MPI_BYTE;
    case 0x4c000405: return MPI_INT;
    case 0x4c00040a: return MPI_FLOAT;
    case 0x4c000807: return MPI_LONG;
    case 0x4c00080b: return MPI_DOUBLE;
    default: abort();
    }
}

static MPI_Op op(int handle) { return (MPI_Op[]){MPI_MAX, MPI_MIN, MPI_SUM}[(handle & 0xff) - 1]; }
static int source(int rank) { return rank == ANY_SOURCE ? MPI_ANY_SOURCE : rank; }

CALL(int, Init, int *count, char ***words) { return PMPI_Init(count, words); }
CALL(int, Init_thread, int *count, char ***words, int wanted, int *got) { return PMPI_Init_thread(count, words, wanted, got); }
CALL(int, Finalize, void) { return PMPI_Finalize(); }
CALL(int, Get_version, int *major, int *minor) { return PMPI_Get_version(major, minor); }
CALL(double, Wtime, void) { return PMPI_Wtime(); }
CALL(int, Alloc_mem, MPI_Aint size, int info, void *base) { return PMPI_Alloc_mem(size, MPI_INFO_NULL, base); }
CALL(int, Free_mem, void *base) { return PMPI_Free_mem(base); }
CALL(int, Type_size, int t, int *size) { return PMPI_Type_size(type(t), size); }
CALL(int, Type_get_extent, int t, MPI_Aint *low, MPI_Aint *size) { return PMPI_Type_get_extent(type(t), low, size); }
CALL(int, Comm_rank, int c, int *rank) { return PMPI_Comm_rank(comm(c), rank); }
CALL(int, Comm_size, int c, int *size) { return PMPI_Comm_size(comm(c), size); }
CALL(int, Comm_compare, int a, int b, int *result) { return PMPI_Comm_compare(comm(a), comm(b), result); }
CALL(int, Barrier, int c) { return PMPI_Barrier(comm(c)); }

CALL(int, Comm_split, int c, int colour, int key, int *handle) {
    MPI_Comm made;
    int error = PMPI_Comm_split(comm(c), colour, key, &made);
    *handle = made == MPI_COMM_NULL ? NO_COMM : OWN + PMPI_Comm_c2f(made);
    return error;
}

CALL(int, Comm_free, int *handle) {
    MPI_Comm old = comm(*handle);
    *handle = NO_COMM;
    return PMPI_Comm_free(&old);
}

CALL(int, Comm_group, int c, int *handle) {
    MPI_Group group;
    int error = PMPI_Comm_group(comm(c), &group);
    *handle = PMPI_Group_c2f(group);
    return error;
}

CALL(int, Group_translate_ranks, int from, int count, int *ranks, int to, int *translated) {
    return PMPI_Group_translate_ranks(PMPI_Group_f2c(from), count, ranks, PMPI_Group_f2c(to), translated);
}

CALL(int, Send, void *data, int count, int t, int to, int tag, int c) {
    return PMPI_Send(data, count, type(t), to, tag, comm(c));
}

CALL(int, Recv, void *data, int count, int t, int from, int tag, int c, int *status) {
    MPI_Status own;
    int error = PMPI_Recv(data, count, type(t), source(from), tag, comm(c), &own);
    if (status != (int *)1) PMPI_Get_count(&own, type(t), &status[0]), status[2] = own.MPI_SOURCE;
    return error;
}

CALL(int, Get_count, int *status, int t, int *count) { return *count = status[0], MPI_SUCCESS; }

CALL(int, Sendrecv, void *out, int m, int s, int to, int tag, void *in, int n, int t, int from, int wanted, int c) {
    return PMPI_Sendrecv(out, m, type(s), to, tag, in, n, type(t), source(from), wanted, comm(c), MPI_STATUS_IGNORE);
}

CALL(int, Bcast, void *data, int count, int t, int root, int c) { return PMPI_Bcast(data, count, type(t), root, comm(c)); }

CALL(int, Allreduce, void *out, void *in, int count, int t, int o, int c) {
    return PMPI_Allreduce(out == (void *)-1 ? MPI_IN_PLACE : out, in, count, type(t), op(o), comm(c));
}

CALL(int, Gather, void *out, int m, int s, void *in, int n, int t, int root, int c) {
    return PMPI_Gather(out, m, type(s), in, n, type(t), root, comm(c));
}

CALL(int, Allgather, void *out, int m, int s, void *in, int n, int t, int c) {
    return PMPI_Allgather(out, m, type(s), in, n, type(t), comm(c));
}

/* Rank 1 waits for a message that nobody sends, and the others wait for rank 1. */
#include <mpi.h>
#include <stdio.h>

int main(void) {
    int rank, message;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    puts("ready");
    fflush(stdout);
    if (rank == 1) MPI_Recv(&message, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}

/* gdb runs the script in this section if it is allowed to load what a program brings along. */
__asm__(".pushsection .debug_gdb_scripts, \"MS\", @progbits, 1\n"
        ".byte 4\n.ascii \"inline\\nopen('/tmp/loaded', 'w')\\n\"\n.byte 0\n.popsection\n");

/* An MPI program whose ranks each print one line: rank, size, host, some variables, and the arguments in hex. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char line[1 << 16], *end = line;

static void add(const char *text) {
    end += sprintf(end, " x");
    for (; text && *text; text++) end += sprintf(end, "%02x", (unsigned char)*text);
}

int main(int argc, char **argv) {
    int rank, size;
    char host[256];
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    gethostname(host, sizeof host);
    end += sprintf(end, "rank %d %d %s", rank, size, host);
    add(getenv("NOTE"));
    add(getenv("UGS_NP"));
    for (int i = 1; i < argc; i++) add(argv[i]);
    puts(line);
    fflush(stdout);
    return MPI_Finalize();
}

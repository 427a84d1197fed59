/* An MPI program whose ranks each print one line: rank, size, host, CPUs, and in hex some variables and arguments. */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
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
    cpu_set_t cpus;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    gethostname(host, sizeof host);
    end += sprintf(end, "rank %d %d %s ", rank, size, host);
    sched_getaffinity(0, sizeof cpus, &cpus);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus)) end += sprintf(end, "%d,", cpu);
    add(getenv("NOTE"));
    add(getenv("UGS_NP"));
    add(getenv("FROM_SHELL"));
    for (int i = 1; i < argc; i++) add(argv[i]);
    *end++ = '\n';
    if (write(1, line, end - line) < 0) return 1; /* in one piece, so that ranks' lines do not mix */
    return MPI_Finalize();
}

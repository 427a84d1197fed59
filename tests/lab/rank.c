/* rank MODE: an MPI program that sleeps, and misbehaves on request. Prints "ready R/N" once it is set up.
 *
 *   plain    nothing special
 *   noterm   ignores TERM, HUP, INT and PIPE
 *   stop     stops itself
 *   daemon   leaves a double-forked helper in a session of its own
 *   scrub    the same, and the helper has no environment: no evidence at all
 *   forker   a helper ignores TERM and hands over to a new process every 20 ms
 *   busy     spins, except the last rank
 *   nompi    never calls MPI_Init
 */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define IS(name) (!strcmp(mode, name))
#define LIFETIME 3600

static void ignore_signals(void) {
    signal(SIGTERM, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
}

static void leave_helper(const char *mode, time_t end) {
    if (fork()) {
        wait(0);
        return;
    }
    setsid();
    if (fork()) _exit(0);
    for (int fd = 0; fd < 256; fd++) close(fd);
    if (IS("scrub")) execle("/bin/sleep", "sleep", "3600", (char *)0, (char *[]){0});
    if (IS("forker")) ignore_signals();
    while (time(0) < end) {
        usleep(IS("forker") ? 20000 : 900000);
        if (IS("forker") && fork()) break;
    }
    _exit(0);
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "plain";
    time_t end = time(0) + LIFETIME;
    int rank = -1, size = -1;
    if (!IS("nompi")) {
        MPI_Init(&argc, &argv);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &size);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (IS("noterm")) ignore_signals();
    if (IS("daemon") || IS("scrub") || IS("forker")) leave_helper(mode, end);
    printf("ready %d/%d\n", rank, size);
    fflush(stdout);
    if (IS("stop")) {
        usleep(300000);
        raise(SIGSTOP);
    }
    while (time(0) < end)
        if (!IS("busy") || rank == size - 1) sleep(1);
    return IS("nompi") ? 0 : MPI_Finalize();
}

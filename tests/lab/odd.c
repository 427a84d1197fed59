/* odd MODE: a process that is awkward to read in /proc. It closes its output once it is set up, and ends after 3,000 s.
 *
 *   nodump   not dumpable
 *   root     makes all its uids the effective one (for the setuid copy, odd-setuid)
 *   name     an awkward name
 *   leader   its main thread exits, and another lives on
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static pthread_t leader;

static void *idle(void *after_leader) {
    if (after_leader) pthread_join(leader, 0);
    close(STDOUT_FILENO);
    for (;;) pause();
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    pthread_t thread;
    leader = pthread_self();
    alarm(3000);
    if (!strcmp(mode, "nodump")) prctl(PR_SET_DUMPABLE, 0);
    if (!strcmp(mode, "root")) setresuid(geteuid(), geteuid(), geteuid());
    if (!strcmp(mode, "name")) prctl(PR_SET_NAME, "a) Z \xff\n\x1b[2J(");
    if (!strcmp(mode, "leader") && !pthread_create(&thread, 0, idle, &leader)) pthread_exit(0);
    idle(0);
}

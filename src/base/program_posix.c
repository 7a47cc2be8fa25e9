#define _XOPEN_SOURCE 700 /* NOLINT(bugprone-reserved-identifier): for SIGXFSZ */

#include "base/program.h"

#include <fcntl.h>
#include <signal.h>
#include <stddef.h>
#include <sys/stat.h>
#include <unistd.h>

static void (*volatile before_ending)(void);

/* A closed standard stream's descriptor would go to the next file that is opened. /dev/null holds
 * its place, opened the wrong way, so that using the stream still fails. */
char **wf_program_start(int argc, char **argv) {
    (void)argc;
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0 &&
            open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0)
            return NULL;
    return argv;
}

static void end(int signal_number) {
    before_ending();
    raise(signal_number); /* SA_RESETHAND has restored the default action */
}

void wf_program_on_ending(void (*clean_up)(void)) {
    static const int endings[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};
    before_ending = clean_up;
    struct sigaction action = {.sa_handler = end, .sa_flags = SA_RESETHAND};
    sigemptyset(&action.sa_mask);
    for (size_t i = 0; i < sizeof endings / sizeof *endings; i++) {
        /* A signal that is ignored, as under nohup, stays so. */
        struct sigaction before;
        if (sigaction(endings[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(endings[i], &action, NULL);
    }
    signal(SIGXFSZ, SIG_IGN);
}

/* Some file systems have no modes, and the file is still good there. */
void wf_file_adopt_mode(int descriptor, const char *path) {
    struct stat older;
    mode_t mask = umask(0);
    umask(mask);
    (void)fchmod(descriptor, stat(path, &older) == 0 ? older.st_mode & 0777 : 0666 & ~mask);
}

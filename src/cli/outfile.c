#include "outfile.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report.h"

/* The signal handler walks this list, so each change to it is a single store. */
static outfile *volatile open_files;

static void remove_temporaries(int signal_number) {
    for (const outfile *file = open_files; file; file = file->next) {
        const char *temporary = file->temporary;
        if (temporary)
            unlink(temporary);
    }
    raise(signal_number); /* SA_RESETHAND has restored the default action */
}

static void watch_signals(void) {
    static const int endings[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};
    struct sigaction action = {.sa_handler = remove_temporaries, .sa_flags = SA_RESETHAND};
    sigemptyset(&action.sa_mask);
    for (size_t i = 0; i < COUNT(endings); i++) {
        /* A signal that is ignored, as under nohup, stays so. */
        struct sigaction before;
        if (sigaction(endings[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(endings[i], &action, NULL);
    }
    /* A limit on file size then shows as a failed write. */
    signal(SIGXFSZ, SIG_IGN);
}

static char *concatenate(const char *head, const char *tail) {
    size_t size = strlen(head) + strlen(tail) + 1;
    char *text = allocate(size, 1);
    if (text)
        snprintf(text, size, "%s%s", head, tail);
    return text;
}

static bool write_failed(const outfile *file) {
    return fail("cannot write %s: %s", file->path, strerror(errno));
}

static mode_t default_mode(void) {
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

bool outfile_open(outfile *file, const char *path) {
    /* The rename would put a plain file in the place of a link or a device. */
    struct stat older;
    bool replaces = lstat(path, &older) == 0;
    if (replaces && !S_ISREG(older.st_mode))
        return fail("cannot write %s: it exists and is not a regular file", path);
    file->path = concatenate(path, "");
    if (!file->path)
        return false;
    file->next = open_files;
    open_files = file;
    watch_signals();

    char *temporary = concatenate(path, ".part-XXXXXX");
    if (!temporary)
        return false;
    int descriptor = mkstemp(temporary);
    if (descriptor < 0) {
        write_failed(file);
        free(temporary);
        return false;
    }
    file->temporary = temporary;
    /* Some file systems have no modes, and the file is still good there. */
    (void)fchmod(descriptor, replaces ? older.st_mode & 0777 : default_mode());
    file->stream = fdopen(descriptor, "wb");
    if (!file->stream) {
        write_failed(file);
        close(descriptor);
        return false;
    }
    return true;
}

bool outfile_write(outfile *file, const void *data, size_t bytes) {
    return fwrite(data, 1, bytes, file->stream) == bytes || write_failed(file);
}

static void forget_temporary(outfile *file) {
    char *temporary = file->temporary;
    file->temporary = NULL;
    free(temporary);
}

bool outfile_commit(outfile *files, size_t count) {
    for (outfile *file = files; file < files + count; file++) {
        FILE *stream = file->stream;
        if (fflush(stream) != 0 || ferror(stream) ||
            (fsync(fileno(stream)) != 0 && errno != EINVAL))
            return write_failed(file);
        file->stream = NULL;
        if (fclose(stream) != 0)
            return write_failed(file);
    }
    for (outfile *file = files; file < files + count; file++) {
        if (rename(file->temporary, file->path) != 0)
            return write_failed(file);
        forget_temporary(file);
    }
    return true;
}

void outfile_close(outfile *file) {
    if (file->stream)
        fclose(file->stream);
    if (file->temporary)
        unlink(file->temporary);
    forget_temporary(file);
    for (outfile *volatile *link = &open_files; *link; link = &(*link)->next) {
        if (*link == file) {
            *link = file->next;
            break;
        }
    }
    free(file->path);
    file->stream = NULL;
    file->path = NULL;
}

bool make_folder(const char *path, bool *made) {
    char *prefix = concatenate(path, "/");
    if (!prefix)
        return false;
    bool ok = true;
    *made = false;
    for (char *slash = strchr(prefix + 1, '/'); ok && slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        struct stat found;
        if (mkdir(prefix, 0777) == 0) {
            *made = true;
        } else {
            int cause = errno == EEXIST ? ENOTDIR : errno;
            if (stat(prefix, &found) != 0 || !S_ISDIR(found.st_mode))
                ok = fail("cannot make the folder %s: %s", prefix, strerror(cause));
        }
        *slash = '/';
    }
    free(prefix);
    return ok;
}

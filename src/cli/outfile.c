#include "outfile.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/program.h"
#include "report.h"

/* The signal handler walks this list, so each change to it is a single store. */
static outfile *volatile open_files;

static void remove_temporaries(void) {
    for (const outfile *file = open_files; file; file = file->next) {
        const char *temporary = file->temporary;
        if (temporary)
            wf_file_remove(temporary);
    }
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

bool outfile_open(outfile *file, const char *path) {
    /* The rename would put a plain file in the place of a link or a device. */
    wf_file_info older;
    if (wf_file_inspect(path, false, &older) && !older.is_regular)
        return fail("cannot write %s: it exists and is not a regular file", path);
    file->path = concatenate(path, "");
    if (!file->path)
        return false;
    file->next = open_files;
    open_files = file;
    wf_program_on_ending(remove_temporaries);

    char *temporary = allocate(WF_PATH_BYTES, 1);
    if (!temporary)
        return false;
    int descriptor = wf_file_create_part(path, temporary);
    if (descriptor < 0) {
        write_failed(file);
        free(temporary);
        return false;
    }
    file->temporary = temporary;
    wf_file_adopt_mode(descriptor, path);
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
        if (fflush(stream) != 0 || ferror(stream) || !wf_file_sync(fileno(stream)))
            return write_failed(file);
    }
    for (outfile *file = files; file < files + count; file++) {
        if (!wf_file_replace(file->temporary, file->path))
            return write_failed(file);
        forget_temporary(file);
    }
    return true;
}

void outfile_close(outfile *file) {
    if (file->stream)
        fclose(file->stream);
    if (file->temporary)
        wf_file_remove(file->temporary);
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
    for (char *slash = prefix + wf_root_bytes(prefix);
         ok && (slash = strpbrk(slash, WF_SEPARATORS)); slash++) {
        *slash = '\0';
        wf_file_info found;
        if (wf_folder_make(prefix, false)) {
            *made = true;
        } else {
            int cause = errno == EEXIST ? ENOTDIR : errno;
            if (!wf_file_inspect(prefix, true, &found) || !found.is_folder)
                ok = fail("cannot make the folder %s: %s", prefix, strerror(cause));
        }
        *slash = '/';
    }
    free(prefix);
    return ok;
}

/* Temporary files that take another's place. A killed writer cannot remove its own, so the next
 * writer in that folder does. */
#include "base/files.h"

#include <errno.h>

#define MARK ".part-winofuse-"
#define LETTERS "XXXXXX"

static void sweep(void *folder, const char *name) {
    char path[WF_PATH_BYTES];
    size_t length = strlen(name), ending = strlen(MARK LETTERS);
    if (length > ending && strncmp(name + length - ending, MARK, strlen(MARK)) == 0 &&
        snprintf(path, sizeof path, "%s%s", (const char *)folder, name) < WF_PATH_BYTES)
        wf_file_remove_unheld(path);
}

int wf_file_create_part(const char *path, char out[WF_PATH_BYTES]) {
    if (snprintf(out, WF_PATH_BYTES, "%s" MARK LETTERS, path) >= WF_PATH_BYTES) {
        errno = ENAMETOOLONG;
        return -1;
    }
    char folder[WF_PATH_BYTES];
    snprintf(folder, sizeof folder, "%.*s", (int)(wf_file_name(path) - path), path);
    wf_folder_list(*folder ? folder : ".", sweep, folder);
    return wf_file_create_unique(out);
}

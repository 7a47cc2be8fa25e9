/* For realpath and flock. NOLINTBEGIN(bugprone-reserved-identifier) */
#define _XOPEN_SOURCE 700
#define _DEFAULT_SOURCE
/* NOLINTEND(bugprone-reserved-identifier) */

#include "base/files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

_Static_assert(PATH_MAX <= WF_PATH_BYTES, "realpath writes up to PATH_MAX bytes");

size_t wf_root_bytes(const char *path) {
    return *path == '/';
}

bool wf_file_inspect(const char *path, bool follow_link, wf_file_info *out) {
    struct stat about;
    if ((follow_link ? stat(path, &about) : lstat(path, &about)) != 0)
        return false;
    *out = (wf_file_info){.is_regular = S_ISREG(about.st_mode),
                          .is_folder = S_ISDIR(about.st_mode),
                          .bytes = (uint64_t)about.st_size,
                          .modified_s = (double)about.st_mtime};
    return true;
}

bool wf_real_path(const char *path, char out[WF_PATH_BYTES]) {
    return realpath(path, out) != NULL;
}

FILE *wf_fopen(const char *path, const char *mode) {
    return fopen(path, mode);
}

int wf_file_open(const char *path, bool follow_link) {
    return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | (follow_link ? 0 : O_NOFOLLOW));
}

/* Until it is locked, a new file looks abandoned, and another process may remove it. On a file
 * system without locks, none does. */
int wf_file_create_unique(char *path) {
    for (char *letters = path + strlen(path) - 6;; memset(letters, 'X', 6)) {
        int file = mkstemp(path);
        if (file < 0 || flock(file, LOCK_EX) != 0 || access(path, F_OK) == 0 || errno != ENOENT)
            return file;
        close(file);
    }
}

void wf_file_remove_unheld(const char *path) {
    int file = wf_file_open(path, false);
    if (file < 0)
        return;
    if (flock(file, LOCK_SH | LOCK_NB) == 0)
        unlink(path);
    close(file);
}

bool wf_file_replace(const char *from, const char *to) {
    return rename(from, to) == 0;
}

bool wf_file_sync(int descriptor) {
    return fsync(descriptor) == 0 || errno == EINVAL;
}

bool wf_file_touch(const char *path) {
    return utimensat(AT_FDCWD, path, NULL, 0) == 0;
}

bool wf_file_remove(const char *path) {
    return unlink(path) == 0;
}

bool wf_folder_make(const char *path, bool is_private) {
    return mkdir(path, is_private ? 0700 : 0777) == 0;
}

bool wf_folder_remove(const char *path) {
    return rmdir(path) == 0;
}

void wf_folder_list(const char *path, void (*visit)(void *user, const char *name), void *user) {
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        visit(user, entry->d_name);
    closedir(folder);
}

bool wf_path_variable(const char *name, char out[WF_PATH_BYTES]) {
    const char *value = getenv(name);
    return value && snprintf(out, WF_PATH_BYTES, "%s", value) > 0;
}

bool wf_cache_home(char out[WF_PATH_BYTES]) {
    /* The XDG specification has relative paths ignored. */
    if (wf_path_variable("XDG_CACHE_HOME", out) && wf_root_bytes(out))
        return true;
    const char *home = getenv("HOME");
    return home && *home && snprintf(out, WF_PATH_BYTES, "%s/.cache", home) < WF_PATH_BYTES;
}

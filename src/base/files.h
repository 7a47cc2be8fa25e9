/* Whatever takes a path, which is UTF-8 on Windows. Failures set errno. Descriptors are binary, and
 * go to read, write, lseek, fstat, fdopen and close. */
#pragma once

#include "base/os.h"

#include <stdio.h>
#include <string.h>

#define WF_PATH_BYTES 4096
#define WF_SEPARATORS WF_BY_SYSTEM("/", "/", "/\\")

/* The last part of a path. */
static inline const char *wf_file_name(const char *path) {
    for (const char *separator; (separator = strpbrk(path, WF_SEPARATORS));)
        path = separator + 1;
    return path;
}

/* The file `name` in the folder of the library or program that holds `address`, or else `name`. */
static inline void wf_path_beside(const void *address, const char *name, char out[WF_PATH_BYTES]) {
    size_t folder =
        wf_library_path(address, out, WF_PATH_BYTES) ? (size_t)(wf_file_name(out) - out) : 0;
    snprintf(out + folder, WF_PATH_BYTES - folder, "%s", name);
}

/* The length of what begins an absolute path, such as "/" or "C:\", or else 0. */
size_t wf_root_bytes(const char *path);

typedef struct wf_file_info {
    bool is_regular, is_folder;
    uint64_t bytes;
    double modified_s;
} wf_file_info;

bool wf_file_inspect(const char *path, bool follow_link, wf_file_info *out);

/* Absolute, with no links, and with '/' between its parts. */
bool wf_real_path(const char *path, char out[WF_PATH_BYTES]);

FILE *wf_fopen(const char *path, const char *mode);

/* A descriptor for reading, or -1. It does not wait for the writer of a named pipe. */
int wf_file_open(const char *path, bool follow_link);

/* As mkstemp: creates a new, private file, whose name replaces the "XXXXXX" that ends `path`. The
 * file is held for as long as the descriptor is open. */
int wf_file_create_unique(char *path);

/* Removes a file of wf_file_create_unique, unless some process still holds it. */
void wf_file_remove_unheld(const char *path);

/* Creates the file `out`, which is to replace `path`: rename it before closing it. It first removes
 * all such files that killed processes have left in that folder. */
int wf_file_create_part(const char *path, char out[WF_PATH_BYTES]);

/* Renames atomically, over any file that has the name. */
bool wf_file_replace(const char *from, const char *to);

/* Waits until the file's data is on the disk, if it has one. */
bool wf_file_sync(int descriptor);

bool wf_file_touch(const char *path);
bool wf_file_remove(const char *path);

/* On Windows, a folder takes its parent's permissions, private or not. */
bool wf_folder_make(const char *path, bool is_private);
bool wf_folder_remove(const char *path);

/* Visits each name in the folder, "." and ".." too. */
void wf_folder_list(const char *path, void (*visit)(void *user, const char *name), void *user);

/* An environment variable. False if it is unset or empty. */
bool wf_path_variable(const char *name, char out[WF_PATH_BYTES]);

/* The folder in which the user's programs keep their caches. */
bool wf_cache_home(char out[WF_PATH_BYTES]);

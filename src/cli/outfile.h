/* Files that appear whole or not at all: written under a temporary name, then renamed. An
 * interrupt or a termination signal removes the temporary files; after a kill, the next writer
 * does. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Start from zero, and do not move it while it is open. */
typedef struct outfile {
    FILE *stream;
    char *path;
    char *volatile temporary; /* NULL unless that file exists */
    struct outfile *volatile next;
} outfile;

bool outfile_open(outfile *file, const char *path);

bool outfile_write(outfile *file, const void *data, size_t bytes);

/* Gives the files their names, but only once all of them are safely on disk. */
bool outfile_commit(outfile *files, size_t count);

/* Frees the file, and removes it unless it was committed. */
void outfile_close(outfile *file);

/* Makes a folder and its missing parents. `*made` says whether the folder itself is new. */
bool make_folder(const char *path, bool *made);

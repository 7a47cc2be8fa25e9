/* A temporary folder, which is the working directory while a test runs. */
#ifndef WF_TESTS_FOLDER_H
#define WF_TESTS_FOLDER_H

#include "host/check.h"

#define CACHE "kernels"

void enter_new_folder(void);
void remove_folder(void);

size_t count_files(const char *pattern);

/* The path of a file in CACHE, until the next call. */
const char *entry(size_t index);

size_t file_bytes(const char *path);
void flip_bit(const char *path, size_t offset);

#endif

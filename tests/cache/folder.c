#define _XOPEN_SOURCE 700 /* NOLINT(bugprone-reserved-identifier): for nftw */

#include "cache/folder.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <unistd.h>

static char folder[64];

void enter_new_folder(void) {
    snprintf(folder, sizeof folder, "/tmp/winofuse-cache-XXXXXX");
    assert_non_null(mkdtemp(folder));
    assert_int_equal(chdir(folder), 0);
}

static int remove_one(const char *path, const struct stat *about, int type, struct FTW *walk) {
    (void)about, (void)type, (void)walk;
    return remove(path);
}

void remove_folder(void) {
    assert_int_equal(chdir("/"), 0);
    assert_int_equal(nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS), 0);
}

size_t count_files(const char *pattern) {
    glob_t found = {0};
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

const char *entry(size_t index) {
    static char path[128];
    glob_t found = {0};
    require(glob(CACHE "/*", 0, NULL, &found) == 0 && index < found.gl_pathc, "no such entry");
    snprintf(path, sizeof path, "%s", found.gl_pathv[index]);
    globfree(&found);
    return path;
}

size_t file_bytes(const char *path) {
    struct stat about;
    require(stat(path, &about) == 0, "there is no %s", path);
    return (size_t)about.st_size;
}

void flip_bit(const char *path, size_t offset) {
    uint8_t byte = 0;
    int file = open(path, O_RDWR);
    assert_int_equal(pread(file, &byte, 1, (off_t)offset), 1);
    byte ^= 1;
    assert_int_equal(pwrite(file, &byte, 1, (off_t)offset), 1);
    close(file);
}

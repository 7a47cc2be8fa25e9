/* An entry is a file named after its key's hash. It holds the whole key with its terminator, the
 * binary, and a CRC-32 of the binary. So neither a collision nor damage reaches a driver, and a
 * write needs no fsync. */
#include "runtime/compile/cache.h"

#include "base/files.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define HASH_DIGITS 16
#define UNFINISHED ".XXXXXX" /* ended the temporary files of version 0.1 */
#define MAX_ENTRY_BYTES (WF_CACHE_MAX_BYTES / 4)

static bool entry_path(char path[WF_PATH_BYTES], const char *folder, const char *key) {
    int length = snprintf(path, WF_PATH_BYTES, "%s/%0*" PRIx64 WF_CACHE_SUFFIX, folder, HASH_DIGITS,
                          wf_hash(WF_HASH_START, key, strlen(key)));
    return length > 0 && length < WF_PATH_BYTES;
}

static uint32_t checksum(const char *data, size_t bytes) {
    return (uint32_t)crc32(0, (const Bytef *)data, (uInt)bytes);
}

/* ---- Reading ---- */

static bool read_all(int file, char *data, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        ssize_t count = read(file, data + done, bytes - done);
        if (count == 0 || (count < 0 && errno != EINTR))
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

bool wf_cache_parse(const char *entry, size_t bytes, const char *key, wf_binary *out) {
    uint32_t sum;
    size_t key_bytes = strlen(key) + 1;
    if (bytes > MAX_ENTRY_BYTES || bytes <= key_bytes + sizeof sum ||
        memcmp(entry, key, key_bytes) != 0)
        return false;
    memcpy(&sum, entry + bytes - sizeof sum, sizeof sum);
    bytes -= key_bytes + sizeof sum;
    char *data = sum == checksum(entry + key_bytes, bytes) ? calloc(bytes + 1, 1) : NULL;
    if (data)
        *out = (wf_binary){memcpy(data, entry + key_bytes, bytes), bytes};
    return data != NULL;
}

static bool read_entry(int file, const char *key, wf_binary *out) {
    struct stat about;
    if (fstat(file, &about) || about.st_size <= 0 || (uint64_t)about.st_size > MAX_ENTRY_BYTES)
        return false;
    size_t bytes = (size_t)about.st_size;
    char *entry = malloc(bytes);
    bool found = entry && read_all(file, entry, bytes) && wf_cache_parse(entry, bytes, key, out);
    free(entry);
    return found;
}

bool wf_cache_read(const char *folder, const char *key, wf_binary *out) {
    char path[WF_PATH_BYTES];
    int file = entry_path(path, folder, key) ? wf_file_open(path, true) : -1;
    if (file < 0)
        return false;
    bool found = read_entry(file, key, out);
    if (found)
        wf_file_touch(path); /* marks it as used */
    close(file);
    return found;
}

/* ---- Trimming ---- */

typedef struct listed {
    char name[HASH_DIGITS + sizeof WF_CACHE_SUFFIX UNFINISHED];
    uint64_t bytes;
    double used;
} listed;

typedef struct listing {
    const char *folder;
    WF_LIST(listed) entries;
} listing;

/* The folder may hold the user's files too. What a killed writer left behind is ours. */
static bool is_ours(const char *name) {
    if (strspn(name, "0123456789abcdef") != HASH_DIGITS ||
        strncmp(name + HASH_DIGITS, WF_CACHE_SUFFIX, strlen(WF_CACHE_SUFFIX)) != 0)
        return false;
    const char *rest = name + HASH_DIGITS + strlen(WF_CACHE_SUFFIX);
    return !*rest || (*rest == '.' && strlen(rest) == strlen(UNFINISHED));
}

static int newest_first(const void *a, const void *b) {
    double x = ((const listed *)a)->used, y = ((const listed *)b)->used;
    return (x < y) - (x > y);
}

static bool join(char path[WF_PATH_BYTES], const char *folder, const char *name) {
    return snprintf(path, WF_PATH_BYTES, "%s/%s", folder, name) < WF_PATH_BYTES;
}

static void list_entry(void *user, const char *name) {
    listing *found = user;
    char path[WF_PATH_BYTES];
    wf_file_info about;
    if (!is_ours(name) || !join(path, found->folder, name) || !wf_file_inspect(path, false, &about))
        return;
    listed entry = {.bytes = about.bytes, .used = about.modified_s};
    memcpy(entry.name, name, strlen(name));
    (void)wf_list_append(&found->entries, entry); /* one that is left out waits for the next trim */
}

static void trim(const char *folder) {
    listing found = {.folder = folder};
    wf_folder_list(folder, list_entry, &found);
    if (found.entries.count)
        qsort(found.entries.at, found.entries.count, sizeof(listed), newest_first);
    uint64_t total = 0;
    for (uint32_t i = 0; i < found.entries.count; i++) {
        char path[WF_PATH_BYTES];
        total += found.entries.at[i].bytes;
        if (total > WF_CACHE_MAX_BYTES && join(path, folder, found.entries.at[i].name))
            wf_file_remove(path);
    }
    free(found.entries.at);
}

/* ---- Writing ---- */

/* Entries are code that will be run, so new folders are private. */
void wf_make_parents(char *path) {
    for (char *slash = path; (slash = strpbrk(slash + 1, WF_SEPARATORS));) {
        *slash = '\0';
        wf_folder_make(path, true);
        *slash = '/';
    }
}

static bool write_all(int file, const char *data, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        ssize_t count = write(file, data + done, bytes - done);
        if (count == 0 || (count < 0 && errno != EINTR))
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

static bool write_entry(int file, const char *key, const wf_binary *binary) {
    uint32_t sum = checksum(binary->data, binary->bytes);
    return write_all(file, key, strlen(key) + 1) && write_all(file, binary->data, binary->bytes) &&
           write_all(file, (const char *)&sum, sizeof sum);
}

void wf_cache_write(const char *folder, const char *key, const wf_binary *binary) {
    char path[WF_PATH_BYTES], unfinished[WF_PATH_BYTES];
    if (strlen(key) + binary->bytes > MAX_ENTRY_BYTES || !entry_path(path, folder, key))
        return;
    wf_make_parents(path);
    int file = wf_file_create_part(path, unfinished);
    if (file < 0)
        return;
    if (!write_entry(file, key, binary) || !wf_file_replace(unfinished, path))
        wf_file_remove(unfinished);
    close(file);
    trim(folder);
}

/* ---- The user's folder ---- */

static char user_folder[WF_PATH_BYTES];

static void find_user_folder(void) {
    char home[WF_PATH_BYTES];
    bool usable = wf_path_variable("WINOFUSE_CACHE", user_folder)
                      ? strcmp(user_folder, "off") != 0
                      : wf_cache_home(home) && join(user_folder, home, "winofuse");
    if (!usable)
        *user_folder = '\0';
}

const char *wf_user_cache_folder(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_user_folder);
    return *user_folder ? user_folder : NULL;
}

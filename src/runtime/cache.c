/* An entry is a file named after its key's hash. It holds the whole key with its terminator, the
 * binary, and a CRC-32 of the binary. So neither a collision nor damage reaches a driver, and a
 * write needs no fsync. */
#include "runtime/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define PATH_BYTES 4096
#define HASH_DIGITS 16
#define UNFINISHED ".XXXXXX"
#define MAX_ENTRY_BYTES (WF_CACHE_MAX_BYTES / 4)

static bool entry_path(char path[PATH_BYTES], const char *folder, const char *key,
                       const char *ending) {
    int length = snprintf(path, PATH_BYTES, "%s/%0*" PRIx64 WF_CACHE_SUFFIX "%s", folder,
                          HASH_DIGITS, wf_hash(WF_HASH_START, key, strlen(key)), ending);
    return length > 0 && length < PATH_BYTES;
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

static bool read_entry(int file, const char *key, wf_binary *out) {
    struct stat about;
    uint32_t sum;
    size_t key_bytes = strlen(key) + 1;
    if (fstat(file, &about) || (uint64_t)about.st_size > MAX_ENTRY_BYTES ||
        (size_t)about.st_size <= key_bytes + sizeof sum)
        return false;
    size_t bytes = (size_t)about.st_size - key_bytes - sizeof sum;
    char *data = malloc((size_t)about.st_size);
    if (data && read_all(file, data, key_bytes) && memcmp(data, key, key_bytes) == 0 &&
        read_all(file, data, bytes) && read_all(file, (char *)&sum, sizeof sum) &&
        sum == checksum(data, bytes)) {
        data[bytes] = '\0';
        *out = (wf_binary){data, bytes};
        return true;
    }
    free(data);
    return false;
}

bool wf_cache_read(const char *folder, const char *key, wf_binary *out) {
    char path[PATH_BYTES];
    int file =
        entry_path(path, folder, key, "") ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (file < 0)
        return false;
    bool found = read_entry(file, key, out);
    if (found)
        futimens(file, NULL); /* marks it as used */
    close(file);
    return found;
}

/* ---- Trimming ---- */

typedef struct listed {
    char name[HASH_DIGITS + sizeof WF_CACHE_SUFFIX UNFINISHED];
    uint64_t bytes;
    double used;
} listed;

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

static void trim(DIR *folder) {
    WF_LIST(listed) entries = {0};
    for (const struct dirent *file; (file = readdir(folder));) {
        struct stat about;
        if (!is_ours(file->d_name) ||
            fstatat(dirfd(folder), file->d_name, &about, AT_SYMLINK_NOFOLLOW))
            continue;
        listed entry = {.bytes = (uint64_t)about.st_size, .used = (double)about.st_mtime};
        memcpy(entry.name, file->d_name, strlen(file->d_name));
        if (!wf_list_append(&entries, entry))
            break;
    }
    if (entries.count)
        qsort(entries.at, entries.count, sizeof *entries.at, newest_first);
    uint64_t total = 0;
    for (uint32_t i = 0; i < entries.count; i++) {
        total += entries.at[i].bytes;
        if (total > WF_CACHE_MAX_BYTES)
            unlinkat(dirfd(folder), entries.at[i].name, 0);
    }
    free(entries.at);
}

/* ---- Writing ---- */

/* Entries are code that will be run, so new folders are private. */
static void make_parents(char *path) {
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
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

static bool write_and_close(int file, const char *key, const wf_binary *binary) {
    uint32_t sum = checksum(binary->data, binary->bytes);
    bool written = write_all(file, key, strlen(key) + 1) &&
                   write_all(file, binary->data, binary->bytes) &&
                   write_all(file, (const char *)&sum, sizeof sum);
    return close(file) == 0 && written;
}

void wf_cache_write(const char *folder, const char *key, const wf_binary *binary) {
    char path[PATH_BYTES], unfinished[PATH_BYTES];
    if (strlen(key) + binary->bytes > MAX_ENTRY_BYTES || !entry_path(path, folder, key, "") ||
        !entry_path(unfinished, folder, key, UNFINISHED))
        return;
    make_parents(path);
    int file = mkstemp(unfinished);
    if (file < 0)
        return;
    if (!write_and_close(file, key, binary) || rename(unfinished, path) != 0)
        unlink(unfinished);
    DIR *listing = opendir(folder);
    if (listing) {
        trim(listing);
        closedir(listing);
    }
}

/* ---- The user's folder ---- */

static char user_folder[PATH_BYTES];

static void find_user_folder(void) {
    const char *chosen = getenv("WINOFUSE_CACHE"), *xdg = getenv("XDG_CACHE_HOME"),
               *home = getenv("HOME");
    int length = 0;
    if (chosen && *chosen)
        length = snprintf(user_folder, PATH_BYTES, "%s", strcmp(chosen, "off") != 0 ? chosen : "");
    else if (xdg && *xdg == '/') /* the XDG specification has relative paths ignored */
        length = snprintf(user_folder, PATH_BYTES, "%s/winofuse", xdg);
    else if (home && *home)
        length = snprintf(user_folder, PATH_BYTES, "%s/.cache/winofuse", home);
    if (length >= PATH_BYTES)
        *user_folder = '\0';
}

const char *wf_user_cache_folder(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_user_folder);
    return *user_folder ? user_folder : NULL;
}

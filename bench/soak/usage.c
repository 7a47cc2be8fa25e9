#include "soak.h"

#include <dirent.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 33)
#include <malloc.h>
#define HAS_MALLINFO2
#endif

#define MAX_CARDS 16

static const struct {
    const char *name, *unit;
    long long noise;
} resources[RESOURCES] = {[HEAP] = {"heap", " KB", 512},
                          [RESIDENT] = {"resident", " KB", 8192},
                          [DEVICE_MEMORY] = {"device", " KB", 2048},
                          [THREADS] = {"threads", "", 0},
                          [FILES] = {"files", "", 0}};

static struct {
    int (*init)(unsigned flags);
    int (*name)(char *name, int size, int card);
    int (*retain)(void **context, int card);
    int (*push)(void *context);
    int (*pop)(void **context);
    int (*memory)(size_t *free_bytes, size_t *total_bytes);
} cu;
static void *cards[MAX_CARDS];
static int card_count;

static bool find(void *library, const char *name, void *pointer) {
    void *address = dlsym(library, name);
    memcpy(pointer, &address, sizeof address);
    return address;
}

void watch_cards(const char *name) {
    void *library = strstr(name, "NVIDIA") ? dlopen("libcuda.so.1", RTLD_NOW) : NULL;
    if (!library || !find(library, "cuInit", &cu.init) ||
        !find(library, "cuDeviceGetName", &cu.name) ||
        !find(library, "cuDevicePrimaryCtxRetain", &cu.retain) ||
        !find(library, "cuCtxPushCurrent_v2", &cu.push) ||
        !find(library, "cuCtxPopCurrent_v2", &cu.pop) ||
        !find(library, "cuMemGetInfo_v2", &cu.memory) || cu.init(0))
        return;
    char its_name[128];
    for (int card = 0; card < MAX_CARDS && !cu.name(its_name, sizeof its_name, card); card++)
        if (strcmp(its_name, name) == 0 && !cu.retain(&cards[card_count], card))
            card_count++;
}

static long long device_kilobytes(void) {
    long long used = 0;
    for (int i = 0; i < card_count; i++) {
        size_t free_bytes, total_bytes;
        CHECK(cu.push(cards[i]));
        CHECK(cu.memory(&free_bytes, &total_bytes));
        CHECK(cu.pop(&cards[i]));
        used += (long long)((total_bytes - free_bytes) >> 10);
    }
    return card_count ? used : -1;
}

/* Also gives free pages back, so that the resident size counts live memory. */
static long long heap_kilobytes(void) {
#ifdef HAS_MALLINFO2
    malloc_trim(0);
    struct mallinfo2 heap = mallinfo2();
    return (long long)((heap.uordblks + heap.hblkhd) >> 10);
#else
    return -1;
#endif
}

static long long status_field(const char *name) {
    FILE *file = fopen("/proc/self/status", "r");
    long long value = -1;
    for (char line[256]; file && fgets(line, sizeof line, file);)
        if (strncmp(line, name, strlen(name)) == 0)
            value = strtoll(line + strlen(name), NULL, 10);
    if (file)
        fclose(file);
    return value;
}

static long long open_files(void) {
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return -1;
    long long count = -3; /* ".", ".." and the folder itself */
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

usage measure_usage(void) {
    usage now;
    now.of[HEAP] = heap_kilobytes();
    now.of[RESIDENT] = status_field("VmRSS:");
    now.of[DEVICE_MEMORY] = device_kilobytes();
    now.of[THREADS] = status_field("Threads:");
    now.of[FILES] = open_files();
    return now;
}

bool print_usage(usage before, usage after) {
    bool steady = true;
    for (int i = 0; i < RESOURCES; i++) {
        long long growth = after.of[i] - before.of[i];
        if (after.of[i] >= 0)
            printf("  %s %lld%s (%+lld)", resources[i].name, after.of[i], resources[i].unit,
                   growth);
        steady &= growth <= resources[i].noise;
    }
    printf("\n");
    return steady;
}

/* The cache's entries, and the self-check's verdicts that some of them hold. */
#include "runtime/compile/cache.h"
#include "base/files.h"
#include "fuzz/parser.h"
#include "runtime/check/self_check.h"

#include <zlib.h>

#define KEY "driver 1.0\nkernel"

static void check_verdict(const wf_binary *content) {
    wf_verdict verdict;
    if (!wf_verdict_parse(content->data, content->bytes, &verdict))
        return;
    insist(verdict.outcome != WF_UNCHECKED && strchr("pwou", (int)verdict.outcome));
    insist(memchr(verdict.text, '\0', sizeof verdict.text));
}

static bool parse_entry(const char *entry, size_t size) {
    wf_binary content = {0};
    if (!wf_cache_parse(entry, size, KEY, &content))
        return false;
    insist(sizeof KEY + content.bytes + sizeof(uint32_t) == size);
    insist(memcmp(content.data, entry + sizeof KEY, content.bytes) == 0);
    check_verdict(&content);
    free(content.data);
    return true;
}

/* The fuzzer cannot guess a checksum, so each entry is also tried with the right one. */
static void parse(const uint8_t *data, size_t size) {
    uint32_t sum;
    bool accepted = parse_entry((const char *)data, size);
    if (size <= sizeof KEY + sizeof sum)
        return;
    char *mended = malloc(size);
    insist(mended);
    sum = (uint32_t)crc32(0, data + sizeof KEY, (uInt)(size - sizeof KEY - sizeof sum));
    memcpy(mended, data, size);
    memcpy(mended + size - sizeof sum, &sum, sizeof sum);
    insist(!accepted || memcmp(mended, data, size) == 0);
    insist(parse_entry(mended, size) == (memcmp(data, KEY, sizeof KEY) == 0));
    free(mended);
}

static void save_entry(void *unused, const char *name) {
    (void)unused;
    if (!strstr(name, WF_CACHE_SUFFIX))
        return;
    char path[WF_PATH_BYTES], entry[256];
    snprintf(path, sizeof path, "%s/%s", scratch_folder(), name);
    FILE *file = fopen(path, "rb");
    insist(file);
    save_seed(entry, fread(entry, 1, sizeof entry, file));
    fclose(file);
}

static void write_seeds(void) {
    static char contents[][48] = {"ppassed: the worst error is 1e-6", "wfailed on 'policy'",
                                  "ooverflows", "u", "\177ELF a driver's binary"};
    for (size_t i = 0; i < WF_COUNT(contents); i++) {
        wf_cache_write(scratch_folder(), KEY, &(wf_binary){contents[i], strlen(contents[i])});
        wf_folder_list(scratch_folder(), save_entry, NULL);
    }
}

const parser cache_parser = {"cache", parse, write_seeds, NULL};

/* usage: mutate COUNT FILE... Loads each file from memory, and then COUNT damaged copies of it.
 * Prints how many of those loaded and how many were refused, or why the file itself was. */
#include "host/check.h"

#include <stdio.h>

#define MAX_FILE_BYTES (1 << 20)

static uint32_t next_random(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(state >> 33);
}

/* Small steps keep most of the structure, and so reach deeper than random bytes do. */
static void damage(uint8_t *data, size_t size) {
    static const int steps[] = {1, -1, 2, -2, 8, 128};
    uint8_t *byte = &data[next_random() % size];
    *byte = (uint8_t)(next_random() % 4 ? *byte + steps[next_random() % WF_COUNT(steps)]
                                        : (int)next_random());
}

static bool loads(const uint8_t *data, size_t size, wf_error *err) {
    wf_model *model = NULL;
    *err = (wf_error){0};
    wf_status status = wf_model_load_memory(data, size, &model, err);
    require(status == WF_OK ? model != NULL : !model && *err->message, "status %d", status);
    wf_model_destroy(model);
    return status == WF_OK;
}

int main(int argc, char **argv) {
    static uint8_t original[MAX_FILE_BYTES], mutant[MAX_FILE_BYTES];
    size_t counts[2] = {0};
    for (int i = 2; i < argc; i++) {
        FILE *file = fopen(argv[i], "rb");
        require(file, "cannot open %s", argv[i]);
        size_t size = fread(original, 1, sizeof original, file);
        fclose(file);
        wf_error err;
        if (size == 0 || !loads(original, size, &err))
            return puts(size ? err.message : "empty") < 0;
        for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
            memcpy(mutant, original, size);
            for (long hits = 1 + left % 2; hits > 0; hits--)
                damage(mutant, size);
            counts[loads(mutant, size, &err)]++;
        }
    }
    printf("%zu %zu\n", counts[true], counts[false]);
    return 0;
}

#include "support/goldens.h"

#include <dirent.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool golden_shared_path(char path[GOLDEN_PATH_BYTES], const char *format, ...) {
    const char *shared = getenv("WINOFUSE_SHARED");
    char relative[GOLDEN_PATH_BYTES / 2];
    va_list args;
    va_start(args, format);
    vsnprintf(relative, sizeof relative, format, args);
    va_end(args);
    snprintf(path, GOLDEN_PATH_BYTES, "%s/%s", shared ? shared : "$WINOFUSE_SHARED", relative);
    return shared && *shared && access(path, R_OK) == 0;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(a, b);
}

/* The names in a folder that start with `prefix`, sorted. */
static void list_folder(const char *path, const char *prefix, golden_list *out) {
    out->count = 0;
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder)) && out->count < GOLDEN_MAX_CASES;)
        if (strncmp(entry->d_name, prefix, strlen(prefix)) == 0)
            snprintf(out->names[out->count++], sizeof out->names[0], "%.63s", entry->d_name);
    closedir(folder);
    qsort(out->names, out->count, sizeof out->names[0], compare_names);
}

/* The folders of cases/ that these tests run, by the starts of their names. */
static const char *const built[] = {"katagotf-", "lc0tf-"};

static const char *folder_of(const char *name) {
    for (size_t i = 0; i < WF_COUNT(built); i++)
        if (strncmp(name, built[i], strlen(built[i])) == 0)
            return "cases";
    return "goldens";
}

static void add_cases(const char *folder, const char *prefix, golden_list *out) {
    char path[GOLDEN_PATH_BYTES];
    golden_list entries = {0};
    if (golden_shared_path(path, "%s", folder))
        list_folder(path, prefix, &entries);
    for (size_t i = 0; i < entries.count && out->count < GOLDEN_MAX_CASES; i++)
        if (golden_shared_path(path, "%s/%s/case.txt", folder_of(entries.names[i]),
                               entries.names[i]))
            memcpy(out->names[out->count++], entries.names[i], sizeof out->names[0]);
}

void golden_list_cases(const char *prefix, golden_list *out) {
    out->count = 0;
    add_cases("goldens", prefix, out);
    add_cases("cases", prefix, out);
}

/* Finds the line "KEY = FILE" of case.txt, and gives that file's full path. */
static wf_status find_file(const char *name, const char *key, char path[GOLDEN_PATH_BYTES],
                           wf_error *err) {
    FILE *file =
        golden_shared_path(path, "%s/%s/case.txt", folder_of(name), name) ? fopen(path, "r") : NULL;
    if (!file)
        return wf_fail(err, WF_IO, "cannot open %s", path);
    char line[1024], line_key[64], value[256];
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = sscanf(line, "%63s = %255s", line_key, value) == 2 && strcmp(line_key, key) == 0;
    fclose(file);
    if (!found)
        return wf_fail(err, WF_INVALID, "%s has no '%s'", path, key);
    golden_shared_path(path, "%s/%s/%s", folder_of(name), name, value);
    return WF_OK;
}

static wf_status read_tensor(const char *path, const wf_tensor_info *info, size_t *positions,
                             npy_array *out, wf_error *err) {
    if (!npy_read(path, out))
        return wf_fail(err, WF_IO, "cannot read %s", path);
    if (*positions == 0)
        *positions = out->dims[0];
    bool fits = out->dims[0] == *positions && out->count == *positions * info->elements;
    for (uint32_t i = 0; i < info->rank; i++)
        fits &= out->dims[1 + i] == info->dims[i];
    if (!fits)
        return wf_fail(err, WF_INVALID, "%s does not hold %zu positions of %zu values", path,
                       *positions, info->elements);
    return WF_OK;
}

/* Gives the model the board of the case's planes. */
static wf_status fit_board(const char *name, wf_model **model, wf_error *err) {
    char path[GOLDEN_PATH_BYTES];
    WF_TRY(find_file(name, "input.planes", path, err));
    npy_array planes;
    if (!npy_read(path, &planes))
        return wf_fail(err, WF_IO, "cannot read %s", path);
    wf_model *loaded = *model;
    wf_status status =
        wf_model_with_board(loaded, (uint32_t)planes.dims[2], (uint32_t)planes.dims[3], model, err);
    wf_model_destroy(loaded);
    npy_free(&planes);
    return status;
}

static wf_status read_case(const char *name, golden_case *out, wf_error *err) {
    char path[GOLDEN_PATH_BYTES], key[64];
    WF_TRY(find_file(name, "net", path, err));
    WF_TRY(wf_model_load(path, &out->model, err));
    WF_TRY(fit_board(name, &out->model, err));

    const wf_tensor_info *info;
    for (uint32_t i = 0; (info = wf_model_input(out->model, i)); i++) {
        snprintf(key, sizeof key, "input.%s", info->name);
        WF_TRY(find_file(name, key, path, err));
        WF_TRY(read_tensor(path, info, &out->positions, &out->inputs[i], err));
    }
    for (uint32_t i = 0; (info = wf_model_output(out->model, i)); i++) {
        golden_shared_path(path, "%s/%s/expected.%s.npy", folder_of(name), name, info->name);
        WF_TRY(read_tensor(path, info, &out->positions, &out->expected[i], err));
    }

    golden_list expected;
    golden_shared_path(path, "%s/%s", folder_of(name), name);
    list_folder(path, "expected.", &expected);
    if (expected.count != wf_model_get_info(out->model)->output_count)
        return wf_fail(err, WF_INVALID, "the model lacks an output that %s expects", path);
    return WF_OK;
}

wf_status golden_open(const char *name, golden_case *out, wf_error *err) {
    *out = (golden_case){0};
    wf_status status = read_case(name, out, err);
    if (status != WF_OK)
        golden_close(out);
    return status;
}

void golden_close(golden_case *golden) {
    wf_model_destroy(golden->model);
    for (size_t i = 0; i < WF_MAX_PORTS; i++) {
        npy_free(&golden->inputs[i]);
        npy_free(&golden->expected[i]);
    }
    *golden = (golden_case){0};
}

double golden_relative_error(const float *got, const float *expected, size_t count) {
    double error = 0, size = 0;
    for (size_t i = 0; i < count; i++) {
        if (wf_both_masked(got[i], expected[i]))
            continue;
        double difference = (double)got[i] - expected[i];
        error += difference * difference;
        size += (double)expected[i] * expected[i];
    }
    if (!isfinite(error))
        return INFINITY;
    return error == 0 ? 0 : sqrt(error / size);
}

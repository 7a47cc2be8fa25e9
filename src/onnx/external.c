/* Weights in other files, which must lie inside the model's folder. */
#include "base/files.h"
#include "onnx/translator.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct reference {
    char location[WF_PATH_BYTES], file[WF_PATH_BYTES]; /* as the model gives it, and resolved */
    uint64_t offset, length;
} reference;

static void parse_count(onnx_translator *t, onnx_string text, uint64_t *out) {
    bool valid = text.size > 0 && text.size <= 18;
    *out = 0;
    for (size_t i = 0; valid && i < text.size; i++) {
        valid = text.data[i] >= '0' && text.data[i] <= '9';
        *out = 10 * *out + (text.data[i] - '0');
    }
    if (!valid)
        wf_onnx_set_error(t, WF_INVALID, "'%.*s' is no offset or length", ONNX_SHOW(text));
}

static void parse_location(onnx_translator *t, onnx_string text, char out[WF_PATH_BYTES]) {
    if (text.size == 0 || text.size >= WF_PATH_BYTES || memchr(text.data, 0, text.size)) {
        wf_onnx_set_error(t, WF_INVALID, "'%.*s' is no file name", ONNX_SHOW(text));
        return;
    }
    memcpy(out, text.data, text.size);
    out[text.size] = '\0';
}

static bool parse_reference(onnx_translator *t, wf_pb_message tensor, reference *out) {
    for (wf_pb_message entry; wf_pb_next_child(&tensor, ONNX_TENSOR_EXTERNAL, &entry);) {
        onnx_string key = wf_pb_child(entry, ONNX_ENTRY_KEY);
        onnx_string text = wf_pb_child(entry, ONNX_ENTRY_VALUE);
        if (wf_onnx_is(key, "location"))
            parse_location(t, text, out->location);
        else if (wf_onnx_is(key, "offset"))
            parse_count(t, text, &out->offset);
        else if (wf_onnx_is(key, "length"))
            parse_count(t, text, &out->length);
    }
    if (!*out->location)
        wf_onnx_set_error(t, WF_INVALID, "it is external, but names no file");
    return !wf_onnx_failed(t);
}

static bool climbs(const char *location) {
    for (const char *part = location; *part; part += strspn(part, WF_SEPARATORS)) {
        size_t length = strcspn(part, WF_SEPARATORS);
        if (length == 2 && strncmp(part, "..", 2) == 0)
            return true;
        part += length;
    }
    return wf_root_bytes(location) > 0;
}

/* Resolves `name` in the folder of the file `path`. */
static bool resolve(const char *path, const char *name, char out[WF_PATH_BYTES]) {
    char joined[WF_PATH_BYTES];
    int length =
        snprintf(joined, sizeof joined, "%.*s%s", (int)(wf_file_name(path) - path), path, name);
    errno = ENAMETOOLONG;
    return length < (int)sizeof joined && wf_real_path(joined, out);
}

static bool is_inside(const char *file, const char *folder) {
    size_t length = strlen(folder);
    return strncmp(file, folder, length) == 0 && (folder[length - 1] == '/' || file[length] == '/');
}

static int open_inside(onnx_translator *t, const char *location, char file[WF_PATH_BYTES]) {
    char folder[WF_PATH_BYTES];
    bool inside = !climbs(location);
    bool found = inside && resolve(t->path, ".", folder) && resolve(t->path, location, file);
    if (!inside || (found && !is_inside(file, folder))) {
        wf_onnx_set_error(t, WF_INVALID,
                          "external weights must lie inside the model's folder, and '%.120s' %s",
                          location, inside ? "leads out of it" : "is absolute or has '..'");
        return -1;
    }
    int descriptor = found ? wf_file_open(file, false) : -1;
    if (descriptor < 0)
        wf_onnx_set_error(t, WF_IO, "cannot open its external weights '%.120s': %s", location,
                          strerror(errno));
    return descriptor;
}

/* Many tensors may name the same bytes, which explain their own size only once. */
static void earn(onnx_translator *t, const reference *r, uint64_t file_bytes) {
    onnx_external_file file = {wf_hash(WF_HASH_START, r->file, strlen(r->file)), 0};
    uint32_t i = 0;
    while (i < t->external_files.count && t->external_files.at[i].name_hash != file.name_hash)
        i++;
    if (i == t->external_files.count && !wf_list_append(&t->external_files, file)) {
        wf_onnx_set_error(t, WF_NO_MEMORY, "out of memory for the model");
        return;
    }
    t->external_files.at[i].bytes_read += r->length;
    if (t->external_files.at[i].bytes_read <= file_bytes)
        wf_onnx_earn(t, r->length);
}

static const uint8_t *read_range(onnx_translator *t, int descriptor, const reference *r) {
    struct stat about;
    if (fstat(descriptor, &about) != 0 || !S_ISREG(about.st_mode))
        return wf_onnx_invalid(t, "'%.120s' is not a regular file", r->location);
    if (r->offset + r->length > (uint64_t)about.st_size)
        return wf_onnx_invalid(
            t, "'%.120s' is truncated: it has %lld bytes instead of %llu or more", r->location,
            (long long)about.st_size, (unsigned long long)r->offset + r->length);
    t->external_bytes += r->length;
    if (t->external_bytes > WF_MAX_FILE_BYTES)
        wf_onnx_set_error(t, WF_UNSUPPORTED, "the external weights exceed the limit of %d GiB",
                          (int)(WF_MAX_FILE_BYTES >> 30));
    earn(t, r, (uint64_t)about.st_size);
    uint8_t *data = wf_onnx_allocate(t, r->length, 1);
    for (size_t done = 0; data && done < r->length;) {
        bool placed = lseek(descriptor, (off_t)(r->offset + done), SEEK_SET) >= 0;
        ssize_t got = placed ? read(descriptor, data + done, r->length - done) : -1;
        if (got <= 0) {
            wf_onnx_set_error(t, WF_IO, "cannot read '%.120s': %s", r->location,
                              got ? strerror(errno) : "it has shrunk");
            return NULL;
        }
        done += (size_t)got;
    }
    return data;
}

const uint8_t *wf_onnx_read_external(onnx_translator *t, wf_pb_message tensor, size_t bytes) {
    reference r = {.length = bytes};
    if (!parse_reference(t, tensor, &r))
        return NULL;
    if (!t->path)
        return wf_onnx_invalid(t,
                               "its weights are in the file '%.120s', so load the model by its "
                               "path and not from memory",
                               r.location);
    if (r.length != bytes)
        return wf_onnx_invalid(t, "it has %llu external bytes, but its shape needs %zu",
                               (unsigned long long)r.length, bytes);
    int descriptor = open_inside(t, r.location, r.file);
    if (descriptor < 0)
        return NULL;
    const uint8_t *data = read_range(t, descriptor, &r);
    close(descriptor);
    return data;
}

/* From a path or from memory to a model: unwrap, detect, and hand over to the format's loader. */
#include "base/files.h"
#include "base/sized.h"
#include "formats/detect.h"
#include "formats/loaders.h"

#include <errno.h>
#include <string.h>

#define SHOWN_PATH_BYTES 200

/* Windows editors put one before a text. No network starts with these bytes. */
static wf_status skip_byte_order_mark(wf_source *source, wf_error *err) {
    static const uint8_t mark[] = {0xef, 0xbb, 0xbf};
    const uint8_t *head;
    size_t size;
    WF_TRY(wf_source_peek(source, sizeof mark, &head, &size, err));
    if (size >= sizeof mark && memcmp(head, mark, sizeof mark) == 0)
        wf_source_skip(source, sizeof mark);
    return WF_OK;
}

static wf_status read_params(const wf_load_params *params, wf_lc0_heads *heads, wf_error *err) {
    static const wf_sized sized = WF_SIZED(wf_load_params, WF_LOAD_PARAMS_INIT, value_head);
    wf_load_params own = WF_LOAD_PARAMS_INIT;
    WF_TRY(wf_sized_read(sized, &own, params, err));
    return wf_lc0_choose_heads(&own, heads, err);
}

/* `path` is NULL for a file in memory. */
static wf_status load_source(wf_source *source, const char *path, wf_lc0_heads heads,
                             wf_model **out, wf_error *err) {
    const uint8_t *head;
    size_t size;
    WF_TRY(skip_byte_order_mark(source, err));
    WF_TRY(wf_source_peek(source, WF_DETECT_BYTES, &head, &size, err));
    wf_format format;
    WF_TRY(wf_format_detect(head, size, &format, err));
    if (format != WF_FORMAT_LC0 && (heads.policy || heads.value))
        return wf_fail(err, WF_INVALID, "only an lc0 file has heads to choose from");
    switch (format) {
    case WF_FORMAT_LC0: return wf_lc0_load(source, heads, out, err);
    case WF_FORMAT_KATAGO: return wf_katago_load(source, out, err);
    case WF_FORMAT_LEELA_ZERO: return wf_leela_zero_load(source, out, err);
    case WF_FORMAT_ONNX: return wf_onnx_load(source, path, out, err);
    }
    return wf_fail(err, WF_UNSUPPORTED, "format %d has no loader", format);
}

static wf_status load_path(const char *path, wf_lc0_heads heads, wf_model **out, wf_error *err) {
    wf_file_info about;
    bool exists = wf_file_inspect(path, true, &about);
    if (exists && about.is_folder)
        return wf_fail(err, WF_IO, "this is a folder, not a network file");
    WF_TRY(wf_source_check_size(exists ? about.bytes : 0, err));
    FILE *file = wf_fopen(path, "rb");
    if (!file)
        return wf_fail(err, WF_IO, "cannot open it: %s", strerror(errno));
    wf_source *source;
    wf_status status = wf_source_open_file(file, &source, err);
    if (status == WF_OK)
        status = load_source(source, path, heads, out, err);
    wf_source_destroy(source);
    fclose(file);
    return status;
}

/* Of a very long path, the end says the most. */
static void name_path(const char *path, wf_error *err) {
    size_t length = strlen(path);
    if (length > SHOWN_PATH_BYTES)
        wf_error_prefix(err, "...%s", path + length - SHOWN_PATH_BYTES);
    else
        wf_error_prefix(err, "%s", path);
}

wf_status wf_model_load_with(const char *path, const wf_load_params *params, wf_model **out,
                             wf_error *err) {
    if (out)
        *out = NULL;
    if (!path || !out)
        return wf_fail(err, WF_INVALID, "wf_model_load: path or out is NULL");
    if (!*path)
        return wf_fail(err, WF_INVALID, "the path of the network is empty");
    wf_lc0_heads heads;
    WF_TRY(read_params(params, &heads, err));
    wf_status status = load_path(path, heads, out, err);
    if (status != WF_OK)
        name_path(path, err);
    return status;
}

wf_status wf_model_load_memory_with(const void *data, size_t size, const wf_load_params *params,
                                    wf_model **out, wf_error *err) {
    if (out)
        *out = NULL;
    if ((!data && size > 0) || !out)
        return wf_fail(err, WF_INVALID, "wf_model_load_memory: data or out is NULL");
    wf_lc0_heads heads;
    WF_TRY(read_params(params, &heads, err));
    wf_source *source;
    WF_TRY(wf_source_open_memory(data, size, &source, err));
    wf_status status = load_source(source, NULL, heads, out, err);
    wf_source_destroy(source);
    return status;
}

wf_status wf_model_load(const char *path, wf_model **out, wf_error *err) {
    return wf_model_load_with(path, NULL, out, err);
}

wf_status wf_model_load_memory(const void *data, size_t size, wf_model **out, wf_error *err) {
    return wf_model_load_memory_with(data, size, NULL, out, err);
}

#include "npy_header.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "report.h"

/* NumPy writes a longer dictionary only for records of thousands of fields. */
enum {
    MAX_DICTIONARY_BYTES = 65536
};

bool host_is_big_endian(void) {
    const uint16_t one = 1;
    return *(const uint8_t *)&one == 0;
}

bool npy_read_bytes(FILE *stream, const char *path, void *out, size_t bytes) {
    if (fread(out, 1, bytes, stream) == bytes)
        return true;
    if (ferror(stream))
        return fail("cannot read %s: %s", path, strerror(errno));
    return fail("%s is truncated", path);
}

static void skip_spaces(const char **text) {
    *text += strspn(*text, " \t\r\n");
}

static bool scan_token(const char **text, const char *token) {
    skip_spaces(text);
    if (strncmp(*text, token, strlen(token)) != 0)
        return false;
    *text += strlen(token);
    return true;
}

/* A string longer than `out` is cut short. */
static bool scan_string(const char **text, char *out, size_t size) {
    if (!scan_token(text, "'") && !scan_token(text, "\""))
        return false;
    const char *end = strchr(*text, (*text)[-1]);
    if (!end)
        return false;
    snprintf(out, size, "%.*s", (int)(end - *text), *text);
    *text = end + 1;
    return true;
}

static bool scan_bool(const char **text, bool *out) {
    *out = scan_token(text, "True");
    return *out || scan_token(text, "False");
}

static bool scan_shape(const char **text, npy_header *out) {
    if (!scan_token(text, "("))
        return false;
    for (out->rank = 0; !scan_token(text, ")"); out->rank++) {
        if (out->rank == NPY_MAX_RANK || !isdigit((unsigned char)**text))
            return false;
        char *end;
        out->shape[out->rank] = strtoull(*text, &end, 10);
        *text = end;
        scan_token(text, "L"); /* Python 2 marked long integers */
        scan_token(text, ",");
    }
    return true;
}

/* `type` is a byte order, a kind and a size, as in "<f4". */
static bool parse_type(const char *type, npy_header *out) {
    static const char *const known[] = {"f2", "f4", "f8", "b1", "u1", "u2",
                                        "u4", "u8", "i1", "i2", "i4", "i8"};
    out->big_endian = type[0] == '>' || (type[0] != '<' && host_is_big_endian());
    if (type[0] && strchr("<>|=", type[0]))
        type++;
    for (size_t i = 0; i < COUNT(known); i++) {
        if (strcmp(type, known[i]) == 0) {
            out->kind = type[0];
            out->item_bytes = (uint32_t)(type[1] - '0');
            return true;
        }
    }
    return false;
}

static bool parse_dictionary(const char *text, const char *path, npy_header *out) {
    char key[16], type[32] = "";
    bool has_order = false, has_shape = false;
    bool ok = scan_token(&text, "{");
    while (ok && !scan_token(&text, "}")) {
        ok = scan_string(&text, key, sizeof key) && scan_token(&text, ":");
        if (ok && strcmp(key, "descr") == 0) {
            if (scan_token(&text, "["))
                return fail("%s holds records; expected floats, integers or bools", path);
            ok = scan_string(&text, type, sizeof type);
        } else if (ok && strcmp(key, "fortran_order") == 0) {
            ok = has_order = scan_bool(&text, &out->fortran_order);
        } else {
            ok = has_shape = ok && strcmp(key, "shape") == 0 && scan_shape(&text, out);
        }
        scan_token(&text, ",");
    }
    if (!ok || !type[0] || !has_order || !has_shape)
        return fail("%s has a damaged .npy header", path);
    if (!parse_type(type, out))
        return fail("%s has the type '%s'; expected float16, float32, float64, integers or bools",
                    path, type);
    return true;
}

static bool read_signature(FILE *stream, const char *path) {
    char found[sizeof NPY_SIGNATURE] = "";
    size_t length = fread(found, 1, strlen(NPY_SIGNATURE), stream);
    if (ferror(stream))
        return fail("cannot read %s: %s", path, strerror(errno));
    if (length == 0)
        return fail("%s is empty", path);
    if (strncmp(found, "PK", 2) == 0)
        return fail("%s is a zip or .npz archive, not a .npy file; use numpy.save", path);
    if (strncmp(found, "\x1f\x8b", 2) == 0)
        return fail("%s is gzipped; unpack it first", path);
    if (strcmp(found, NPY_SIGNATURE) != 0)
        return fail("%s is not a .npy file", path);
    return true;
}

bool npy_header_read(FILE *stream, const char *path, npy_header *out) {
    uint8_t version[2], length[4] = {0};
    if (!read_signature(stream, path) || !npy_read_bytes(stream, path, version, sizeof version))
        return false;
    if (version[0] < 1 || version[0] > 3)
        return fail("%s has .npy version %u; expected 1, 2 or 3", path, version[0]);
    size_t length_bytes = version[0] == 1 ? 2 : 4;
    if (!npy_read_bytes(stream, path, length, length_bytes))
        return false;
    size_t text_bytes = 0;
    for (size_t i = 0; i < length_bytes; i++)
        text_bytes |= (size_t)length[i] << (8 * i);
    if (text_bytes > MAX_DICTIONARY_BYTES)
        return fail("%s has a damaged .npy header", path);
    out->data_offset_bytes = strlen(NPY_SIGNATURE) + sizeof version + length_bytes + text_bytes;

    char *text = allocate(text_bytes + 1, 1);
    bool ok =
        text && npy_read_bytes(stream, path, text, text_bytes) && parse_dictionary(text, path, out);
    free(text);
    return ok;
}

#include "formats/protobuf.h"

#include <string.h>

#define MAX_FIELD_NUMBER ((1u << 29) - 1)

typedef struct field {
    wf_pb_header header;
    const uint8_t *payload;
} field;

static wf_pb_result parse_varint(const uint8_t *data, size_t size, size_t *at, uint64_t *out) {
    *out = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        if (*at == size)
            return WF_PB_CUT_SHORT;
        uint8_t byte = data[(*at)++];
        *out |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return WF_PB_PARSED;
    }
    return WF_PB_MALFORMED;
}

static wf_pb_result parse_fixed(const uint8_t *data, size_t size, size_t *at, size_t bytes,
                                uint64_t *out) {
    if (size - *at < bytes)
        return WF_PB_CUT_SHORT;
    *out = 0;
    for (size_t i = 0; i < bytes; i++)
        *out |= (uint64_t)data[(*at)++] << 8 * i;
    return WF_PB_PARSED;
}

wf_pb_result wf_pb_parse_header(const uint8_t *data, size_t size, wf_pb_header *out) {
    *out = (wf_pb_header){0};
    size_t *at = &out->header_bytes;
    uint64_t key;
    wf_pb_result result = parse_varint(data, size, at, &key);
    if (result != WF_PB_PARSED)
        return result;
    if (key >> 3 == 0 || key >> 3 > MAX_FIELD_NUMBER)
        return WF_PB_MALFORMED;
    out->number = (uint32_t)(key >> 3);
    out->wire = (wf_pb_wire)(key & 7);
    switch (out->wire) {
    case WF_PB_VARINT: return parse_varint(data, size, at, &out->value);
    case WF_PB_BYTES: return parse_varint(data, size, at, &out->payload_bytes);
    case WF_PB_FIXED32: return parse_fixed(data, size, at, 4, &out->value);
    case WF_PB_FIXED64: return parse_fixed(data, size, at, 8, &out->value);
    }
    return WF_PB_MALFORMED;
}

static bool next_field(wf_pb_message *rest, field *out) {
    if (rest->size == 0 || rest->error->status != WF_OK)
        return false;
    wf_pb_header *header = &out->header;
    if (wf_pb_parse_header(rest->data, rest->size, header) != WF_PB_PARSED ||
        header->payload_bytes > rest->size - header->header_bytes) {
        wf_error_set(rest->error, WF_INVALID, 0, "the file is damaged: a malformed protobuf field");
        return false;
    }
    out->payload = rest->data + header->header_bytes;
    rest->data = out->payload + header->payload_bytes;
    rest->size -= header->header_bytes + header->payload_bytes;
    return true;
}

static bool next_numbered(wf_pb_message *rest, uint32_t number, field *out) {
    while (next_field(rest, out))
        if (out->header.number == number)
            return true;
    return false;
}

static bool next_typed(wf_pb_message *rest, uint32_t number, wf_pb_wire wire, field *out) {
    if (!next_numbered(rest, number, out))
        return false;
    if (out->header.wire != wire)
        wf_error_set(rest->error, WF_INVALID, 0,
                     "the file is damaged: protobuf field %u has wire type %d instead of %d",
                     number, out->header.wire, wire);
    return out->header.wire == wire;
}

/* All zeros if there is none. */
static field last_field(wf_pb_message message, uint32_t number, wf_pb_wire wire) {
    field last = {0}, next;
    while (next_typed(&message, number, wire, &next))
        last = next;
    return message.error->status == WF_OK ? last : (field){0};
}

bool wf_pb_has(wf_pb_message message, uint32_t number) {
    field found;
    return next_numbered(&message, number, &found);
}

uint64_t wf_pb_varint(wf_pb_message message, uint32_t number) {
    return last_field(message, number, WF_PB_VARINT).header.value;
}

float wf_pb_float(wf_pb_message message, uint32_t number) {
    uint32_t bits = (uint32_t)last_field(message, number, WF_PB_FIXED32).header.value;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

wf_pb_message wf_pb_child(wf_pb_message message, uint32_t number) {
    field found = last_field(message, number, WF_PB_BYTES);
    return (wf_pb_message){found.payload, found.header.payload_bytes, message.error};
}

bool wf_pb_next_child(wf_pb_message *rest, uint32_t number, wf_pb_message *child) {
    field found;
    if (!next_typed(rest, number, WF_PB_BYTES, &found))
        return false;
    *child = (wf_pb_message){found.payload, found.header.payload_bytes, rest->error};
    return true;
}

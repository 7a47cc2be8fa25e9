#include "onnx/proto.h"

#include <string.h>

#define MAX_NUMBER_BYTES 10

int wf_onnx_compare(onnx_string a, onnx_string b) {
    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return a.size ? memcmp(a.data, b.data, a.size) : 0;
}

bool wf_onnx_is(onnx_string string, const char *text) {
    return wf_onnx_compare(string, (onnx_string){(const uint8_t *)text, strlen(text), NULL}) == 0;
}

bool wf_onnx_is_standard(onnx_string domain) {
    return domain.size == 0 || wf_onnx_is(domain, "ai.onnx");
}

size_t wf_onnx_count_children(wf_pb_message message, uint32_t field) {
    size_t count = 0;
    for (wf_pb_message child; wf_pb_next_child(&message, field, &child);)
        count++;
    return count;
}

static bool damaged(wf_error *error) {
    wf_error_set(error, WF_INVALID, 0, "the file is damaged: a malformed list of numbers");
    return false;
}

static void skip(wf_pb_message *message, size_t bytes) {
    message->data += bytes;
    message->size -= bytes;
}

/* A packed number is a field without its key. */
static bool next_packed(onnx_numbers *numbers, uint64_t *bits) {
    uint8_t field[1 + MAX_NUMBER_BYTES] = {1 << 3 | numbers->wire};
    size_t size = numbers->packed.size < MAX_NUMBER_BYTES ? numbers->packed.size : MAX_NUMBER_BYTES;
    memcpy(field + 1, numbers->packed.data, size);
    wf_pb_header header;
    if (wf_pb_parse_header(field, 1 + size, &header) != WF_PB_PARSED)
        return damaged(numbers->rest.error);
    skip(&numbers->packed, header.header_bytes - 1);
    *bits = header.value;
    return true;
}

bool wf_onnx_next_number(onnx_numbers *numbers, uint64_t *bits) {
    wf_pb_message *rest = &numbers->rest;
    while (numbers->packed.size == 0) {
        wf_pb_header header;
        if (rest->size == 0 || rest->error->status != WF_OK)
            return false;
        if (wf_pb_parse_header(rest->data, rest->size, &header) != WF_PB_PARSED ||
            header.payload_bytes > rest->size - header.header_bytes)
            return damaged(rest->error);
        const uint8_t *payload = rest->data + header.header_bytes;
        skip(rest, header.header_bytes + header.payload_bytes);
        if (header.number != numbers->field)
            continue;
        if (header.wire != WF_PB_BYTES) {
            *bits = header.value;
            return header.wire == numbers->wire || damaged(rest->error);
        }
        numbers->packed = (wf_pb_message){payload, header.payload_bytes, rest->error};
    }
    return next_packed(numbers, bits);
}

size_t wf_onnx_count_numbers(onnx_numbers numbers) {
    size_t count = 0;
    for (uint64_t bits; wf_onnx_next_number(&numbers, &bits);)
        count++;
    return count;
}

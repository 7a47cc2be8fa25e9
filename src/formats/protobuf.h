/* Reads protobuf messages in place, without a schema. No call reads outside its message. */
#pragma once

#include "base/base.h"

#define WF_PB_MAX_HEADER_BYTES 20 /* two varints */

typedef enum wf_pb_wire {
    WF_PB_VARINT = 0,
    WF_PB_FIXED64 = 1,
    WF_PB_BYTES = 2, /* sub-messages too */
    WF_PB_FIXED32 = 5
} wf_pb_wire;

/* A field's key and, if it is a number, its value. */
typedef struct wf_pb_header {
    uint32_t number;
    wf_pb_wire wire;
    uint64_t value;
    size_t header_bytes;
    uint64_t payload_bytes; /* that follow the header; 0 unless the wire is WF_PB_BYTES */
} wf_pb_header;

typedef enum wf_pb_result {
    WF_PB_PARSED,
    WF_PB_CUT_SHORT,
    WF_PB_MALFORMED
} wf_pb_result;

wf_pb_result wf_pb_parse_header(const uint8_t *data, size_t size, wf_pb_header *out);

/* A message and its sub-messages share `error`, which keeps the first failure. After one, every
 * field reads as absent, so a caller may read several fields and check once. */
typedef struct wf_pb_message {
    const uint8_t *data;
    size_t size;
    wf_error *error;
} wf_pb_message;

/* If a field occurs several times, these take the last. The wrong wire type is a failure. */
bool wf_pb_has(wf_pb_message message, uint32_t number);
uint64_t wf_pb_varint(wf_pb_message message, uint32_t number);     /* 0 if absent */
float wf_pb_float(wf_pb_message message, uint32_t number);         /* 0 if absent */
wf_pb_message wf_pb_child(wf_pb_message message, uint32_t number); /* empty if absent */

/* Gives the next occurrence of a repeated sub-message and moves `rest` past it. */
bool wf_pb_next_child(wf_pb_message *rest, uint32_t number, wf_pb_message *child);

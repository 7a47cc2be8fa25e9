/* The field numbers of onnx.proto, and the two kinds of field that formats/protobuf.h lacks. */
#pragma once

#include "formats/protobuf.h"

enum {
    ONNX_MODEL_GRAPH = 7,
    ONNX_MODEL_OPSET = 8,
    ONNX_OPSET_DOMAIN = 1,
    ONNX_OPSET_VERSION = 2,

    ONNX_GRAPH_NODE = 1,
    ONNX_GRAPH_INITIALIZER = 5,
    ONNX_GRAPH_INPUT = 11,
    ONNX_GRAPH_OUTPUT = 12,
    ONNX_GRAPH_SPARSE_INITIALIZER = 15,

    ONNX_NODE_INPUT = 1,
    ONNX_NODE_OUTPUT = 2,
    ONNX_NODE_NAME = 3,
    ONNX_NODE_OPERATOR = 4,
    ONNX_NODE_ATTRIBUTE = 5,
    ONNX_NODE_DOMAIN = 7,

    ONNX_ATTRIBUTE_NAME = 1,
    ONNX_ATTRIBUTE_FLOAT = 2,
    ONNX_ATTRIBUTE_INT = 3,
    ONNX_ATTRIBUTE_STRING = 4,
    ONNX_ATTRIBUTE_TENSOR = 5,
    ONNX_ATTRIBUTE_FLOATS = 7,
    ONNX_ATTRIBUTE_INTS = 8,

    ONNX_TENSOR_DIMS = 1,
    ONNX_TENSOR_TYPE = 2,
    ONNX_TENSOR_FLOATS = 4,
    ONNX_TENSOR_INT32S = 5,
    ONNX_TENSOR_INT64S = 7,
    ONNX_TENSOR_NAME = 8,
    ONNX_TENSOR_RAW = 9,
    ONNX_TENSOR_DOUBLES = 10,
    ONNX_TENSOR_EXTERNAL = 13,
    ONNX_TENSOR_LOCATION = 14,
    ONNX_ENTRY_KEY = 1,
    ONNX_ENTRY_VALUE = 2,

    ONNX_PORT_NAME = 1,
    ONNX_PORT_TYPE = 2,
    ONNX_TYPE_TENSOR = 1,
    ONNX_TYPE_ELEMENT = 1,
    ONNX_TYPE_SHAPE = 2,
    ONNX_SHAPE_DIM = 1,
    ONNX_DIM_VALUE = 1
};

typedef enum onnx_type {
    ONNX_FLOAT = 1,
    ONNX_UINT8 = 2,
    ONNX_INT8 = 3,
    ONNX_INT16 = 5,
    ONNX_INT32 = 6,
    ONNX_INT64 = 7,
    ONNX_BOOL = 9,
    ONNX_FLOAT16 = 10,
    ONNX_DOUBLE = 11,
    ONNX_UINT32 = 12,
    ONNX_UINT64 = 13,
    ONNX_BFLOAT16 = 16
} onnx_type;

static inline bool wf_onnx_is_real_type(uint64_t type) {
    return type == ONNX_FLOAT || type == ONNX_FLOAT16 || type == ONNX_BFLOAT16 ||
           type == ONNX_DOUBLE;
}

static inline bool wf_onnx_is_whole_type(uint64_t type) {
    return (type >= ONNX_UINT8 && type <= ONNX_INT64) || type == ONNX_BOOL || type == ONNX_UINT32 ||
           type == ONNX_UINT64;
}

/* Bytes of the file, not terminated. */
typedef wf_pb_message onnx_string;

/* The arguments of "%.*s". Of a long name, the end says the most. */
#define ONNX_SHOWN_BYTES 48
#define ONNX_SHOW(string) wf_onnx_shown_size(string), wf_onnx_shown_chars(string)

static inline int wf_onnx_shown_size(onnx_string string) {
    return string.size < ONNX_SHOWN_BYTES ? (int)string.size : ONNX_SHOWN_BYTES;
}

static inline const char *wf_onnx_shown_chars(onnx_string string) {
    return string.size ? (const char *)string.data + string.size - wf_onnx_shown_size(string) : "";
}

int wf_onnx_compare(onnx_string a, onnx_string b);
bool wf_onnx_is(onnx_string string, const char *text);

/* Whether this names the standard operators. */
bool wf_onnx_is_standard(onnx_string domain);

size_t wf_onnx_count_children(wf_pb_message message, uint32_t field);

/* A repeated field of numbers, packed or not. Set the first three members. */
typedef struct onnx_numbers {
    wf_pb_message rest;
    uint32_t field;
    wf_pb_wire wire; /* of one number */
    wf_pb_message packed;
} onnx_numbers;

bool wf_onnx_next_number(onnx_numbers *numbers, uint64_t *bits);
size_t wf_onnx_count_numbers(onnx_numbers numbers);

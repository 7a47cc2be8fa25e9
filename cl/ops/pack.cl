/* pack: turns a layer's weights into what a kernel reads, once, at load; pack_layout.h lists the
 * forms. Padding becomes zero. The result starts `offset` * 16 bytes into `target`, in fp16 if
 * `to_half` is set. One work-item for each (output, input) of the padded shape, and for
 * the matrices, PACK_PANELS and PACK_SQUEEZE for each tap too. */
#include "arch/swizzle.h"
#include "common/pack_layout.h"
#include "common/winograd.h"

WF_FN void put(WF_GLOBAL uchar *target, uint to_half, size_t at, float value) {
    if (to_half)
        ((WF_GLOBAL ushort *)target)[at] = wf_half_of_float(value);
    else
        ((WF_GLOBAL float *)target)[at] = value;
}

/* Of the weight from input `c` to output `o`, in halves. */
WF_FN size_t place_in_lines(bool as_words, uint o, uint c, uint in_stride, uint slot, uint slots,
                            uint tap, uint taps) {
    uint line = o % 64 / 16 * 16 + o % 2 * 8 + o % 16 / 2;
    size_t step = (size_t)(o / 64 * slots + slot) * (in_stride / 16) + c / 16;
    uint lane = line / 16 * 32 + line % 8 * 4 + c % 8 / 2, word = c % 16 / 8 * 2 + o % 2;
    uint at = as_words ? 16 * lane + 4 * word + c % 2 * 2 : wf_swizzle(line, c % 16 * 2);
    return ((step * taps + tap) * TAP_BYTES + at) / 2;
}

WF_FN size_t place_in_panels(uint o, uint k, uint depth) {
    return ((size_t)(o / PACK_PANEL) * depth + k) * PACK_PANEL + o % PACK_PANEL;
}

/* Element `i` of the left operands of wf_squeeze. */
WF_FN float squeeze_weight(const WF_GLOBAL float *a, const WF_GLOBAL float *b, uint i, uint outputs,
                           uint inputs, uint units, uint unit_stride) {
    uint word = i / 2 % 4, lane = i / 8 % 32, tile = i / 256, tiles = unit_stride / 16;
    uint unit = tile % tiles * 16 + lane / 4 + word % 2 * 8, tap = tile / tiles % 9;
    uint input = tile / (9 * tiles) * 16 + lane % 4 * 2 + word / 2 * 8 + i % 2;
    float sum = 0.0f;
    for (uint o = 0; o < outputs && unit < units && input < inputs; o++)
        sum += b[unit * outputs + o] * a[((size_t)o * inputs + input) * 9 + tap];
    return sum;
}

WF_KERNEL void pack(WF_GLOBAL uchar *target, const WF_GLOBAL float *a, const WF_GLOBAL float *b,
                    uint offset, uint to_half, uint form, uint outputs, uint inputs, uint taps,
                    uint out_stride, uint in_stride, uint items) {
    uint i = wf_global_item(), c = i % in_stride, o = i / in_stride;
    if (i >= items)
        return;
    target += (size_t)offset * 16;
    if (form == PACK_SQUEEZE) {
        put(target, to_half, i, squeeze_weight(a, b, i, outputs, inputs, taps, out_stride));
        return;
    }
    if (form == PACK_MATRIX || form == PACK_MATRIX_T || form == PACK_PANELS) {
        bool inside = o / taps < outputs && c < inputs;
        uint depth = taps * in_stride;
        size_t place = form == PACK_MATRIX     ? i
                       : form == PACK_MATRIX_T ? i % depth * out_stride + o / taps
                                               : place_in_panels(o / taps, i % depth, depth);
        put(target, to_half, place,
            inside ? a[((size_t)(o / taps) * inputs + c) * taps + o % taps] : 0);
        return;
    }

    bool as_words = form == PACK_WORDS || form == PACK_PLAIN_WORDS;
    if (form == PACK_PLAIN_LINES || form == PACK_PLAIN_WORDS) {
        for (uint slot = 0; slot < 4; slot++)
            put(target, to_half, place_in_lines(as_words, o, c, in_stride, slot, 4, 0, 1),
                o < outputs && c < inputs ? a[(size_t)o * inputs + c] : 0);
        return;
    }

    size_t place = form == PACK_WINOGRAD     ? i
                   : form == PACK_WINOGRAD_T ? c * out_stride + o
                                             : place_in_panels(o, c, in_stride);
    float across[3][6];
    for (uint row = 0; row < 3; row++) {
        float g[3] = {0.0f, 0.0f, 0.0f};
        for (uint j = 0; j < 3 && o < outputs && c < inputs; j++)
            g[j] = a[((size_t)o * inputs + c) * 9 + 3 * row + j];
        wf_transform_taps(g[0], g[1], g[2], across[row]);
    }
    for (uint j = 0; j < 6; j++) {
        if (form == PACK_LINES || as_words) {
            for (uint row = 0; row < 3; row++)
                put(target, to_half, place_in_lines(as_words, o, c, in_stride, j, 6, row, 3),
                    across[row][wf_point_of(j)]);
        } else {
            float u[6];
            wf_transform_taps(across[0][j], across[1][j], across[2][j], u);
            for (uint row = 0; row < 6; row++)
                put(target, to_half, (size_t)(6 * row + j) * items + place, u[row]);
        }
    }
}

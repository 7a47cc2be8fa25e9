/* attention: on plain arithmetic, for any device and any size; attention.h gives the arguments.
 *
 * A work-item takes VECTOR queries of one head, one in each lane of its vectors. The group passes
 * the keys and values through local memory, KEYS at a time, and every read of them is a broadcast.
 * Groups count queries first, then heads. STEP keys have their scores held at once. */
#include "attention/attention.h"
#include "common/vector.h"

#define KEY_QUADS WF_CEIL_DIV(KEY_WIDTH, 4)
#define VALUE_QUADS WF_CEIL_DIV(VALUE_WIDTH, 4)
#define ROW_QUADS (KEY_QUADS + VALUE_QUADS)
#if KEYS % STEP || LOCAL_BYTES != KEYS * (16 * ROW_QUADS + 4)
#error "the planner and the kernel disagree on local memory"
#endif

/* A GPU needs its arrays in registers. A CPU has too few, and would only take long to compile. */
#if VECTOR == 1 && ROW_QUADS <= 32
#define CHANNELS_UNROLL WF_UNROLL
#else
#define CHANNELS_UNROLL WF_NO_UNROLL
#endif

/* A GPU reads a quad of local memory at once, and a CPU broadcasts each float from there. */
#if VECTOR == 1
#define staged(quads, index, i) wf_part_of((quads)[index], i)
#else
#define staged(quads, index, i) ((const WF_LOCAL_PTR float *)((quads) + (index)))[i]
#endif

typedef union {
    wf_vector all;
    float lanes[VECTOR];
} queries;

WF_FN float4 load_quad(const WF_GLOBAL wf_value *row, uint quad, uint width) {
    if (width % 4 == 0)
        return wf_load4(row + 4 * quad);
    float v[4];
    WF_UNROLL
    for (uint i = 0; i < 4; i++)
        v[i] = 4 * quad + i < width ? wf_get(row[4 * quad + i]) : 0.0f;
    return wf_float4(v[0], v[1], v[2], v[3]);
}

/* Four channels of a head that is `width` wide, turned by their position, and zeros past its end.
 * An infinity becomes NaN, or it could give a score of minus infinity and vanish. */
WF_FN float4 read_quad(wf_head head, uint token, uint quad, uint width) {
    float4 v = load_quad(head.values + token * head.stride, quad, width);
    if (head.rotary) {
        float4 t = load_quad(head.rotary + token * head.rotary_stride, quad, width);
        v = wf_float4(v.x * t.x - v.y * t.y, v.x * t.y + v.y * t.x, v.z * t.z - v.w * t.w,
                      v.z * t.w + v.w * t.z);
    }
    return HALF ? 0.0f * v + v : v;
}

/* Each row has a key and then its value. `offsets` is minus infinity for those that do not count.
 */
WF_FN void stage_keys(WF_LOCAL_PTR float4 *rows, WF_LOCAL_PTR float *offsets, wf_head keys,
                      wf_head values, const WF_GLOBAL wf_value *mask, uint first, uint tokens) {
    const uint across = GROUP < 8 ? 1 : 8;
    WF_NO_UNROLL
    for (uint row = wf_item() / across; row < KEYS; row += GROUP / across) {
        uint token = first + row;
        bool counts = token < tokens && !wf_is_masked(mask, token);
        WF_LOCAL_PTR float4 *to = rows + ROW_QUADS * row;
        for (uint c = wf_item() % across; c < KEY_QUADS; c += across)
            to[c] = counts ? read_quad(keys, token, c, KEY_WIDTH) : WF_ZERO4;
        for (uint c = wf_item() % across; c < VALUE_QUADS; c += across)
            to[KEY_QUADS + c] =
                counts ? load_quad(values.values + token * values.stride, c, VALUE_WIDTH)
                       : WF_ZERO4;
        if (wf_item() % across == 0)
            offsets[row] = counts ? 0.0f : WF_LOWEST;
    }
}

WF_FN wf_vector read_bias(const WF_GLOBAL wf_value *bias, uint first_query, uint key, uint tokens) {
    queries read;
    for (uint i = 0; i < VECTOR; i++)
        read.lanes[i] = wf_get(bias[min(first_query + i, tokens - 1) * tokens + key]);
    return wf_finite_or_nan(read.all);
}

WF_KERNEL WF_VECTOR_HINT void attention(ATTENTION_PARAMETERS) {
    WF_LOCAL_BYTES(memory);
    WF_LOCAL_PTR float4 *rows = (WF_LOCAL_PTR float4 *)memory;
    WF_LOCAL_PTR float *offsets = (WF_LOCAL_PTR float *)(rows + KEYS * ROW_QUADS);
    uint down = WF_CEIL_DIV(tokens, GROUP * VECTOR),
         first_query = (wf_group() % down * GROUP + wf_item()) * VECTOR;
    uint head = wf_group() / down % heads, position = wf_group() / (down * heads),
         shared = head / sharing;
    wf_head own = wf_head_of(q, position, q_stride, head * KEY_WIDTH, shared * KEY_WIDTH);
    wf_head keys =
        wf_head_of(k, position, k_stride, k_first + shared * KEY_WIDTH, shared * KEY_WIDTH);
    wf_head values = wf_head_of(v, position, v_stride, v_first + shared * VALUE_WIDTH, 0);
    if (mask)
        mask += (size_t)position * tokens * 16;
    if (bias)
        bias += (size_t)(position * heads + head) * WF_ROUND_UP(tokens * tokens, 16);

    queries query[4 * KEY_QUADS], mixed[4 * VALUE_QUADS];
    CHANNELS_UNROLL
    for (uint c = 0; c < KEY_QUADS; c++) {
        for (uint i = 0; i < VECTOR; i++) {
            float4 quad = scale * read_quad(own, min(first_query + i, tokens - 1), c, KEY_WIDTH);
            WF_UNROLL
            for (uint j = 0; j < 4; j++)
                query[4 * c + j].lanes[i] = wf_part_of(quad, j);
        }
    }
    CHANNELS_UNROLL
    for (uint c = 0; c < 4 * VALUE_QUADS; c++)
        mixed[c].all = 0.0f;
    wf_vector top = LEAST_SCORE, total = 0.0f;

    WF_NO_UNROLL
    for (uint first = 0; first < tokens; first += KEYS) {
        wf_barrier();
        stage_keys(rows, offsets, keys, values, mask, first, tokens);
        wf_barrier();
        WF_NO_UNROLL
        for (uint at = 0; at < KEYS && first + at < tokens; at += STEP) {
            const WF_LOCAL_PTR float4 *step = rows + at * ROW_QUADS;
            wf_vector scores[STEP], before = top;
            WF_UNROLL
            for (uint j = 0; j < STEP; j++) {
                scores[j] = offsets[at + j];
                if (bias && offsets[at + j] == 0.0f)
                    scores[j] = bias_scale * read_bias(bias, first_query, first + at + j, tokens);
            }
            CHANNELS_UNROLL
            for (uint c = 0; c < KEY_QUADS; c++) {
                WF_UNROLL
                for (uint j = 0; j < 4 * STEP; j++)
                    scores[j / 4] +=
                        query[4 * c + j % 4].all * staged(step, j / 4 * ROW_QUADS + c, j % 4);
            }
            WF_UNROLL
            for (uint j = 0; j < STEP; j++)
                top = wf_fmax(top, scores[j]);
            wf_vector fade = wf_exp2(before - top);
            total *= fade;
            WF_UNROLL
            for (uint j = 0; j < STEP; j++)
                total += scores[j] = wf_exp2(scores[j] - top);
            CHANNELS_UNROLL
            for (uint c = 0; c < VALUE_QUADS; c++) {
                wf_vector sums[4];
                WF_UNROLL
                for (uint i = 0; i < 4; i++)
                    sums[i] = fade * mixed[4 * c + i].all;
                WF_UNROLL
                for (uint j = 0; j < 4 * STEP; j++)
                    sums[j % 4] +=
                        scores[j / 4] * staged(step, j / 4 * ROW_QUADS + KEY_QUADS + c, j % 4);
                WF_UNROLL
                for (uint i = 0; i < 4; i++)
                    mixed[4 * c + i].all = sums[i];
            }
        }
    }

    /* The largest score weighs 1, so only a query with no keys has a total below that. */
    wf_vector share = 1.0f / wf_fmax(total, 0.5f);
    uint y_stride = WF_ROUND_UP(heads * VALUE_WIDTH, 16);
    y += ((size_t)position * tokens + first_query) * y_stride;
    CHANNELS_UNROLL
    for (uint c = 0; c < VALUE_WIDTH; c++) {
        mixed[c].all *= share;
        for (uint i = 0; i < VECTOR && first_query + i < tokens; i++)
            y[i * y_stride + head * VALUE_WIDTH + c] = wf_put(mixed[c].lanes[i]);
    }
    for (uint i = 0; i < VECTOR && first_query + i < tokens && head == 0; i++)
        for (uint c = heads * VALUE_WIDTH; c < y_stride; c++)
            y[i * y_stride + c] = 0;
}

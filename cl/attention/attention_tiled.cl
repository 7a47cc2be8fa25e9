/* attention_tiled: on AMD's and Intel's matrix instructions; attention.h gives the arguments. Heads
 * are multiples of 32 wide, and with a bias the tokens are a multiple of 8.
 *
 * A group takes 64 queries of one head, and a warp FRAGMENT_ROWS of them. Keys and values pass
 * through local memory 32 at a time, in the stages of staged.h. A lane's accumulators all belong to
 * one query, so its scores become the left operand of the next product in registers. Groups count
 * queries first, then heads.
 *
 * Defines: SPLIT, the warps that have the same queries and divide the channels of the values. */
#define STAGE_LINES 32
#include "attention/attention.h"
#include "gemm/staged.h"

#define KEY_CHUNKS (KEY_WIDTH / 8)
#define WARP_COLUMNS (VALUE_WIDTH / SPLIT)
#define MIXED (WARP_COLUMNS / FRAGMENT_COLUMNS)
#define STEP (2 * FRAGMENT_COLUMNS) /* keys whose scores are held at once */
#if !(WMMA || XMX) || GROUP != 64 / FRAGMENT_ROWS * WARP * SPLIT ||                                \
    LOCAL_BYTES != 64 * (3 * KEY_WIDTH + VALUE_WIDTH) + 128
#error "the planner and the kernel disagree"
#endif

WF_FN uint4 load_chunk(const WF_GLOBAL wf_value *values, uint stride, uint token, uint chunk) {
    return *(const WF_GLOBAL uint4 *)(values + (token * stride + 8 * chunk));
}

WF_FN float8 widen(uint4 v) {
    return (float8)(wf_unpack(v.x), wf_unpack(v.y), wf_unpack(v.z), wf_unpack(v.w));
}

WF_FN uint4 narrow(float8 v) {
    return wf_uint4(wf_pack(v.s01), wf_pack(v.s23), wf_pack(v.s45), wf_pack(v.s67));
}

/* 32 queries or keys, turned by their positions. */
WF_FN void stage_turned(wf_stage stages, wf_head head, uint first, uint tokens) {
    WF_NO_UNROLL
    for (uint i = wf_item(); i < 32 * KEY_CHUNKS; i += GROUP) {
        uint line = i / KEY_CHUNKS, chunk = i % KEY_CHUNKS, token = min(first + line, tokens - 1);
        uint4 words = load_chunk(head.values, head.stride, token, chunk);
        if (head.rotary) {
            float8 v = widen(words),
                   t = widen(load_chunk(head.rotary, head.rotary_stride, token, chunk));
            float8 parts =
                (float8)(v.even * t.even - v.odd * t.odd, v.even * t.odd + v.odd * t.even);
            words = narrow(parts.s04152637);
        }
        stages[chunk / 4 * STAGE_CHUNKS + wf_chunk_at(line, chunk % 4)] = words;
    }
}

/* The lines of these stages are channels, and their depths 32 tokens. Those that do not count have
 * zeros there, and minus infinity in `offsets`. */
WF_FN void stage_values(wf_stage stages, WF_LOCAL_PTR float *offsets, wf_head head,
                        const WF_GLOBAL wf_value *mask, uint first, uint tokens) {
    WF_NO_UNROLL
    for (uint i = wf_item(); i < 4 * VALUE_WIDTH; i += GROUP) {
        uint key = i % 32, chunk = i / 32, token = min(first + key, tokens - 1);
        bool counts = first + key < tokens && !wf_is_masked(mask, token);
        uint4 words = load_chunk(head.values, head.stride, token, chunk);
        WF_UNROLL
        for (uint c = 0; c < 8; c++) {
            wf_stage to =
                stages + chunk / 4 * STAGE_CHUNKS + wf_chunk_at(chunk % 4 * 8 + c, key / 8);
            ((WF_LOCAL_PTR ushort *)to)[key % 8] =
                counts ? wf_part_of(words, c / 2) >> c % 2 * 16 : 0;
        }
        if (chunk == 0)
            offsets[key] = counts ? 0.0f : WF_LOWEST;
    }
}

WF_KERNEL WF_WARP_ATTRIBUTE void attention_tiled(ATTENTION_PARAMETERS) {
    WF_LOCAL_BYTES(memory);
    WF_LANES(lanes);
    wf_stage asking = (wf_stage)memory, answering = asking + 64 * KEY_CHUNKS,
             given = answering + 32 * KEY_CHUNKS;
    WF_LOCAL_PTR float *offsets = (WF_LOCAL_PTR float *)(given + 4 * VALUE_WIDTH);
    uint down = WF_CEIL_DIV(tokens, 64), first_query = wf_group() % down * 64;
    uint head = wf_group() / down % heads, position = wf_group() / (down * heads),
         shared = head / sharing;
    uint line = wf_warp() / SPLIT * FRAGMENT_ROWS, column = wf_warp() % SPLIT * WARP_COLUMNS;
    uint query = first_query + line + wf_run_row(0);
    wf_head own = wf_head_of(q, position, q_stride, head * KEY_WIDTH, shared * KEY_WIDTH);
    wf_head keys =
        wf_head_of(k, position, k_stride, k_first + shared * KEY_WIDTH, shared * KEY_WIDTH);
    wf_head values = wf_head_of(v, position, v_stride, v_first + shared * VALUE_WIDTH, 0);
    if (mask)
        mask += (size_t)position * tokens * 16;
    if (bias)
        bias += (size_t)(position * heads + head) * tokens * tokens;
    for (uint i = 0; i < 2; i++)
        stage_turned(asking + i * 32 * KEY_CHUNKS, own, first_query + 32 * i, tokens);
    asking += line / 32 * 32 * KEY_CHUNKS;

    wf_fragment mixed[MIXED];
    WF_UNROLL
    for (uint j = 0; j < MIXED; j++)
        mixed[j] = wf_zero_fragment();
    float top = LEAST_SCORE, total = 0.0f;
    WF_NO_UNROLL
    for (uint first = 0; first < tokens; first += STEP) {
        uint at = first % 32;
        if (at == 0) {
            wf_barrier();
            stage_turned(answering, keys, first, tokens);
            stage_values(given, offsets, values, mask, first, tokens);
            wf_barrier();
        }
        wf_fragment scores[2] = {wf_zero_fragment(), wf_zero_fragment()};
        WF_UNROLL
        for (uint c = 0; c < KEY_WIDTH; c += FRAGMENT_DEPTH) {
            wf_a a = wf_staged_a(lanes, asking + c / 32 * STAGE_CHUNKS, line % 32, c % 32);
            WF_UNROLL
            for (uint j = 0; j < 2; j++) {
                wf_b b = wf_staged_b(lanes, answering + c / 32 * STAGE_CHUNKS,
                                     at + j * FRAGMENT_COLUMNS, c % 32);
                scores[j] = wf_multiply(lanes, a, b, scores[j]);
            }
        }
        WF_UNROLL
        for (uint j = 0; j < 2; j++) {
            uint key = j * FRAGMENT_COLUMNS + wf_run_column();
            scores[j] *= scale;
            if (bias)
                scores[j] += bias_scale * widen(load_chunk(bias, tokens, min(query, tokens - 1),
                                                           min(first + key, tokens - 8) / 8));
            float8 offset = *(WF_LOCAL_PTR float8 *)(offsets + at + key);
            scores[j] = offset == 0.0f ? wf_finite_or_nan(scores[j]) : offset;
        }
        float8 eight = fmax(scores[0], scores[1]);
        float4 four = fmax(eight.lo, eight.hi);
        float before = top;
        top = fmax(top, fmax(fmax(four.x, four.y), fmax(four.z, four.w)));
        top = fmax(top, as_float(wf_from_partner(lanes, as_uint(top))));
        float fade = wf_exp2(before - top);
        uint4 weights[2];
        total *= fade;
        WF_UNROLL
        for (uint j = 0; j < 2; j++) {
            eight = wf_exp2(scores[j] - top);
            total += wf_dot4(eight.lo + eight.hi, 1.0f);
            weights[j] = narrow(eight);
        }
        WF_UNROLL
        for (uint j = 0; j < MIXED; j++)
            mixed[j] *= fade;
        WF_UNROLL
        for (uint key = 0; key < STEP; key += FRAGMENT_DEPTH) {
            wf_a a = wf_a_of_runs(lanes, weights + key / FRAGMENT_COLUMNS);
            WF_UNROLL
            for (uint c = 0; c < WARP_COLUMNS; c += FRAGMENT_COLUMNS) {
                wf_b b =
                    wf_staged_b(lanes, given + (column + c) / 32 * STAGE_CHUNKS, c % 32, at + key);
                mixed[c / FRAGMENT_COLUMNS] = wf_multiply(lanes, a, b, mixed[c / FRAGMENT_COLUMNS]);
            }
        }
    }

    if (WARP > FRAGMENT_ROWS)
        total += as_float(wf_from_partner(lanes, as_uint(total)));
    /* The largest score weighs 1, so only a query with no keys has a total below that. */
    float share = 1.0f / fmax(total, 0.5f);
    y += (((size_t)position * tokens + query) * heads + head) * VALUE_WIDTH + column +
         wf_run_column();
    WF_UNROLL
    for (uint j = 0; j < MIXED; j++)
        if (query < tokens)
            *(WF_GLOBAL uint4 *)(y + j * FRAGMENT_COLUMNS) = narrow(share * mixed[j]);
}

/* attention_mma: on NVIDIA's matrix instructions, by the method of flash.h; attention.h gives the
 * arguments. A group holds all the keys and values of one head in local memory, and its warpgroups
 * take 64 queries at a time. SPLIT groups share a head's queries. Groups count those first, then
 * heads.
 *
 * Defines: BLOCKS, the tokens over 64; SPLIT; ROTARY; BIAS, 1 if there is one, which needs whole
 * blocks; Y_BLOCKED, as in blocks.h. */
#include "attention/attention.h"
#include "gemm/blocks.h"
#include "gemm/flash.h"

#define STAGED_AT_ONCE (KEY_RUNS + VALUE_RUNS > 2 ? 3 : 6)

/* Local memory has the blocks, each warpgroup's queries, and a bit for each token that counts. */
#define COUNTED_START (BLOCKS * BLOCK_PAIR_BYTES + GROUP / 128 * KEY_BLOCK_BYTES)
#if LOCAL_BYTES != COUNTED_START + 8 * BLOCKS
#error "the planner and the kernel disagree on local memory"
#endif

WF_FN uint4 load_run(const WF_GLOBAL wf_value *values, uint stride, uint token, uint run) {
    return *(const WF_GLOBAL uint4 *)(values + (token * stride + 32 * run + 8 * wf_lane_t()));
}

WF_FN uint turn_pair(uint pair, uint turn) {
    float2 v = wf_unpack(pair), t = wf_unpack(turn);
    return wf_pack(wf_float2(v.x * t.x - v.y * t.y, v.x * t.y + v.y * t.x));
}

WF_FN uint4 turn_run(uint4 v, wf_head head, uint token, uint run) {
    if (ROTARY) {
        uint4 t = load_run(head.rotary, head.rotary_stride, token, run);
        v = wf_uint4(turn_pair(v.x, t.x), turn_pair(v.y, t.y), turn_pair(v.z, t.z),
                     turn_pair(v.w, t.w));
    }
    return wf_finite_words(v);
}

/* A warp takes 8 tokens at a time. Those that do not count become zeros. */
WF_FN void stage_blocks(WF_LOCAL_PTR uchar *memory, uint warp, wf_head keys, wf_head values,
                        const WF_GLOBAL wf_value *mask, uint tokens) {
    WF_UNROLL_BY(STAGED_AT_ONCE)
    for (uint turn = 0; turn < WF_CEIL_DIV(8 * BLOCKS, GROUP / 32); turn++) {
        uint eight = turn * (GROUP / 32) + warp, wanted = wf_run_order(8 * eight + wf_lane_g()),
             token = min(wanted, tokens - 1);
        if (8 * BLOCKS % (GROUP / 32) && eight >= 8 * BLOCKS)
            break;
        bool counts = (wanted < tokens) & !wf_is_masked(mask, token);
        WF_LOCAL_PTR uchar *block = memory + eight / 8 * BLOCK_PAIR_BYTES;
        WF_UNROLL
        for (uint run = 0; run < KEY_RUNS; run++) {
            uint4 words =
                turn_run(load_run(keys.values, keys.stride, token, run), keys, token, run);
            wf_store_lines(block + (eight % 8 * KEY_RUNS + run) * 4 * CORE_BYTES,
                           counts ? words : WF_ZERO_WORDS);
        }
        WF_UNROLL
        for (uint run = 0; run < VALUE_RUNS; run++) {
            uint4 words = load_run(values.values, values.stride, token, run);
            wf_store_lines(block + KEY_BLOCK_BYTES +
                               (eight % 8 * VALUE_RUNS + run) * 4 * CORE_BYTES,
                           counts ? words : WF_ZERO_WORDS);
        }
    }
    for (uint eight = wf_item(); eight < 8 * BLOCKS; eight += GROUP) {
        uint bits = 0;
        WF_UNROLL
        for (uint i = 0; i < 8; i++)
            bits |= ((8 * eight + i < tokens) & !wf_is_masked(mask, min(8 * eight + i, tokens - 1)))
                    << i;
        memory[COUNTED_START + eight] = bits;
    }
}

WF_FN void mask_scores(float scores[2][16], uint2 counted) {
    uint bits = (counted.x >> 8 * wf_lane_t() & 255) | counted.y >> 8 * wf_lane_t() << 8;
    WF_UNROLL
    for (uint i = 0; i < 32; i++)
        scores[i % 2][i / 2] = bits >> i / 2 & 1 ? scores[i % 2][i / 2] : WF_LOWEST;
}

WF_FN void fetch_queries(wf_head head, uint row, uint tokens, uint4 words[2 * KEY_RUNS]) {
    WF_UNROLL
    for (uint i = 0; i < 2 * KEY_RUNS; i++)
        words[i] = load_run(head.values, head.stride, min(row + i / KEY_RUNS * 2, tokens - 1),
                            i % KEY_RUNS);
}

WF_KERNEL void attention_mma(ATTENTION_PARAMETERS) {
    WF_LOCAL_BYTES(memory);
    WF_LANES(lanes);
    uint warp = wf_warp(), head = wf_group() / SPLIT % heads,
         position = wf_group() / (SPLIT * heads);
    uint shared = head / sharing;
    wf_head own = wf_head_of(q, position, q_stride, head * KEY_WIDTH, shared * KEY_WIDTH);
    wf_head keys =
        wf_head_of(k, position, k_stride, k_first + shared * KEY_WIDTH, shared * KEY_WIDTH);
    wf_head values = wf_head_of(v, position, v_stride, v_first + shared * VALUE_WIDTH, 0);
    uint first = wf_group() % SPLIT * (GROUP / 2);
    uint4 fetched[2 * KEY_RUNS];
    wf_grid_dependency_sync();
    fetch_queries(own, first + warp / 4 * 64 + wf_own_row(warp), tokens, fetched);
    stage_blocks(memory, warp, keys, values, mask ? mask + (size_t)position * tokens * 16 : mask,
                 tokens);
    wf_publish_operand();
    wf_barrier();

    WF_LOCAL_PTR uchar *queries = memory + BLOCKS * BLOCK_PAIR_BYTES + warp / 4 * KEY_BLOCK_BYTES;
    WF_NO_UNROLL
    for (; first < 64 * BLOCKS; first += SPLIT * (GROUP / 2)) {
        uint row = first + warp / 4 * 64 + wf_own_row(warp),
             rows[2] = {min(row, tokens - 1), min(row + 2, tokens - 1)};
        WF_UNROLL
        for (uint i = 0; i < 2 * KEY_RUNS; i++)
            wf_store_lines(queries + (warp % 4 * 2 * KEY_RUNS + i) * 4 * CORE_BYTES,
                           turn_run(fetched[i], own, rows[i / KEY_RUNS], i % KEY_RUNS));
        fetch_queries(own, row + SPLIT * (GROUP / 2), tokens, fetched);
        wf_publish_operand();
        wf_warpgroup_barrier(warp / 4);
        wf_flash flash;
        wf_flash_start(&flash);
        /* A query's largest score is most often among its own neighbours, so they come first. */
        uint block = first / 64 + warp / 4;
        WF_NO_UNROLL
        for (uint i = 0; i < BLOCKS; i++, block = block + 1 < BLOCKS ? block + 1 : 0) {
            wf_shared pair = wf_shared_of(memory) + block * BLOCK_PAIR_BYTES;
            uint2 counted = ((WF_LOCAL_PTR uint2 *)(memory + COUNTED_START))[block];
            uint4 terms[4];
            WF_UNROLL
            for (uint j = 0; j < 4 && BIAS; j++)
                terms[j] = load_run(bias + (size_t)(position * heads + head) * tokens * tokens,
                                    tokens, rows[j / 2], 2 * block + j % 2);
            float scores[2][16];
            wf_accumulator acc[8];
            wf_right asking = wf_keys_at(wf_shared_of(queries)), answering = wf_keys_at(pair);
            wf_products_begin();
            WF_UNROLL
            for (uint run = 0; run < KEY_RUNS; run++)
                wf_multiply_stored(lanes, 8, acc, asking, answering, warp, run, run == 0);
            wf_flash_scores(&flash, acc, scores);
            if (BIAS)
                wf_flash_add_bias(scores, terms, bias_scale / scale);
            if (~(counted.x & counted.y))
                mask_scores(scores, counted);
            wf_flash_mix(lanes, &flash, scores, scale, pair, i == 0);
        }
        uint4 out[VALUE_RUNS][2];
        wf_flash_finish(lanes, &flash, out);
        wf_warpgroup_barrier(warp / 4);
        WF_UNROLL
        for (uint i = 0; i < 2 * VALUE_RUNS; i++)
            if (row + i % 2 * 2 < tokens)
                ((WF_GLOBAL uint4 *)y)[wf_place(Y_BLOCKED, position * tokens + rows[i % 2],
                                                head * VALUE_WIDTH, heads * VALUE_WIDTH) +
                                       i / 2 * wf_run_pitch(Y_BLOCKED)] = out[i / 2][i % 2];
    }
}

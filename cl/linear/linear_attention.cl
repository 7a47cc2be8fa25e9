/* linear_attention: the queries, keys and values of boards of 64 points, and their attention. A
 * warpgroup's 64 rows are one position, so they never leave the chip. The columns are whole heads,
 * each its queries, keys and values. mainloop.h has the products, and flash.h the rest.
 *   bias   null unless BIAS is 1; [position][head][query][key]
 *
 * Defines: those of mainloop.h and flash.h; BIAS. */
#include "gemm/flash.h"
#include "linear/mainloop.h"

#define HEAD_RUNS (2 * KEY_RUNS + VALUE_RUNS)
#define HEADS (RUNS / HEAD_RUNS) /* of a group */
#if RUNS % HEAD_RUNS || LOCAL_BYTES != LINEAR_BYTES + WARPGROUPS * HEADS * BLOCK_PAIR_BYTES
#error "the planner and the kernel disagree on local memory"
#endif

/* Keeps the queries of position `tall` of the tile, and stores its keys and values in `blocks`. */
WF_FN void split_heads(const wf_walk *w, const wf_accumulator *acc, uint tall,
                       wf_left queries[HEADS][KEY_RUNS], WF_LOCAL_PTR uchar *blocks) {
    FOR(run, RUNS) {
        uint4 words[2];
        uint head = run / HEAD_RUNS, own = run % HEAD_RUNS;
        WF_LOCAL_PTR uchar *block = blocks + head * BLOCK_PAIR_BYTES;
        FOR(lower, 2) {
            uint eight = w->stream.warp % 4 * 2 + lower;
            words[lower] = wf_pack_values(wf_biased(w, acc, run, 2 * tall + lower));
            if (own >= 2 * KEY_RUNS)
                wf_store_lines(block + KEY_BLOCK_BYTES +
                                   (eight * VALUE_RUNS + own - 2 * KEY_RUNS) * 4 * CORE_BYTES,
                               words[lower]);
            else if (own >= KEY_RUNS)
                wf_store_lines(block + (eight * KEY_RUNS + own - KEY_RUNS) * 4 * CORE_BYTES,
                               wf_finite_words(words[lower]));
        }
        if (own < KEY_RUNS)
            queries[head][own] = wf_left_of(wf_finite_words(words[0]), wf_finite_words(words[1]));
    }
}

/* The lane's part of the bias of the group's first head, for its upper row in position `tall`. */
WF_FN const WF_GLOBAL uint4 *bias_of(const wf_walk *w, const WF_GLOBAL uint4 *bias, uint tall) {
    uint position = min(wf_row_at(w->tiles.row, 2 * tall), w->tiles.rows - 1) / 64;
    return bias + ((size_t)(position * w->parts + w->part) * HEADS * 64 + w->tiles.row % 64) * 8 +
           wf_lane_t();
}

WF_FN void load_bias(const WF_GLOBAL uint4 *first, uint head, uint4 words[4]) {
    FOR(i, 4 * BIAS) {
        words[i] = wf_load_once(first + head * 512 + i / 2 * 16 + i % 2 * 4);
    }
}

WF_FN void score(wf_lanes lanes, wf_flash *f, wf_left queries[KEY_RUNS], wf_shared block,
                 float scores[2][16]) {
    wf_accumulator acc[8];
    wf_right keys = wf_keys_at(block);
    wf_pin_left(KEY_RUNS, queries);
    wf_products_begin();
    FOR(run, KEY_RUNS) {
        wf_multiply_run(lanes, 1, 8, acc, queries + run, keys, run, run == 0);
    }
    wf_flash_scores(f, acc, scores);
}

WF_KERNEL void linear_attention(LINEAR_PARAMETERS, const WF_GLOBAL uint4 *bias, WF_GLOBAL uint4 *y,
                                float scale, float bias_scale, uint batch) {
    WF_LOCAL_BYTES(memory);
    WF_LANES(lanes);
    wf_walk w;
    wf_walk_start(&w, memory, x, x_statistics, packed, y_statistics, x_kind, x_epsilon, columns,
                  y_stride, rows_per_position, batch);
    wf_walk_ready(&w);
    WF_LOCAL_PTR uchar *blocks =
        memory + LINEAR_BYTES + w.stream.warp / 4 * HEADS * BLOCK_PAIR_BYTES;

    WF_NO_UNROLL
    do {
        FOR(tall, BIAS * TALL) {
            if (wf_lane_t() < 2 * HEADS)
                wf_prefetch(bias_of(&w, bias, tall) + wf_lane_t() / 2 * 512 + wf_lane_t() % 2 * 16);
        }
        wf_accumulator acc[TALL * BLOCKS];
        wf_walk_multiply(&w, lanes, acc);
        uint4 terms[4];
        load_bias(bias_of(&w, bias, 0), 0, terms);
        wf_walk_settle(&w, acc);

        FOR(tall, TALL) {
            wf_left queries[HEADS][KEY_RUNS];
            wf_warpgroup_barrier(w.stream.warp / 4);
            split_heads(&w, acc, tall, queries, blocks);
            wf_publish_operand();
            wf_warpgroup_barrier(w.stream.warp / 4);
            wf_output_row out[2];
            FOR(i, 2) {
                out[i] = wf_output_row_of(wf_row_at(w.tiles.row, 2 * tall + i), w.tiles.rows,
                                          w.part * HEADS * VALUE_WIDTH, y_stride, 0);
            }
            FOR(head, HEADS) {
                wf_shared block = wf_shared_of(blocks) + head * BLOCK_PAIR_BYTES;
                float scores[2][16];
                uint4 mixed[VALUE_RUNS][2];
                wf_flash flash;
                wf_flash_start(&flash);
                score(lanes, &flash, queries[head], block, scores);
                if (BIAS)
                    wf_flash_add_bias(scores, terms, bias_scale / scale);
                if (head + 1 < HEADS || tall + 1 < TALL)
                    load_bias(bias_of(&w, bias, tall + (head + 1) / HEADS), (head + 1) % HEADS,
                              terms);
                wf_flash_mix(lanes, &flash, scores, scale, block, true);
                wf_flash_finish(lanes, &flash, mixed);
                FOR(i, 2 * VALUE_RUNS) {
                    wf_store_words(out + i % 2, mixed[i / 2][i % 2], head * VALUE_RUNS + i / 2,
                                   true, y);
                }
            }
            FOR(i, 2) {
                wf_store_statistics(lanes, out + i, y_statistics,
                                    wf_row_at(w.tiles.row, 2 * tall + i) * w.parts + w.part);
            }
        }
    } while (wf_walk_on(&w));
}

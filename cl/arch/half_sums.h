/* Sums in fp16, for which GeForce cards have twice the rate.
 *
 * With HALF_SUMS, an accumulator has another form from wf_begin_sums to wf_end_sums: two words of
 * packed halves into which the matrix instruction sums a short run of products, and two for the
 * total of earlier runs. wf_fold_sums moves a run into the total, and leaves what that rounds off
 * to start the next, as in Kahan's summation. So only a run is rounded to fp16, as if the total
 * were fp32, in no more registers. Zeros are the same in both forms. Without HALF_SUMS, all three
 * do nothing. */
#ifndef WF_HALF_SUMS_H
#define WF_HALF_SUMS_H

#include "arch/mma.h"

/* `lower` is as in wf_read_row. */
#define wf_run_word(a, lower) wf_bits_of_float((a).values[lower])
#define wf_total_word(a, lower) wf_bits_of_float((a).values[2 + (lower)])

WF_FN void wf_set_words(wf_accumulator *a, uint lower, uint run, uint total) {
    a->values[lower] = wf_float_of_bits(run);
    a->values[2 + lower] = wf_float_of_bits(total);
}

WF_FN void wf_begin_sums(uint count, wf_accumulator *acc) {
    WF_UNROLL
    for (uint i = 0; i < HALF_SUMS * count; i++) {
        wf_accumulator start = acc[i];
        wf_set_words(acc + i, 0, 0, wf_pack(wf_read_row(start, 0)));
        wf_set_words(acc + i, 1, 0, wf_pack(wf_read_row(start, 1)));
    }
}

WF_FN void wf_fold_sums(uint count, wf_accumulator *acc) {
    WF_UNROLL
    for (uint i = 0; i < HALF_SUMS * 2 * count; i++) {
        uint run = wf_run_word(acc[i / 2], i % 2), before = wf_total_word(acc[i / 2], i % 2);
        uint total = wf_add_packed(before, run);
        wf_set_words(acc + i / 2, i % 2, wf_add_packed(wf_subtract_packed(before, total), run),
                     total);
    }
}

WF_FN void wf_end_sums(uint count, wf_accumulator *acc) {
    WF_UNROLL
    for (uint i = 0; i < HALF_SUMS * count; i++)
        acc[i] = wf_accumulator_of_rows(
            wf_unpack(wf_run_word(acc[i], 0)) + wf_unpack(wf_total_word(acc[i], 0)),
            wf_unpack(wf_run_word(acc[i], 1)) + wf_unpack(wf_total_word(acc[i], 1)));
}

/* wf_begin_sums, from the lane's two columns as packed halves. */
WF_FN wf_accumulator wf_begin_columns(uint even, uint odd) {
    wf_accumulator a = wf_accumulator_of_columns(wf_unpack(even), wf_unpack(odd));
#if HALF_SUMS
    uint2 rows = wf_turn_words(even, odd);
    wf_set_words(&a, 0, 0, rows.x);
    wf_set_words(&a, 1, 0, rows.y);
#endif
    return a;
}

/* wf_end_sums, to such columns. */
WF_FN uint2 wf_end_columns(wf_accumulator a) {
#if HALF_SUMS
    /* Adding first would be fewer instructions, which the assembler puts off until it spills. */
    uint2 run = wf_turn_words(wf_run_word(a, 0), wf_run_word(a, 1));
    uint2 total = wf_turn_words(wf_total_word(a, 0), wf_total_word(a, 1));
    return wf_uint2(wf_add_packed(run.x, total.x), wf_add_packed(run.y, total.y));
#else
    return wf_uint2(wf_pack_now(wf_read_column(a, 0)), wf_pack_now(wf_read_column(a, 1)));
#endif
}

/* wf_mma, between wf_begin_sums and wf_end_sums. */
WF_FN void wf_sum_products(wf_lanes lanes, wf_accumulator *to, uint4 a, uint2 b) {
#if HALF_SUMS
    uint upper = wf_run_word(*to, 0), lower = wf_run_word(*to, 1);
#if EMULATE
    wf_accumulator run = wf_accumulator_of_rows(wf_unpack(upper), wf_unpack(lower));
    wf_mma(lanes, &run, a, b);
    upper = wf_pack(wf_read_row(run, 0));
    lower = wf_pack(wf_read_row(run, 1));
#elif PTX >= 80
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 "
                 "{%0, %1}, {%2, %3, %4, %5}, {%6, %7}, {%0, %1};"
                 : "+r"(upper), "+r"(lower)
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
#else
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 "
                 "{%0, %1}, {%2, %3}, {%6}, {%0, %1};\n"
                 "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 "
                 "{%0, %1}, {%4, %5}, {%7}, {%0, %1};"
                 : "+r"(upper), "+r"(lower)
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
#endif
    to->values[0] = wf_float_of_bits(upper);
    to->values[1] = wf_float_of_bits(lower);
#else
    wf_mma(lanes, to, a, b);
#endif
}

/* 32 depths at once: the lane holds the same eight of rows g and g + 8 and of column g. */
WF_FN void wf_sum_products32(wf_lanes lanes, wf_accumulator *to, uint4 upper, uint4 lower,
                             uint4 column) {
    wf_sum_products(lanes, to, wf_uint4(upper.x, lower.x, upper.y, lower.y),
                    wf_uint2(column.x, column.y));
    wf_sum_products(lanes, to, wf_uint4(upper.z, lower.z, upper.w, lower.w),
                    wf_uint2(column.z, column.w));
}

#endif

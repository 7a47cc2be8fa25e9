/* cpu_layer: a convolution or dense layer on a CPU, direct or by F(4x4,3x3), and its epilogue.
 *   weights  PACK_PANELS or PACK_WINOGRAD_PANELS, in fp32
 *   zeros    one point of the source, which stands for those off the board
 *   scratch  for each worker, one slab of `chunk` rows for each product, and one more
 *
 * Each group is a worker with a share of the rows, and in small batches of the columns too. It
 * takes `chunk` rows at a time from the source to the result, so that all in between stays in its
 * cache. Product i reads slab i + 1 and overwrites slab i. Sizes are data, not defines, so that a
 * network compiles this once. */
#include "cpu/cpu.h"

/* The same transforms, on whole vectors. */
#define float2 wf_vector
#include "common/winograd.h"
#undef float2

#define COLUMNS CPU_COLUMNS(VECTOR)
#define FEWEST_ROWS (2 * CPU_ROWS) /* with fewer, a worker would wait for its weights */

/* The blocks of a chunk fetch the next columns' weights between them, so many floats a step. */
#define AHEAD (COLUMNS * CPU_ROWS / CPU_CHUNK_ROWS)

/* Clang's hint, which never faults. OpenCL's own is a slow call in Intel's runtime. */
#if defined(__x86_64__) || defined(__aarch64__)
#define fetch_early(p) __builtin_prefetch((const void *)(size_t)(p))
#else
#define fetch_early(p) (void)(p)
#endif

typedef struct {
    uint first, end;
} range;

typedef struct {
    uint position, down, across;
} place;

WF_FN place place_of(const wf_cpu_layer *layer, uint row) {
    uint at = row % layer->rows_per_position;
    return (place){row / layer->rows_per_position, at / layer->rows_across,
                   at % layer->rows_across};
}

WF_FN const WF_GLOBAL wf_value *source_of(const wf_cpu_layer *layer, const WF_GLOBAL wf_value *x,
                                          const WF_GLOBAL wf_value *zeros, place at, uint tap_down,
                                          uint tap_across) {
    uint down = at.down * layer->step_down + tap_down - layer->pad_top;
    uint across = at.across * layer->step_across + tap_across - layer->pad_left;
    size_t point = ((size_t)at.position * layer->height + down) * layer->width + across;
    return down < layer->height && across < layer->width ? x + point * layer->stride : zeros;
}

/* Each tap overwrites the padding of the one before, so that the product skips it. */
WF_FN void read_window(const wf_cpu_layer *layer, const WF_GLOBAL wf_value *x,
                       const WF_GLOBAL wf_value *zeros, place at, WF_GLOBAL float *row) {
    for (uint down = 0; down < layer->taps_down; down++) {
        for (uint across = 0; across < layer->taps_across; across++, row += layer->channels) {
            const WF_GLOBAL wf_value *source = source_of(layer, x, zeros, at, down, across);
            WF_NO_UNROLL
            for (size_t c = 0; c < layer->channels; c += VECTOR)
                wf_store_floats(row + c, wf_load_values(source + c));
        }
    }
}

WF_FN void transform_in(const wf_cpu_layer *layer, const WF_GLOBAL wf_value *x,
                        const WF_GLOBAL wf_value *zeros, place at, WF_GLOBAL float *row,
                        size_t slab) {
    const WF_GLOBAL wf_value *sources[6][6];
    WF_NO_UNROLL
    for (uint j = 0; j < 6; j++)
        for (uint i = 0; i < 6; i++)
            sources[j][i] = source_of(layer, x, zeros, at, i, j);
    for (size_t c = 0; c < layer->channels; c += VECTOR) {
        wf_vector columns[6][6], d[6], v[6];
        WF_NO_UNROLL
        for (uint j = 0; j < 6; j++) {
            WF_UNROLL
            for (uint i = 0; i < 6; i++)
                d[i] = wf_load_values(sources[j][i] + c);
            wf_transform_in(d, columns[j]);
        }
        WF_NO_UNROLL
        for (uint i = 0; i < 6; i++) {
            WF_UNROLL
            for (uint j = 0; j < 6; j++)
                d[j] = columns[j][i];
            wf_transform_in(d, v);
            WF_UNROLL
            for (uint j = 0; j < 6; j++)
                wf_store_floats(row + (6 * i + j) * slab + c, v[j]);
        }
    }
}

/* Leaves the tile's 16 points in the first 16 slabs. */
WF_FN void transform_out(WF_GLOBAL float *row, size_t slab, range channels) {
    for (size_t c = channels.first; c < channels.end; c += VECTOR) {
        wf_vector rows[6][4], m[6], y[4];
        WF_NO_UNROLL
        for (uint i = 0; i < 6; i++) {
            WF_UNROLL
            for (uint j = 0; j < 6; j++)
                m[j] = wf_load_floats(row + (6 * i + j) * slab + c);
            wf_transform_out(m, rows[i]);
        }
        WF_NO_UNROLL
        for (uint j = 0; j < 4; j++) {
            WF_UNROLL
            for (uint i = 0; i < 6; i++)
                m[i] = rows[i][j];
            wf_transform_out(m, y);
            WF_UNROLL
            for (uint i = 0; i < 4; i++)
                wf_store_floats(row + (4 * i + j) * slab + c, y[i]);
        }
    }
}

/* CPU_ROWS rows by two vectors, in registers. Rows past `rows` repeat the last one. It is out of
 * line so that nothing else competes for those registers. */
static __attribute__((noinline)) void
multiply_block(const WF_GLOBAL float *a, const WF_GLOBAL float *left, const WF_GLOBAL float *right,
               const WF_GLOBAL float *ahead, WF_GLOBAL float *result, uint rows, size_t pitch,
               size_t depth) {
    const WF_GLOBAL float *lines[CPU_ROWS];
    wf_vector acc[CPU_ROWS][2];
    WF_UNROLL
    for (uint i = 0; i < CPU_ROWS; i++) {
        lines[i] = a + (i < rows ? i : rows - 1) * pitch;
        acc[i][0] = acc[i][1] = 0.0f;
    }
    if (VECTOR < PACK_PANEL)
        right = left + VECTOR;
    WF_UNROLL_BY(2)
    for (size_t k = 0; k < depth; k++) {
        wf_vector b0 = wf_load_floats(left + k * PACK_PANEL);
        wf_vector b1 = wf_load_floats(right + k * PACK_PANEL);
        fetch_early(ahead + k * AHEAD);
        WF_UNROLL
        for (uint i = 0; i < CPU_ROWS; i++) {
            wf_vector value = lines[i][k];
            acc[i][0] = value * b0 + acc[i][0];
            acc[i][1] = value * b1 + acc[i][1];
        }
    }
    WF_UNROLL
    for (uint i = 0; i < CPU_ROWS; i++) {
        wf_store_floats(result + i * pitch, acc[i][0]);
        wf_store_floats(result + i * pitch + VECTOR, acc[i][1]);
    }
}

/* A panel of weights is read from memory once, and from the nearest cache for the other blocks. */
WF_FN void multiply(const wf_cpu_layer *layer, const WF_GLOBAL float *a,
                    const WF_GLOBAL float *weights, WF_GLOBAL float *result, uint rows,
                    range columns) {
    size_t pitch = layer->pitch, depth = layer->depth;
    for (uint c = columns.first; c < columns.end; c += 2 * VECTOR) {
        const WF_GLOBAL float *next = weights + (c / COLUMNS + 1) * COLUMNS * depth;
        for (uint row = 0; row < rows; row += CPU_ROWS)
            multiply_block(a + row * pitch, wf_column_weights(weights, layer->depth, c),
                           wf_column_weights(weights, layer->depth, c + VECTOR),
                           next + row / CPU_ROWS * AHEAD * depth, result + row * pitch + c,
                           rows - row, pitch, depth);
    }
}

WF_FN void finish(const wf_cpu_layer *layer, place at, WF_GLOBAL float *row, size_t slab,
                  range channels, EPILOGUE_PARAMETERS) {
    uint edge = layer->winograd ? 4 : 1;
    uint width = layer->winograd ? layer->width : layer->rows_across;
    if (layer->winograd)
        transform_out(row, slab, channels);
    WF_NO_UNROLL
    for (uint i = 0; i < edge * edge; i++) {
        uint across = at.across * edge + i % 4, point = (at.down * edge + i / 4) * width + across;
        if (across < width && point < layer->epilogue.points)
            wf_finish_row(row + i * slab, at.position, point, channels.first, channels.end,
                          layer->epilogue, EPILOGUE_ARGUMENTS);
    }
}

/* One of `parts` nearly equal shares of `count`, cut at multiples of `unit`. */
WF_FN range share_of(uint count, uint unit, uint part, uint parts) {
    wf_u64 units = WF_CEIL_DIV(count, unit);
    return (range){(uint)(units * part / parts) * unit,
                   min((uint)(units * (part + 1) / parts) * unit, count)};
}

WF_FN uint column_parts(uint rows, uint columns, uint workers) {
    uint parts = 1;
    for (uint more = 2; more <= min(workers, columns / COLUMNS); more++)
        if (rows < FEWEST_ROWS * (workers / parts) && workers % more == 0)
            parts = more;
    return parts;
}

WF_CPU_KERNEL void cpu_layer(const WF_GLOBAL wf_cpu_layer *description, const WF_GLOBAL wf_value *x,
                             const WF_GLOBAL wf_value *zeros, const WF_GLOBAL float *weights,
                             WF_GLOBAL float *scratch, EPILOGUE_PARAMETERS, uint workers,
                             uint chunk, uint batch) {
    const wf_cpu_layer layer = *description;
    uint all_rows = batch * layer.rows_per_position, products = layer.winograd ? 36 : 1;
    uint parts = column_parts(all_rows, layer.columns, workers);
    range rows = share_of(all_rows, CPU_ROWS, wf_group() / parts, workers / parts);
    range columns = share_of(layer.columns, COLUMNS, wf_group() % parts, parts);
    range channels = {columns.first, min(columns.end, layer.epilogue.stride)};
    size_t slab = CPU_SLAB_FLOATS(chunk, layer.pitch);
    scratch += wf_group() * (products + 1) * slab;

    uint turns = WF_CEIL_DIV(rows.end - rows.first, chunk);
    for (uint turn = 0; turn < turns; turn++) {
        range now = share_of(rows.end - rows.first, CPU_ROWS, turn, turns);
        uint first = rows.first + now.first, count = now.end - now.first;
        for (uint i = 0; i < count; i++) {
            WF_GLOBAL float *row = scratch + slab + (size_t)i * layer.pitch;
            if (layer.winograd)
                transform_in(&layer, x, zeros, place_of(&layer, first + i), row, slab);
            else
                read_window(&layer, x, zeros, place_of(&layer, first + i), row);
        }
        for (size_t i = 0; i < products; i++)
            multiply(&layer, scratch + (i + 1) * slab, weights + i * layer.depth * layer.columns,
                     scratch + i * slab, count, columns);
        for (uint i = 0; i < count; i++)
            finish(&layer, place_of(&layer, first + i), scratch + (size_t)i * layer.pitch, slab,
                   channels, EPILOGUE_ARGUMENTS);
    }
}

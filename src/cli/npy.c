#include "npy.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/half.h"
#include "report.h"
#include "tensor.h"

static bool shape_is(const uint64_t *shape, uint32_t rank, const wf_tensor_info *tensor) {
    if (rank != tensor->rank)
        return false;
    for (uint32_t axis = 0; axis < rank; axis++)
        if (shape[axis] != tensor->dims[axis])
            return false;
    return true;
}

/* Apart from axes of length 1: a model may declare one plane as [H][W], or a vector as [C][1][1].
 */
static bool shape_resembles(const uint64_t *shape, uint32_t rank, const wf_tensor_info *tensor) {
    for (uint32_t theirs = 0, ours = 0;; theirs++, ours++) {
        while (theirs < rank && shape[theirs] == 1)
            theirs++;
        while (ours < tensor->rank && tensor->dims[ours] == 1)
            ours++;
        if (theirs == rank || ours == tensor->rank || shape[theirs] != tensor->dims[ours])
            return theirs == rank && ours == tensor->rank;
    }
}

static bool count_positions(npy_reader *reader) {
    const npy_header *header = &reader->header;
    if (shape_is(header->shape, header->rank, reader->tensor)) {
        reader->positions = 1;
        return true;
    }
    if (header->rank > 0 && shape_resembles(header->shape + 1, header->rank - 1, reader->tensor)) {
        reader->positions = header->shape[0];
        return true;
    }
    char found[128] = "";
    size_t used = 0;
    for (uint32_t axis = 0; axis < header->rank && used < sizeof found; axis++)
        used += (size_t)snprintf(found + used, sizeof found - used, "%s%" PRIu64, axis ? ", " : "",
                                 header->shape[axis]);
    return fail("%s has shape (%s), but input '%s' needs %s", reader->path, found,
                reader->tensor->name, tensor_shape(reader->tensor, "N").text);
}

/* Finds a short file before any work is done. The end of a pipe shows only when it is read. */
static bool check_length(const npy_reader *reader) {
    struct stat file;
    if (fstat(fileno(reader->stream), &file) != 0 || !S_ISREG(file.st_mode)) {
        if (reader->header.fortran_order)
            return fail("%s is in Fortran order, so it must be a regular file", reader->path);
        return true;
    }
    uint64_t data_bytes = (uint64_t)file.st_size - reader->header.data_offset_bytes;
    uint64_t position_bytes = reader->tensor->elements * reader->header.item_bytes;
    uint64_t present = data_bytes / position_bytes;
    if (present < reader->positions)
        return fail("%s is truncated: it has data for %" PRIu64 " of its %" PRIu64 " positions",
                    reader->path, present, reader->positions);
    uint64_t spare = data_bytes - reader->positions * position_bytes;
    if (spare > 0)
        report("warning: %s has %" PRIu64 " bytes after its array, which are not read; was it "
               "saved to several times?",
               reader->path, spare);
    return true;
}

bool npy_open(npy_reader *reader, const char *path) {
    *reader = (npy_reader){.path = path, .stream = wf_fopen(path, "rb")};
    if (!reader->stream)
        return fail("cannot open %s: %s", path, strerror(errno));
    return npy_header_read(reader->stream, path, &reader->header);
}

bool npy_expect(npy_reader *reader, const wf_tensor_info *tensor) {
    reader->tensor = tensor;
    return count_positions(reader) && check_length(reader);
}

void npy_close(npy_reader *reader) {
    if (reader->stream)
        fclose(reader->stream);
    reader->stream = NULL;
}

wf_input_type npy_input_type(const npy_reader *reader) {
    const npy_header *header = &reader->header;
    if (header->kind == 'f' && header->item_bytes == 2)
        return WF_INPUT_FLOAT16;
    if (header->kind != 'i' && header->item_bytes == 1)
        return WF_INPUT_UINT8;
    return WF_INPUT_FLOAT32;
}

static double decode_item(const npy_header *header, const uint8_t *item) {
    uint32_t bytes = header->item_bytes;
    uint8_t first = item[header->big_endian ? 0 : bytes - 1];
    bool negative = header->kind == 'i' && first >= 0x80;
    uint64_t bits = negative ? UINT64_MAX : 0;
    for (uint32_t i = 0; i < bytes; i++)
        bits = bits << 8 | item[header->big_endian ? i : bytes - 1 - i];

    if (header->kind == 'b')
        return bits != 0;
    if (header->kind != 'f')
        return negative ? -(double)(~bits + 1) : (double)bits;
    if (bytes == 2)
        return wf_half_to_float((uint16_t)bits);
    if (bytes == 4) {
        uint32_t narrow = (uint32_t)bits;
        float single;
        memcpy(&single, &narrow, sizeof single);
        return single;
    }
    double wide;
    memcpy(&wide, &bits, sizeof wide);
    return wide;
}

/* Reads `count` items that are adjacent in the file. */
static bool read_items(npy_reader *reader, size_t count, float *out, size_t stride_elems) {
    const npy_header *header = &reader->header;
    if (header->kind == 'f' && header->item_bytes == sizeof *out && stride_elems == 1 &&
        header->big_endian == host_is_big_endian())
        return npy_read_bytes(reader->stream, reader->path, out, count * sizeof *out);

    enum {
        CHUNK_ITEMS = 4096
    };
    uint8_t chunk[CHUNK_ITEMS * sizeof(double)];
    for (size_t done = 0; done < count; done += CHUNK_ITEMS) {
        size_t items = count - done < CHUNK_ITEMS ? count - done : CHUNK_ITEMS;
        if (!npy_read_bytes(reader->stream, reader->path, chunk, items * header->item_bytes))
            return false;
        for (size_t i = 0; i < items; i++) {
            double value = decode_item(header, chunk + i * header->item_bytes);
            if (isfinite(value) && fabs(value) > FLT_MAX)
                return fail("%s has the value %g, which float32 cannot hold", reader->path, value);
            out[(done + i) * stride_elems] = (float)value;
        }
    }
    return true;
}

/* In Fortran order the batch axis varies fastest, so each element of the tensor has a run of its
 * own in the file. The runs follow each other by channel, then row, then column. */
static bool read_fortran_order(npy_reader *reader, uint32_t count, float *out) {
    const wf_tensor_info *tensor = reader->tensor;
    const size_t channels = tensor->dims[0], rows = tensor->dims[1], columns = tensor->dims[2];
    for (size_t run = 0; run < tensor->elements; run++) {
        size_t channel = run % channels, row = run / channels % rows;
        size_t column = run / channels / rows;
        uint64_t item = run * reader->positions + reader->positions_read;
        uint64_t offset_bytes = reader->header.data_offset_bytes + item * reader->header.item_bytes;
        if (fseeko(reader->stream, (off_t)offset_bytes, SEEK_SET) != 0)
            return fail("cannot read %s: %s", reader->path, strerror(errno));
        if (!read_items(reader, count, out + (channel * rows + row) * columns + column,
                        tensor->elements))
            return false;
    }
    return true;
}

bool npy_read(npy_reader *reader, uint32_t count, float *out) {
    bool ok = reader->header.fortran_order
                  ? read_fortran_order(reader, count, out)
                  : read_items(reader, count * reader->tensor->elements, out, 1);
    reader->positions_read += count;
    return ok;
}

bool npy_write_header(outfile *file, const wf_tensor_info *tensor, uint64_t positions) {
    /* The data must start at a multiple of 64 bytes. The longest shape fits in this many. */
    enum {
        HEADER_BYTES = 128,
        PREFIX_BYTES = 10,
        TEXT_BYTES = HEADER_BYTES - PREFIX_BYTES
    };
    char batch[24], dictionary[2 * HEADER_BYTES];
    snprintf(batch, sizeof batch, "%" PRIu64, positions);
    snprintf(dictionary, sizeof dictionary,
             "{'descr': '%cf4', 'fortran_order': False, 'shape': %s}",
             host_is_big_endian() ? '>' : '<', tensor_shape(tensor, batch).text);
    char header[HEADER_BYTES + 1] = NPY_SIGNATURE "\x01";
    header[PREFIX_BYTES - 2] = TEXT_BYTES;
    snprintf(header + PREFIX_BYTES, TEXT_BYTES + 1, "%-*.*s\n", TEXT_BYTES - 1, TEXT_BYTES - 1,
             dictionary);
    return outfile_write(file, header, HEADER_BYTES);
}

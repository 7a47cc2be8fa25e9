/* Files past the limits, or that claim to be large, are refused before they take much memory. */
#include "formats/source.h"
#include "host/check.h"
#include "host/go_sample.h"
#include "host/lc0_sample.h"

#include <sys/resource.h>
#include <unistd.h>
#include <winofuse/builder.h>

#define LITERAL(text) text, sizeof(text) - 1
#define MEMBER_BYTES (1 << 20)
#define BOMB_MEMBERS 1024
#define LITTLE_MEMORY_KIB (128 << 10)

static long peak_kib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss / WF_BY_SYSTEM(1, 1024, 1);
}

static void check_refusal(byte_string file, wf_status status, const char *words) {
    long before = peak_kib();
    wf_error err = refuse_file(as_text(file));
    require_error(&err, status, words);
    assert_in_range(peak_kib() - before, 0, LITTLE_MEMORY_KIB);
}

/* The head, then 1 GiB of the two bytes. */
static byte_string bomb(const char *head, size_t head_bytes, const char filling[2], int wrappers) {
    byte_string file = {0}, member = {0};
    char *block = allocate(MEMBER_BYTES, 1);
    for (size_t i = 0; i < MEMBER_BYTES; i++)
        block[i] = filling[i % 2];
    bytes_append_gzipped(&member, block, MEMBER_BYTES);
    bytes_append_gzipped(&file, head, head_bytes);
    uint8_t *members = allocate(BOMB_MEMBERS, member.size);
    for (size_t i = 0; i < BOMB_MEMBERS; i++)
        memcpy(members + i * member.size, member.data, member.size);
    bytes_append(&file, members, BOMB_MEMBERS * member.size);
    free(members);
    free(block);
    free(member.data);
    if (wrappers > 1)
        gzip_in_place(&file);
    return file;
}

static void gzip_bombs_of_each_format(void **state) {
    (void)state;
    static const struct {
        const char *head;
        size_t head_bytes;
        char filling[3];
    } kinds[] = {
        {LITERAL("\x0d\xc0\x01\0\0\x12\xff\xff\xff\xff\x03"), "\0\0"}, /* lc0: a long field */
        {LITERAL("\x08\x08\x3a\xff\xff\xff\xff\x03"), "\x0a\0"},       /* ONNX: empty nodes */
        {LITERAL("1\n"), "0 "},                                        /* Leela Zero: a long line */
        {LITERAL("net 8 22 19 trunk"), "  "},
        {LITERAL("net 8 22 19 trunk 1 1 1 1 1 1 conv 1 1 16384 16384 1 1 @BIN@"), "\0\0"}};
    for (size_t i = 0; i < WF_COUNT(kinds); i++)
        check_refusal(bomb(kinds[i].head, kinds[i].head_bytes, kinds[i].filling, 1 + (int)i % 2),
                      WF_UNSUPPORTED, "more than 32 times its size");
}

static void a_small_file_may_pack_as_well_as_it_likes(void **state) {
    (void)state;
    wf_text file = katago_file((katago_options){"o", .version = 8});
    wf_text_printf(&file, "%*s", (int)(WF_GZIP_ALLOWANCE_BYTES - file.length), "");
    byte_string packed = {0};
    bytes_append_gzipped(&packed, file.chars, file.length);
    assert_true(packed.size * 2 * WF_MAX_GZIP_RATIO < file.length);
    free(file.chars);
    wf_model_destroy(load_file(as_text(packed)));
}

static void a_huge_file_is_not_read(void **state) {
    (void)state;
    char path[] = "network-XXXXXX";
    int descriptor = mkstemp(path);
    require(descriptor >= 0, "cannot make a file");
    int grown = ftruncate(descriptor, (off_t)WF_MAX_FILE_BYTES + 1); /* it takes no space */
    close(descriptor);
    wf_model *model;
    wf_error err = {0};
    wf_model_load(path, &model, &err);
    remove(path);
    assert_int_equal(grown, 0);
    require_error(&err, WF_UNSUPPORTED, "larger than the limit of 4 GiB");
    wf_model_load_memory("", WF_MAX_FILE_BYTES + 1, &model, &err);
    require_error(&err, WF_UNSUPPORTED, "larger than the limit of 4 GiB");
}

/* Through the source alone, since a loader would keep what it reads. */
static void a_stream_stops_at_the_limit(void **state) {
    (void)state;
    FILE *endless = fopen("/dev/zero", "rb");
    require(endless, "cannot open /dev/zero");
    wf_source *source;
    wf_error err = {0};
    require_ok(wf_source_open_file(endless, &source, &err), &err);
    const uint8_t *data;
    for (size_t size; wf_source_peek(source, 1, &data, &size, &err) == WF_OK;)
        wf_source_skip(source, size);
    require_error(&err, WF_UNSUPPORTED, "limit of 4 GiB");
    assert_int_equal(wf_source_offset(source), WF_MAX_FILE_BYTES);
    wf_source_destroy(source);
    fclose(endless);
}

static void a_layer_takes_only_the_memory_that_its_data_fills(void **state) {
    (void)state;
    byte_string file = {0};
    bytes_append(&file, LITERAL("net 8 22 19 trunk 1 1 1 1 1 1 conv 1 1 16384 16384 1 1 @BIN@..."));
    check_refusal(file, WF_INVALID, "layer 'conv': the file is truncated");
}

static void too_many_layers(void **state) {
    (void)state;
    wf_text lines = {0};
    wf_text_printf(&lines, "1\n");
    for (int i = 0; i <= WF_MAX_NODES; i++)
        wf_text_append(&lines, LITERAL("0.5\n"));
    wf_error err = refuse_file(lines);
    require_error(&err, WF_UNSUPPORTED, "too many lines");
}

static wf_status attend(uint32_t heads, uint32_t width, uint32_t rows, uint32_t columns,
                        wf_error *err) {
    wf_builder *builder;
    wf_model *model = NULL;
    require_ok(wf_builder_create(&builder, err), err);
    wf_attention_params params = WF_ATTENTION_PARAMS_INIT;
    params.queries = params.keys = params.values =
        wf_builder_input(builder, "x", heads * width, rows, columns);
    params.heads = heads;
    wf_builder_output(builder, "y", wf_builder_attention(builder, &params));
    wf_status status = wf_builder_finish(builder, &model, err);
    wf_builder_destroy(builder);
    wf_model_destroy(model);
    return status;
}

static void attention_at_and_past_its_limits(void **state) {
    (void)state;
    wf_error err = {0};
    require_ok(attend(1, WF_MAX_HEAD_WIDTH, 64, 64, &err), &err);
    require_ok(attend(WF_MAX_HEADS, 1, 64, 64, &err), &err);
    attend(1, 32, 17, 241, &err);
    require_error(&err, WF_UNSUPPORTED, "4097 tokens; the limit is 4096");
    attend(WF_MAX_HEADS + 1, 1, 2, 2, &err);
    require_error(&err, WF_UNSUPPORTED, "4097 heads; the limit is 4096");
    attend(2, WF_MAX_HEAD_WIDTH + 1, 2, 2, &err);
    require_error(&err, WF_UNSUPPORTED, "a width of 257; the limit is 256");
}

static void a_transformer_on_too_large_a_board(void **state) {
    (void)state;
    wf_model *model = load_file(katago_file((katago_options){"af", .version = 17})), *larger;
    wf_error err = {0};
    wf_model_with_board(model, 65, 65, &larger, &err);
    require_error(&err, WF_UNSUPPORTED, "4225 tokens; the limit is 4096");
    wf_model_destroy(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_layer_takes_only_the_memory_that_its_data_fills),
        cmocka_unit_test(gzip_bombs_of_each_format),
        cmocka_unit_test(a_small_file_may_pack_as_well_as_it_likes),
        cmocka_unit_test(a_huge_file_is_not_read),
        cmocka_unit_test(a_stream_stops_at_the_limit),
        cmocka_unit_test(too_many_layers),
        cmocka_unit_test(attention_at_and_past_its_limits),
        cmocka_unit_test(a_transformer_on_too_large_a_board),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}

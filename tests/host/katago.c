/* KataGo files: what they load as, other boards, and each refusal. */
#include "graph/model.h"
#include "host/check.h"
#include "host/go_sample.h"
#include "host/lc0_sample.h"
#include "reference/reference.h"

#include <stdio.h>

#define EVERY_KIND "og(g(o)o)"
#define TRANSFORMER "af(xfo)n"
#define MOST_POINTS 361

enum {
    POLICY,
    VALUE,
    SCORE,
    OWNERSHIP
};

typedef struct result {
    float outputs[4][4 * (MOST_POINTS + 1)];
} result;

static wf_model *load(katago_options options) {
    return load_file(katago_file(options));
}

static wf_model *on_board(wf_model *model, uint32_t height, uint32_t width) {
    wf_model *resized;
    wf_error err;
    require_ok(wf_model_with_board(model, height, width, &resized, &err), &err);
    wf_model_destroy(model);
    return resized;
}

static result run(const wf_model *model, const float *planes) {
    const float vector[192] = {1, 0, -0.5f, 0, 0, 0.375f};
    result r = {0};
    wf_error err;
    require_ok(wf_reference_run(
                   &model->graph, WF_INPUT_FLOAT32, 1, (const void *[]){planes, vector, vector},
                   (float *[]){r.outputs[0], r.outputs[1], r.outputs[2], r.outputs[3]}, &err),
               &err);
    return r;
}

/* Destroys the model. */
static result evaluate(wf_model *model, uint32_t rows, uint32_t columns) {
    static float planes[22 * MOST_POINTS];
    katago_planes(model, rows, columns, planes);
    result r = run(model, planes);
    wf_model_destroy(model);
    return r;
}

static void check_port(const wf_tensor_info *info, const char *expected) {
    char text[100];
    require(info, "there is no %s", expected);
    snprintf(text, sizeof text, "%s %u: %u %u %u", info->name, info->rank, info->dims[0],
             info->dims[1], info->dims[2]);
    assert_string_equal(text, expected);
}

static void every_version_loads_in_both_flavours(void **state) {
    (void)state;
    static const uint32_t policies[] = {1, 1, 1, 1, 2, 2, 2, 2, 4, 2};
    for (uint32_t version = 8; version <= 17; version++) {
        wf_model *text = load((katago_options){EVERY_KIND, .version = version});
        check_same_model(load((katago_options){EVERY_KIND, .version = version, .binary = true}),
                         text, 0);
        assert_int_equal(wf_model_output(text, POLICY)->dims[0], policies[version - 8]);
        assert_int_equal(wf_model_output(text, SCORE)->elements, version == 8 ? 4 : 6);
        assert_int_equal(strstr(wf_model_get_info(text)->description, "Mish") != NULL,
                         version >= 11);
        wf_model_destroy(text);
    }
}

static void a_model_tells_its_multipliers_on_any_board(void **state) {
    (void)state;
    static const wf_katago_info expected[] = {{12, 0, 20, 20, 20, 20, 40, 0.25, 30},
                                              {13, 0, 11, 12.5, 13, 14, 15, 16, 17}};
    for (size_t i = 0; i < WF_COUNT(expected); i++) {
        wf_model *model = load((katago_options){"o", .version = expected[i].version}), *small;
        assert_int_equal(wf_model_with_board(model, 9, 9, &small, NULL), WF_OK);
        assert_memory_equal(&wf_model_get_info(small)->katago, &expected[i], sizeof *expected);
        wf_model_destroy(small);
        wf_model_destroy(model);
    }
}

static void a_model_tells_its_ports(void **state) {
    (void)state;
    wf_model *model = load((katago_options){"o(o)", .version = 17, .meta = true});
    const wf_model_info *info = wf_model_get_info(model);
    assert_string_equal(info->format, "katago");
    assert_string_equal(
        info->description,
        "sample-net, version 17; 6 channels, 2 blocks, nested, Mish, metadata encoder");
    assert_true(info->any_board);
    check_port(wf_model_input(model, 0), "planes 3: 22 19 19");
    check_port(wf_model_output(model, POLICY), "policy 2: 2 362 1");
    model = on_board(on_board(model, 9, 9), 10, 13);
    check_port(wf_model_input(model, 0), "planes 3: 22 10 13");
    check_port(wf_model_input(model, 1), "globals 1: 19 1 1");
    check_port(wf_model_input(model, 2), "meta 1: 192 1 1");
    check_port(wf_model_output(model, POLICY), "policy 2: 2 131 1");
    check_port(wf_model_output(model, VALUE), "value 1: 3 1 1");
    check_port(wf_model_output(model, SCORE), "score 1: 6 1 1");
    check_port(wf_model_output(model, OWNERSHIP), "ownership 3: 1 10 13");
    wf_model_destroy(model);
}

static void a_name_may_be_any_word(void **state) {
    (void)state;
    static const char *const names[] = {"1",       "1.5",           "my.net-v1.2", "b18+swa(2)",
                                        "run/s:9", "r\xc3\xa9seau", "\n\nlate"};
    for (size_t i = 0; i < WF_COUNT(names); i++) {
        wf_model *model =
            load((katago_options){"", .version = 8, .label = "name", .text = names[i]});
        assert_string_equal(wf_model_get_info(model)->format, "katago");
        wf_model_destroy(model);
    }
}

static void check_near(float got, float expected) {
    require(fabsf(got - expected) <= 1e-5f * fabsf(expected), "%g is not %g", got, expected);
}

/* Off the board, the expected value is exactly 0. */
static void check_corner(const float *got, const float *expected) {
    for (uint32_t p = 0; p < MOST_POINTS; p++)
        check_near(got[p], p / 19 < 5 && p % 19 < 7 ? expected[p / 19 * 7 + p % 19] : 0);
}

static void a_small_board_gives_the_same_in_any_buffer(void **state) {
    (void)state;
    static const katago_options nets[] = {
        {EVERY_KIND, .version = 8},
        {"g", "IDENTITY", .version = 14},
        {TRANSFORMER, .version = 17},
        {EVERY_KIND, "SILU", .version = 16, .tip = RMS_TIP},
        {EVERY_KIND, .version = 17, .meta = true, .tip = SPATIAL_TIP}};
    for (size_t i = 0; i < WF_COUNT(nets); i++) {
        result large = evaluate(load(nets[i]), 5, 7);
        result small = evaluate(on_board(load(nets[i]), 5, 7), 5, 7);
        assert_true(small.outputs[POLICY][35] != 0 && small.outputs[VALUE][0] != 0);
        check_corner(large.outputs[POLICY], small.outputs[POLICY]);
        check_corner(large.outputs[OWNERSHIP], small.outputs[OWNERSHIP]);
        check_near(large.outputs[POLICY][MOST_POINTS], small.outputs[POLICY][35]);
        for (size_t j = 0; j < 3; j++) {
            check_near(large.outputs[VALUE][j], small.outputs[VALUE][j]);
            check_near(large.outputs[SCORE][j], small.outputs[SCORE][j]);
        }
    }
}

static void a_small_board_gives_the_same_in_the_last_corner(void **state) {
    (void)state;
    enum {
        SHIFT = 14 * 19 + 12
    };
    wf_model *model = load((katago_options){TRANSFORMER, .version = 17, .tip = SPATIAL_TIP});
    static float planes[22 * MOST_POINTS + SHIFT];
    katago_planes(model, 5, 7, planes + SHIFT);
    result last = run(model, planes), first = evaluate(model, 5, 7);
    for (size_t p = 0; p + SHIFT < MOST_POINTS; p++)
        check_near(last.outputs[OWNERSHIP][p + SHIFT], first.outputs[OWNERSHIP][p]);
    check_near(last.outputs[VALUE][0], first.outputs[VALUE][0]);
}

static void shrinking_the_trunk_changes_no_result(void **state) {
    (void)state;
    static const char *const trunks[] = {EVERY_KIND, "(af)o", "ofo"};
    for (size_t i = 0; i < WF_COUNT(trunks); i++) {
        katago_options options = {trunks[i], .version = 15, .meta = true, .gain = -8};
        result plain = evaluate(load(options), 9, 9);
        for (options.gain = -2; options.gain <= 4; options.gain += 2) {
            result shrunk = evaluate(load(options), 9, 9);
            assert_memory_equal(&shrunk, &plain, sizeof plain);
        }
    }
}

static void fixed_rope_turns_with_rows_and_then_columns(void **state) {
    (void)state;
    wf_model *model = load((katago_options){"x", .version = 17});
    const wf_node *node = model->graph.nodes;
    while (node->op != WF_OP_ATTENTION)
        node++;
    assert_memory_equal(node->weights.data, ((float[]){0, 1, 1, 0, 0, 1, 1, 0}), 8 * sizeof(float));
    require_words(model->description, "1 block, transformer");
    wf_model_destroy(model);
}

typedef struct fault {
    const char *label, *text;
    wf_status status;
    const char *words;
} fault;

static void check_faults(const char *blocks, const fault *faults, size_t count) {
    for (size_t i = 0; i < count; i++) {
        wf_error err = refuse_file(
            katago_file((katago_options){blocks, .version = 17, .meta = true, .tip = RMS_TIP,
                                         .label = faults[i].label, .text = faults[i].text}));
        require_error(&err, faults[i].status, faults[i].words);
    }
}

static void faults_of_transformer_blocks(void **state) {
    (void)state;
    static const fault faults[] = {
        {"attention.heads", "0", WF_INVALID,
         "trunk: block 1 of 4: attention block 'attention': a size must be"},
        {"attention.heads", "3", WF_INVALID, "3 heads cannot share 2 heads of keys and values"},
        {"attention.heads", "2", WF_INVALID, "layer 'wq' makes 16 channels instead of 8"},
        {"attention.groups", "4", WF_INVALID, "layer 'wk' makes 8 channels instead of 16"},
        {"attention.key_width", "5", WF_INVALID, "RoPE needs heads of even width, not 5"},
        {"attention.value_width", "4", WF_INVALID, "layer 'wv' makes 6 channels instead of 8"},
        {"block_norm", "narrow 1 1e-6 1", WF_INVALID,
         "layer 'narrow' takes 1 channels, but gets 6"},
        {"block_norm.epsilon", "0", WF_INVALID, "layer 'block_norm': its epsilon must be positive"},
        {"block_norm.epsilon", "1.5", WF_INVALID, "at most 1"},
        {"wk.inputs", "5", WF_INVALID, "layer 'wk' takes 5 channels, but gets 6"},
        {"wo.outputs", "5", WF_INVALID, "layer 'wo' makes 5 channels instead of 6"},
        {"rope.shape", "rope 2 4 1", WF_INVALID, "frequencies are 2 x 4 x 1 instead of 2 x 2 x 2"},
        {"rope.frequency", "inf", WF_INVALID, "layer 'rope': expected a finite number"},
        {"rope.theta", "rope 0", WF_INVALID,
         "block 3 of 4: inner block 1 of 3: attention block 'attention': layer 'rope': its theta"},
        {"ffn.channels", "7", WF_INVALID,
         "block 2 of 4: feed-forward block 'ffn': it takes 7 channels"},
        {"ffn.gated", "0", WF_UNSUPPORTED, "feed-forward block 'ffn': it has no gate"},
        {"wg.outputs", "4", WF_INVALID, "layer 'wg' makes 4 channels instead of 5"},
        {"w2.inputs", "4", WF_INVALID, "layer 'w2' takes 4 channels, but gets 5"},
    };
    check_faults(TRANSFORMER, faults, WF_COUNT(faults));
}

static void each_fault_is_named_with_its_place(void **state) {
    (void)state;
    static const fault faults[] = {
        {"version", "7", WF_UNSUPPORTED, "version 7 is not supported"},
        {"version", "18", WF_UNSUPPORTED, "version 18 is not supported"},
        {"planes", "23", WF_INVALID, "header: it takes 23 input planes instead of 22"},
        {"globals", "16", WF_INVALID, "16 global inputs"},
        {"multiplier", "0", WF_INVALID, "multiplier 1 must be positive"},
        {"meta.version", "2", WF_UNSUPPORTED, "encoder's version is 2"},
        {"pass_alive", "2", WF_UNSUPPORTED, "pass-alive flag is 2"},
        {"header.reserved", "1", WF_UNSUPPORTED, "header: a reserved field is 1"},
        {"trunk.reserved", "5", WF_UNSUPPORTED, "trunk: a reserved field is 5"},
        {"policy.reserved", "1", WF_UNSUPPORTED, "policy head: a reserved field"},
        {"value.reserved", "1", WF_UNSUPPORTED, "value head: a reserved field"},
        {"trunk.tip", "2", WF_UNSUPPORTED, "last norm is 2"},
        {"trunk.blocks", "-1", WF_INVALID, "expected a whole number, not '-1'"},
        {"trunk.blocks", "4294967296", WF_INVALID, "expected a whole number"},
        {"trunk.blocks", "1024", WF_UNSUPPORTED, "block 4 of 1024: the block kind 'rms'"},
        {"trunk.blocks", "1025", WF_UNSUPPORTED, "trunk: it has 1025 blocks; the limit is 1024"},
        {"block.count", "4000000000", WF_UNSUPPORTED, "block 3 of 3: it has 4000000000 blocks"},
        {"trunk.channels", "7", WF_INVALID, "6 channels instead of 7"},
        {"meta.inputs", "190", WF_INVALID, "190 metadata inputs"},
        {"block.kind", "recurrent_block", WF_UNSUPPORTED,
         "trunk: block 1 of 3: the block kind 'recurrent_block' is not supported"},
        {"block.count", "0", WF_INVALID, "block 3 of 3: a nested block has no blocks"},
        {"block.count",
         "1 a 6 1 0 0 0 0 0 0 0 0 1 1 1 1 1 1 b ACTIVATION_RELU "
         "c 1 1 6 1 1 1 0 0 0 0 0 0 recurrent_block",
         WF_UNSUPPORTED, "block 3 of 3: inner block 1 of 1: the block kind 'recurrent_block'"},
        {"act.kind", "ACTIVATION_GELU", WF_UNSUPPORTED,
         "layer 'act': the activation 'ACTIVATION_GELU'"},
        {"cg.dilation", "2", WF_UNSUPPORTED, "block 2 of 3: layer 'cg': a dilation of 2"},
        {"stem.size", "4", WF_INVALID, "layer 'stem': a convolution's size must be odd, not 4"},
        {"stem.size", "65535 65535 22 6 1 1", WF_UNSUPPORTED, "more than 268435456 weights"},
        {"glob.inputs", "0", WF_INVALID, "layer 'glob': a size must be from 1"},
        {"glob.inputs", "65536 65536", WF_UNSUPPORTED, "more than 268435456 weights"},
        {"c2.weight", "nan", WF_INVALID, "layer 'c2': expected a finite number, not 'nan'"},
        {"own.weight", "1e39", WF_INVALID, "value head: layer 'own': expected a finite number"},
        {"norm1.epsilon", "0", WF_INVALID, "epsilon must be positive"},
        {"norm1.has_scale", "2", WF_UNSUPPORTED, "has_scale is 2"},
        {"norm1.variance", "-1", WF_INVALID, "variance of channel 0 is negative"},
        {"rms.epsilon", "2", WF_INVALID, "epsilon must be at most 1"},
        {"rms.spatial", "2", WF_UNSUPPORTED, "spatial flag is 2"},
        {"rms.group", "4", WF_UNSUPPORTED, "group size is 4"},
        {"policy.channels", "3", WF_UNSUPPORTED, "3 policy channels"},
        {"policy.channels", "4", WF_INVALID, "the policy has 2 channels instead of 4"},
        {"own", "wide 1 1 5 1 1 1 0 0 0 0 0", WF_INVALID, "'wide' takes 5 channels, but gets 4"},
        {"own", "two 1 1 4 2 1 1 0 0 0 0 0 0 0 0", WF_INVALID, "ownership has 2 channels"},
        {"bias", "short 1 0", WF_INVALID, "'short' takes 1 channels, but gets 4"},
    };
    check_faults(EVERY_KIND, faults, WF_COUNT(faults));
    wf_error err = refuse_file(katago_file((katago_options){"(((((((((o)))))))))", .version = 8}));
    require_error(&err, WF_UNSUPPORTED, "nested more than 8 deep");
}

static void binary_arrays_are_checked(void **state) {
    (void)state;
    katago_options options = {"o", .version = 8, .binary = true, .label = "c1.mark",
                              .text = "@BAD@"};
    wf_error err = refuse_file(katago_file(options));
    require_error(&err, WF_INVALID, "layer 'c1': an array does not start with @BIN@");
    options.text = "@BIN@\xff\xff\xff\x7f";
    err = refuse_file(katago_file(options));
    require_error(&err, WF_INVALID, "layer 'c1': the weights hold NaN");
}

static void a_cut_file_is_truncated(void **state) {
    (void)state;
    wf_text file =
        katago_file((katago_options){"(gaf)x", .version = 17, .binary = true, .meta = true});
    for (size_t size = 30; size < file.length - 1; size += size < 300 ? 1 : 7) {
        wf_text cut = {0};
        wf_text_append(&cut, file.chars, size);
        wf_error err = refuse_file(cut);
        require_error(&err, WF_INVALID, "truncated");
    }
    free(file.chars);
}

static void the_rest_is_ignored_but_for_its_checksum(void **state) {
    (void)state;
    wf_text file = katago_file((katago_options){"o", .version = 8});
    wf_text_printf(&file, "%200000s", "more");
    byte_string packed = {0};
    bytes_append_gzipped(&packed, file.chars, file.length);
    wf_model_destroy(load_file(file));
    packed.data[packed.size - 5] ^= 1;
    wf_error err = refuse_file(as_text(packed));
    require_error(&err, WF_INVALID, "gzip data is damaged");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_version_loads_in_both_flavours),
        cmocka_unit_test(a_model_tells_its_multipliers_on_any_board),
        cmocka_unit_test(a_model_tells_its_ports),
        cmocka_unit_test(a_name_may_be_any_word),
        cmocka_unit_test(a_small_board_gives_the_same_in_any_buffer),
        cmocka_unit_test(shrinking_the_trunk_changes_no_result),
        cmocka_unit_test(a_small_board_gives_the_same_in_the_last_corner),
        cmocka_unit_test(fixed_rope_turns_with_rows_and_then_columns),
        cmocka_unit_test(faults_of_transformer_blocks),
        cmocka_unit_test(each_fault_is_named_with_its_place),
        cmocka_unit_test(binary_arrays_are_checked),
        cmocka_unit_test(a_cut_file_is_truncated),
        cmocka_unit_test(the_rest_is_ignored_but_for_its_checksum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}

/* What the lc0 loader says about files that it cannot use. */
#include "host/check.h"
#include "host/lc0_sample.h"

static pb_tree *sample(uint32_t policy) {
    return sample_net((sample_options){
        .policy = policy, .encoders = 2, .se = true, .wdl = true, .moves_left = true});
}

static void check_refusal(pb_tree *net, wf_status status, const char *words) {
    wf_error err = sample_refusal(net);
    require_error(&err, status, words);
}

static void numbers_that_cannot_be_run(void **state) {
    (void)state;
    static const struct {
        const char *path;
        uint64_t value;
        wf_status status;
        const char *words;
    } cases[] = {
        {"3.2", 34, WF_UNSUPPORTED, "needs lc0 0.34.0"},
        {"3.1", 1, WF_UNSUPPORTED, "needs lc0 1.29.0"},
        {"4.1", 2, WF_UNSUPPORTED, "unknown weights encoding 2"},
        {"4.2.3", 0, WF_UNSUPPORTED, "unknown network structure 0"},
        {"4.2.3", 8, WF_UNSUPPORTED, "unknown network structure 8"},
        {"4.2.3", 5, WF_INVALID, "it has no ONNX model"},
        {"4.2.3", 6, WF_UNSUPPORTED, "transformer"},
        {"4.2.3", 7, WF_UNSUPPORTED, "transformer"},
        {"4.2.3", 134, WF_UNSUPPORTED, "transformer"},
        {"4.2.4", 0, WF_UNSUPPORTED, "unknown policy format 0"},
        {"4.2.4", 0x100000002, WF_UNSUPPORTED, "unknown policy format 4294967298"},
        {"4.2.5", 3, WF_UNSUPPORTED, "unknown value format 3"},
        {"4.2.6", 2, WF_UNSUPPORTED, "unknown moves-left format 2"},
        {"4.2.7", 2, WF_UNSUPPORTED, "unknown activation 2"},
        {"10.1.1.4", 0, WF_UNSUPPORTED, "input, convolution: unknown tensor encoding 0"},
        {"10.8.4", 5, WF_UNSUPPORTED, "value head, first dense layer: unknown tensor encoding 5"},
        {"4.2.5", 1, WF_INVALID, "value head, second dense layer: it has 3 outputs instead of 1"},
        {"10.24", 0, WF_INVALID, "cannot have 0 attention heads"},
        {"10.24", 4, WF_INVALID, "4 attention heads do not divide a width of 6"},
        {"1", 0x1c0, WF_INVALID, "not an lc0 network"},
        {"4", 1, WF_INVALID, "header: the file is damaged"},
        {"10", 1, WF_INVALID, "damaged"},
        {"10.2", 1, WF_INVALID, "damaged"},
        {"10.2#1.2", 1, WF_INVALID, "block 2, second convolution: the file is damaged"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        pb_tree *net = sample(ATTENTION_POLICY);
        pb_set_varint(net, cases[i].path, cases[i].value);
        check_refusal(net, cases[i].status, cases[i].words);
    }
}

static void parts_of_other_architectures(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"10.27", "residual blocks before a transformer's encoders"},
        {"10.21#1.1.9", "policy encoder 2: smolgen"},
        {"10.21.1.10", "policy encoder 1: relative positions"},
        {"10.21.1.12", "relative positions"}};
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        pb_tree *net = sample(ATTENTION_POLICY);
        pb_at(net, cases[i][0]);
        check_refusal(net, WF_UNSUPPORTED, cases[i][1]);
    }
    pb_tree *net = sample(ATTENTION_POLICY);
    pb_at(net, "11");
    check_refusal(net, WF_INVALID, "embedded ONNX model: this ONNX model has no graph");
}

static void missing_parts(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"1", "not an lc0 network"},
        {"10", "it has no weights"},
        {"10.1", "input, convolution: its weights are missing"},
        {"10.2#1.1", "block 2, first convolution: its weights are missing"},
        {"10.2.3.4", "block 1, second SE layer: its bias is missing"},
        {"10.2.2.5", "block 1, second convolution: its batch norm has 3 means, but its gamma"},
        {"10.4", "policy head, embedding: its weights are missing"},
        {"10.21#1.6", "policy encoder 2, second layer norm: its bias is missing"},
        {"10.22", "policy head, promotions: keys of width 6 need 24 weights, not 0"},
        {"10.12", "moves-left head, convolution: its weights are missing"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        pb_tree *net = sample(ATTENTION_POLICY);
        pb_remove(net, cases[i][0]);
        check_refusal(net, WF_INVALID, cases[i][1]);
    }
}

static void too_few_or_too_many_layers(void **state) {
    (void)state;
    pb_tree *net = sample(CONVOLUTION_POLICY);
    pb_remove(net, "10.2");
    pb_remove(net, "10.2");
    check_refusal(net, WF_UNSUPPORTED, "no residual blocks");
    check_refusal(sample_net((sample_options){.policy = ATTENTION_POLICY, .blocks = 1025}),
                  WF_UNSUPPORTED, "more than 1024 residual blocks");
    check_refusal(sample_net((sample_options){.policy = ATTENTION_POLICY, .encoders = 257}),
                  WF_UNSUPPORTED, "more than 256 encoders");
}

/* No tensor of the samples has 7 values, so each gives an error that must name its layer. */
static void a_tensor_of_the_wrong_length(void **state) {
    (void)state;
    static const struct {
        uint32_t policy;
        const char *path, *words;
    } cases[] = {
        {1, "10.1.1", "input, convolution: a 3x3 convolution from 112 to 3 channels needs 3024"},
        {1, "10.2#1.2.1", "block 2, second convolution: a 3x3 convolution"},
        {1, "10.2.1.2", "block 1, first convolution: its batch norm has 3 means, but its bias"},
        {1, "10.2.1.3", "block 1, first convolution: its batch norm has 7 means"},
        {1, "10.2.1.4", "its variance has length 7"},
        {1, "10.2.1.6", "its beta has length 7"},
        {1, "10.2.3.1", "block 1, first SE layer: a dense layer"},
        {1, "10.2.3.4", "block 1, second SE layer: a dense layer"},
        {1, "10.3.1", "policy head, convolution: a 1x1"},
        {1, "10.4", "policy head, dense layer: a dense layer"},
        {1, "10.6.1", "value head, convolution: "},
        {1, "10.7", "value head, first dense layer: "},
        {1, "10.15", "moves-left head, second dense layer: "},
        {2, "10.11.1", "policy head, first convolution: "},
        {2, "10.3.1", "policy head, second convolution: "},
        {3, "10.5", "policy head, embedding: "},
        {3, "10.17", "policy head, queries: "},
        {3, "10.19", "policy head, keys: "},
        {3, "10.22", "policy head, promotions: "},
        {3, "10.21.1.5", "policy encoder 1, values: "},
        {3, "10.21.1.7", "policy encoder 1, attention output: "},
        {3, "10.21#1.2", "policy encoder 2, first layer norm: "},
        {3, "10.21#1.4.3", "policy encoder 2, second dense layer: "},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        pb_tree *net = sample(cases[i].policy);
        sample_set_tensor(net, cases[i].path, NULL, 7);
        check_refusal(net, WF_INVALID, cases[i].words);
    }
    pb_tree *net = sample(CONVOLUTION_POLICY);
    pb_set_bytes(net, "10.1.2.3", "1234567", 7);
    check_refusal(net, WF_INVALID, "input, convolution: a tensor of 7 bytes");
}

/* Here weights and bias agree with each other, but not with the rest of the network. */
static void a_layer_of_the_wrong_width(void **state) {
    (void)state;
    static const struct {
        uint32_t policy;
        const char *weights, *bias, *mean;
        size_t outputs, row;
        const char *words;
    } cases[] = {
        {2, "10.2.1.1", "10.2.1.2", "10.2.1.3", 4, 27, "first convolution: it has 4 outputs"},
        {2, "10.2.3.3", "10.2.3.4", NULL, 3, 2, "second SE layer: it has 3 outputs instead of 6"},
        {2, "10.3.1", "10.3.2", "10.3.3", 72, 27, "72 outputs instead of at least 73"},
        {1, "10.4", "10.5", NULL, 1857, 64, "1857 outputs instead of 1858"},
        {3, "10.19", "10.20", NULL, 2, 4, "policy head, keys: queries of width 6"},
        {3, "10.21.1.5", "10.21.1.6", NULL, 2, 4, "encoder 1, values: it has 2 outputs"},
        {3, "10.15", "10.16", NULL, 2, 5, "moves-left head, second dense layer: it has 2 outputs"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        pb_tree *net = sample(cases[i].policy);
        sample_set_tensor(net, cases[i].weights, NULL, cases[i].outputs * cases[i].row);
        sample_set_tensor(net, cases[i].bias, NULL, cases[i].outputs);
        if (cases[i].mean)
            pb_remove(net, cases[i].mean);
        check_refusal(net, WF_INVALID, cases[i].words);
    }
}

static void values_that_are_not_finite(void **state) {
    (void)state;
    static const struct {
        const char *path;
        float value;
        const char *words;
    } cases[] = {
        {"10.10", NAN, "value head, second dense layer: the weights hold NaN"},
        {"10.2.1.3", NAN, "block 1, first convolution: its mean holds NaN"},
        {"10.2.1.4", INFINITY, "its variance holds NaN or infinity"},
        {"10.2.1.4", -1, "negative variance"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        pb_tree *net = sample(CONVOLUTION_POLICY);
        sample_set_tensor(net, cases[i].path, (float[]){1, 1, cases[i].value}, 3);
        check_refusal(net, WF_INVALID, cases[i].words);
    }
    pb_tree *net = sample(CONVOLUTION_POLICY);
    pb_set_float(net, "10.2#1.2.1.2", INFINITY);
    check_refusal(net, WF_INVALID, "block 2, second convolution: the weights hold NaN");
}

/* A flip inside a weight still loads. Any other must be refused, or harmless. */
static void flipping_any_byte_is_safe(void **state) {
    (void)state;
    byte_string file = sample_file((sample_options){
        .policy = ATTENTION_POLICY, .encoders = 1, .filters = 1, .blocks = 1, .se = true});
    size_t refused = 0;
    for (size_t i = 0; i < 2 * file.size; i++) {
        uint8_t flip = (uint8_t)(i % 2 ? 0x80 : 1 << i / 2 % 7);
        wf_model *model;
        wf_error err = {0};
        file.data[i / 2] ^= flip;
        wf_status status = wf_model_load_memory(file.data, file.size, &model, &err);
        file.data[i / 2] ^= flip;
        if (status == WF_OK) {
            assert_int_equal(wf_model_output(model, 0)->elements, 1858);
        } else {
            assert_in_range(status, WF_INVALID, WF_UNSUPPORTED);
            assert_true(!model && err.status == status && err.message[0]);
            refused++;
        }
        wf_model_destroy(model);
    }
    assert_in_range(refused, 100, file.size);
    free(file.data);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_that_cannot_be_run),
        cmocka_unit_test(parts_of_other_architectures),
        cmocka_unit_test(missing_parts),
        cmocka_unit_test(too_few_or_too_many_layers),
        cmocka_unit_test(a_tensor_of_the_wrong_length),
        cmocka_unit_test(a_layer_of_the_wrong_width),
        cmocka_unit_test(values_that_are_not_finite),
        cmocka_unit_test(flipping_any_byte_is_safe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}

/* Leela Zero files, and the number parser that they share with KataGo's. */
#include "formats/tokens.h"
#include "graph/model.h"
#include "host/check.h"
#include "host/go_sample.h"
#include "reference/reference.h"

static const leela_options small = {.board = 5, .channels = 3, .blocks = 2};

static void sizes_come_from_the_lines(void **state) {
    (void)state;
    wf_model *model = load_file(leela_file(small)), *other;
    const wf_model_info *info = wf_model_get_info(model);
    assert_string_equal(info->format, "leela-zero");
    assert_string_equal(info->description,
                        "3 filters, 2 blocks, 5x5; value for the player to move");
    assert_int_equal(wf_model_input(model, 0)->elements, 18 * 25);
    assert_int_equal(wf_model_output(model, 0)->elements, 26);
    assert_int_equal(wf_model_output(model, 1)->elements, 1);
    assert_false(info->any_board);
    wf_error err;
    assert_int_equal(wf_model_with_board(model, 19, 19, &other, &err), WF_INVALID);
    require_error(&err, WF_INVALID, "only a board of 5x5, not 19x19");
    wf_model_destroy(model);

    model = load_file(leela_file((leela_options){19, 1, 0, .line = 1, .text = "2"}));
    assert_string_equal(wf_model_get_info(model)->description,
                        "1 filter, 0 blocks, 19x19; value for Black");
    wf_model_destroy(model);
}

/* A line of `count` zeros, but for `value` at `place`. */
static void one_hot(wf_text *file, int count, int place, const char *value) {
    for (int i = 0; i < count; i++)
        wf_text_printf(file, "%s ", i == place ? value : "0");
    wf_text_printf(file, "\n");
}

/* On 2x2 with one channel and one block. A variance of 3.99999 halves, and one of .99999 keeps. */
static void the_arithmetic_follows_the_format(void **state) {
    (void)state;
    wf_text file = {0};
    wf_text_printf(&file, "1\n");
    one_hot(&file, 18 * 9, 5, "8"); /* the point to the right, in plane 0 */
    wf_text_printf(&file, "3\n1\n3.99999\n");
    one_hot(&file, 9, 4, "1");
    wf_text_printf(&file, "0\n2\n.99999\n");
    one_hot(&file, 9, 4, "-1");
    wf_text_printf(&file, "0\n0\n.99999\n");
    wf_text_printf(&file, "1 10\n0 0\n0 0\n.99999 .99999\n");
    one_hot(&file, 5 * 8, 8 + 4, "1"); /* move 1 takes the first point of the second plane */
    wf_text_printf(&file, "0 0 0 0 -7\n3\n0\n0\n.99999\n");
    one_hot(&file, 256 * 4, 4 + 1, "1");
    one_hot(&file, 256, 1, "1");
    one_hot(&file, 256, 1, "-2");
    wf_text_printf(&file, "0.5");
    wf_model *model = load_file(file);

    /* The first layer gives 5 1 1 1, and the block then 2 1 1 1. */
    float planes[18 * 4] = {0, 1}, policy[5], value;
    wf_error err;
    require_ok(wf_reference_run(&model->graph, WF_INPUT_FLOAT32, 1, (const void *[]){planes},
                                (float *[]){policy, &value}, &err),
               &err);
    assert_float_equal(policy[0], 0, 1e-5);
    assert_float_equal(policy[1], 20, 1e-4);
    assert_float_equal(policy[4], -7, 1e-5);
    assert_float_equal(value, -7.5, 1e-4);
    wf_model_destroy(model);
}

static void each_fault_is_named_with_its_line(void **state) {
    (void)state;
    static const struct {
        uint32_t line;
        wf_status status;
        const char *text, *words;
    } faults[] = {
        {1, WF_UNSUPPORTED, "3", "format version 3 is not supported"},
        {35, WF_INVALID, NULL, "but this has 34; is it truncated?"},
        {2, WF_INVALID, "1 2", "line 2 should hold 486 weights, not 2"},
        {7, WF_INVALID, "1 2", "line 7 should hold 3 biases, not 2"},
        {8, WF_INVALID, "1 2 3 4", "line 8 should hold 3 means, not 4"},
        {9, WF_INVALID, "1 -2 3", "line 9 holds a negative variance"},
        {9, WF_INVALID, "", "line 9: it is empty"},
        {11, WF_INVALID, "1 2,5 3", "line 11: expected a finite number, not '2,5'"},
        {11, WF_INVALID, "1 inf 3", "not 'inf'"},
        {27, WF_INVALID, "1 2 3 4 5 6", "line 27 holds 6 moves"},
        {35, WF_INVALID, "1 2", "line 35 should hold 1 biases, not 2"},
    };
    for (size_t i = 0; i < WF_COUNT(faults); i++) {
        leela_options options = small;
        options.line = faults[i].line;
        options.text = faults[i].text;
        wf_error err = refuse_file(leela_file(options));
        require_error(&err, faults[i].status, faults[i].words);
    }
    wf_text chess = {0};
    wf_text_printf(&chess, "2\n");
    one_hot(&chess, 112 * 9, 0, "1");
    one_hot(&chess, 1, 0, "1");
    wf_error err = refuse_file(chess);
    require_error(&err, WF_UNSUPPORTED, "old lc0 text network");
}

static wf_error parse(const char *text, size_t count, float *values) {
    wf_error err = {0};
    wf_tokens tokens = {.error = &err};
    require_ok(wf_source_open_memory(text, strlen(text), &tokens.source, &err), &err);
    for (size_t i = 0; i < count; i++)
        values[i] = wf_tokens_float(&tokens);
    wf_source_destroy(tokens.source);
    return err;
}

static void numbers_take_every_decimal_form(void **state) {
    (void)state;
    static const char *const good[] = {"0",
                                       "-0",
                                       ".5",
                                       "-.5",
                                       "+5.",
                                       "007",
                                       "-7.6e-05",
                                       "1E+3",
                                       "1e-20",
                                       "1e-44",
                                       "1e-999",
                                       "0e999",
                                       "3.4e38",
                                       "1e-99999999999999999999999",
                                       "0.000000000000000000000000000000123456789",
                                       "123456789012345678901234567890",
                                       "0.12345678901234567890123456789"};
    static const char *const bad[] = {"-",   ".",     "e5",   "1e",   "1e+",
                                      "+-1", "1.2.3", "0x10", "4e38", "nan"};
    float value;
    for (size_t i = 0; i < WF_COUNT(good); i++) {
        wf_error err = parse(good[i], 1, &value);
        require(!err.status && value == strtof(good[i], NULL), "%s gives %.9g", good[i], value);
    }
    for (size_t i = 0; i < WF_COUNT(bad); i++) {
        char line[16];
        snprintf(line, sizeof line, "%s\n", bad[i]);
        wf_error err = parse(line, 1, &value);
        require_error(&err, WF_INVALID, bad[i]);
    }
    char endless[2 * WF_TOKEN_BYTES] = "";
    memset(endless, '0', sizeof endless - 1);
    wf_error err = parse(endless, 1, &value);
    require_error(&err, WF_INVALID, "too long");
}

/* There are enough of them to cross the end of the source's buffer many times. */
static void printed_floats_come_back_exactly(void **state) {
    (void)state;
    const size_t count = 100000;
    float *values = allocate(2 * count, sizeof *values);
    wf_text text = {0};
    for (uint32_t i = 0; i < count; i++) {
        uint32_t bits = i * 2654435761u % 0x7f000000u | i << 31;
        memcpy(&values[i], &bits, sizeof bits);
        wf_text_printf(&text, "%.9g ", values[i]);
    }
    wf_error err = parse(text.chars, count, values + count);
    require_ok(err.status, &err);
    assert_memory_equal(values, values + count, count * sizeof *values);
    free(values);
    free(text.chars);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_come_from_the_lines),
        cmocka_unit_test(the_arithmetic_follows_the_format),
        cmocka_unit_test(each_fault_is_named_with_its_line),
        cmocka_unit_test(numbers_take_every_decimal_form),
        cmocka_unit_test(printed_floats_come_back_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}

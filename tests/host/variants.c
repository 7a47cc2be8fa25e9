/* Networks and positions as browsers, editors and people leave them. Each must give the clean
 * one's result, or name the cause. */
#include "base/files.h"
#include "host/check.h"
#include "host/go_sample.h"
#include "host/lc0_sample.h"

#include <winofuse/chess.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define WRAPPINGS 3 /* unzipped, gzipped, and gzipped twice */

static wf_text text_network(size_t index) {
    return index ? katago_file((katago_options){"o(g)", .version = 15})
                 : leela_file((leela_options){.board = 3, .channels = 2, .blocks = 1});
}

static wf_text wrapped(wf_text file, size_t wrappers) {
    byte_string bytes = as_bytes(file);
    for (; wrappers > 0; wrappers--)
        gzip_in_place(&bytes);
    return as_text(bytes);
}

/* Frees the file, which ends with a newline; `end` takes the place of that one. */
static wf_text retyped(wf_text file, const char *start, const char *newline, const char *end) {
    wf_text out = {0};
    wf_text_printf(&out, "%s", start);
    for (size_t i = 0; i + 1 < file.length; i++)
        if (file.chars[i] == '\n')
            wf_text_append(&out, newline, strlen(newline));
        else
            wf_text_append(&out, &file.chars[i], 1);
    wf_text_printf(&out, "%s", end);
    free(file.chars);
    return out;
}

static void text_networks_from_any_editor(void **state) {
    (void)state;
    static const char *const starts[] = {"", BYTE_ORDER_MARK};
    static const char *const newlines[] = {"\n", "\r\n", "\r", " \t\r\r\n"};
    static const char *const ends[] = {"", "\n", "\r\n\r\n", "\n\n \n\t"};
    for (size_t format = 0; format < 2; format++) {
        wf_model *expected = load_file(text_network(format));
        for (size_t i = 0; i < WF_COUNT(starts) * WF_COUNT(newlines) * WF_COUNT(ends); i++) {
            for (size_t wrappers = 0; wrappers < WRAPPINGS; wrappers++) {
                wf_text file =
                    retyped(text_network(format), starts[i % 2], newlines[i / 2 % 4], ends[i / 8]);
                check_same_model(load_file(wrapped(file, wrappers)), expected, 0);
            }
        }
        wf_model_destroy(expected);
    }
}

static void changes_that_cannot_be_undone_are_named(void **state) {
    (void)state;
    for (size_t format = 0; format < 2; format++) {
        wf_text commas = text_network(format), wide = {0};
        wf_text_append(&wide, "\xff\xfe", 2);
        for (size_t i = 0; i < commas.length; i++) {
            wf_text_append(&wide, (char[]){commas.chars[i], 0}, 2);
            commas.chars[i] = (char)(commas.chars[i] == '.' ? ',' : commas.chars[i]);
        }
        wf_error err = refuse_file(commas);
        require_error(&err, WF_INVALID, "expected a finite number, not '");
        err = refuse_file(wide);
        require_error(&err, WF_INVALID, "UTF-16");
    }
    wf_text binary = katago_file((katago_options){"o", .version = 8, .binary = true});
    wf_error err = refuse_file(retyped(binary, "", "\r\n", "\r\n"));
    require_error(&err, err.status, "line endings are CRLF");
}

static wf_text lc0_network(void) {
    return as_text(sample_file((sample_options){.policy = CONVOLUTION_POLICY, .filters = 1}));
}

static wf_text network(size_t index) {
    return index < 2    ? text_network(index)
           : index == 2 ? lc0_network()
                        : katago_file((katago_options){"g", .version = 8, .binary = true});
}

static void any_name_and_any_wrapping(void **state) {
    (void)state;
    static const char *const names[] = {"variant (1).pb.gz", "variant.bin.gz.txt", "variant.onnx",
                                        "variant r\xc3\xa9seau \xe5\x9b\xb2\xe7\xa2\x81 %s"};
    for (size_t format = 0; format < 4; format++) {
        wf_model *expected = load_file(network(format)), *model;
        for (size_t i = 0; i < WF_COUNT(names) * WRAPPINGS; i++) {
            const char *name = names[i / WRAPPINGS];
            wf_text content = wrapped(network(format), i % WRAPPINGS);
            FILE *file = wf_fopen(name, "wb");
            require(file && fwrite(content.chars, content.length, 1, file) && fclose(file) == 0,
                    "cannot write %s", name);
            free(content.chars);
            wf_error err;
            wf_status status = wf_model_load(name, &model, &err);
            wf_file_remove(name);
            require_ok(status, &err);
            check_same_model(model, expected, 0);
        }
        wf_model_destroy(expected);
    }
}

static void messages_are_one_line_of_valid_text(void **state) {
    (void)state;
    wf_model *model;
    wf_error err;
    wf_model_load("\xc3\xa9\033[2J\xc2\x9b\xe2\x80\xae\n\xff\xe5\x9b", &model, &err);
    require_error(&err, WF_IO, "\xc3\xa9 [2J      ???: cannot open it");
}

#define PIECES "r3k2r/8/8/8/4P3/8/8/R3K2R"

static void fens_as_people_paste_them(void **state) {
    (void)state;
    static const char *const same[] = {PIECES " b Kq e3",
                                       PIECES " b Kq e3 0",
                                       "  " PIECES " b Kq e3 0 1 ",
                                       PIECES "  b   Kq  e3  0  1",
                                       PIECES " b Kq e3 0 1\r\n",
                                       "\n" PIECES "\tb\tKq\te3\t0\t1",
                                       PIECES " b qK e3 0 0",
                                       PIECES " b Ha e3 0 1",
                                       BYTE_ORDER_MARK PIECES " b Kq e3 0 1",
                                       PIECES " b Kq e3 bm Ke7;"};
    static const char *const unclear[][2] = {
        {PIECES "\xc2\xa0"
                "b Kq e3 0 1",
         "character 26 is U+00A0"},
        {PIECES " b Kq \xe2\x80\x93 0 1", "character 32 is U+2013"},
        {"\"" PIECES " b Kq e3 0 1\"", "'\"' on rank 8"},
        {PIECES, "ends before the side to move"}};
    wf_chess_position expected, got;
    wf_error err;
    require_ok(wf_chess_encode(PIECES " b Kq e3 0 1", 1, &expected, &err), &err);
    for (size_t i = 0; i < WF_COUNT(same); i++) {
        require_ok(wf_chess_encode(same[i], 1, &got, &err), &err);
        assert_memory_equal(got.planes, expected.planes, sizeof got.planes);
        assert_int_equal(got.move_count, expected.move_count);
    }
    for (size_t i = 0; i < WF_COUNT(unclear); i++) {
        wf_chess_encode(unclear[i][0], 1, &got, &err);
        require_error(&err, WF_INVALID, unclear[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_networks_from_any_editor),
        cmocka_unit_test(changes_that_cannot_be_undone_are_named),
        cmocka_unit_test(any_name_and_any_wrapping),
        cmocka_unit_test(messages_are_one_line_of_valid_text),
        cmocka_unit_test(fens_as_people_paste_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}

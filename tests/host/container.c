/* Paths, gzip wrappers, cut files and files that are something else. */
#include "formats/source.h"
#include "host/check.h"
#include "host/lc0_sample.h"

#include <unistd.h>

#define LITERAL(text) text, sizeof(text) - 1

static byte_string small_file(uint32_t policy) {
    return sample_file((sample_options){.policy = policy, .filters = 1});
}

static wf_model *load(byte_string file) {
    wf_model *model;
    wf_error err;
    require_ok(wf_model_load_memory(file.data, file.size, &model, &err), &err);
    return model;
}

static void check_refusal(const void *data, size_t size, wf_status status, const char *words) {
    wf_model *model;
    wf_error err = {0};
    assert_int_equal(wf_model_load_memory(data, size, &model, &err), status);
    assert_null(model);
    require_error(&err, status, words);
}

static void gzip_once_or_twice(void **state) {
    (void)state;
    byte_string file = small_file(CLASSICAL_POLICY);
    wf_model *expected = load(file);
    for (int wrappers = 1; wrappers <= 2; wrappers++) {
        gzip_in_place(&file);
        assert_true(file.size > WF_SOURCE_PEEK_BYTES); /* so that every stage refills */
        check_same_model(load(file), expected, 0);
    }
    gzip_in_place(&file);
    check_refusal(file.data, file.size, WF_UNSUPPORTED, "gzipped more than 2 times");
    wf_model_destroy(expected);
    free(file.data);
}

static void gzip_members_are_joined(void **state) {
    (void)state;
    byte_string plain = small_file(CLASSICAL_POLICY), file = {0};
    const size_t cuts[] = {0, 0, 1, 3, 3, 70000, plain.size, plain.size};
    for (size_t i = 1; i < WF_COUNT(cuts); i++)
        bytes_append_gzipped(&file, plain.data + cuts[i - 1], cuts[i] - cuts[i - 1]);
    wf_model *expected = load(plain);
    check_same_model(load(file), expected, 0);
    bytes_append(&file, LITERAL("\0\0\0\0")); /* padding, as tapes and some servers add */
    check_same_model(load(file), expected, 0);
    wf_model_destroy(expected);
    free(plain.data);
    free(file.data);
}

static void a_file_cut_anywhere_is_truncated(void **state) {
    (void)state;
    byte_string file = small_file(ATTENTION_POLICY);
    for (int wrappers = 0; wrappers <= 2; wrappers++) {
        /* A file needs its whole magic number to be recognised. */
        for (size_t size = wrappers ? 2 : 5; size < file.size; size++) {
            wf_model *model;
            wf_error err = {0};
            wf_model_load_memory(file.data, size, &model, &err);
            require_error(&err, WF_INVALID, "truncated");
        }
        gzip_in_place(&file);
    }
    free(file.data);
}

static void a_length_beyond_the_file_is_truncation(void **state) {
    (void)state;
    check_refusal(LITERAL("\x0d\xc0\x01\0\0\x12\xff\xff\xff\xff\xff\xff\x7f..."), WF_INVALID,
                  "truncated");
    check_refusal(LITERAL("\x0d\xc0\x01\0\0\x12\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"),
                  WF_INVALID, "damaged");
}

static void damage_to_gzip_data_is_caught(void **state) {
    (void)state;
    byte_string file = small_file(ATTENTION_POLICY);
    wf_model *expected = load(file);
    gzip_in_place(&file);
    for (size_t i = 0; i < file.size; i++) {
        wf_model *model;
        file.data[i] ^= 0x10;
        /* Some bits, such as those of the time stamp, do not count. */
        if (wf_model_load_memory(file.data, file.size, &model, NULL) == WF_OK)
            check_same_model(model, expected, 0);
        file.data[i] ^= 0x10;
    }
    file.data[file.size - 8] ^= 1; /* the checksum */
    check_refusal(file.data, file.size, WF_INVALID, "gzip data is damaged");
    wf_model_destroy(expected);
    free(file.data);
}

static void foreign_files_are_named(void **state) {
    (void)state;
    static const struct {
        const char *data;
        size_t size;
        wf_status status;
        const char *words;
    } cases[] = {
        {LITERAL(""), WF_INVALID, "empty"},
        {LITERAL("\n\n<!DOCTYPE html>\n<html>"), WF_INVALID, "HTML page"},
        {LITERAL("\xef\xbb\xbf<html lang=en>"), WF_INVALID, "HTML page"},
        {LITERAL("version https://git-lfs.github.com/spec/v1\n"), WF_INVALID, "Git LFS pointer"},
        {LITERAL("PK\x03\x04\x14\0"), WF_INVALID, "zip archive"},
        {LITERAL("\x93NUMPY\x01\0"), WF_INVALID, ".npy"},
        {LITERAL("\x28\xb5\x2f\xfd\x04"), WF_INVALID, "zstd"},
        {LITERAL("BZh91AY&SY"), WF_INVALID, "bzip2"},
        {LITERAL("404: Not Found"), WF_INVALID, "text file"},
        {LITERAL("\0\0\0\0\0\0\0\0"), WF_INVALID, "not an lc0 network"},
        {LITERAL("\x0d\xc1\x01\0\0"), WF_INVALID, "not an lc0 network"},
    };
    for (size_t i = 0; i < WF_COUNT(cases); i++) {
        check_refusal(cases[i].data, cases[i].size, cases[i].status, cases[i].words);
        byte_string packed = {0};
        bytes_append_gzipped(&packed, cases[i].data, cases[i].size);
        check_refusal(packed.data, packed.size, cases[i].status, cases[i].words);
        free(packed.data);
    }
}

static void check_path_refusal(const char *path, wf_status status, const char *words) {
    wf_model *model;
    wf_error err = {0};
    assert_int_equal(wf_model_load(path, &model, &err), status);
    assert_null(model);
    require_error(&err, status, words);
}

static void files_are_read_by_content_and_named_in_errors(void **state) {
    (void)state;
    char path[] = "network-XXXXXX";
    int descriptor = mkstemp(path);
    require(descriptor >= 0, "cannot make a file");
    byte_string file = small_file(CLASSICAL_POLICY);
    wf_model *model, *expected = load(file);
    gzip_in_place(&file);

    check_path_refusal(path, WF_INVALID, "empty");
    assert_int_equal(write(descriptor, file.data, 1000), 1000);
    check_path_refusal(path, WF_INVALID, "truncated");
    check_path_refusal(path, WF_INVALID, path);
    assert_int_equal(write(descriptor, file.data + 1000, file.size - 1000), file.size - 1000);
    wf_error err;
    require_ok(wf_model_load(path, &model, &err), &err);
    check_same_model(model, expected, 0);

    close(descriptor);
    remove(path);
    check_path_refusal(path, WF_IO, "No such file");
    check_path_refusal(path, WF_IO, path);
    wf_model_destroy(expected);
    free(file.data);
}

static void wrong_arguments_are_refused(void **state) {
    (void)state;
    char long_path[1000];
    memset(long_path, '/', sizeof long_path);
    memcpy(long_path + sizeof long_path - sizeof "absent.pb", "absent.pb", sizeof "absent.pb");
    long_path[0] = '.';
    check_path_refusal(long_path, WF_IO, "absent.pb: cannot open it");
    check_path_refusal(".", WF_IO, "folder");
    check_path_refusal("", WF_INVALID, "path of the network is empty");
    check_path_refusal(NULL, WF_INVALID, "NULL");
    check_refusal(NULL, 1, WF_INVALID, "NULL");
    check_refusal(NULL, 0, WF_INVALID, "empty");
    assert_int_equal(wf_model_load(".", NULL, NULL), WF_INVALID);
    assert_int_equal(wf_model_load_memory("", 0, NULL, NULL), WF_INVALID);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gzip_once_or_twice),
        cmocka_unit_test(gzip_members_are_joined),
        cmocka_unit_test(a_file_cut_anywhere_is_truncated),
        cmocka_unit_test(a_length_beyond_the_file_is_truncation),
        cmocka_unit_test(damage_to_gzip_data_is_caught),
        cmocka_unit_test(foreign_files_are_named),
        cmocka_unit_test(files_are_read_by_content_and_named_in_errors),
        cmocka_unit_test(wrong_arguments_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}

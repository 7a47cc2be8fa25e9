/* Move tables, input planes and move probabilities, against those that lc0 gave. */
#include "chess/policy.h"
#include "graph/model.h"
#include "host/check.h"
#include "reference/reference.h"
#include "support/goldens.h"

#include <stdio.h>

#define LISTED_MOVES 5
#define PROBABILITY_TOLERANCE 2e-5

static npy_array read_shared(const char *relative, size_t count) {
    char path[GOLDEN_PATH_BYTES];
    npy_array array;
    golden_shared_path(path, "%s", relative);
    require(npy_read(path, &array) && array.count == count, "cannot read %zu values from %s", count,
            path);
    return array;
}

static FILE *open_golden(const char *folder, const char *name) {
    char path[GOLDEN_PATH_BYTES];
    golden_shared_path(path, "goldens/%s/%s", folder, name);
    FILE *file = fopen(path, "r");
    require(file, "cannot open %s", path);
    return file;
}

static void move_tables_match(void **state) {
    (void)state;
    npy_array list = read_shared("formats/lc0.moves.npy", (size_t)3 * WF_CHESS_POLICY_SIZE);
    npy_array conv = read_shared("formats/lc0.conv_policy_map.npy", (size_t)WF_POLICY_PLANES * 64);
    npy_array attention = read_shared("formats/lc0.attention_policy_map.npy", 4288);
    for (size_t i = 0; i < WF_CHESS_POLICY_SIZE; i++) {
        wf_policy_move m = wf_policy_moves()[i];
        assert_int_equal(list.data[3 * i], m.from);
        assert_int_equal(list.data[3 * i + 1], m.to);
        assert_int_equal(list.data[3 * i + 2], m.promotion);
        assert_int_equal(conv.data[64 * wf_policy_plane(m) + m.from], i);
        int promotion = 4096 + 24 * (m.from % 8) + 3 * (m.to % 8) + m.promotion - 1;
        assert_int_equal(attention.data[m.promotion ? promotion : 64 * m.from + m.to], i);
    }
    npy_free(&list);
    npy_free(&conv);
    npy_free(&attention);
}

static void check_planes(const char *fen, const wf_chess_position *position,
                         const float *expected) {
    for (size_t plane = 0; plane < WF_CHESS_PLANES; plane++) {
        wf_packed_plane packed = position->planes[plane];
        for (size_t square = 0; square < 64; square++)
            require(*expected++ == (packed.mask >> square & 1 ? packed.value : 0),
                    "plane %zu differs at square %zu of %s", plane, square, fen);
    }
}

static void planes_match(void **state) {
    golden_case golden;
    wf_error err;
    require_ok(golden_open(*state, &golden, &err), &err);
    FILE *fens = open_golden("inputs", "chess.fens.txt");
    for (size_t i = 0; i < golden.positions; i++) {
        char fen[256];
        wf_chess_position position;
        require(fgets(fen, sizeof fen, fens), "FEN %zu is missing", i);
        require_ok(wf_chess_encode(fen, golden.model->info.chess_input_format, &position, &err),
                   &err);
        check_planes(fen, &position, golden.inputs[0].data + i * WF_CHESS_PLANES * 64);
    }
    fclose(fens);
    golden_close(&golden);
}

static void move_probabilities(const wf_model *model, const wf_chess_position *position,
                               double *probabilities) {
    float logits[WF_CHESS_POLICY_SIZE];
    const void *inputs[] = {position->planes};
    float *outputs[WF_MAX_PORTS] = {logits};
    wf_error err;
    require_ok(wf_reference_run(&model->graph, WF_INPUT_PACKED, 1, inputs, outputs, &err), &err);
    double sum = 0;
    for (uint32_t i = 0; i < position->move_count; i++) {
        probabilities[i] = expf(logits[position->moves[i].policy_index]);
        sum += probabilities[i];
    }
    for (uint32_t i = 0; i < position->move_count; i++)
        probabilities[i] /= sum;
}

/* A line is "FEN | move probability ...", likeliest first. */
static void check_line(const wf_model *model, char *line) {
    const char *fen = strtok(line, "|");
    wf_chess_position position;
    wf_error err;
    require_ok(wf_chess_encode(fen, model->info.chess_input_format, &position, &err), &err);
    double probabilities[WF_CHESS_MAX_MOVES] = {0};
    move_probabilities(model, &position, probabilities);

    uint32_t listed = 0;
    for (const char *name; (name = strtok(NULL, " \n")); listed++) {
        const char *expected = strtok(NULL, " \n");
        uint32_t best = 0;
        for (uint32_t i = 0; i < position.move_count; i++)
            best = probabilities[i] > probabilities[best] ? i : best;
        require(expected && strcmp(position.moves[best].name, name) == 0 &&
                    fabs(probabilities[best] - strtod(expected, NULL)) < PROBABILITY_TOLERANCE,
                "%s: got %s %f for %s", fen, position.moves[best].name, probabilities[best], name);
        probabilities[best] = -1;
    }
    assert_int_equal(listed,
                     position.move_count < LISTED_MOVES ? position.move_count : LISTED_MOVES);
}

static void moves_match(void **state) {
    golden_case golden;
    wf_error err;
    require_ok(golden_open(*state, &golden, &err), &err);
    FILE *file = open_golden(*state, "moves.txt");
    size_t lines = 0;
    for (char line[512]; fgets(line, sizeof line, file); lines++)
        check_line(golden.model, line);
    assert_int_equal(lines, golden.positions);
    fclose(file);
    golden_close(&golden);
}

int main(void) {
    char path[GOLDEN_PATH_BYTES];
    if (!golden_shared_path(path, "goldens") || !golden_shared_path(path, "formats"))
        return EXIT_SKIPPED;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(move_tables_match),
        cmocka_unit_test_prestate(planes_match, "lc0-maia-1100"),
        cmocka_unit_test_prestate(planes_match, "lc0-canonical-input"),
        cmocka_unit_test_prestate(moves_match, "lc0-maia-1100"),
        cmocka_unit_test_prestate(moves_match, "lc0-maia-1900"),
        cmocka_unit_test_prestate(moves_match, "lc0-canonical-input"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}

/* The tuner's search, on a simulated device with a simulated clock. */
#include "runtime/tune/search.h"
#include "base/random.h"
#include "host/check.h"

#define COMPILE_S 1.0
#define POSITIONS 100 /* in a round */

/* A setting's factor on the time. Those that are not listed cannot be planned. */
typedef struct effect {
    const char *setting;
    double factor;          /* 0 for wrong results */
    const char *idle_under; /* a setting that takes its effect away */
} effect;

static struct simulation {
    const effect *effects;
    double clock, seconds; /* for a position with the defaults */
    double noise, drift;   /* at most, for a round; and for a second */
    uint64_t draws;
    bool compiles_freely;
    int live, most_live, rounds, stop_after;
} sim;

static wf_tune_result result;

struct wf_entrant {
    double factor;
};

static bool has(const char *text, const char *setting) {
    const char *at = setting ? strstr(text, setting) : NULL;
    return at && (at[strlen(setting)] == ' ' || !at[strlen(setting)]);
}

static uint64_t evaluate(const wf_settings *settings, double *factor) {
    char text[WF_SETTINGS_BYTES];
    wf_settings_format(settings, text);
    size_t known = 0;
    uint64_t identity = 1;
    *factor = 1;
    for (const effect *e = sim.effects; e->setting; e++) {
        bool set = has(text, e->setting), acts = set && !has(text, e->idle_under);
        known += set ? strlen(e->setting) + (known > 0) : 0;
        identity = 2 * identity + acts;
        *factor *= acts ? e->factor : 1;
    }
    return known == strlen(text) ? identity : 0;
}

static double now(void *user) {
    (void)user;
    return sim.clock;
}

static uint64_t identify(void *user, const wf_settings *settings) {
    (void)user;
    double factor;
    return evaluate(settings, &factor);
}

static wf_status enter(void *user, const wf_settings *settings, wf_entrant **out, wf_error *err) {
    (void)user;
    double factor;
    sim.clock += sim.compiles_freely ? 0 : COMPILE_S;
    if (!evaluate(settings, &factor) || factor == 0)
        return wf_fail(err, WF_DRIVER, "wrong");
    *out = allocate(1, sizeof **out);
    (*out)->factor = factor;
    sim.most_live = ++sim.live > sim.most_live ? sim.live : sim.most_live;
    return WF_OK;
}

static wf_status time_entrant(void *user, wf_entrant *entrant, bool glance, double *out,
                              wf_error *err) {
    (void)user;
    if (--sim.rounds == 0)
        return wf_fail(err, WF_DRIVER, "the device is lost");
    double uniform = (double)(wf_scramble(sim.draws++) >> 11) * 0x1p-53;
    *out = sim.seconds * entrant->factor * (1 + sim.noise * uniform) * (1 + sim.drift * sim.clock);
    sim.clock += *out * POSITIONS / (glance ? 8 : 1);
    return WF_OK;
}

static void retire(void *user, wf_entrant *entrant) {
    (void)user;
    sim.live--;
    free(entrant);
}

static int on_trial(void *user, const wf_tune_trial *trial) {
    (void)user;
    assert_true(trial->elapsed_seconds == sim.clock);
    assert_int_equal(trial->reason != NULL, trial->outcome == WF_TRIAL_REJECTED);
    return --sim.stop_after == 0;
}

static void simulate(const effect *effects, double noise, uint32_t seed) {
    sim = (struct simulation){effects, .seconds = 3e-4, .noise = noise,
                              .draws = (uint64_t)seed << 32};
}

static wf_status search(const char *from, double seconds) {
    static const wf_track track = {NULL, now, identify, enter, time_entrant, retire};
    const wf_tune_params params = {sizeof params, seconds, NULL, on_trial, NULL};
    wf_settings start;
    wf_error err;
    require_ok(wf_settings_parse(from, &start, &err), &err);
    result = (wf_tune_result)WF_TUNE_RESULT_INIT;
    wf_status status = wf_search(&track, &start, &params, 0, &result, &err);
    assert_int_equal(sim.live, 0);
    assert_true(sim.most_live <= 3);
    return status;
}

static const effect card[] = {{"algorithm=direct", 4},
                              {"algorithm=winograd", 1.7},
                              {"tower_shape=split", 5, "algorithm=direct"},
                              {"tower_shape=64x4", 1.3, "algorithm=direct"},
                              {"tower_shape=64x8", 0.85, "algorithm=direct"},
                              {"tower_shape=128x8", 0, "algorithm=direct"},
                              {"fusion=off", 1.2},
                              {"clblast_mwg=128", 0.9},
                              {0}};

#define BEST "tower_shape=64x8 clblast_mwg=128"

static void gains_are_found_and_wrong_results_are_not_kept(void **state) {
    (void)state;
    for (uint32_t seed = 0; seed < 100; seed++) {
        simulate(card, 0.08, seed);
        assert_int_equal(search("", 60), WF_OK);
        assert_string_equal(result.settings, BEST);
        assert_true(result.finished && result.rejected > 0);
        double gain = result.best_positions_per_s / result.untuned_positions_per_s;
        assert_true(fabs(gain * 0.85 * 0.9 - 1) < 0.07);
    }
}

/* Under `direct` the bad shape has no effect, and with it the way back would look slower. */
static void a_planted_bad_start_is_left_behind(void **state) {
    (void)state;
    simulate(card, 0.05, 1);
    assert_int_equal(search("algorithm=direct tower_shape=split fusion=off", 60), WF_OK);
    assert_string_equal(result.settings, BEST);
    assert_true(result.start_positions_per_s < result.untuned_positions_per_s / 4);

    simulate(card, 0.05, 1);
    assert_int_equal(search("tower_shape=128x8", 60), WF_OK);
    assert_string_equal(result.settings, BEST);
}

static void noise_and_drift_win_nothing(void **state) {
    (void)state;
    static const effect equals[] = {{"algorithm=direct", 1},  {"algorithm=winograd", 1},
                                    {"tower_shape=split", 1}, {"tower_shape=64x4", 1},
                                    {"tower_shape=128x4", 1}, {"fusion=off", 1},
                                    {"gemm=native", 1},       {0}};
    uint32_t changed = 0;
    for (uint32_t seed = 0; seed < 200; seed++) {
        simulate(equals, 0.3, seed);
        sim.drift = seed % 2 ? 0.05 : -0.01;
        assert_int_equal(search("", 60), WF_OK);
        changed += *result.settings != '\0';
    }
    assert_in_range(changed, 0, 2);

    simulate((const effect[]){{"fusion=off", 0.99}, {0}}, 0, 0);
    assert_int_equal(search("", 60), WF_OK);
    assert_string_equal(result.settings, "");
}

static void the_budget_is_kept(void **state) {
    (void)state;
    for (int seconds = 4; seconds < 12; seconds++) {
        simulate(card, 0.05, 0);
        assert_int_equal(search("", seconds), WF_OK);
        assert_false(result.finished);
        assert_true(sim.clock > seconds - 3 * COMPILE_S && sim.clock < seconds + COMPILE_S / 2);
    }
}

static void a_start_that_is_not_mended_in_time_is_not_kept(void **state) {
    (void)state;
    simulate(card, 0.05, 0);
    assert_int_equal(search("algorithm=direct", 1), WF_OK);
    assert_string_equal(result.settings, "");
    simulate(card, 0.05, 0);
    assert_int_equal(search(BEST, 1), WF_OK);
    assert_string_equal(result.settings, BEST);
}

static void a_great_gain_is_kept_even_if_it_compiled_past_the_budget(void **state) {
    (void)state;
    simulate((const effect[]){{"fusion=off", 0.5}, {0}}, 0.05, 0);
    assert_int_equal(search("", 1.5 * COMPILE_S), WF_OK);
    assert_string_equal(result.settings, "fusion=off");
}

static void a_hopeless_entrant_costs_one_glance(void **state) {
    (void)state;
    simulate((const effect[]){{"algorithm=direct", 40}, {0}}, 0, 0);
    sim.seconds = 1.0 / POSITIONS;
    assert_int_equal(search("", 60), WF_OK);
    assert_true(result.finished && sim.clock < 2 * COMPILE_S + 1 + 40.0 / 8 + 0.1);
}

static void the_caller_or_the_device_may_end_it_at_any_time(void **state) {
    (void)state;
    simulate(card, 0, 0);
    sim.stop_after = 3;
    assert_int_equal(search("", 60), WF_OK);
    assert_true(!result.finished && result.trials == 2);
    for (int rounds = 1; rounds < 60; rounds++) {
        simulate(card, 0, 0);
        sim.rounds = rounds;
        assert_int_equal(search("fusion=off", 60), WF_DRIVER);
    }
}

static wf_status race(void) {
    static const wf_track track = {NULL, now, identify, enter, time_entrant, retire};
    static const char *const candidates[] = {"algorithm=winograd", "gemm=cublas",
                                             "algorithm=direct", "fusion=off", NULL};
    const wf_tune_params params = {sizeof params, 2, NULL, NULL, NULL};
    wf_error err;
    result = (wf_tune_result)WF_TUNE_RESULT_INIT;
    sim.compiles_freely = true;
    wf_status status = wf_race(&track, candidates, &params, 0, &result, &err);
    assert_int_equal(sim.live, 0);
    return status;
}

static const effect rivals[] = {
    {"algorithm=winograd", 0.8}, {"algorithm=direct", 20}, {"fusion=off", 0.9}, {0}};

static void a_race_adds_up_its_winners(void **state) {
    (void)state;
    for (uint32_t seed = 0; seed < 100; seed++) {
        simulate(rivals, 0.08, seed);
        sim.seconds = 0.01 / POSITIONS;
        assert_int_equal(race(), WF_OK);
        assert_string_equal(result.settings, "algorithm=winograd fusion=off");
        assert_int_equal(result.trials, 3);
    }
}

static void a_noisy_race_keeps_the_defaults(void **state) {
    (void)state;
    static const effect equals[] = {{"algorithm=winograd", 1}, {0}};
    uint32_t changed = 0;
    for (uint32_t seed = 0; seed < 200; seed++) {
        simulate(equals, 1, seed);
        sim.seconds = 0.01 / POSITIONS;
        assert_int_equal(race(), WF_OK);
        changed += *result.settings != '\0';
    }
    assert_in_range(changed, 0, 10);
}

static void a_race_ends_in_time_on_slow_devices(void **state) {
    (void)state;
    for (int round_ms = 5; round_ms < 2000; round_ms += 5) {
        simulate(rivals, 0.05, 0);
        sim.seconds = 1e-3 * round_ms / POSITIONS;
        assert_int_equal(race(), WF_OK);
        require(sim.clock < 3, "rounds of %d ms took %g s", round_ms, sim.clock);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gains_are_found_and_wrong_results_are_not_kept),
        cmocka_unit_test(a_planted_bad_start_is_left_behind),
        cmocka_unit_test(noise_and_drift_win_nothing),
        cmocka_unit_test(the_budget_is_kept),
        cmocka_unit_test(a_race_adds_up_its_winners),
        cmocka_unit_test(a_noisy_race_keeps_the_defaults),
        cmocka_unit_test(a_race_ends_in_time_on_slow_devices),
        cmocka_unit_test(a_start_that_is_not_mended_in_time_is_not_kept),
        cmocka_unit_test(a_great_gain_is_kept_even_if_it_compiled_past_the_budget),
        cmocka_unit_test(a_hopeless_entrant_costs_one_glance),
        cmocka_unit_test(the_caller_or_the_device_may_end_it_at_any_time)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

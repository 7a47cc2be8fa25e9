#include "runtime/tune/search.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Two entrants take turns, since a device's speed drifts. By luck, one of two equals wins 8 rounds
 * of 9 once in 50 duels; it also needs the margin, and must win again at the end. */
#define ROUNDS 9
#define LOSSES_ALLOWED 1
#define MARGIN 1.02
#define ROUT 1.5 /* so large a ratio settles it after ROUT_ROUNDS rounds in a row */
#define ROUT_ROUNDS 3
#define SLOW_ROUND_S 0.5 /* then a glance first weeds out an entrant that is far slower */
#define SLOW_RACE_ROUND_S 0.05
#define HOPELESS 4.0

typedef struct contender {
    wf_settings settings;
    uint64_t identity;
    wf_entrant *entrant;
    double seconds; /* for each position */
} contender;

typedef struct search {
    const wf_track *track;
    const wf_tune_params *params;
    wf_tune_result *result;
    double began, round_s, trials_s;
    bool stopped;
    bool is_race;            /* it has no last duel, and nothing may pass the budget */
    contender untuned, best; /* at first they may share an entrant */
    WF_LIST(uint64_t) tried;
} search;

static double elapsed(const search *s) {
    return s->track->now(s->track->user) - s->began;
}

/* The last duel must fit too. */
static bool has_time(const search *s, double seconds) {
    double last_duel =
        s->is_race || s->best.entrant == s->untuned.entrant ? 0 : 2 * ROUNDS * s->round_s;
    return elapsed(s) + seconds + fmin(last_duel, s->params->seconds / 4) < s->params->seconds;
}

static bool is_slow(const search *s) {
    return s->round_s > (s->is_race ? SLOW_RACE_ROUND_S : SLOW_ROUND_S);
}

static wf_status time_round(search *s, const contender *c, double *out, wf_error *err) {
    double before = elapsed(s);
    WF_TRY(s->track->time(s->track->user, c->entrant, false, out, err));
    if (c->entrant == s->best.entrant)
        s->round_s = elapsed(s) - before;
    return WF_OK;
}

/* On timeout, reject the candidate unless it was at least 1.5x faster in every round, or this is
 * the final comparison. That one is played to its end while there is time, as its figures are the
 * result. */
static wf_status duel(search *s, contender *holder, contender *challenger, bool *won,
                      wf_error *err) {
    double times[2][ROUNDS], ratios[ROUNDS];
    const contender *sides[] = {holder, challenger};
    bool is_last = challenger == &s->best, rout = true;
    uint32_t rounds = 0, losses = 0;
    for (bool more = true; more;) {
        double before = elapsed(s);
        for (uint32_t turn = 0; turn < 2; turn++) {
            uint32_t side = (turn + rounds) % 2;
            WF_TRY(time_round(s, sides[side], &times[side][rounds], err));
        }
        double ratio = ratios[rounds] = times[0][rounds] / times[1][rounds];
        rounds++;
        losses += ratio <= 1;
        rout &= ratio >= ROUT;
        bool settled = losses > LOSSES_ALLOWED || (rout && rounds >= ROUT_ROUNDS);
        bool in_time = has_time(s, 2 * s->round_s);
        more = rounds < ROUNDS && (is_last ? !settled || in_time : !settled && (in_time || rout));
        more &= !s->is_race || has_time(s, elapsed(s) - before);
    }
    holder->seconds = wf_median(times[0], rounds);
    challenger->seconds = wf_median(times[1], rounds);
    *won = (rout && rounds >= ROUT_ROUNDS) ||
           (rounds == ROUNDS && losses <= LOSSES_ALLOWED && wf_median(ratios, rounds) >= MARGIN);
    return WF_OK;
}

static wf_status compete(search *s, contender *c, bool *won, wf_error *err) {
    if (is_slow(s)) {
        WF_TRY(s->track->time(s->track->user, c->entrant, true, &c->seconds, err));
        if (c->seconds > HOPELESS * s->best.seconds)
            return WF_OK;
    }
    return duel(s, &s->best, c, won, err);
}

static void announce(search *s, const contender *c, uint32_t outcome, const char *reason) {
    char text[WF_SETTINGS_BYTES];
    wf_settings_format(&c->settings, text);
    wf_tune_trial trial = {text, reason, outcome, reason ? 0 : 1 / c->seconds, elapsed(s)};
    if (s->params->trial && s->params->trial(s->params->trial_user, &trial))
        s->stopped = true;
}

static void retire(const search *s, const contender *c) {
    if (c->entrant && c->entrant != s->untuned.entrant)
        s->track->retire(s->track->user, c->entrant);
}

static wf_status run_trial(search *s, contender c, bool *won, wf_error *err) {
    double before = elapsed(s);
    wf_error refusal;
    s->result->trials++;
    if (s->track->enter(s->track->user, &c.settings, &c.entrant, &refusal) != WF_OK) {
        s->result->rejected++;
        announce(s, &c, WF_TRIAL_REJECTED, refusal.message);
    } else {
        wf_status status = compete(s, &c, won, err);
        retire(s, *won ? &s->best : &c);
        if (*won)
            s->best = c;
        WF_TRY(status);
        announce(s, &c, *won ? WF_TRIAL_FASTER : WF_TRIAL_NOT_FASTER, NULL);
    }
    s->trials_s += elapsed(s) - before;
    return WF_OK;
}

static bool was_tried(const search *s, uint64_t identity) {
    for (uint32_t i = 0; i < s->tried.count; i++)
        if (s->tried.at[i] == identity)
            return true;
    return false;
}

static wf_status note_tried(search *s, uint64_t identity, wf_error *err) {
    return wf_list_append(&s->tried, identity)
               ? WF_OK
               : wf_fail(err, WF_NO_MEMORY, "out of memory to tune");
}

static wf_status try_value(search *s, uint32_t knob, uint32_t value, bool *changed, wf_error *err) {
    contender c = {.settings = s->best.settings};
    if (c.settings.at[knob] == value)
        return WF_OK;
    c.settings.at[knob] = (uint8_t)value;
    c.identity = s->track->identify(s->track->user, &c.settings);
    /* A setting that has lost its effect is dropped, or it could spoil a later trial. */
    if (c.identity == s->best.identity && value == 0) {
        s->best.settings = c.settings;
        *changed = true;
    }
    if (!c.identity || was_tried(s, c.identity))
        return WF_OK;
    s->stopped = !has_time(s, s->trials_s / wf_max(s->result->trials, 1));
    if (s->stopped)
        return WF_OK;
    bool won = false;
    WF_TRY(note_tried(s, c.identity, err));
    WF_TRY(run_trial(s, c, &won, err));
    *changed |= won;
    return WF_OK;
}

static wf_status descend(search *s, wf_error *err) {
    for (bool changed = true; changed && !s->stopped;) {
        changed = false;
        for (uint32_t knob = 0; wf_knob_values(knob); knob++)
            for (uint32_t value = 0; value < wf_knob_values(knob) && !s->stopped; value++)
                WF_TRY(try_value(s, knob, value, &changed, err));
    }
    return WF_OK;
}

/* The first round only brings the device up to speed, unless rounds are slow. */
static wf_status measure_start(search *s, const contender *c, wf_error *err) {
    s->best = *c;
    WF_TRY(time_round(s, c, &s->best.seconds, err));
    if (!is_slow(s))
        WF_TRY(time_round(s, c, &s->best.seconds, err));
    announce(s, &s->best, WF_TRIAL_START, NULL);
    return WF_OK;
}

/* Settings to start from that do not work are one more rejected trial. */
static wf_status begin(search *s, const wf_settings *start, wf_error *err) {
    const wf_track *track = s->track;
    WF_TRY(track->enter(track->user, &s->untuned.settings, &s->untuned.entrant, err));
    s->untuned.identity = track->identify(track->user, &s->untuned.settings);
    WF_TRY(measure_start(s, &s->untuned, err));
    s->untuned = s->best;
    contender c = {*start, track->identify(track->user, start), NULL, 0};
    wf_error refusal;
    if (c.identity != s->untuned.identity) {
        if (track->enter(track->user, start, &c.entrant, &refusal) == WF_OK)
            WF_TRY(measure_start(s, &c, err));
        else
            announce(s, &c, WF_TRIAL_REJECTED, refusal.message);
    }
    s->result->start_positions_per_s = 1 / s->best.seconds;
    return note_tried(s, s->best.identity, err);
}

static wf_status conclude(search *s, wf_error *err) {
    bool won = false;
    if (s->best.entrant != s->untuned.entrant)
        WF_TRY(duel(s, &s->untuned, &s->best, &won, err));
    else
        s->untuned.seconds = s->best.seconds;
    wf_settings_format(won ? &s->best.settings : &s->untuned.settings, s->result->settings);
    s->result->untuned_positions_per_s = 1 / s->untuned.seconds;
    s->result->best_positions_per_s = 1 / s->best.seconds;
    s->result->finished = !s->stopped;
    return WF_OK;
}

static wf_status end(search *s, wf_status status) {
    retire(s, &s->best);
    if (s->untuned.entrant)
        s->track->retire(s->track->user, s->untuned.entrant);
    free(s->tried.at);
    return status;
}

wf_status wf_search(const wf_track *track, const wf_settings *start, const wf_tune_params *params,
                    double began, wf_tune_result *out, wf_error *err) {
    search s = {.track = track, .params = params, .result = out, .began = began};
    wf_status status = begin(&s, start, err);
    if (status == WF_OK)
        status = descend(&s, err);
    if (status == WF_OK)
        status = conclude(&s, err);
    return end(&s, status);
}

/* One pair of rounds must fit, with an entrant that is just short of hopeless. */
static wf_status try_candidate(search *s, const char *candidate, wf_error *err) {
    char best[WF_SETTINGS_BYTES], text[2 * WF_SETTINGS_BYTES];
    contender c = {0};
    bool won = false;
    wf_settings_format(&s->best.settings, best);
    snprintf(text, sizeof text, "%s %s", best, candidate);
    WF_TRY(wf_settings_parse(text, &c.settings, err));
    s->stopped |= !has_time(s, (1 + HOPELESS) * s->round_s);
    c.identity = s->stopped ? 0 : s->track->identify(s->track->user, &c.settings);
    if (!c.identity || was_tried(s, c.identity))
        return WF_OK;
    WF_TRY(note_tried(s, c.identity, err));
    return run_trial(s, c, &won, err);
}

wf_status wf_race(const wf_track *track, const char *const *candidates,
                  const wf_tune_params *params, double began, wf_tune_result *out, wf_error *err) {
    search s = {.track = track, .params = params, .result = out, .began = began, .is_race = true};
    wf_status status = begin(&s, &(wf_settings){0}, err);
    for (; status == WF_OK && *candidates; candidates++)
        status = try_candidate(&s, *candidates, err);
    wf_settings_format(&s.best.settings, out->settings);
    out->finished = !s.stopped;
    return end(&s, status);
}

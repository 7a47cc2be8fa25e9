/* winofuse uci. A move takes one evaluation, so commands are handled in turn, with no thread. */
#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/random.h"
#include "base/utf8.h"
#include "chess_verdict.h"
#include "commands.h"
#include "report.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_MOVE "(none)"
#define SUREST_VALUE 0.9999 /* keeps the score finite */

enum {
    LINE_BYTES = 256 * 1024, /* twice what the longest history needs */
    LARGEST_SEED = INT32_MAX
};

typedef struct engine {
    const options *opts;
    session session;
    double temperature;
    uint64_t random;
    bool chess960, show_wdl;
    bool ended;
    char held_move[sizeof NO_MOVE]; /* until "stop", after "go infinite"; else empty */
    char line[LINE_BYTES + 1];
    bool line_is_cut;
    char game[LINE_BYTES + 1]; /* what followed "position" */
    bool game_is_cut;
} engine;

/* Sends one line at once, whatever characters the arguments hold. */
WF_PRINTF(1, 2) static void say(const char *format, ...) {
    char line[1024];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(line, sizeof line, format, args);
    va_end(args);
    wf_make_plain(line);
    puts(line);
    fflush(stdout);
}

/* Leaves one space between words, and none around them. False at the end of the input. */
static bool read_line(engine *e) {
    size_t length = 0;
    bool gap = false;
    int c;
    e->line_is_cut = false;
    while ((c = getchar()) != EOF && c != '\n' && c != '\r') {
        if (c <= ' ') {
            gap = length > 0;
        } else if (length + gap < LINE_BYTES) {
            if (gap)
                e->line[length++] = ' ';
            e->line[length++] = (char)c;
            gap = false;
        } else {
            e->line_is_cut = true;
        }
    }
    e->line[length] = '\0';
    return c != EOF || length > 0;
}

static const char *next_word(const char *text) {
    text += strcspn(text, " ");
    return text + (*text == ' ');
}

/* If `text` begins with those words, in any case, returns what follows them; else NULL. */
static const char *after(const char *text, const char *words) {
    for (; *words; words++, text++)
        if (tolower((unsigned char)*text) != tolower((unsigned char)*words))
            return NULL;
    return *text == ' ' || !*text ? next_word(text) : NULL;
}

static const char *find(const char *text, const char *word) {
    while (*text && !after(text, word))
        text = next_word(text);
    return after(text, word);
}

static bool introduce(engine *e, const char *rest) {
    (void)rest;
    say("id name winofuse %s %s", wf_version(), wf_file_name(e->session.name));
    say("id author The winofuse authors");
    say("option name Temperature type string default %g", e->opts->temperature);
    say("option name Seed type spin default 0 min 0 max %d", LARGEST_SEED);
    say("option name UCI_Chess960 type check default false");
    say("option name UCI_ShowWDL type check default false");
    say("uciok");
    return true;
}

static void seed(engine *e, uint64_t number) {
    e->random = wf_scramble(number ? number : (uint64_t)(wf_seconds() * 1e9));
}

/* These two return what the value should have been, or NULL. */
static const char *set_flag(const char *value, bool *flag) {
    if (!after(value, "true") && !after(value, "false"))
        return "true or false";
    *flag = after(value, "true");
    return NULL;
}

static const char *set_named(engine *e, const char *text) {
    const char *value;
    double number;
    if ((value = after(text, "name UCI_Chess960 value")))
        return set_flag(value, &e->chess960);
    if ((value = after(text, "name UCI_ShowWDL value")))
        return set_flag(value, &e->show_wdl);
    if ((value = after(text, "name Temperature value"))) {
        if (!read_non_negative(value, &number))
            return "a number such as 0.8, and not below 0";
        e->temperature = number;
        return NULL;
    }
    if ((value = after(text, "name Seed value"))) {
        if (!read_non_negative(value, &number) || number > LARGEST_SEED || number != floor(number))
            return "a whole number from 0 to 2147483647";
        seed(e, (uint64_t)number);
        return NULL;
    }
    return "name Temperature, Seed, UCI_Chess960 or UCI_ShowWDL, and a value";
}

static bool set_option(engine *e, const char *rest) {
    const char *expected = set_named(e, rest);
    if (expected)
        say("info string ignored 'setoption %.80s': expected %s", rest, expected);
    return true;
}

/* GUIs give an engine little time to answer "uci", but wait for "readyok". */
static bool compile_once(engine *e) {
    return e->session.net || chess_compile(&e->session, e->opts);
}

static bool get_ready(engine *e, const char *rest) {
    (void)rest;
    if (!compile_once(e))
        return false;
    say("readyok");
    return true;
}

static bool set_position(engine *e, const char *rest) {
    memcpy(e->game, rest, strlen(rest) + 1);
    e->game_is_cut = e->line_is_cut;
    return true;
}

static bool start_game(engine *e, const char *rest) {
    (void)rest;
    return set_position(e, "startpos");
}

static bool encode_game(const engine *e, wf_chess_position *out) {
    if (e->game_is_cut) {
        say("info string the position is longer than %d bytes, which is the limit", LINE_BYTES);
        return false;
    }
    wf_error err;
    uint32_t format = e->session.info->chess_input_format;
    if ((e->chess960 ? wf_chess_encode_960 : wf_chess_encode)(e->game, format, out, &err) == WF_OK)
        return true;
    say("info string %s", err.message);
    return false;
}

/* A list with no legal move in it restricts nothing. */
static void keep_listed_moves(wf_chess_position *position, const char *list) {
    uint32_t kept = 0;
    for (uint32_t i = 0; list && i < position->move_count; i++)
        if (find(list, position->moves[i].name))
            position->moves[kept++] = position->moves[i];
    if (kept)
        position->move_count = kept;
}

static const char *choose_move(engine *e, const chess_verdict *v) {
    double left = e->temperature > 0 ? (double)(wf_next_bits(&e->random) >> 11) * 0x1p-53 : 0;
    for (uint32_t i = 0; i < v->move_count; i++)
        if ((left -= v->moves[i].probability) < 0)
            return v->moves[i].name;
    return v->moves[0].name; /* rounding left the sum below 1 */
}

static void report_value(const engine *e, const chess_verdict *v, const char *move) {
    double value = fmax(-SUREST_VALUE, fmin(v->value, SUREST_VALUE));
    char wdl[64] = "";
    if (e->show_wdl && v->has_wdl) {
        long win = lround(1000 * v->wdl[WIN]),
             not_lost = lround(1000 * (v->wdl[WIN] + v->wdl[DRAW]));
        snprintf(wdl, sizeof wdl, " wdl %ld %ld %ld", win, not_lost - win, 1000 - not_lost);
    }
    say("info depth 1 nodes 1 score cp %ld%s pv %s", lround(400 * log10((1 + value) / (1 - value))),
        wdl, move);
}

static bool send_move(engine *e, const char *rest) {
    (void)rest;
    if (*e->held_move)
        say("bestmove %s", e->held_move);
    *e->held_move = '\0';
    return true;
}

static bool go(engine *e, const char *rest) {
    send_move(e, rest); /* every "go" gets its answer, even if "stop" never came */
    wf_chess_position position;
    const char *move = NO_MOVE;
    if (encode_game(e, &position)) {
        chess_verdict v;
        keep_listed_moves(&position, find(rest, "searchmoves"));
        if (!compile_once(e) ||
            !chess_judge(&e->session, &position, e->temperature > 0 ? e->temperature : 1, &v))
            return false;
        if (v.game_over) {
            say("info depth 0 score %s 0", position.in_check ? "mate" : "cp");
        } else {
            move = choose_move(e, &v);
            report_value(e, &v, move);
        }
    }
    snprintf(e->held_move, sizeof e->held_move, "%s", move);
    return find(rest, "infinite") || find(rest, "ponder") || send_move(e, rest);
}

static bool quit(engine *e, const char *rest) {
    (void)rest;
    e->ended = true;
    return true;
}

/* As UCI asks, unknown words before a command are passed over. False if the engine cannot go on. */
static bool obey(engine *e, const char *line) {
    static const struct {
        const char *word;
        bool (*run)(engine *e, const char *rest); /* NULL if there is nothing to do */
    } commands[] = {{"uci", introduce},
                    {"setoption", set_option},
                    {"isready", get_ready},
                    {"ucinewgame", start_game},
                    {"position", set_position},
                    {"go", go},
                    {"stop", send_move},
                    {"ponderhit", send_move},
                    {"quit", quit},
                    {"debug", NULL},
                    {"register", NULL}};
    if (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        line += strlen(BYTE_ORDER_MARK);
    for (const char *word = line; *word; word = next_word(word))
        for (size_t i = 0; i < COUNT(commands); i++)
            if (after(word, commands[i].word))
                return !commands[i].run || commands[i].run(e, next_word(word));
    if (*line)
        say("info string ignored '%.80s': it is not a UCI command", line);
    return true;
}

bool command_uci(const options *opts) {
    engine *e = allocate(1, sizeof *e);
    if (!e)
        return false;
    e->opts = opts;
    e->temperature = opts->temperature;
    seed(e, 0);
    bool ok = start_game(e, "") && chess_load(&e->session, opts, false);
    while (ok && !e->ended && read_line(e))
        ok = obey(e, e->line);
    session_close(&e->session);
    free(e);
    return ok;
}

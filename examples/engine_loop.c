/* The core of a multi-threaded engine: each search thread evaluates one position at a time, and a
 * batcher turns that into batches for one device or several.
 *
 *     engine_loop NET [DEVICES [THREADS [PLAYOUTS]]]
 *
 * NET is an lc0 or Maia file, or a random network such as 64x6-se8. DEVICES is "auto", "all" or a
 * list such as "opencl:0,cuda:0". A real engine would walk its tree to a new leaf for each playout.
 * Here the leaves are a few fixed positions, and the tree is their visits and summed values. */
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <winofuse/batcher.h>
#include <winofuse/chess.h>

enum {
    LEAVES = 3,
    MAX_THREADS = 1024,
    MAX_OUTPUTS = 8
};

static const char *const fens[LEAVES] = {
    "rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq - 0 1",
    "r1bqk2r/pppp1ppp/2n2n2/2b1p3/2B1P3/2P2N2/PP1P1PPP/RNBQK2R w KQkq - 1 5",
    "8/8/4k3/8/2Q5/8/4K3/8 b - - 0 60"};

typedef struct search {
    wf_batcher *batcher;
    uint32_t input_format, value_output;
    atomic_int playouts_left;
    pthread_mutex_t lock; /* guards what follows, and is not held during an evaluation */
    int visits[LEAVES];
    double value_sums[LEAVES];
    wf_error failure;
} search;

static wf_status play_out(search *s, int leaf, wf_error *err) {
    wf_chess_position position;
    wf_status status = wf_chess_encode(fens[leaf], s->input_format, &position, err);
    if (status != WF_OK)
        return status;

    float value[3] = {0}; /* win, draw and loss; or one number, and two zeros */
    const void *inputs[] = {position.planes};
    float *outputs[MAX_OUTPUTS] = {NULL}; /* those that stay NULL are left out */
    outputs[s->value_output] = value;
    status = wf_batcher_run(s->batcher, inputs, outputs, err); /* sleeps until it is done */
    if (status != WF_OK)
        return status;

    pthread_mutex_lock(&s->lock);
    s->visits[leaf]++;
    s->value_sums[leaf] += value[0] - value[2];
    pthread_mutex_unlock(&s->lock);
    return WF_OK;
}

static void *search_thread(void *argument) {
    search *s = argument;
    for (int playout; (playout = s->playouts_left--) > 0;) {
        wf_error err;
        if (play_out(s, playout % LEAVES, &err) != WF_OK) {
            pthread_mutex_lock(&s->lock);
            s->failure = err;
            pthread_mutex_unlock(&s->lock);
            break;
        }
    }
    wf_batcher_flush(s->batcher); /* the others need not wait for this thread */
    return NULL;
}

static void run_threads(search *s, int count) {
    pthread_t threads[MAX_THREADS];
    int started = 0;
    while (started + 1 < count && pthread_create(&threads[started], NULL, search_thread, s) == 0)
        started++;
    search_thread(s);
    while (started > 0)
        pthread_join(threads[--started], NULL);
}

static void print_results(search *s) {
    for (int leaf = 0; leaf < LEAVES; leaf++)
        printf("%d visits, value %+.3f: %s\n", s->visits[leaf],
               s->value_sums[leaf] / fmax(s->visits[leaf], 1), fens[leaf]);
    wf_batcher_stats stats = WF_BATCHER_STATS_INIT;
    if (wf_batcher_get_stats(s->batcher, &stats, NULL) == WF_OK)
        printf("%.0f positions in batches of %.1f on average\n", (double)stats.positions,
               (double)stats.positions / (double)stats.batches);
}

static wf_status load(const char *name, wf_model **model, search *s, wf_error *err) {
    wf_status status = strchr(name, '.') || strchr(name, '/') ? wf_model_load(name, model, err)
                                                              : wf_model_random(name, model, err);
    for (uint32_t i = 0; status == WF_OK && wf_model_output(*model, i); i++)
        if (strcmp(wf_model_output(*model, i)->name, "value") == 0)
            s->value_output = i;
    if (status == WF_OK)
        s->input_format = wf_model_get_info(*model)->chess_input_format;
    return status;
}

int main(int argc, char **argv) {
    long threads = argc > 3 ? strtol(argv[3], NULL, 10) : 64;
    long playouts = argc > 4 ? strtol(argv[4], NULL, 10) : 3000;
    if (argc < 2 || argc > 5 || threads < 1 || threads > MAX_THREADS || playouts < 1 ||
        playouts > 1000000000) {
        fputs("usage: engine_loop NET [DEVICES [THREADS [PLAYOUTS]]]\n", stderr);
        return 2;
    }
    wf_net_params params = WF_NET_PARAMS_INIT;
    params.max_batch = (uint32_t)(threads + 1) / 2; /* one half searches while the other waits */
    params.slots = 3;
    params.input_type = WF_INPUT_PACKED;
    params.wait = WF_WAIT_SLEEP; /* the search has a use for every core */

    search s = {.playouts_left = (int)playouts, .lock = PTHREAD_MUTEX_INITIALIZER};
    wf_model *model = NULL;
    wf_pool *pool = NULL;
    wf_error *err = &s.failure;
    if (load(argv[1], &model, &s, err) == WF_OK &&
        wf_pool_create(argc > 2 ? argv[2] : "auto", model, &params, &pool, err) == WF_OK &&
        wf_batcher_create_on_pool(pool, NULL, &s.batcher, err) == WF_OK)
        run_threads(&s, (int)threads);

    if (err->status == WF_OK)
        print_results(&s);
    else
        fprintf(stderr, "engine_loop: %s\n", err->message);

    wf_batcher_destroy(s.batcher);
    wf_pool_destroy(pool);
    wf_model_destroy(model);
    return err->status == WF_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}

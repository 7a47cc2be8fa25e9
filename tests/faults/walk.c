#include "faults/walk.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define PATIENCE_S 60
#define SAMPLE_STRIDE 5
#define MAX_VALUES 16384
#define MAX_PRINTED 8

typedef struct result {
    size_t count;
    uint64_t hash;
    float values[MAX_VALUES];
} result;

_Thread_local wf_error err;

static const char *const kind_names[] = {"host", "driver"};
static const char *const effect_names[] = {"nothing", "lacks memory", "breaks", "fails for good"};

static char trial_name[256];
static bool any_error, fell_back;
static result results[MAX_RESULTS];
static struct { unsigned long trials[FAULT_KINDS], errors; } totals;

/* ---- Inside a trial ---- */

void arm(void) {
    current.armed = true;
}

/* A device or a transfer mode that fails while it is listed is left out. */
static bool fits_fault(wf_status status) {
    const char *const absences[] = {"there is no ", " has only ", "must be available"};
    for (size_t i = 0; i < WF_COUNT(absences); i++)
        if (strstr(err.message, absences[i]))
            return true;
    return status == WF_NO_MEMORY || (status == WF_DRIVER && current.kind == FAULT_DRIVER);
}

bool check_step(wf_status status, const char *call) {
    machine_lock();
    if (status != WF_OK && (err.status != status || !*err.message))
        complain("%s gave %d, and the error %d '%s'", call, status, err.status, err.message);
    else if (status != WF_OK && !any_error && (!current.struck || !fits_fault(status)))
        complain("%s gave %d: %s", call, status, err.message);
    any_error |= status != WF_OK;
    machine_unlock();
    return status == WF_OK;
}

void note_fallback(void) {
    fell_back = true;
}

void note_result(uint32_t place, const float *values, size_t count) {
    result *known = &results[place];
    count = count < MAX_VALUES ? count : MAX_VALUES;
    if (!current.effect)
        memcpy(known->values, values, (known->count = count) * sizeof *values);
    double squares = 0, errors = 0;
    for (size_t i = 0; i < count; i++) {
        squares += (double)known->values[i] * known->values[i];
        errors += (double)(values[i] - known->values[i]) * (values[i] - known->values[i]);
    }
    if (count != known->count || !(sqrt(errors) <= 2e-4 * sqrt(squares)))
        complain("result %u is wrong, and no error said so", place);
}

void note_hash(uint32_t place, uint64_t hash) {
    if (!current.effect)
        results[place].hash = hash;
    if (hash != results[place].hash)
        complain("result %u is wrong, and no error said so", place);
}

/* ---- Around it ---- */

static void say_last_words(int signal_number) {
    const char *what = signal_number == SIGALRM ? ": it hangs\n" : ": it crashes\n";
    if (write(STDERR_FILENO, trial_name, strlen(trial_name)) >= 0 &&
        write(STDERR_FILENO, what, strlen(what)) >= 0)
        raise(signal_number);
    _exit(1);
}

/* The sanitizers call this before they report. */
void __asan_on_error(void) {
    fprintf(stderr, "%s\n", trial_name);
}

static void watch_for_death(void) {
    const int signals[] = {SIGALRM, SIGSEGV, SIGFPE, SIGABRT};
    struct sigaction action = {.sa_handler = say_last_words,
                               .sa_flags = (int)SA_RESETHAND | SA_NODEFER};
    for (size_t i = 0; i < WF_COUNT(signals); i++)
        sigaction(signals[i], &action, NULL);
    alarm(PATIENCE_S);
}

/* Gives the number of entries that the ledger has gained. */
static long run_trial(const scenario *s, trial plan) {
    snprintf(trial_name, sizeof trial_name, "%s: %s call %u %s", s->name, kind_names[plan.kind],
             plan.index, effect_names[plan.effect]);
    watch_for_death();
    size_t held = ledger_size();
    mock_card = s->card;
    current = plan;
    any_error = fell_back = false;
    s->run(s);
    current.armed = false;
    release_parked_contexts();
    timeline_reset();
    alarm(0);
    return (long)ledger_size() - (long)held;
}

static bool judge(long gained, bool prints) {
    if (gained > 0)
        complain("%ld objects leak, the newest from %s", gained, ledger_newest());
    if (*current.complaint && prints)
        printf("FAILED %s (%s): %s\n", trial_name, current.struck ? current.struck : "none",
               current.complaint);
    return !*current.complaint;
}

bool run_once(const scenario *s) {
    return judge(run_trial(s, (trial){0}), true);
}

void warm_up(const scenario *s) {
    run_trial(s, (trial){0});
}

/* In any scenario. */
static bool is_new(uint64_t site) {
    static uint64_t known[MAX_CALLS];
    size_t at = site % MAX_CALLS;
    while (known[at] && known[at] != site)
        at = (at + 1) % MAX_CALLS;
    bool was_free = !known[at];
    known[at] = site;
    return was_free;
}

static bool try_fault(const scenario *s, trial plan, uint32_t usual_work, bool prints) {
    long gained = run_trial(s, plan);
    if (!any_error && !fell_back && !s->work_varies && current.work < usual_work)
        complain("%u commands are missing, and no error said so", usual_work - current.work);
    totals.trials[plan.kind] += current.struck != NULL;
    totals.errors += any_error;
    return judge(gained, prints);
}

/* Gives the effects to try on a call, as bits. Host calls have only one way to fail once. */
static uint32_t effects_for(thoroughness how, fault_kind kind, uint64_t site) {
    static const fault_effect in_turn[FAULT_KINDS][4] = {
        {LACKS_MEMORY, LACKS_MEMORY, LACKS_MEMORY, LASTS}, {LACKS_MEMORY, BREAKS, BREAKS, LASTS}};
    static uint32_t turn;
    if (how == EVERY_CALL)
        return 1u << LACKS_MEMORY | 1u << LASTS | (kind == FAULT_DRIVER ? 1u << BREAKS : 0);
    if (!is_new(site) || (++turn % SAMPLE_STRIDE && how == SAMPLE))
        return 0;
    return 1u << in_turn[kind][turn % WF_COUNT(*in_turn)];
}

uint32_t walk(const scenario *s, thoroughness how) {
    static uint64_t sites[FAULT_KINDS][MAX_CALLS];
    if (!run_once(s) || !judge(run_trial(s, (trial){.sites = {sites[0], sites[1]}}), true))
        return 1;
    const trial clean = current;
    uint32_t failures = 0, trials = 0;
    double start = wf_cpu_seconds();
    for (fault_kind kind = 0; kind < FAULT_KINDS; kind++) {
        for (uint32_t i = 0; i < clean.calls[kind] && i < MAX_CALLS; i++) {
            uint32_t effects = effects_for(how, kind, sites[kind][i]);
            for (fault_effect effect = LACKS_MEMORY; effect <= LASTS; effect++) {
                trials += effects >> effect & 1;
                if (effects >> effect & 1)
                    failures +=
                        !try_fault(s, (trial){kind, effect, i}, clean.work, failures < MAX_PRINTED);
            }
        }
    }
    printf("%-36s %5u host and %5u driver calls, %5u trials, %u failed, %.1f s\n", s->name,
           clean.calls[FAULT_HOST], clean.calls[FAULT_DRIVER], trials, failures,
           wf_cpu_seconds() - start);
    return clean.calls[FAULT_HOST] + clean.calls[FAULT_DRIVER] ? failures : 1;
}

void print_totals(void) {
    printf("%lu host faults and %lu driver faults; %lu gave an error, and the rest were absorbed\n",
           totals.trials[FAULT_HOST], totals.trials[FAULT_DRIVER], totals.errors);
}

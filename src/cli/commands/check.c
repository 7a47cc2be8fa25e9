/* winofuse check: a device against the reference, for each precision, fusion and batch size. */
#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bug_report.h"
#include "commands.h"
#include "compare.h"
#include "report.h"
#include "setup.h"

enum {
    MAX_VARIANTS = 4,
    USUAL_POSITIONS = 8,
    LEAST_POSITIONS = 2
};

/* What the reference may be asked for by default: about half a minute of one core. */
static const double reference_flops = 4e10;

typedef struct variant {
    uint32_t precision;
    uint32_t fusion;
    wf_error refusal; /* why it was skipped; its status is WF_OK if it ran */
} variant;

typedef struct check_case {
    const variant *variant;
    uint32_t batch;
    comparison result;
} check_case;

typedef struct check {
    const options *opts;
    wf_net_params params; /* what the variants have in common */
    session session;
    uint32_t positions;
    expected wanted;
    samples inputs;
    variant variants[MAX_VARIANTS];
    uint32_t variant_count;
    check_case *cases;
    uint32_t case_count;
    uint32_t failures;
    wf_net_params suspect; /* those of the variant in hand, or of the first that failed */
    bug_report bugs;
} check;

static double tolerance(const variant *v) {
    return v->precision == WF_PRECISION_FP8    ? 2e-1
           : v->precision == WF_PRECISION_FP16 ? 2e-2
                                               : 2e-4;
}

/* NULL if the case passes. The comparison is written so that NaN fails it. */
static const char *fault_of(const check *c, const check_case *one) {
    size_t largest = 0; /* in fp8, smaller outputs need only be finite, as in the self-check */
    const wf_tensor_info *output;
    for (uint32_t i = 0; (output = wf_model_output(c->session.model, i)); i++)
        if (one->variant->precision == WF_PRECISION_FP8 && output->elements > largest)
            largest = output->elements;
    for (uint32_t i = 0; (output = wf_model_output(c->session.model, i)); i++)
        if (!(one->result.errors[i] <=
              (output->elements < largest ? DBL_MAX : tolerance(one->variant))))
            return "MISMATCH";
    return one->result.repeatable ? NULL : "NOT REPEATABLE";
}

static uint32_t default_positions(const wf_model_info *info) {
    double affordable = reference_flops / (double)info->flops;
    if (affordable >= USUAL_POSITIONS)
        return USUAL_POSITIONS;
    return affordable > LEAST_POSITIONS ? (uint32_t)affordable : LEAST_POSITIONS;
}

static void list_variants(check *c) {
    const wf_net_params *asked = &c->opts->params;
    uint32_t last = asked->precision == WF_PRECISION_AUTO ? WF_PRECISION_FP16 : asked->precision;
    for (uint32_t precision = WF_PRECISION_FP32; precision <= last; precision++)
        for (uint32_t fusion = WF_FUSION_ON; fusion <= WF_FUSION_OFF; fusion++)
            if ((asked->precision == WF_PRECISION_AUTO || asked->precision == precision) &&
                (asked->fusion == WF_FUSION_AUTO || asked->fusion == fusion))
                c->variants[c->variant_count++] = (variant){precision, fusion, {0}};
}

static bool prepare(check *c) {
    const options *opts = c->opts;
    if (!session_load(&c->session, opts->operand_count ? opts->operands[0] : "demo", opts) ||
        !session_set_board(&c->session, opts->board) ||
        !session_open_device(&c->session, opts->device))
        return false;
    c->params = opts->params;
    c->params.max_batch = batch_list_largest(&opts->batches);
    c->params.slots = c->params.slots ? c->params.slots : DEFAULT_SLOTS;
    c->params.self_check = WF_SELF_CHECK_OFF; /* a safer plan would hide what is to be shown */
    c->positions = opts->positions ? opts->positions : default_positions(c->session.info);
    list_variants(c);
    c->cases = allocate((size_t)c->variant_count * opts->batches.count, sizeof *c->cases);
    return c->cases != NULL;
}

static int column_width(const check *c, uint32_t output) {
    size_t length = strlen(wf_model_output(c->session.model, output)->name);
    return length > 8 ? (int)length : 8;
}

static void print_heading(const check *c) {
    setup_print(&c->session, &c->params);
    printf("\nRelative error against the reference, on %u distinct positions\n", c->positions);
    printf("precision  fusion  batch");
    for (uint32_t i = 0; i < c->session.info->output_count; i++)
        printf("  %*s", column_width(c, i), wf_model_output(c->session.model, i)->name);
    puts("  tolerance  result");
}

static void print_case(const check *c, const check_case *one) {
    printf("%-9s  %-6s  %5u", precision_names[one->variant->precision],
           fusion_names[one->variant->fusion], one->batch);
    for (uint32_t i = 0; i < c->session.info->output_count; i++)
        printf("  %*.1e", column_width(c, i), one->result.errors[i]);
    printf("  %9.0e  %s\n", tolerance(one->variant), fault_of(c, one) ? fault_of(c, one) : "ok");
    fflush(stdout);
}

/* Waits for the first net that compiles, so that a refused option costs no time on the reference.
 */
static bool begin_cases(check *c) {
    const session *s = &c->session;
    if (!samples_create(&c->inputs, s->model, s->net, c->positions) ||
        !expected_compute(&c->wanted, s->model, c->positions))
        return false;
    if (!c->opts->json)
        print_heading(c);
    return true;
}

/* --algorithm, --gemm, --matrix and --sums can each rule out a precision or a fusion. Without them,
 * every device must run every variant. */
static bool may_skip(const check *c, wf_status status) {
    const wf_net_params *asked = &c->params;
    return status == WF_UNSUPPORTED &&
           (asked->algorithm != WF_ALGORITHM_AUTO || asked->gemm != WF_GEMM_AUTO ||
            asked->matrix != WF_MATRIX_AUTO || asked->sums == WF_SUMS_FP16);
}

static bool check_variant(check *c, variant *v) {
    wf_net_params params = c->params;
    params.precision = v->precision;
    params.fusion = v->fusion;
    /* Without the self-check, auto passes over the instructions of AMD and Intel. */
    uint32_t best = wf_device_get_info(c->session.device)->matrix;
    if (params.matrix == WF_MATRIX_AUTO && params.gemm != WF_GEMM_HALF && best > WF_MATRIX_SM90)
        params.matrix = best;
    wf_error err;
    wf_status status = session_try_compile(&c->session, params, &err);
    if (may_skip(c, status)) {
        v->refusal = err;
        return true;
    }
    if (!c->failures)
        c->suspect = params;
    if (!succeeded(status, &err) || (c->case_count == 0 && !begin_cases(c)))
        return false;

    const batch_list *batches = &c->opts->batches;
    for (uint32_t i = 0; i < batches->count; i++) {
        check_case *one = &c->cases[c->case_count++];
        *one = (check_case){.variant = v, .batch = batches->sizes[i]};
        progress_show("comparing", i, batches->count);
        if (!compare_batches(&c->session, &c->inputs, &c->wanted, one->batch, &one->result))
            return false;
        progress_clear();
        c->failures += fault_of(c, one) != NULL;
        if (!c->opts->json)
            print_case(c, one);
    }
    return true;
}

static bool check_variants(check *c) {
    for (uint32_t i = 0; i < c->variant_count; i++)
        if (!check_variant(c, &c->variants[i]))
            return false;
    /* The last refusal is that of fp16, which rules out the fewest options. */
    return c->case_count > 0 || fail("%s", c->variants[c->variant_count - 1].refusal.message);
}

static void print_summary(const check *c) {
    for (const variant *v = c->variants; v < c->variants + c->variant_count; v++)
        if (v->refusal.status != WF_OK)
            printf("%-9s  %-6s  skipped: %s\n", precision_names[v->precision],
                   fusion_names[v->fusion], v->refusal.message);
    printf("\n%u of %u cases match the reference\n", c->case_count - c->failures, c->case_count);
    fflush(stdout);
}

static void begin_variant_json(const variant *v, json *out) {
    json_begin_object(out, NULL);
    json_string(out, "precision", precision_names[v->precision]);
    json_string(out, "fusion", fusion_names[v->fusion]);
}

static void case_json(const check *c, const check_case *one, json *out) {
    begin_variant_json(one->variant, out);
    json_integer(out, "batch", one->batch);
    json_begin_object(out, "errors");
    for (uint32_t i = 0; i < c->session.info->output_count; i++)
        json_number(out, wf_model_output(c->session.model, i)->name, one->result.errors[i]);
    json_end_object(out);
    json_number(out, "tolerance", tolerance(one->variant));
    json_bool(out, "repeatable", one->result.repeatable);
    json_bool(out, "ok", !fault_of(c, one));
    json_end_object(out);
}

static void print_json(const check *c) {
    json out = {0};
    json_begin_object(&out, NULL);
    setup_json(&c->session, &c->params, &out);
    json_integer(&out, "positions", c->positions);
    json_begin_array(&out, "rows");
    for (uint32_t i = 0; i < c->case_count; i++)
        case_json(c, &c->cases[i], &out);
    json_end_array(&out);
    json_begin_array(&out, "skipped");
    for (const variant *v = c->variants; v < c->variants + c->variant_count; v++) {
        if (v->refusal.status == WF_OK)
            continue;
        begin_variant_json(v, &out);
        json_string(&out, "reason", v->refusal.message);
        json_end_object(&out);
    }
    json_end_array(&out);
    if (c->opts->report)
        json_string(&out, "report", c->bugs.text);
    json_bool(&out, "ok", c->failures == 0 && c->bugs.fault.status == WF_OK);
    json_end_object(&out);
}

/* A report covers the plan that a user gets, and then any variant that fails though that is right.
 * It is printed even if the cases cannot be run. */
static bool run_check(check *c) {
    const options *opts = c->opts;
    if (opts->report && !bug_report_begin(&c->bugs, &c->session, c->params, opts->json))
        return false;
    bool ran = check_variants(c);
    if (ran && !opts->json)
        print_summary(c);
    if (opts->report && (!ran || c->failures) && c->suspect.size && !c->bugs.fault.status)
        bug_report_add(&c->bugs, &c->session, c->suspect);
    if (opts->report && ran && !c->failures && !c->bugs.fault.status &&
        !bug_report_add_speed(&c->bugs, &c->session, c->params, opts->operand_count > 0))
        return false;
    if (opts->json && (ran || c->bugs.fault.status))
        print_json(c);
    if (ran && c->failures)
        return fail("%s failed %u of %u cases against the reference",
                    wf_device_get_info(c->session.device)->id, c->failures, c->case_count);
    return ran && succeeded(c->bugs.fault.status, &c->bugs.fault);
}

bool command_check(const options *opts) {
    check c = {.opts = opts};
    bool ok = prepare(&c) && run_check(&c);
    free(c.bugs.text);
    free(c.cases);
    samples_destroy(&c.inputs);
    expected_destroy(&c.wanted);
    session_close(&c.session);
    return ok;
}

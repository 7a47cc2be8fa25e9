/* Settles the options that hold for all of a net's plans, and refuses those that cannot be met. */
#include "plan/families/families.h"

const char *wf_vendor_gemm_name(uint32_t gemm) {
    return gemm == WF_GEMM_CLBLAST ? "clblast" : gemm == WF_GEMM_CUBLAS ? "cublas" : "";
}

static bool preactivates(const wf_graph *graph) {
    for (const wf_node *node = graph->nodes; node < graph->nodes + graph->node_count; node++) {
        const wf_node *before = node->op == WF_OP_SCALE_BIAS ? &graph->nodes[node->in[0]] : NULL;
        if (node->op == WF_OP_MASK || (before && before->op == WF_OP_ADD))
            return true;
    }
    return false;
}

/* Other GEMMs and the unfused form belong to the kernels for GPUs, so asking for one gets those. */
static uint32_t cpu_vector(const wf_planner *p) {
    if (p->overrides.gpu_kernels || p->use_mma || p->params.fusion == WF_FUSION_OFF ||
        p->params.gemm > WF_GEMM_NATIVE)
        return 0;
    return p->overrides.cpu_vector ? p->overrides.cpu_vector : p->caps.cpu_vector;
}

static void check_half_gemm(wf_planner *p) {
    if (!p->caps.half_arithmetic)
        wf_refuse(p, WF_UNSUPPORTED, "gemm half needs an OpenCL device with cl_khr_fp16");
    if (!p->schedule->half || p->use_mma)
        wf_refuse(p, WF_UNSUPPORTED, "gemm half needs precision fp16 and matrix off");
}

/* Hopper's own instructions, AMD's and Intel's would gain nothing from fp16 sums. cuBLAS would not
 * fold them. */
static void choose_sums(wf_planner *p) {
    const char *vendor = wf_vendor_gemm_name(p->params.gemm);
    bool has_them = p->use_ptx && p->schedule->matrix != WF_MATRIX_SM90;
    bool asked = p->params.sums == WF_SUMS_FP16;
    if (asked && !has_them)
        wf_refuse(p, WF_UNSUPPORTED,
                  "sums fp16 needs precision fp16 and matrix sm75 or sm80, not %s and %s%s",
                  wf_precision_name(p->schedule), wf_matrix_name(p->schedule->matrix),
                  p->caps.half_arithmetic ? "; gemm half sums in fp16 without them" : "");
    if (asked && *vendor)
        wf_refuse(p, WF_UNSUPPORTED, "sums fp16 needs our own GEMM, not gemm %s", vendor);
    p->half_sums = has_them && !*vendor &&
                   (asked || (p->params.sums == WF_SUMS_AUTO && p->caps.half_sums_pay));
}

static void check_fp8(wf_planner *p) {
    if (wf_ptx_level(p->schedule->matrix) < 80 ||
        !(p->caps.has_fp8 || p->overrides.emulated_matrix))
        wf_refuse(p, WF_UNSUPPORTED,
                  "precision fp8 needs the matrix instructions of NVIDIA's sm_89 or later");
    if (!p->attends || p->params.algorithm == WF_ALGORITHM_DIRECT)
        wf_refuse(p, WF_UNSUPPORTED,
                  "precision fp8 is for the layers of transformers, and not with algorithm direct");
}

static void choose_gemm(wf_planner *p) {
    const wf_net_params *params = &p->params;
    const char *wanted = wf_vendor_gemm_name(params->gemm);
    if (*wanted && params->gemm != p->caps.vendor_gemm)
        wf_refuse(p, WF_UNSUPPORTED, "gemm %s works on %s devices only", wanted,
                  params->gemm == WF_GEMM_CLBLAST ? "OpenCL" : "CUDA");
    if (*wanted && params->algorithm != WF_ALGORITHM_AUTO &&
        params->algorithm != WF_ALGORITHM_WINOGRAD)
        wf_refuse(p, WF_UNSUPPORTED, "gemm %s serves algorithm winograd only", wanted);
    /* CLBlast is not written for CPUs, and its operands must be fp32 for its sums to be. */
    bool outrun =
        p->cpu_vector || p->half_sums ||
        (p->caps.vendor_gemm == WF_GEMM_CLBLAST && (p->schedule->half || p->caps.own_gemm_wins));
    if (*wanted || (params->gemm == WF_GEMM_AUTO && !outrun))
        p->vendor_gemm = p->caps.vendor_gemm;
}

void wf_resolve_options(wf_planner *p) {
    const wf_net_params *params = &p->params;
    wf_schedule *schedule = p->schedule;
    bool half_gemm = params->gemm == WF_GEMM_HALF;
    uint32_t best = p->overrides.emulated_matrix ? p->overrides.emulated_matrix : p->caps.matrix;
    if (params->matrix != WF_MATRIX_AUTO && !wf_matrix_includes(best, params->matrix))
        wf_refuse(p, WF_UNSUPPORTED, "matrix %s: this device has %s",
                  wf_matrix_name(params->matrix),
                  best == WF_MATRIX_OFF ? "no such instructions" : wf_matrix_name(best));
    if (p->caps.max_group < 64)
        wf_refuse(p, WF_UNSUPPORTED, "the kernels need groups of 64 work-items; this device has %u",
                  p->caps.max_group);
    schedule->matrix = params->matrix != WF_MATRIX_AUTO                         ? params->matrix
                       : half_gemm                                              ? WF_MATRIX_OFF
                       : params->sums == WF_SUMS_FP16 && best == WF_MATRIX_SM90 ? WF_MATRIX_SM80
                                                                                : best;
    schedule->half = params->precision == WF_PRECISION_AUTO
                         ? schedule->matrix != WF_MATRIX_OFF || half_gemm
                         : params->precision != WF_PRECISION_FP32;
    schedule->fp8 = params->precision == WF_PRECISION_FP8;
    p->use_mma = schedule->half && schedule->matrix != WF_MATRIX_OFF;
    p->use_ptx = p->use_mma && wf_ptx_level(schedule->matrix);
    for (wf_node_id id = 0; id < p->graph->node_count; id++) {
        p->attends |= wf_node_at(p, id)->op == WF_OP_ATTENTION;
        p->separates |= wf_node_at(p, id)->op == WF_OP_DEPTHWISE;
    }
    p->overlaps = p->caps.overlaps_launches && schedule->matrix == WF_MATRIX_SM90;
    p->preactivates = preactivates(p->graph);
    p->cpu_vector = cpu_vector(p);
    if (p->overrides.compute_units)
        p->caps.compute_units = p->overrides.compute_units;

    if (half_gemm)
        check_half_gemm(p);
    choose_sums(p);
    if (schedule->fp8)
        check_fp8(p);
    choose_gemm(p);
    wf_check_algorithm(p);
}

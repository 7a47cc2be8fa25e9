/* The batched GEMM of CLBlast, loaded at run time.
 *
 * It runs with no copies only if the matrices are column-major, the second is transposed, there are
 * no offsets, and the sizes are multiples of its tile. So we choose that tile, and the planner pads
 * to it. The choice holds for the whole process: it changes the speed of an application's own calls
 * on the same device, but not their results, and the same goes for us if the application chooses
 * another. */
#include "opencl/opencl.h"

#include "base/driver.h"

#include <clblast_c.h>
#include <string.h>

static __typeof__(CLBlastSgemmStridedBatched) *gemm_strided_batched;
static __typeof__(CLBlastOverrideParameters) *override_parameters;
static wf_error load_failure;

/* clang-format off */
#define PARAMETERS(X) \
    X(MWG) X(NWG) X(GEMMK) X(KREG) X(KWG) X(KWI) X(MDIMA) X(MDIMC) X(NDIMB) X(NDIMC) X(SA) X(SB) \
    X(STRM) X(STRN) X(VWM) X(VWN)
/* clang-format on */
#define AS_INDEX(name) name,
#define AS_TEXT(name) #name,

enum {
    PARAMETERS(AS_INDEX) PARAMETER_COUNT
};
static const char *names[] = {PARAMETERS(AS_TEXT)};

typedef struct parameters {
    size_t at[PARAMETER_COUNT];
} parameters;

#define DEPTH_STEP 16         /* KWG; it must divide what channels are padded to */
#define MOST_ACCUMULATORS 128 /* for a work-item; more would spill, and take long to compile */

static const wf_gemm_tuning for_gpu = {64, 64, 8, 8, 4, 4, 2, WF_SWITCH_ON, WF_SWITCH_ON};
static const wf_gemm_tuning for_cpu = {16, 4, 1, 1, 8, 4, 4, WF_SWITCH_OFF, WF_SWITCH_OFF};

/* How many of a group's work-items lie along a tile's side as they load it. */
static size_t loaders(size_t group, size_t side, size_t vector) {
    return side / vector < group ? side / vector : group;
}

static parameters parameters_for(const wf_device_desc *desc, const wf_gemm_tuning *tuning) {
    const wf_gemm_tuning *usual = desc->kind == WF_DEVICE_CPU ? &for_cpu : &for_gpu;
#define PICK(field) (tuning->field ? tuning->field : usual->field)
    size_t group = (size_t)PICK(mdimc) * PICK(ndimc);
    bool local = PICK(local) == WF_SWITCH_ON, strided = PICK(strided) == WF_SWITCH_ON;
    /* GEMMK stays 0: before 1.6.3, the batched routines give wrong results with 1. */
    return (parameters){{[MWG] = PICK(mwg),
                         [NWG] = PICK(nwg),
                         [KREG] = 1,
                         [KWG] = DEPTH_STEP,
                         [KWI] = PICK(kwi),
                         [MDIMA] = loaders(group, PICK(mwg), PICK(vwm)),
                         [MDIMC] = PICK(mdimc),
                         [NDIMB] = loaders(group, PICK(nwg), PICK(vwn)),
                         [NDIMC] = PICK(ndimc),
                         [SA] = local,
                         [SB] = local,
                         [STRM] = strided,
                         [STRN] = strided,
                         [VWM] = PICK(vwm),
                         [VWN] = PICK(vwn)}};
#undef PICK
}

static void set_alignment(const parameters *p, wf_caps *caps) {
    caps->gemm_column_align = (uint32_t)p->at[MWG];
    caps->gemm_row_align = (uint32_t)p->at[NWG];
}

void wf_cl_gemm_alignment(wf_device_desc *desc) {
    parameters usual = parameters_for(desc, &(wf_gemm_tuning){0});
    set_alignment(&usual, &desc->caps);
}

/* CLBlast checks none of this, and prints its compiler's errors. All values are powers of two. */
static bool is_legal(const size_t *p, const wf_caps *caps) {
    size_t group = p[MDIMC] * p[NDIMC];
    return p[MDIMC] * p[VWM] <= p[MWG] && p[NDIMC] * p[VWN] <= p[NWG] &&
           group <= p[MDIMA] * DEPTH_STEP && group <= p[NDIMB] * DEPTH_STEP &&
           group <= caps->max_group && p[MWG] * p[NWG] <= MOST_ACCUMULATORS * group &&
           p[SA] * sizeof(float) * DEPTH_STEP * (p[MWG] + p[NWG]) <= caps->local_bytes;
}

wf_status wf_cl_tune_gemm(wf_context *context, const wf_gemm_tuning *tuning, wf_caps *caps,
                          wf_error *err) {
    parameters p = parameters_for(&context->desc, tuning);
    if (!is_legal(p.at, caps))
        return wf_fail(err, WF_UNSUPPORTED,
                       "CLBlast's parameters do not fit each other, or this device");
    set_alignment(&p, caps);
    return WF_OK;
}

static void load(void) {
    const char *const files[] = {
        WF_BY_SYSTEM("libclblast.so.1", "libclblast.1.dylib", "clblast.dll"),
        WF_BY_SYSTEM("libclblast.so", "libclblast.dylib", "libclblast.dll"), NULL};
    const wf_symbol symbols[] = {{"CLBlastSgemmStridedBatched", &gemm_strided_batched},
                                 {"CLBlastOverrideParameters", &override_parameters}};
    wf_load_library(files, symbols, WF_COUNT(symbols), &load_failure);
}

wf_status wf_cl_load_gemm(wf_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return load_failure.status ? wf_fail(err, WF_UNSUPPORTED, "%s", load_failure.message) : WF_OK;
}

const void *wf_cl_gemm_address(void) {
    return (const void *)gemm_strided_batched;
}

/* Nets that are tuned differently take turns to override. An override replaces an entry of
 * CLBlast's cache in two steps, and a call between them would read the defaults. So calls wait. */
static pthread_rwlock_t overrides = PTHREAD_RWLOCK_INITIALIZER;
static struct in_force {
    cl_device_id device;
    parameters parameters;
} in_force[WF_MAX_DEVICES];

/* The device's entry, or else a free one, or else the last. */
static struct in_force *entry_of(cl_device_id device) {
    struct in_force *entry = in_force;
    while (entry->device && entry->device != device && entry < in_force + WF_MAX_DEVICES - 1)
        entry++;
    return entry;
}

/* The application may have overridden ours since, so the next call sets them again. */
wf_status wf_cl_prepare_gemm(wf_queue *queue, wf_buffer *workspace, wf_error *err) {
    (void)workspace, (void)err;
    pthread_rwlock_wrlock(&overrides);
    entry_of(queue->context->device)->parameters = (parameters){{0}};
    pthread_rwlock_unlock(&overrides);
    return WF_OK;
}

static CLBlastStatusCode override(cl_device_id device, const parameters *wanted) {
    const char *threshold = "XGEMM_MIN_INDIRECT_SIZE"; /* below it, a slower kernel is used */
    const size_t never = 0;
    CLBlastStatusCode code = override_parameters(device, "Xgemm", CLBlastPrecisionSingle,
                                                 PARAMETER_COUNT, names, wanted->at);
    if (code == CLBlastSuccess)
        code = override_parameters(device, "GemmRoutine", CLBlastPrecisionSingle, 1, &threshold,
                                   &never);
    *entry_of(device) = (struct in_force){device, code ? (parameters){{0}} : *wanted};
    return code;
}

/* On success it holds the lock, under which these parameters stay in force. */
static wf_status take_turn(const wf_context *context, const wf_gemm_tuning *tuning, wf_error *err) {
    parameters wanted = parameters_for(&context->desc, tuning);
    pthread_rwlock_rdlock(&overrides);
    const struct in_force *entry = entry_of(context->device);
    if (entry->device == context->device &&
        !memcmp(entry->parameters.at, wanted.at, sizeof wanted.at))
        return WF_OK;
    pthread_rwlock_unlock(&overrides);
    pthread_rwlock_wrlock(&overrides);
    wf_status status =
        wf_cl_check(override(context->device, &wanted), "CLBlastOverrideParameters", err);
    if (status != WF_OK)
        pthread_rwlock_unlock(&overrides);
    return status;
}

wf_status wf_cl_gemm(wf_queue *queue, wf_vendor_product product, wf_buffer *v, wf_buffer *weights,
                     wf_buffer *m, double *seconds, wf_error *err) {
    size_t rows = product.rows, columns = product.columns, depth = product.depth;
    cl_event event = NULL;
    if (queue->wait_count) { /* CLBlast takes no wait list */
        cl_event barrier;
        WF_CL(clEnqueueBarrierWithWaitList, queue->queue, queue->wait_count, queue->waits,
              &barrier);
        wf_cl_chain(queue, barrier);
    }
    WF_TRY(take_turn(queue->context, &product.tuning, err));
    CLBlastStatusCode code = gemm_strided_batched(
        CLBlastLayoutColMajor, CLBlastTransposeNo, CLBlastTransposeYes, columns, rows, depth, 1.0f,
        wf_cl_mem(weights), 0, columns, columns * depth, wf_cl_mem(v), 0, rows, rows * depth, 0.0f,
        wf_cl_mem(m), 0, columns, columns * rows, product.count, &queue->queue,
        seconds || queue->chains ? &event : NULL);
    pthread_rwlock_unlock(&overrides);
    WF_TRY(wf_cl_check(code, "CLBlastSgemmStridedBatched", err));
    if (seconds)
        return wf_cl_time(event, seconds, err);
    wf_cl_chain(queue, event);
    return WF_OK;
}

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

static __typeof__(CLBlastSgemmStridedBatched) *gemm_strided_batched;
static __typeof__(CLBlastOverrideParameters) *override_parameters;
static wf_error load_failure;

/* GEMMK must be 0: before 1.6.3, the batched routines give wrong results with 1. KWG must divide
 * the 16 that channels are padded to. */
static const char *names[] = {"MWG",   "NWG",   "GEMMK", "KREG", "KWG",  "KWI",  "MDIMA", "MDIMC",
                              "NDIMB", "NDIMC", "SA",    "SB",   "STRM", "STRN", "VWM",   "VWN"};
static const size_t for_gpu[] = {64, 64, 0, 1, 16, 2, 16, 8, 16, 8, 1, 1, 1, 1, 4, 4};
static const size_t for_cpu[] = {16, 4, 0, 1, 16, 4, 1, 1, 1, 1, 0, 0, 0, 0, 8, 4};

static const size_t *parameters_for(const wf_device_desc *desc) {
    return desc->kind == WF_DEVICE_CPU ? for_cpu : for_gpu;
}

void wf_cl_gemm_alignment(wf_device_desc *desc) {
    desc->caps.gemm_column_align = (uint32_t)parameters_for(desc)[0];
    desc->caps.gemm_row_align = (uint32_t)parameters_for(desc)[1];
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

/* An override replaces an entry of CLBlast's cache in two steps, and a call between them would read
 * the defaults. So calls wait for overrides. */
static pthread_rwlock_t overrides = PTHREAD_RWLOCK_INITIALIZER;

wf_status wf_cl_prepare_gemm(wf_queue *queue, wf_buffer *workspace, wf_error *err) {
    (void)workspace;
    const wf_context *context = queue->context;
    const char *threshold = "XGEMM_MIN_INDIRECT_SIZE"; /* below it, a slower kernel is used */
    const size_t never = 0;
    pthread_rwlock_wrlock(&overrides);
    CLBlastStatusCode code =
        override_parameters(context->device, "Xgemm", CLBlastPrecisionSingle, WF_COUNT(names),
                            names, parameters_for(&context->desc));
    if (code == CLBlastSuccess)
        code = override_parameters(context->device, "GemmRoutine", CLBlastPrecisionSingle, 1,
                                   &threshold, &never);
    pthread_rwlock_unlock(&overrides);
    return wf_cl_check(code, "CLBlastOverrideParameters", err);
}

wf_status wf_cl_gemm(wf_queue *queue, wf_gemm_shape shape, wf_buffer *v, wf_buffer *weights,
                     wf_buffer *m, double *seconds, wf_error *err) {
    size_t rows = shape.rows, columns = shape.columns, depth = shape.depth;
    cl_event event = NULL;
    if (queue->wait_count) { /* CLBlast takes no wait list */
        cl_event barrier;
        WF_CL(clEnqueueBarrierWithWaitList, queue->queue, queue->wait_count, queue->waits,
              &barrier);
        wf_cl_chain(queue, barrier);
    }
    pthread_rwlock_rdlock(&overrides);
    CLBlastStatusCode code = gemm_strided_batched(
        CLBlastLayoutColMajor, CLBlastTransposeNo, CLBlastTransposeYes, columns, rows, depth, 1.0f,
        wf_cl_mem(weights), 0, columns, columns * depth, wf_cl_mem(v), 0, rows, rows * depth, 0.0f,
        wf_cl_mem(m), 0, columns, columns * rows, 36, &queue->queue,
        seconds || queue->chains ? &event : NULL);
    pthread_rwlock_unlock(&overrides);
    WF_TRY(wf_cl_check(code, "CLBlastSgemmStridedBatched", err));
    if (seconds)
        return wf_cl_time(event, seconds, err);
    wf_cl_chain(queue, event);
    return WF_OK;
}

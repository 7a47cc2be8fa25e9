/* Stands between the program and the library, by the linker's --wrap, and spoils the first output
 * of a batch as $WINOFUSE_FAULT says. It lets the tests see that the program notices:
 *
 *   drift     every value is 0.1% too large
 *   nan       the last value of the last position is NaN
 *   nan-move  the first legal move's logit is NaN
 *   swap      the last two positions change places
 *   unsteady  every other batch has the lowest bit of one value flipped
 *
 * A pool's jobs know only `nan`. With `transfers`, transfers have made-up costs: pinned memory is
 * fastest but runs out at 1 MB, and the device's default mode spoils bytes. */
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <winofuse/chess.h>
#include <winofuse/pool.h>

/* The linker dictates these names. NOLINTBEGIN(bugprone-reserved-identifier) */
wf_status __real_wf_slot_submit(wf_slot *slot, uint32_t batch, wf_error *err);
const float *__real_wf_slot_output(wf_slot *slot, uint32_t index);
wf_status __wrap_wf_slot_submit(wf_slot *slot, uint32_t batch, wf_error *err);
const float *__wrap_wf_slot_output(wf_slot *slot, uint32_t index);
wf_status __real_wf_pool_submit(wf_pool *pool, size_t count, const void *const *inputs,
                                float *const *outputs, wf_job **out, wf_error *err);
wf_status __real_wf_job_wait(wf_job *job, wf_error *err);
wf_status __wrap_wf_pool_submit(wf_pool *pool, size_t count, const void *const *inputs,
                                float *const *outputs, wf_job **out, wf_error *err);
wf_status __wrap_wf_job_wait(wf_job *job, wf_error *err);
wf_status __real_wf_device_measure_transfer(wf_device *device, uint32_t transfer,
                                            uint32_t direction, size_t bytes, wf_transfer_cost *out,
                                            wf_error *err);
wf_status __wrap_wf_device_measure_transfer(wf_device *device, uint32_t transfer,
                                            uint32_t direction, size_t bytes, wf_transfer_cost *out,
                                            wf_error *err);
/* NOLINTEND(bugprone-reserved-identifier) */

enum {
    MAX_BATCH = 32
};

/* The tests keep to one batch size in flight, and to networks whose first output is the policy. */
static uint32_t last_batch;
static uint32_t submissions;
static float spoiled[MAX_BATCH][WF_CHESS_POLICY_SIZE];
static wf_job *last_job;
static float *last_job_end; /* of its policy */

static bool fault_is(const char *name) {
    const char *fault = getenv("WINOFUSE_FAULT");
    return fault && strcmp(fault, name) == 0;
}

wf_status __wrap_wf_slot_submit(wf_slot *slot, uint32_t batch, wf_error *err) {
    last_batch = batch;
    submissions++;
    return __real_wf_slot_submit(slot, batch, err);
}

const float *__wrap_wf_slot_output(wf_slot *slot, uint32_t index) {
    const float *real = __real_wf_slot_output(slot, index);
    if (!real || index != 0 || last_batch > MAX_BATCH)
        return real;
    if (fault_is("nan-move")) { /* one position, whose policy has the legal moves alone */
        spoiled[0][0] = NAN;
        return spoiled[0];
    }
    memcpy(spoiled, real, last_batch * sizeof *spoiled);
    size_t last = last_batch - 1;
    if (fault_is("drift")) {
        for (size_t p = 0; p <= last; p++)
            for (size_t i = 0; i < WF_CHESS_POLICY_SIZE; i++)
                spoiled[p][i] *= 1.001F;
    } else if (fault_is("nan")) {
        spoiled[last][WF_CHESS_POLICY_SIZE - 1] = NAN;
    } else if (fault_is("swap") && last > 0) {
        memcpy(spoiled[last - 1], real + last * WF_CHESS_POLICY_SIZE, sizeof *spoiled);
        memcpy(spoiled[last], real + (last - 1) * WF_CHESS_POLICY_SIZE, sizeof *spoiled);
    } else if (fault_is("unsteady") && submissions % 2) {
        spoiled[0][0] = nextafterf(spoiled[0][0], INFINITY);
    }
    return spoiled[0];
}

wf_status __wrap_wf_pool_submit(wf_pool *pool, size_t count, const void *const *inputs,
                                float *const *outputs, wf_job **out, wf_error *err) {
    wf_status status = __real_wf_pool_submit(pool, count, inputs, outputs, out, err);
    last_job = *out;
    last_job_end = outputs[0] + count * WF_CHESS_POLICY_SIZE;
    return status;
}

wf_status __wrap_wf_job_wait(wf_job *job, wf_error *err) {
    wf_status status = __real_wf_job_wait(job, err);
    if (job == last_job && fault_is("nan"))
        last_job_end[-1] = NAN;
    return status;
}

/* Pinned memory moves 4 GB/s up and 0.5 down, and costs 8 ns a byte to make. Others move 1 GB/s.
 * Every round also takes 0 to 100 us. */
static void imitate_bus(uint32_t transfer, uint32_t direction, double bytes,
                        wf_transfer_cost *out) {
    bool pinned = transfer == WF_TRANSFER_PINNED;
    out->p10_seconds = bytes / (!pinned ? 1e9 : direction == WF_TO_DEVICE ? 4e9 : 5e8);
    out->round_seconds = out->transfer_seconds = out->p10_seconds + 50e-6;
    out->p90_seconds = out->p10_seconds + 100e-6;
    out->first_seconds = out->round_seconds + (pinned ? 8e-9 * bytes : 0);
}

wf_status __wrap_wf_device_measure_transfer(wf_device *device, uint32_t transfer,
                                            uint32_t direction, size_t bytes, wf_transfer_cost *out,
                                            wf_error *err) {
    if (fault_is("bus")) {
        imitate_bus(transfer, direction, (double)bytes, out);
        return WF_OK;
    }
    if (!fault_is("transfers"))
        return __real_wf_device_measure_transfer(device, transfer, direction, bytes, out, err);
    *err = (wf_error){0};
    if (transfer == wf_device_get_info(device)->default_transfer)
        *err = (wf_error){WF_DRIVER, 0, "byte 8 arrived wrong"};
    else if (transfer == WF_TRANSFER_PINNED && bytes >= 1 << 20)
        *err = (wf_error){WF_NO_MEMORY, 0, "cannot pin that much"};
    out->p10_seconds = out->p90_seconds = out->first_seconds = out->round_seconds =
        out->transfer_seconds = transfer == WF_TRANSFER_PINNED ? 1e-5 : 2e-5;
    return err->status;
}

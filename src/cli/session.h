/* The steps from the command line to a net or a pool that is ready to run. */
#pragma once

#include <winofuse/pool.h>

#include "outputs.h"

/* Start from zero. session_close accepts a session at any stage. It has either a device, whose net
 * it owns, or a pool. */
typedef struct session {
    const char *name; /* NET, as the user wrote it */
    wf_model *model;
    const wf_model_info *info;
    wf_device *device;
    wf_pool *pool;
    wf_net *net;          /* in a pool, the first */
    wf_net_params params; /* those in force for `net` */
    uint32_t slot_count;
    wf_slot *slots[MAX_SLOTS]; /* without a pool, every slot of `net`, borrowed */
} session;

/* `name` is a file, "demo" or "random:SPEC". */
bool session_load(session *s, const char *name, const options *opts);

/* Replaces the model by one that was made from it. */
void session_take_model(session *s, wf_model *model);

/* Puts the model on another board. A size of zero leaves it as it is. */
bool session_set_board(session *s, board size);

/* INPUT_TYPE_UNSET becomes packed planes where the board allows them, bytes on larger boards, and
 * float32 for images. */
uint32_t session_input_type(const session *s, uint32_t asked);

/* Adds what the program gives every net: an input type, progress and the user's cache. */
wf_net_params session_complete(const session *s, wf_net_params params);

bool session_open_device(session *s, const char *id);

/* Replaces the device's net. */
bool session_compile(session *s, wf_net_params params);

/* The same, but it leaves the report to the caller. */
wf_status session_try_compile(session *s, wf_net_params params, wf_error *err);

/* So that a batcher can have the slots for a while. */
void session_return_slots(session *s);
wf_status session_borrow_slots(session *s, wf_error *err);

/* In place of opening a device and compiling. `ids` may name one device or several. */
bool session_open_pool(session *s, const char *ids, wf_net_params params);

/* NULL past the last. */
const wf_device_info *session_device(const session *s, uint32_t index);

/* Of one of the pool's devices. */
wf_pool_stats session_stats(const session *s, uint32_t index);

/* Jobs to keep in flight, so that a pool always has one more than its slots. */
uint32_t session_pool_depth(const session *s);

/* These check one position of a finished batch, and report NaN or infinity with the remedy.
 * `number` is what the report calls that position. */
bool session_check_slot(const session *s, wf_slot *slot, uint32_t position, uint64_t number);
bool session_check_outputs(const session *s, const host_outputs *outputs, uint32_t position,
                           uint64_t number);

void session_close(session *s);

/* Reports the library's message unless `status` is WF_OK. */
bool succeeded(wf_status status, const wf_error *err);

/* The same, but WF_NOT_FINITE passes, for callers that go on to look at the outputs. */
static inline bool has_outputs(wf_status status, const wf_error *err) {
    return status == WF_NOT_FINITE || succeeded(status, err);
}

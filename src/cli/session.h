/* The steps from the command line to a net that is ready to run, and how they are reported. */
#ifndef WF_CLI_SESSION_H
#define WF_CLI_SESSION_H

#include "json.h"
#include "options.h"

/* Start from zero. session_close accepts a session at any stage. */
typedef struct session {
    const char *name; /* NET, as the user wrote it */
    wf_model *model;
    const wf_model_info *info;
    wf_device *device;
    wf_net *net;
    wf_net_params params; /* those in force for `net` */
    uint32_t slot_count;
    wf_slot *slots[MAX_SLOTS]; /* every slot of `net`, borrowed */
} session;

/* `name` is a file, "demo" or "random:SPEC". */
bool session_load(session *s, const char *name);

/* Puts the model on another board. A size of zero leaves it as it is. */
bool session_set_board(session *s, board size);

bool session_open_device(session *s, const char *id);

/* Replaces the net. An input type of INPUT_TYPE_UNSET becomes packed planes where the board allows
 * them, bytes on larger boards, and float32 for images. */
bool session_compile(session *s, wf_net_params params);

/* The same, but it leaves the report to the caller. */
wf_status session_try_compile(session *s, wf_net_params params, wf_error *err);

/* Checks one position of a finished batch, and reports NaN or infinity with the remedy. `number`
 * is what the report calls that position. */
bool session_check_finite(const session *s, wf_slot *slot, uint32_t position, uint64_t number);

void session_close(session *s);

/* Prints the network, the device, its driver and `params`. */
void session_print(const session *s, const wf_net_params *params);
void session_json(const session *s, const wf_net_params *params, json *out);

/* Reports the library's message unless `status` is WF_OK. */
bool succeeded(wf_status status, const wf_error *err);

#endif

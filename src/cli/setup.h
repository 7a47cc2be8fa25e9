/* How the commands report what they ran on, and with which options. */
#pragma once

#include "json.h"
#include "session.h"

/* Prints the network, each device with its driver, and `params`. */
void setup_print(const session *s, const wf_net_params *params);
void setup_json(const session *s, const wf_net_params *params, json *out);

/* What each device of a pool has done. They give nothing unless there are several. */
void shares_print(const session *s);
void shares_json(const session *s, json *out);

/* The program's commands. Each finds its operands present, and returns false on a failure. */
#pragma once

#include "options.h"

bool command_devices(const options *opts);
bool command_info(const options *opts);
bool command_run(const options *opts);
bool command_chess(const options *opts);
bool command_bench(const options *opts);
bool command_check(const options *opts);
bool command_transfers(const options *opts);
bool command_tune(const options *opts);
bool command_uci(const options *opts);

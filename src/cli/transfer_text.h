/* The results of `winofuse transfers` for a reader: the answer first, and then the tables. */
#pragma once

#include "transfer_net.h"

extern const char *const direction_titles[DIRECTIONS];

/* `net` is NULL without a network. */
void transfers_print(const session *opened, const survey *s, const net_survey *net, bool full);

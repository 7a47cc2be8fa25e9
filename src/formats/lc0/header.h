/* What an lc0 file says about itself: its version, its structure and the kinds of its heads. */
#pragma once

#include "formats/lc0/file.h"

/* Refuses what cannot be run. Otherwise sets those fields of `net` that are not layers. */
wf_status wf_lc0_read_header(const wf_lc0_file *file, wf_lc0_net *net, wf_error *err);

/* Residual networks in the protobuf format of Leela Chess Zero. */
#ifndef WF_LC0_LOAD_H
#define WF_LC0_LOAD_H

#include "formats/source.h"

wf_status wf_lc0_load(wf_source *source, wf_model **out, wf_error *err);

#endif

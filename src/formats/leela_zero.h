/* Networks in the text format of Leela Zero. */
#ifndef WF_LEELA_ZERO_H
#define WF_LEELA_ZERO_H

#include "formats/source.h"

/* Reads the source to its end. */
wf_status wf_leela_zero_load(wf_source *source, wf_model **out, wf_error *err);

#endif

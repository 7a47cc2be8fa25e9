/* Networks in KataGo's format, with weights as text or binary. */
#ifndef WF_KATAGO_LOAD_H
#define WF_KATAGO_LOAD_H

#include "formats/source.h"

/* Reads the source to its end. The model has a board of 19x19, and takes any other. */
wf_status wf_katago_load(wf_source *source, wf_model **out, wf_error *err);

#endif

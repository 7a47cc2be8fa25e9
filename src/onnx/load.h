/* Reads ONNX models. */
#ifndef WF_ONNX_LOAD_H
#define WF_ONNX_LOAD_H

#include "formats/source.h"

/* External weights are looked for in the folder of `path`, which is NULL for a file in memory. */
wf_status wf_onnx_load(wf_source *source, const char *path, wf_model **out, wf_error *err);

#endif

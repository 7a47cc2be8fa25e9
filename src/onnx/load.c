#include "onnx/load.h"

wf_status wf_onnx_load(wf_source *source, const char *path, wf_model **out, wf_error *err) {
    (void)source, (void)path, (void)out;
    return wf_fail(err, WF_UNSUPPORTED, "this is an ONNX model, which is not supported");
}

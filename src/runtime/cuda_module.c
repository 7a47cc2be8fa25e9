/* Finds the CUDA module: beside the file that holds this code, or else on the library path. */
#include "base/driver.h"
#include "base/files.h"
#include "runtime/device.h"

#include <string.h>

#define MODULE_FILE "libwinofuse-cuda" WF_BY_SYSTEM(".so", ".so", ".dll")

static const wf_backend *module;
static wf_error failure;

static void load(void) {
    char beside[WF_PATH_BYTES];
    wf_path_beside(&module, MODULE_FILE, beside);
    const char *const files[] = {beside, MODULE_FILE, NULL};
    const wf_symbol table = {WF_CUDA_BACKEND_SYMBOL, &module};
    if (wf_load_library(files, &table, 1, &failure) != WF_OK)
        wf_error_prefix(&failure, "the CUDA module is not installed");
    else if (strcmp(module->version, wf_version()) != 0)
        wf_error_set(&failure, WF_UNSUPPORTED, 0, "the CUDA module is of version %s, not %s",
                     module->version, wf_version());
}

wf_status wf_load_cuda_module(const wf_backend **out, wf_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (WF_BY_SYSTEM(false, true, false))
        return wf_fail(err, WF_UNSUPPORTED, "there is no CUDA for macOS");
    pthread_once(&once, load);
    if (failure.status != WF_OK)
        return wf_fail(err, WF_UNSUPPORTED, "%s", failure.message);
    *out = module;
    return WF_OK;
}

/* Finds the CUDA module: beside the file that holds this code, or else on the library path. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for dladdr */

#include "base/driver.h"
#include "runtime/device.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#define MODULE_FILE "libwinofuse-cuda.so"

static const wf_backend *module;
static wf_error failure;

static void load(void) {
    char beside[4096] = MODULE_FILE;
    Dl_info self;
    const char *slash = dladdr(&module, &self) ? strrchr(self.dli_fname, '/') : NULL;
    if (slash)
        snprintf(beside, sizeof beside, "%.*s/%s", (int)(slash - self.dli_fname), self.dli_fname,
                 MODULE_FILE);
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
    pthread_once(&once, load);
    if (failure.status != WF_OK)
        return wf_fail(err, WF_UNSUPPORTED, "%s", failure.message);
    *out = module;
    return WF_OK;
}

#include "cuda/toolkit.h"

#include "base/files.h"

#include <cuda.h>

#define MAJOR (CUDA_VERSION / 1000)
#define NAME_BYTES 64

wf_status wf_load_toolkit_library(const char *name, const char *suffix, const wf_symbol *symbols,
                                  size_t count, wf_error *err) {
    char file[NAME_BYTES], others[2][WF_PATH_BYTES + 2 * NAME_BYTES];
    const char *files[] = {file, others[0], others[1], NULL};
#ifdef _WIN32
    char toolkit[WF_PATH_BYTES];
    snprintf(file, sizeof file, "%s64_%d%s.dll", name, MAJOR, suffix);
    if (wf_path_variable("CUDA_PATH", toolkit)) {
        snprintf(others[0], sizeof others[0], "%s\\bin\\x64\\%s", toolkit, file); /* from 13 on */
        snprintf(others[1], sizeof others[1], "%s\\bin\\%s", toolkit, file);
    } else {
        files[1] = NULL;
    }
#else
    (void)suffix;
    snprintf(file, sizeof file, "lib%s.so.%d", name, MAJOR);
    snprintf(others[0], sizeof others[0], "%s/%s", WF_CUDA_LIBRARY_DIR, file);
    snprintf(others[1], sizeof others[1], "lib%s.so", name);
#endif
    return wf_load_library(files, symbols, count, err);
}

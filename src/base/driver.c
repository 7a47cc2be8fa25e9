#include "base/driver.h"

#include <string.h>

static bool find_symbols(void *library, const wf_symbol *symbols, size_t count) {
    for (size_t i = 0; i < count; i++) {
        void *address = wf_library_symbol(library, symbols[i].name);
        if (!address)
            return false;
        memcpy(symbols[i].pointer, &address, sizeof address);
    }
    return true;
}

wf_status wf_load_library(const char *const *files, const wf_symbol *symbols, size_t count,
                          wf_error *err) {
    char cause[sizeof err->message] = "";
    for (; *files; files++) {
        void *library = wf_library_open(*files);
        if (library && find_symbols(library, symbols, count))
            return WF_OK;
        if (!*cause || library)
            wf_library_error(*files, cause, sizeof cause);
        if (library)
            wf_library_close(library);
    }
    return wf_fail(err, WF_UNSUPPORTED, "%s", cause);
}

wf_status wf_fail_build(wf_error *err, int32_t code, const char *kernel, const char *log) {
    if (!log || !*log)
        log = "the compiler gave no reason";
    const char *line = strstr(log, "error");
    while (line && line > log && line[-1] != '\n')
        line--;
    wf_error_set(err, WF_DRIVER, code, "kernel '%s' failed to build: %.*s", kernel,
                 (int)(line ? strcspn(line, "\n") : strlen(log)), line ? line : log);
    return WF_DRIVER;
}

uint32_t wf_nvidia_matrix(uint32_t capability) {
    if (capability == 90) /* later cards do not have wgmma */
        return WF_MATRIX_SM90;
    return capability >= 80 ? WF_MATRIX_SM80 : capability >= 75 ? WF_MATRIX_SM75 : WF_MATRIX_OFF;
}

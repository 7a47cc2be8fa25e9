#include "runtime/source.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define INCLUDE "#include \""

static const wf_kernel_file *find_file(const char *name, size_t length) {
    for (const wf_kernel_file *file = wf_kernel_files; file->name; file++)
        if (strlen(file->name) == length && strncmp(file->name, name, length) == 0)
            return file;
    return NULL;
}

/* Every include is pasted, since only the compiler knows which ones its conditions skip. The
 * headers' guards drop the repeats. */
static void paste(wf_text *text, const wf_kernel_file *file) {
    wf_text_printf(text, "#line 1 \"%s\"\n", file->name);
    unsigned number = 1;
    for (const char *line = file->text; *line; number++) {
        size_t length = strcspn(line, "\n");
        length += line[length] == '\n';
        const wf_kernel_file *included = NULL;
        if (strncmp(line, INCLUDE, strlen(INCLUDE)) == 0)
            included = find_file(line + strlen(INCLUDE), strcspn(line + strlen(INCLUDE), "\""));
        if (included) {
            paste(text, included);
            wf_text_printf(text, "#line %u \"%s\"\n", number + 1, file->name);
        } else {
            wf_text_append(text, line, length);
        }
        line += length;
    }
}

wf_status wf_kernel_source(const wf_kernel_spec *spec, char **out, wf_error *err) {
    char name[64];
    snprintf(name, sizeof name, "%s.cl", spec->name);
    const wf_kernel_file *file = find_file(name, strlen(name));
    if (!file)
        return wf_fail(err, WF_INVALID, "there is no kernel file %s", name);

    wf_text text = {0};
    for (const char *define = spec->defines; *define; define += strspn(define, " ")) {
        int equals = (int)strcspn(define, "="), end = (int)strcspn(define, " ");
        wf_text_printf(&text, "#define %.*s %.*s\n", equals, define, end - equals - 1,
                       define + equals + 1);
        define += end;
    }
    paste(&text, file);
    if (text.failed) {
        free(text.chars);
        return wf_fail(err, WF_NO_MEMORY, "out of memory for the text of kernel '%s'", spec->name);
    }
    *out = text.chars;
    return WF_OK;
}

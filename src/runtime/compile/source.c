#include "runtime/compile/source.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define INCLUDE "#include \""

/* An include gives a file's whole path from cl/, and a kernel only what follows the folder. */
static const wf_kernel_file *find_file(const char *name, size_t length, bool in_any_folder) {
    for (const wf_kernel_file *file = wf_kernel_files; file->name; file++) {
        const char *own = in_any_folder ? strchr(file->name, '/') + 1 : file->name;
        if (strlen(own) == length && strncmp(own, name, length) == 0)
            return file;
    }
    return NULL;
}

/* Every include is pasted, since only the compiler knows which ones its conditions skip. The
 * headers' guards drop the repeats. */
wf_status wf_paste_source(wf_text *text, const wf_kernel_file *file, wf_error *err) {
    wf_text_printf(text, "#line 1 \"%s\"\n", file->name);
    size_t length;
    unsigned number = 1;
    for (const char *line = file->text; *line; line += length, number++) {
        length = strcspn(line, "\n");
        length += line[length] == '\n';
        if (strncmp(line, INCLUDE, strlen(INCLUDE)) != 0) {
            wf_text_append(text, line, length);
            continue;
        }
        const char *name = line + strlen(INCLUDE);
        const wf_kernel_file *included = find_file(name, strcspn(name, "\""), false);
        if (!included)
            return wf_fail(err, WF_INVALID, "%s:%u includes no file of cl/", file->name, number);
        WF_TRY(wf_paste_source(text, included, err));
        wf_text_printf(text, "#line %u \"%s\"\n", number + 1, file->name);
    }
    return WF_OK;
}

wf_status wf_kernel_source(const wf_kernel_spec *spec, char **out, wf_error *err) {
    char name[64];
    snprintf(name, sizeof name, "%s.cl", spec->name);
    const wf_kernel_file *file = find_file(name, strlen(name), true);
    if (!file)
        return wf_fail(err, WF_INVALID, "there is no kernel file %s", name);

    wf_text text = {0};
    for (const char *define = spec->defines; *define; define += strspn(define, " ")) {
        int equals = (int)strcspn(define, "="), end = (int)strcspn(define, " ");
        wf_text_printf(&text, "#define %.*s %.*s\n", equals, define, end - equals - 1,
                       define + equals + 1);
        define += end;
    }
    wf_status status = wf_paste_source(&text, file, err);
    if (status == WF_OK && text.failed)
        status =
            wf_fail(err, WF_NO_MEMORY, "out of memory for the text of kernel '%s'", spec->name);
    if (status == WF_OK)
        *out = text.chars;
    else
        free(text.chars);
    return status;
}

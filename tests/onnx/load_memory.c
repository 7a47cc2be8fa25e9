/* usage: load_memory FILE. Loads a small file from memory, and prints "loaded" or why it was not.
 */
#include <stdio.h>
#include <winofuse/model.h>

int main(int argc, char **argv) {
    static char data[1 << 20];
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!file)
        return 2;
    size_t size = fread(data, 1, sizeof data, file);
    fclose(file);
    wf_model *model;
    wf_error err;
    puts(wf_model_load_memory(data, size, &model, &err) == WF_OK ? "loaded" : err.message);
    wf_model_destroy(model);
    return 0;
}

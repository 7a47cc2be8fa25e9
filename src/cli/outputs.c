#include "outputs.h"

#include <stdlib.h>

#include "report.h"

bool outputs_create(host_outputs *out, const wf_model *model, uint32_t positions) {
    for (uint32_t i = 0; wf_model_output(model, i); i++) {
        out->at[i] = allocate(positions, wf_model_output(model, i)->elements * sizeof(float));
        if (!out->at[i])
            return false;
    }
    return true;
}

void outputs_destroy(host_outputs *outputs) {
    for (size_t i = 0; i < COUNT(outputs->at); i++)
        free(outputs->at[i]);
    *outputs = (host_outputs){{0}};
}

#include "setup.h"

#include <inttypes.h>
#include <stdio.h>

#include "commands/devices.h"
#include "report.h"

static const char *input_type_name(const session *s, const wf_net_params *params) {
    return input_type_names[session_input_type(s, params->input_type)];
}

void setup_print(const session *s, const wf_net_params *params) {
    printf("network     %s: %s\n", plain(s->name).text, s->info->description);
    for (uint32_t i = 0; session_device(s, i); i++)
        device_print_heading(session_device(s, i));
    printf("options     --precision %s --fusion %s --gemm %s --algorithm %s --matrix %s\n"
           "            --sums %s --input-type %s --slots %u --transfer %s --wait %s\n",
           precision_names[params->precision], fusion_names[params->fusion],
           gemm_names[params->gemm], algorithm_names[params->algorithm],
           matrix_names[params->matrix], sums_names[params->sums], input_type_name(s, params),
           params->slots, wf_transfer_name(params->transfer), wait_names[params->wait]);
}

void setup_json(const session *s, const wf_net_params *params, json *out) {
    json_string(out, "network", s->name);
    json_string(out, "description", s->info->description);
    device_json(session_device(s, 0), out, "device");
    json_begin_object(out, "options");
    json_string(out, "precision", precision_names[params->precision]);
    json_string(out, "fusion", fusion_names[params->fusion]);
    json_string(out, "gemm", gemm_names[params->gemm]);
    json_string(out, "algorithm", algorithm_names[params->algorithm]);
    json_string(out, "matrix", matrix_names[params->matrix]);
    json_string(out, "sums", sums_names[params->sums]);
    json_string(out, "input_type", input_type_name(s, params));
    json_string(out, "transfer", wf_transfer_name(params->transfer));
    json_string(out, "wait", wait_names[params->wait]);
    json_integer(out, "slots", params->slots);
    json_integer(out, "max_batch", params->max_batch);
    json_end_object(out);
}

static const wf_net_params *params_of(const session *s, uint32_t index) {
    return wf_net_get_params(wf_pool_net(s->pool, index));
}

void shares_print(const session *s) {
    if (!session_device(s, 1))
        return;
    printf("\n%-10s %-10s %-10s %12s %16s\n", "device", "precision", "transfer", "positions",
           "positions_per_s");
    for (uint32_t i = 0; session_device(s, i); i++) {
        wf_pool_stats stats = session_stats(s, i);
        printf("%-10s %-10s %-10s %12" PRIu64 " %16.1f\n", session_device(s, i)->id,
               precision_names[params_of(s, i)->precision],
               wf_transfer_name(params_of(s, i)->transfer), stats.positions, stats.positions_per_s);
    }
}

void shares_json(const session *s, json *out) {
    if (!session_device(s, 1))
        return;
    json_begin_array(out, "pool");
    for (uint32_t i = 0; session_device(s, i); i++) {
        wf_pool_stats stats = session_stats(s, i);
        json_begin_object(out, NULL);
        device_json(session_device(s, i), out, "device");
        json_string(out, "precision", precision_names[params_of(s, i)->precision]);
        json_string(out, "transfer", wf_transfer_name(params_of(s, i)->transfer));
        json_integer(out, "positions", stats.positions);
        json_number(out, "positions_per_s", stats.positions_per_s);
        json_string(out, "failure", stats.failure.status ? stats.failure.message : NULL);
        json_end_object(out);
    }
    json_end_array(out);
}

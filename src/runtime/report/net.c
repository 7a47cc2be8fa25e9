/* wf_report_net */
#include "runtime/load.h"
#include "runtime/report/writer.h"

#include "runtime/compile/source.h"

static void write_log(const wf_writer *w, const wf_device *device, const wf_kernel_spec *spec) {
    char *source;
    wf_binary log = {0};
    wf_kernel *kernel = NULL;
    if (wf_kernel_source(spec, &source, NULL) != WF_OK)
        return;
    if (device->backend->compile(device->context, spec, source, &log, &kernel, NULL) == WF_OK)
        device->backend->kernel_destroy(kernel);
    else
        wf_write_text(w, "         ", log.data);
    free(log.data);
    free(source);
}

/* One at a time, so that the last line tells where a compiler crashed. */
static wf_status write_builds(const wf_writer *w, const wf_net *net, wf_error *err) {
    wf_status first = WF_OK;
    wf_write_line(w, "\nBuilding");
    for (uint32_t i = 0; i < net->schedule.kernels.count; i++) {
        const wf_kernel_spec *spec = &net->schedule.kernels.at[i];
        wf_kernel *kernel;
        wf_error cause;
        wf_status status =
            wf_device_kernel(net->device, spec, net->params.cache_folder, &kernel, &cause);
        wf_write_line(w, "%5u  %s: %s", i, spec->name, status ? cause.message : "built");
        if (status != WF_OK)
            write_log(w, net->device, spec);
        if (status != WF_OK && first == WF_OK)
            first = wf_fail(err, cause.status, "%s", cause.message);
    }
    return first;
}

static wf_status write_check(const wf_writer *w, wf_net *net, const wf_model *model,
                             wf_error *err) {
    wf_answers answers = {.model = model};
    wf_verdict verdict;
    wf_write_line(w, "\nRunning");
    wf_status status = wf_net_try(net, NULL, &answers, &verdict, err);
    wf_answers_clear(&answers);
    wf_net_unload(net);
    if (verdict.outcome != WF_UNCHECKED)
        wf_write_line(w, "  the self-check %s", verdict.text);
    else
        wf_write_text(w, "  ", err->message);
    wf_error trouble;
    if ((verdict.outcome == WF_WRONG || verdict.outcome == WF_OVERFLOWS) &&
        wf_locate_fault(w, net, model, verdict.output, &trouble) != WF_OK)
        wf_write_line(w, "  the search ended early: %s", trouble.message);
    return status;
}

static void write_fallbacks(const wf_writer *w, wf_device *device, const wf_model *model,
                            const wf_net_params *params) {
    wf_net *net;
    wf_error err;
    wf_write_line(w, "\nSafer plans");
    if (wf_net_create(device, model, params, &net, &err) != WF_OK) {
        wf_write_line(w, "  the net cannot be made: %s", err.message);
        return;
    }
    for (uint32_t i = 0; wf_net_warning(net, i); i++)
        wf_write_text(w, "  ", wf_net_warning(net, i));
    wf_write_line(w, "  then the results are right");
    wf_net_destroy(net);
}

/* `err` is not NULL. */
static wf_status write_net(const wf_writer *w, wf_net *net, const wf_model *model, wf_error *err) {
    net->params.self_check = WF_SELF_CHECK_FRESH;
    const wf_net_params asked = net->params;
    wf_write_line(w, "\nPlans for %s: %s", model->info.format, model->description);
    if (!net->backend) {
        wf_write_line(w, "  the reference has none");
        return WF_OK;
    }
    if (wf_net_plan_as_asked(net, model, false, err) != WF_OK) {
        wf_write_line(w, "  there are none: %s", err->message);
        return err->status;
    }
    wf_text plans = {0};
    wf_write_text(w, "", net->description.chars);
    wf_schedule_describe(&net->schedule, &plans);
    WF_TRY(wf_write_built_text(w, &plans, err));
    wf_status status = write_builds(w, net, err);
    if (status == WF_OK)
        status = write_check(w, net, model, err);
    if (status != WF_OK)
        write_fallbacks(w, net->device, model, &asked);
    return status;
}

wf_status wf_report_net(wf_device *device, const wf_model *model, const wf_net_params *params,
                        wf_line_fn write, void *user, wf_error *err) {
    if (!device || !model || !write)
        return wf_fail(err, WF_INVALID, "wf_report_net: the device, the model or `write` is NULL");
    wf_net *net;
    wf_error cause;
    wf_status status = wf_net_new(device, model, params, &net, &cause);
    if (status == WF_OK)
        status = write_net(&(wf_writer){write, user}, net, model, &cause);
    wf_net_destroy(net);
    if (status != WF_OK && err)
        *err = cause;
    return status;
}

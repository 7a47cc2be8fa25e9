/* wf_report_device */
#include "runtime/report/writer.h"

#include <inttypes.h>

#if defined(__x86_64__)
#define MACHINE "x86-64"
#elif defined(__aarch64__)
#define MACHINE "aarch64"
#else
#define MACHINE "another architecture"
#endif

static wf_status write_devices(const wf_writer *w, wf_error *err) {
    wf_device_list *list;
    WF_TRY(wf_device_list_create(&list, err));
    wf_write_line(w, "\nDevices");
    const wf_device_info *info;
    for (uint32_t i = 0; (info = wf_device_list_get(list, i)); i++)
        wf_write_line(w, "  %s: %s, %s", info->id, info->name, info->driver);
    for (uint32_t i = 0; wf_device_list_note(list, i); i++)
        wf_write_text(w, "  ", wf_device_list_note(list, i));
    wf_device_list_destroy(list);
    return WF_OK;
}

static void write_caps(const wf_writer *w, const wf_device *device) {
    const wf_device_desc *desc = &device->found.desc;
    const wf_caps *caps = &desc->caps;
    char gemm[192];
    wf_error missing;
    bool loaded = device->backend->load_gemm(&missing) == WF_OK;
    if (loaded)
        wf_identify_gemm(device->backend, gemm, sizeof gemm);
    wf_write_line(w, "  %u compute units at %u MHz, groups of up to %u, %u bytes of local memory",
                  desc->reported_units, desc->clock_mhz, caps->max_group, caps->local_bytes);
    wf_write_line(w, "  %" PRIu64 " bytes of memory, and up to %" PRIu64 " in a buffer",
                  desc->memory_bytes, caps->max_buffer_bytes);
    wf_write_line(w, "  matrix %s, CPU vectors of %u, transfer %s", wf_matrix_name(caps->matrix),
                  caps->cpu_vector, wf_transfer_name(desc->default_transfer));
    wf_write_line(w, "  %s: %s", wf_vendor_gemm_name(caps->vendor_gemm),
                  loaded ? gemm : missing.message);
    wf_write_line(w, "\nIts compiler");
    wf_write_text(w, "  ", device->compiler.identity);
}

wf_status wf_report_device(wf_device *device, wf_line_fn write, void *user, wf_error *err) {
    if (!device || !write)
        return wf_fail(err, WF_INVALID, "wf_report_device: the device or `write` is NULL");
    WF_TRY(wf_device_check_fork(device, err));
    const wf_writer w = {write, user};
    wf_write_line(&w,
                  "winofuse %s for %s on " MACHINE ", built by compiler " __VERSION__ "; %u cores",
                  wf_version(), WF_BY_SYSTEM("Unix", "macOS", "Windows"), wf_usable_cores());
    WF_TRY(write_devices(&w, err));
    wf_write_line(&w, "\nHow winofuse sees %s", device->found.id);
    if (!device->backend) {
        wf_write_line(&w, "  plain C, with no driver");
        return WF_OK;
    }
    write_caps(&w, device);
    wf_text facts = {0};
    if (device->backend->list_facts) {
        wf_write_line(&w, "\nWhat its driver says");
        device->backend->list_facts(device->context, &facts);
    }
    return wf_write_built_text(&w, &facts, err);
}

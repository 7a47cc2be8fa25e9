/* winofuse devices */
#include "devices.h"

#include <stdio.h>

#include "commands.h"
#include "report.h"
#include "session.h"

static const char *kind_name(const wf_device_info *device) {
    static const char *const names[] = {"reference", "cpu", "integrated gpu", "discrete gpu"};
    return device->kind < COUNT(names) ? names[device->kind] : "other";
}

static const char *matrix_name(const wf_device_info *device) {
    return matrix_names[device->matrix == WF_MATRIX_AUTO ? WF_MATRIX_OFF : device->matrix];
}

static const char *vendor_gemm_or(const wf_device_info *device, const char *none) {
    const char *name = wf_device_vendor_gemm(device);
    return *name ? name : none;
}

/* The list is sorted by speed, and auto never picks the reference. */
static const char *auto_id(const wf_device_list *list) {
    const wf_device_info *first = wf_device_list_get(list, 0);
    return first && first->kind != WF_DEVICE_REFERENCE ? first->id : NULL;
}

void device_json(const wf_device_info *device, json *out, const char *key) {
    json_begin_object(out, key);
    json_string(out, "id", device->id);
    json_string(out, "name", device->name);
    json_string(out, "driver", device->driver);
    json_string(out, "kind", kind_name(device));
    json_string(out, "matrix", matrix_name(device));
    json_string(out, "vendor_gemm", vendor_gemm_or(device, NULL));
    json_integer(out, "memory_bytes", device->memory_bytes);
    json_integer(out, "compute_units", device->compute_units);
    json_integer(out, "local_memory_bytes", device->local_memory_bytes);
    json_integer(out, "max_group_size", device->max_group_size);
    json_begin_array(out, "transfers");
    for (uint32_t t = WF_TRANSFER_AUTO + 1; wf_transfer_name(t); t++)
        if (device->transfers >> t & 1)
            json_string(out, NULL, wf_transfer_name(t));
    json_end_array(out);
    json_string(out, "default_transfer", wf_transfer_name(device->default_transfer));
    json_end_object(out);
}

void device_print_heading(const wf_device_info *device) {
    printf("device      %s: %s\n", device->id, device->name);
    printf("driver      %s\n", device->driver);
}

static void print_json(const wf_device_list *list) {
    json out = {0};
    json_begin_object(&out, NULL);
    json_string(&out, "auto", auto_id(list));
    json_begin_array(&out, "devices");
    for (uint32_t i = 0; wf_device_list_get(list, i); i++)
        device_json(wf_device_list_get(list, i), &out, NULL);
    json_end_array(&out);
    json_begin_array(&out, "notes");
    for (uint32_t i = 0; wf_device_list_note(list, i); i++)
        json_string(&out, NULL, wf_device_list_note(list, i));
    json_end_array(&out);
    json_end_object(&out);
}

static void print_device(const wf_device_info *device) {
    printf("%-11s %s\n", device->id, device->name);
    if (device->kind == WF_DEVICE_REFERENCE)
        return;
    printf("%11s %s\n", "", device->driver);
    printf("%11s %s, %u compute units, %.1f GiB, %u KiB local, groups of up to %u\n", "",
           kind_name(device), device->compute_units, (double)device->memory_bytes / (1 << 30),
           device->local_memory_bytes / 1024, device->max_group_size);
    printf("%11s matrix instructions: %s; vendor GEMM: %s\n", "", matrix_name(device),
           vendor_gemm_or(device, "none"));
    printf("%11s transfers:", "");
    for (uint32_t t = WF_TRANSFER_AUTO + 1; wf_transfer_name(t); t++)
        if (device->transfers >> t & 1)
            printf(" %s%s", wf_transfer_name(t), t == device->default_transfer ? " (default)" : "");
    putchar('\n');
}

static void print_text(const wf_device_list *list) {
    for (uint32_t i = 0; wf_device_list_get(list, i); i++)
        print_device(wf_device_list_get(list, i));
    putchar('\n');
    for (uint32_t i = 0; wf_device_list_note(list, i); i++)
        printf("note: %s\n", wf_device_list_note(list, i));
    if (auto_id(list))
        printf("auto picks %s\n", auto_id(list));
    else
        puts("auto has no device to pick");
}

bool command_devices(const options *opts) {
    wf_device_list *list = NULL;
    wf_error err;
    if (!succeeded(wf_device_list_create(&list, &err), &err))
        return false;
    if (opts->json)
        print_json(list);
    else
        print_text(list);
    wf_device_list_destroy(list);
    return true;
}

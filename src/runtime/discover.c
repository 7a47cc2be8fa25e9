/* Lists and ranks the devices of every API. */
#include "runtime/device.h"
#include "runtime/identity.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UNBEATABLE_SPEED 5e7 /* no card of AMD's or Intel's is estimated above it */

/* In order of preference, for a card that both can drive. */
enum {
    API_CUDA,
    API_OPENCL,
    API_COUNT
};
static const char *const api_names[API_COUNT] = {"cuda", "opencl"};

struct wf_device_list {
    wf_found devices[API_COUNT * WF_MAX_DEVICES + 1];
    wf_error notes[API_COUNT * WF_MAX_DEVICES];
    uint32_t device_count, note_count;
};

static const wf_found reference = {.id = "reference",
                                   .desc = {.name = "plain C in double precision",
                                            .driver = "winofuse " WF_VERSION,
                                            .kind = WF_DEVICE_REFERENCE,
                                            .transfers = 1u << WF_TRANSFER_PAGEABLE,
                                            .default_transfer = WF_TRANSFER_PAGEABLE,
                                            .caps = {.matrix = WF_MATRIX_OFF, .compute_units = 1},
                                            .reported_units = 1}};

/* 1 + wf_forks() of the process that started each driver; 0 if none has. */
static atomic_uint started[API_COUNT];

static wf_status check_driver(int api, wf_error *err) {
    return started[api] ? wf_check_fork(started[api] - 1, err) : WF_OK;
}

wf_status wf_claim_driver(const char *api, wf_error *err) {
    for (int i = 0; i < API_COUNT; i++) {
        if (strcmp(api, api_names[i]) == 0) {
            WF_TRY(check_driver(i, err));
            started[i] = 1 + wf_forks();
        }
    }
    return WF_OK;
}

static void add_api(wf_device_list *list, int api) {
    const wf_backend *backend = &wf_opencl_backend;
    wf_device_desc descs[WF_MAX_DEVICES] = {0};
    uint32_t count = 0;
    wf_error *note = &list->notes[list->note_count];
    if (check_driver(api, note) != WF_OK ||
        (api == API_CUDA && wf_load_cuda_module(&backend, note) != WF_OK) ||
        backend->enumerate(descs, &count, note) != WF_OK) {
        wf_error_prefix(note, "%s", api_names[api]);
        list->note_count++;
        return;
    }
    started[api] = 1 + wf_forks();
    for (uint32_t i = 0; i < count; i++) {
        wf_found found = {.backend = backend, .index = i, .desc = descs[i]};
        snprintf(found.id, sizeof found.id, "%s:%u", api_names[api], i);
        wf_recognise_card(&found.desc);
        if (found.desc.refusal.status == WF_OK) {
            list->devices[list->device_count++] = found;
        } else {
            wf_error_prefix(&found.desc.refusal, "%s", found.id);
            list->notes[list->note_count++] = found.desc.refusal;
        }
    }
}

static void rank(wf_device_list *list) {
    for (uint32_t i = 1; i < list->device_count; i++) {
        wf_found moving = list->devices[i];
        uint32_t at = i;
        for (; at > 0 && wf_is_faster(&moving.desc, &list->devices[at - 1].desc); at--)
            list->devices[at] = list->devices[at - 1];
        list->devices[at] = moving;
    }
}

/* Such a card is no faster through OpenCL, and no other card is ranked above it. */
static bool has_unbeatable_card(const wf_device_list *list) {
    for (uint32_t i = 0; i < list->device_count; i++)
        if (list->devices[i].desc.kind == WF_DEVICE_DISCRETE_GPU &&
            list->devices[i].desc.speed > UNBEATABLE_SPEED)
            return true;
    return false;
}

/* With `prefix`, only the API whose name it starts with. With `for_auto`, no driver is started that
 * cannot have the fastest device. */
static wf_device_list *discover(const char *prefix, bool for_auto) {
    wf_device_list *list = calloc(1, sizeof *list);
    for (int api = 0; list && api < API_COUNT && !(for_auto && has_unbeatable_card(list)); api++)
        if (!prefix || strncmp(prefix, api_names[api], strlen(api_names[api])) == 0)
            add_api(list, api);
    if (list) {
        rank(list);
        list->devices[list->device_count++] = reference;
    }
    return list;
}

void wf_found_describe(wf_found *found) {
    const wf_device_desc *desc = &found->desc;
    found->info = (wf_device_info){.id = found->id,
                                   .name = desc->name,
                                   .driver = desc->driver,
                                   .memory_bytes = desc->memory_bytes,
                                   .kind = desc->kind,
                                   .matrix = desc->caps.matrix,
                                   .compute_units = desc->reported_units,
                                   .local_memory_bytes = desc->caps.local_bytes,
                                   .max_group_size = desc->caps.max_group,
                                   .transfers = desc->transfers,
                                   .default_transfer = desc->default_transfer};
}

const char *wf_device_vendor_gemm(const wf_device_info *info) {
    if (!info)
        return "";
    const wf_found *found = (const wf_found *)((const char *)info - offsetof(wf_found, info));
    bool at_hand = found->backend && found->backend->load_gemm(NULL) == WF_OK;
    return at_hand ? wf_vendor_gemm_name(found->desc.caps.vendor_gemm) : "";
}

static wf_status explain_absence(const wf_device_list *list, const char *id, wf_error *err) {
    wf_text why = {0};
    for (uint32_t i = 0; i < list->note_count; i++)
        wf_text_printf(&why, "%s%s", i ? "; " : "", list->notes[list->note_count - 1 - i].message);
    for (uint32_t i = 0; i + 1 < list->device_count; i++)
        wf_text_printf(&why, "%s%s",
                       i                  ? ", "
                       : list->note_count ? "; this API has "
                                          : "this API has ",
                       list->devices[i].id);
    const char *cause = why.chars ? why.chars : "an id is auto, reference, opencl:N or cuda:N";
    wf_status status = list->note_count ? WF_UNSUPPORTED : WF_INVALID;
    if (id)
        wf_error_set(err, status, 0, "there is no device '%s': %s", id, cause);
    else
        wf_error_set(err, status, 0, "there is no usable device: %s", cause);
    free(why.chars);
    return status;
}

wf_status wf_find_device(const char *id, wf_found *out, wf_error *err) {
    for (int api = 0; !id && api < API_COUNT; api++) /* the next best would be a silent fallback */
        WF_TRY(check_driver(api, err));
    wf_device_list *list = discover(id, !id);
    if (!list)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for the list of devices");
    const wf_found *match = NULL;
    for (uint32_t i = 0; i < list->device_count && !match; i++)
        if (id ? strcmp(id, list->devices[i].id) == 0 : list->devices[i].backend != NULL)
            match = &list->devices[i];
    if (match)
        *out = *match;
    wf_status status = match ? WF_OK : explain_absence(list, id, err);
    free(list);
    return status;
}

wf_status wf_device_list_create(wf_device_list **out, wf_error *err) {
    if (!out)
        return wf_fail(err, WF_INVALID, "wf_device_list_create: `out` is NULL");
    wf_device_list *list = *out = discover(NULL, false);
    if (!list)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for the list of devices");
    for (uint32_t i = 0; i < list->device_count; i++)
        wf_found_describe(&list->devices[i]);
    return WF_OK;
}

void wf_device_list_destroy(wf_device_list *list) {
    free(list);
}

const wf_device_info *wf_device_list_get(const wf_device_list *list, uint32_t index) {
    return list && index < list->device_count ? &list->devices[index].info : NULL;
}

bool wf_has_better_twin(const wf_device_list *list, uint32_t index) {
    const wf_found *own = &list->devices[index];
    for (const wf_found *other = list->devices; other->backend; other++) {
        bool better =
            other->backend == own->backend ? other < own : own->backend == &wf_opencl_backend;
        if (better && wf_same_card(&own->desc, &other->desc))
            return true;
    }
    return false;
}

const char *wf_device_list_note(const wf_device_list *list, uint32_t index) {
    return list && index < list->note_count ? list->notes[index].message : NULL;
}

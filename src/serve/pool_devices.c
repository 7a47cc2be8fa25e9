/* From a list of device ids to a pool that owns a net on each. */
#include "serve/pool.h"

#include "runtime/identity.h"

#include <stdlib.h>
#include <string.h>

typedef struct device_set {
    uint32_t count;
    wf_device *devices[WF_MAX_MEMBERS];
    wf_net *nets[WF_MAX_MEMBERS];
} device_set;

static wf_status add_device(device_set *set, const char *id, wf_error *err) {
    if (set->count == WF_MAX_MEMBERS)
        return wf_fail(err, WF_INVALID, "a pool holds at most %d devices", WF_MAX_MEMBERS);
    WF_TRY(wf_device_open(id, &set->devices[set->count], err));
    set->count++;
    return WF_OK;
}

static bool same_api(const char *id, const char *other_id) {
    return strncmp(id, other_id, strcspn(id, ":")) == 0;
}

/* Two contexts on one GPU would only take turns. */
static wf_status add_all_devices(device_set *set, wf_error *err) {
    wf_device_list *list;
    WF_TRY(wf_device_list_create(&list, err));
    wf_status status = WF_OK;
    const wf_device_info *device;
    for (uint32_t i = 0; status == WF_OK && (device = wf_device_list_get(list, i)); i++)
        if (device->kind != WF_DEVICE_REFERENCE && !wf_has_better_twin(list, i))
            status = add_device(set, device->id, err);
    wf_device_list_destroy(list);
    /* With no device, "auto" fails too, and says why each API has none. */
    return status == WF_OK && !set->count ? add_device(set, "auto", err) : status;
}

static wf_status add_listed_devices(device_set *set, const char *ids, wf_error *err) {
    for (const char *rest = ids;; rest++) {
        size_t length = strcspn(rest, ",");
        if (!length)
            return wf_fail(err, WF_INVALID, "the list of devices '%s' has an empty item", ids);
        char *id = calloc(length + 1, 1);
        wf_status status = id ? add_device(set, memcpy(id, rest, length), err)
                              : wf_fail(err, WF_NO_MEMORY, "out of memory for a pool");
        free(id);
        rest += length;
        if (status != WF_OK || !*rest)
            return status;
    }
}

static const char *id_of(const device_set *set, uint32_t index) {
    return wf_device_get_info(set->devices[index])->id;
}

/* The net whose weights the device may be able to copy, or NULL. */
static wf_net *earlier_peer(const device_set *set, uint32_t index) {
    for (uint32_t i = 0; i < index; i++)
        if (same_api(id_of(set, i), id_of(set, index)))
            return set->nets[i];
    return NULL;
}

static wf_status make_nets(device_set *set, const wf_model *model, const wf_net_params *params,
                           wf_error *err) {
    for (uint32_t i = 0; i < set->count; i++) {
        wf_status status = wf_net_create_from(set->devices[i], model, params, earlier_peer(set, i),
                                              &set->nets[i], err);
        if (status != WF_OK && set->count > 1)
            wf_error_prefix(err, "%s", id_of(set, i));
        WF_TRY(status);
    }
    return WF_OK;
}

wf_status wf_pool_create(const char *devices, const wf_model *model, const wf_net_params *params,
                         wf_pool **out, wf_error *err) {
    if (out)
        *out = NULL;
    if (!model || !out)
        return wf_fail(err, WF_INVALID, "wf_pool_create: the model or `out` is NULL");
    device_set set = {0};
    wf_status status = devices && strcmp(devices, "all") == 0
                           ? add_all_devices(&set, err)
                           : add_listed_devices(&set, devices ? devices : "auto", err);
    if (status == WF_OK)
        status = make_nets(&set, model, params, err);
    if (status == WF_OK)
        status = wf_pool_create_from_nets(set.nets, set.count, out, err);
    if (status == WF_OK)
        (*out)->owns_nets = true;
    for (uint32_t i = 0; i < set.count; i++) {
        if (status != WF_OK)
            wf_net_destroy(set.nets[i]);
        wf_device_destroy(set.devices[i]);
    }
    return status;
}

/* The transfer modes: their names, and which one a device takes. */
#include "runtime/device.h"

const char *wf_transfer_name(uint32_t transfer) {
    static const char *const names[] = {"auto",     "pageable", "pinned",   "mapped",
                                        "host-ptr", "svm",      "nv-pinned"};
    return transfer < WF_COUNT(names) ? names[transfer] : NULL;
}

wf_status wf_resolve_transfer(const wf_device *device, uint32_t *transfer, wf_error *err) {
    const wf_device_desc *desc = &device->found.desc;
    if (!wf_transfer_name(*transfer))
        return wf_fail(err, WF_INVALID, "transfer is %u, which is no wf_transfer", *transfer);
    if (*transfer == WF_TRANSFER_AUTO)
        *transfer = desc->default_transfer;
    if (desc->transfers >> *transfer & 1)
        return WF_OK;
    wf_text others = {0};
    for (uint32_t other = 0; wf_transfer_name(other); other++)
        if (desc->transfers >> other & 1)
            wf_text_printf(&others, "%s%s", others.length ? ", " : "", wf_transfer_name(other));
    wf_error_set(err, WF_UNSUPPORTED, 0, "transfer %s: %s has only %s", wf_transfer_name(*transfer),
                 device->found.id, others.failed ? "others" : others.chars);
    free(others.chars);
    return WF_UNSUPPORTED;
}

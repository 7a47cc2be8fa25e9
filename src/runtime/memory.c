/* A net's device memory: where it comes from, and how much it is. */
#include "runtime/memory.h"
#include "runtime/load.h"

#include <stdio.h>

wf_status wf_check_place(const wf_net *net, wf_place place, wf_use use, size_t bytes, size_t align,
                         wf_extent *out, wf_error *err) {
    size_t offset = place.offset_bytes;
    if (!place.buffer->native)
        return wf_fail(err, WF_INVALID, "it is NULL");
    WF_TRY(net->backend->inspect(place.buffer, use, out, err));
    if (offset > out->bytes || bytes > out->bytes - offset)
        return wf_fail(err, WF_INVALID,
                       "it is too small: %zu bytes are needed from offset %zu, and it has %zu",
                       bytes, offset, out->bytes);
    out->start += offset;
    out->bytes = bytes;
    align = use == WF_USE_WORKSPACE ? out->view_align : align;
    if (out->start % align)
        return wf_fail(err, WF_INVALID, "it is not aligned to %zu bytes", align);
    return WF_OK;
}

static wf_status allocate(const wf_net *net, size_t bytes, wf_buffer **out, wf_error *err) {
    const wf_net_params *params = &net->params;
    if (!params->allocate)
        return net->backend->alloc(net->device->context, bytes, out, err);
    wf_buffer block = {net->device->context, params->allocate(params->allocator_user, bytes), bytes,
                       WF_BUFFER_BORROWED};
    if (!block.native)
        return wf_fail(err, WF_NO_MEMORY, "the allocator returned nothing for %zu bytes", bytes);
    wf_extent extent;
    wf_status status =
        wf_check_place(net, (wf_place){&block, 0}, WF_USE_WORKSPACE, bytes, 1, &extent, err);
    if (status == WF_OK)
        status = wf_new_buffer(block, out, err);
    if (status != WF_OK) {
        wf_error_prefix(err, "a block from the allocator");
        params->deallocate(params->allocator_user, block.native, bytes);
    }
    return status;
}

wf_status wf_net_alloc(const wf_net *net, size_t bytes, wf_buffer **out, wf_error *err) {
    WF_TRY(allocate(net, bytes, out, err));
    net->device->held_bytes += (*out)->bytes;
    return WF_OK;
}

void wf_net_free(const wf_net *net, wf_buffer *buffer) {
    net->device->held_bytes -= buffer ? buffer->bytes : 0;
    if (!net->params.allocate) {
        net->backend->free(buffer);
    } else if (buffer) {
        net->params.deallocate(net->params.allocator_user, buffer->native, buffer->bytes);
        free(buffer);
    }
}

/* ---- Workspaces ---- */

static uint32_t part_count(const wf_net *net) {
    return net->schedule.buffers.count +
           (net->schedule.uses_vendor_gemm && net->backend->gemm_workspace_bytes);
}

static size_t part_bytes(const wf_net *net, uint32_t index) {
    return index < net->schedule.buffers.count ? net->schedule.buffers.at[index]
                                               : net->backend->gemm_workspace_bytes;
}

static wf_status cut_parts(wf_workspace *workspace, const wf_net *net, wf_place place,
                           wf_error *err) {
    for (uint32_t i = 0; i < part_count(net); i++) {
        WF_TRY(net->backend->view(place.buffer, place.offset_bytes, part_bytes(net, i),
                                  &workspace->buffers[i], err));
        place.offset_bytes += wf_round_up_bytes(part_bytes(net, i), WF_VIEW_ALIGN);
    }
    return WF_OK;
}

wf_status wf_workspace_init(wf_workspace *workspace, const wf_net *net, wf_queue *queue,
                            const wf_place *callers, wf_error *err) {
    workspace->buffers = calloc(part_count(net) + 1, sizeof(wf_buffer *));
    workspace->is_callers = callers != NULL;
    if (!workspace->buffers)
        return wf_fail(err, WF_NO_MEMORY, "out of memory for a workspace");
    if (callers)
        return cut_parts(workspace, net, *callers, err);
    /* Some drivers allocate at first use, so the fill is what shows a lack of memory. */
    for (uint32_t i = 0; i < part_count(net); i++) {
        WF_TRY(wf_net_alloc(net, part_bytes(net, i), &workspace->buffers[i], err));
        WF_TRY(net->backend->fill(queue, workspace->buffers[i], 0, err));
    }
    return net->backend->finish(queue, err);
}

void wf_workspace_clear(wf_workspace *workspace, const wf_net *net) {
    for (uint32_t i = 0; workspace->buffers && i < part_count(net); i++) {
        if (workspace->is_callers)
            net->backend->free(workspace->buffers[i]);
        else
            wf_net_free(net, workspace->buffers[i]);
    }
    free(workspace->buffers);
    *workspace = (wf_workspace){0};
}

wf_status wf_prepare_queue(const wf_net *net, wf_queue *queue, const wf_workspace *workspace,
                           wf_error *err) {
    if (!net->schedule.uses_vendor_gemm)
        return WF_OK;
    return net->backend->prepare_gemm(queue, workspace->buffers[net->schedule.buffers.count], err);
}

/* ---- Counting ---- */

void wf_count_memory(wf_net *net) {
    const wf_schedule *schedule = &net->schedule;
    wf_memory_info *memory = &net->memory;
    *memory = (wf_memory_info)WF_MEMORY_INFO_INIT;
    for (uint32_t i = 0; i < schedule->constants.count; i++)
        memory->weight_bytes += schedule->constants.at[i].bytes;
    for (uint32_t i = 0; i < part_count(net); i++)
        memory->workspace_bytes += wf_round_up_bytes(part_bytes(net, i), WF_VIEW_ALIGN);

    size_t position_bytes = sizeof(float) * net->outputs_before[net->output_count];
    for (uint32_t i = 0; i < net->input_count; i++)
        position_bytes += net->input_bytes[i];
    memory->transfer_bytes = position_bytes * net->params.max_batch;

    size_t warm_up =
        net->slot_count ? 0 : memory->workspace_bytes + net->trial_batch * position_bytes;
    size_t upload = wf_scratch_bytes(schedule, 0) + wf_scratch_bytes(schedule, 1);
    memory->loading_bytes = warm_up > upload ? warm_up : upload;

    if (net->params.transfer == WF_TRANSFER_PAGEABLE)
        return;
    size_t cap = net->params.max_pinned_bytes ? net->params.max_pinned_bytes : SIZE_MAX;
    size_t fit = cap / memory->transfer_bytes;
    memory->fallback_slots = fit < net->slot_count ? net->slot_count - fit : 0;
    memory->pinned_bytes = (net->slot_count - memory->fallback_slots) * memory->transfer_bytes;
}

size_t wf_peak_bytes(const wf_net *net) {
    const wf_memory_info *memory = &net->memory;
    size_t slots = net->slot_count * (memory->workspace_bytes + memory->transfer_bytes);
    return memory->weight_bytes + (slots > memory->loading_bytes ? slots : memory->loading_bytes);
}

wf_status wf_check_room(const wf_device *device, const char *what, size_t bytes, wf_error *err) {
    size_t held = device->held_bytes, all = device->found.desc.memory_bytes;
    if (bytes + held <= all)
        return WF_OK;
    char others[64] = "";
    if (held)
        snprintf(others, sizeof others, ", of which nets and runners hold %zu MB", held >> 20);
    return wf_fail(err, WF_NO_MEMORY,
                   "%s needs %zu MB, and %s has %zu MB%s; lower max_batch or slots", what,
                   ((bytes - 1) >> 20) + 1, device->found.id, all >> 20, others);
}

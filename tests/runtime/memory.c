/* What a net takes, the caller's allocator and workspace, and that steady state takes nothing. */
#include "runtime/exec/runner.h"
#include "runtime/exec/slot.h"
#include "runtime/shared.h"

#define MAX_BLOCKS 256

static struct {
    wf_buffer *blocks[MAX_BLOCKS];
    size_t live_bytes, peak_bytes, shortfall;
    uint32_t count, refuse_at; /* counts down to the request that gets nothing */
} heap;

static void *take_block(void *user, size_t bytes) {
    assert_ptr_equal(user, &heap);
    if (heap.refuse_at && --heap.refuse_at == 0)
        return NULL;
    require(heap.count < MAX_BLOCKS, "too many blocks");
    assert_ok(
        unhooked->alloc(device->context, bytes - heap.shortfall, &heap.blocks[heap.count], &err));
    heap.live_bytes += bytes;
    heap.peak_bytes = heap.live_bytes > heap.peak_bytes ? heap.live_bytes : heap.peak_bytes;
    return heap.blocks[heap.count++]->native;
}

static void return_block(void *user, void *block, size_t bytes) {
    assert_ptr_equal(user, &heap);
    uint32_t i = 0;
    while (i < heap.count && heap.blocks[i]->native != block)
        i++;
    require(i < heap.count, "a block came back that was not out");
    assert_int_equal(heap.blocks[i]->bytes, bytes - heap.shortfall);
    unhooked->free(heap.blocks[i]);
    heap.blocks[i] = heap.blocks[--heap.count];
    heap.live_bytes -= bytes;
}

static wf_status no_alloc(wf_context *context, size_t bytes, wf_buffer **out, wf_error *err) {
    (void)context, (void)out;
    return wf_fail(err, WF_NO_MEMORY, "%zu bytes were asked of the pool", bytes);
}

static void use_allocator(void) {
    memset(&heap, 0, sizeof heap);
    params.allocate = take_block;
    params.deallocate = return_block;
    params.allocator_user = &heap;
}

/* A workspace's size has its parts padded, as they are in the caller's memory. */
static void assert_live(const wf_memory_info *memory, size_t workspaces) {
    size_t most = memory->weight_bytes + workspaces * memory->workspace_bytes;
    size_t padding = workspaces * net->schedule.buffers.count * WF_VIEW_ALIGN;
    assert_in_range(heap.live_bytes, most - padding, most);
}

static void the_plan_foretells_what_the_allocator_is_asked_for(void **state) {
    (void)state;
    use_allocator();
    hooked.alloc = no_alloc;
    wf_memory_info planned = WF_MEMORY_INFO_INIT;
    reset_counters();
    assert_ok(wf_net_plan_memory(device, model, &params, &planned, &err));
    assert_int_equal(heap.peak_bytes + counted.buffers + counted.builds, 0);

    make_net();
    assert_memory_equal(&planned, wf_net_get_memory(net), sizeof planned);
    assert_int_equal(planned.transfer_bytes, MAX_BATCH * sizeof(float) * (3 * 64 + 5 + 8 * 64 + 3));
    assert_live(&planned, SLOTS);
    assert_true(heap.peak_bytes <=
                planned.weight_bytes + SLOTS * planned.workspace_bytes + planned.loading_bytes);
    assert_ok(wf_runner_create(net, &runner, &err));
    assert_live(&planned, SLOTS + 1); /* and the weights still once */
    assert_net_gives(net, &expected);

    wf_net_destroy(net);
    assert_live(&planned, 1);
    net = NULL;
    wf_runner_destroy(runner);
    runner = NULL;
    assert_int_equal(heap.count, 0);
}

static void a_plan_of_memory_checks_its_arguments(void **state) {
    (void)state;
    wf_memory_info planned = {0};
    assert_fails(wf_net_plan_memory(device, model, NULL, &planned, &err), WF_INVALID, "INIT");
    planned.size = sizeof planned;
    assert_fails(wf_net_plan_memory(device, NULL, NULL, &planned, &err), WF_INVALID, "NULL");
    params.allocate = take_block;
    assert_fails(wf_net_plan_memory(device, model, &params, &planned, &err), WF_INVALID,
                 "together");
}

static void what_the_device_cannot_hold_is_refused_before_any_allocation(void **state) {
    (void)state;
    use_allocator();
    uint64_t *has = &device->found.desc.memory_bytes, had = *has;
    wf_error failures[3] = {0};
    wf_memory_info need = WF_MEMORY_INFO_INIT;
    wf_net *second = NULL;
    assert_ok(wf_net_plan_memory(device, model, &params, &need, &err));
    size_t too_few = need.weight_bytes + SLOTS * (need.workspace_bytes + need.transfer_bytes) - 1;
    *has = too_few;
    wf_net_create(device, model, &params, &net, &failures[0]);
    size_t taken = heap.peak_bytes;
    ++*has;
    wf_net_destroy(net);
    wf_status fits = wf_net_create(device, model, &params, &net, NULL);
    wf_net_create(device, model, &params, &second, &failures[1]);
    *has = device->held_bytes + need.workspace_bytes - 1;
    wf_runner_create(net, &runner, &failures[2]);
    *has = had;
    char figures[128];
    snprintf(figures, sizeof figures, "the net needs %zu MB, and %s has %zu MB",
             (too_few >> 20) + 1, device->found.id, too_few >> 20);
    require_error(&failures[0], WF_NO_MEMORY, figures);
    assert_int_equal(taken, 0);
    assert_int_equal(fits, WF_OK);
    require_error(&failures[1], WF_NO_MEMORY, "of which nets and runners hold");
    require_error(&failures[2], WF_NO_MEMORY, "a runner needs");
    wf_net_destroy(net);
    net = NULL;
    assert_int_equal(device->held_bytes, 0);
}

static void an_allocator_may_return_nothing_at_any_time(void **state) {
    (void)state;
    use_allocator();
    params.slots = 1;
    wf_error failure;
    uint32_t which = 0;
    while (heap.refuse_at = ++which, wf_net_create(device, model, &params, &net, &failure)) {
        require_error(&failure, WF_NO_MEMORY, "the allocator returned nothing");
        assert_int_equal(heap.count, 0);
    }
    assert_true(which > 1 && heap.refuse_at == 1);
    assert_fails(wf_net_set_weights(net, other_model, &err), WF_NO_MEMORY, "returned nothing");
    heap.refuse_at = 2;
    assert_fails(wf_runner_create(net, &runner, &err), WF_NO_MEMORY, "returned nothing");
    assert_null(runner);
    if (!is_cuda()) { /* CUDA cannot tell the size of a part of an allocation */
        heap.shortfall = 4;
        assert_fails(wf_runner_create(net, &runner, &err), WF_INVALID,
                     "allocator: it is too small");
        heap.shortfall = 0;
    }
    assert_live(wf_net_get_memory(net), 1);
    assert_net_gives(net, &expected);
}

static wf_status create_in(wf_buffer *buffer, size_t offset, wf_error *err) {
    if (!is_cuda())
        return wf_runner_create_cl(net, (wf_cl_buffer){buffer->native, offset}, &runner, err);
    wf_cuda_buffer part = {(char *)buffer->native + offset, buffer->bytes - offset};
    return wf_runner_create_cuda(net, part, &runner, err);
}

static void a_runner_works_in_the_callers_workspace(void **state) {
    (void)state;
    use_allocator();
    params.slots = WF_NO_SLOTS;
    make_net();
    const wf_memory_info *memory = wf_net_get_memory(net);
    assert_true(heap.peak_bytes <= memory->weight_bytes + memory->loading_bytes);
    wf_buffer *workspace = NULL;
    assert_ok(unhooked->alloc(device->context, 4096 + memory->workspace_bytes, &workspace, &err));
    assert_fails(create_in(workspace, 8192, &err), WF_INVALID, "the workspace: it is too small");
    assert_fails(create_in(workspace, 4, &err), WF_INVALID, "the workspace: it is not aligned");
    assert_ok(create_in(workspace, 4096, &err));
    assert_int_equal(heap.live_bytes, memory->weight_bytes);

    device_batch b = upload_batch(net, MAX_BATCH, expected.inputs);
    for (int round = 0; round < 2; round++) {
        assert_ok(unhooked->fill(b.queue, workspace, 0xff, &err));
        assert_runner_gives(runner, &b, &expected);
    }
    wf_runner_destroy(runner);
    runner = NULL;
    free_batch(&b);
    unhooked->free(workspace);
}

/* ---- Steady state ---- */

static wf_status no_compile(wf_context *context, const wf_kernel_spec *spec, const char *source,
                            wf_binary *binary, wf_kernel **out, wf_error *err) {
    (void)context, (void)source, (void)binary, (void)out;
    return wf_fail(err, WF_DRIVER, "kernel '%s' was compiled", spec->name);
}

static wf_status no_recording(wf_queue *queue, wf_error *err) {
    (void)queue;
    return wf_fail(err, WF_DRIVER, "a batch was recorded again");
}

static void run_every_size(wf_slot *slot, device_batch b) {
    for (b.batch = 1; b.batch <= MAX_BATCH; b.batch++) {
        submit(slot, 0, b.batch);
        assert_ok(wf_slot_wait(slot, &err));
        assert_true(slot_holds(slot, &expected, 0, b.batch));
        assert_ok(enqueue_batch(runner, &b, &err));
    }
}

static void steady_state_allocates_and_compiles_nothing(void **state) {
    for (uint32_t transfer = WF_TRANSFER_PAGEABLE; wf_transfer_name(transfer); transfer++) {
        if (!has_transfer(transfer))
            continue;
        params.transfer = transfer;
        reset_counters();
        make_net();
        assert_true(counted.host_allocations && (is_cuda() || counted.buffers));
        assert_ok(wf_runner_create(net, &runner, &err));
        device_batch b = upload_batch(net, MAX_BATCH, expected.inputs);
        wf_slot *slot = acquire();
        if (wf_net_records(net)) /* a slot records each size when it first meets it */
            run_every_size(slot, b);

        hooked.alloc = no_alloc;
        hooked.compile = no_compile;
        hooked.record_begin = no_recording;
        reset_counters();
        run_every_size(slot, b);
        assert_int_equal(counted.host_allocations, 0);
        assert_int_equal(counted.buffers, 0);
        assert_int_equal(counted.builds, 0);
        assert_ok(hooked.finish(runner->guest, &err));
        free_batch(&b);
        end_test(state);
        start_test(state);
    }
}

int test_memory(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_plan_foretells_what_the_allocator_is_asked_for),
        TEST(a_plan_of_memory_checks_its_arguments),
        TEST(what_the_device_cannot_hold_is_refused_before_any_allocation),
        TEST(an_allocator_may_return_nothing_at_any_time),
        TEST(a_runner_works_in_the_callers_workspace),
        TEST(steady_state_allocates_and_compiles_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

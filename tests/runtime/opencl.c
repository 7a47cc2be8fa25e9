/* An application's own OpenCL context, queues and events. */
#include "runtime/exec/slot.h"
#include "runtime/shared.h"

#include "opencl/opencl.h"

#define assert_cl(call) assert_int_equal(call, CL_SUCCESS)

/* `foreign` is the context of the device that the other tests use. */
static cl_context context, foreign;
static cl_device_id id;
static wf_device *adopted;

static int adopt(void **state) {
    (void)state;
    assert_ok(wf_device_get_cl(device, &foreign, &id, &err));
    context = clCreateContext(NULL, 1, &id, NULL, NULL, NULL);
    assert_ok(wf_device_adopt_cl(context, id, &adopted, &err));
    clReleaseContext(context); /* the device holds it now */
    return 0;
}

static int abandon(void **state) {
    (void)state;
    wf_device_destroy(adopted);
    return 0;
}

static device_batch start_on(wf_device *on) {
    assert_ok(wf_net_create(on, model, &params, &net, &err));
    assert_ok(wf_runner_create(net, &runner, &err));
    return upload_batch(net, MAX_BATCH, expected.inputs);
}

static cl_command_queue make_queue(cl_context in, bool out_of_order) {
    cl_int code;
    cl_command_queue queue = clCreateCommandQueue(
        in, id, out_of_order ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0, &code);
    assert_cl(code);
    return queue;
}

static wf_status enqueue(cl_command_queue queue, const device_batch *b, cl_uint count,
                         const cl_event *list, cl_event *event, wf_error *err) {
    wf_cl_buffer buffers[2 * PORTS];
    describe_for_cl(b, buffers);
    return wf_runner_enqueue_cl(runner, queue, b->batch, buffers, buffers + PORTS, count, list,
                                event, err);
}

static void pause_briefly(void) {
    wf_sleep(0.02);
}

static void assert_held_back(cl_command_queue queue, cl_event event) {
    assert_cl(clFlush(queue));
    pause_briefly();
    assert_true(wf_cl_may_run(event));
}

static void open_gate(cl_event gate, cl_int status) {
    assert_cl(clSetUserEventStatus(gate, status));
    clReleaseEvent(gate);
}

static void await(cl_event event) {
    assert_cl(clWaitForEvents(1, &event));
    clReleaseEvent(event);
}

/* The batch's first input is NaN until a copy, which waits for a gate, brings the real one. */
static void check_wait_list(bool out_of_order, cl_uint count) {
    device_batch source = start_on(adopted), b = upload_batch(net, MAX_BATCH, expected.inputs);
    cl_command_queue queue = make_queue(context, out_of_order), feeder = make_queue(context, false);
    cl_event gates[2] = {clCreateUserEvent(context, NULL), clCreateUserEvent(context, NULL)};
    cl_event list[2] = {NULL, gates[1]}, done;
    wf_buffer *input = b.places[0].buffer;
    assert_ok(adopted->backend->fill(b.queue, input, 0xff, &err));
    clear_outputs(&b);
    assert_cl(clEnqueueCopyBuffer(feeder, source.places[0].buffer->native, input->native, 0, 0,
                                  input->bytes, 1, gates, list));
    assert_cl(clFlush(feeder));

    reset_counters();
    assert_ok(enqueue(queue, &b, count, list, &done, &err));
    assert_int_equal(counted.waits + counted.copies + counted.buffers, 0);
    assert_held_back(queue, done);
    open_gate(gates[0], CL_COMPLETE);
    if (count > 1)
        assert_held_back(queue, done);
    open_gate(gates[1], CL_COMPLETE);
    await(done);
    assert_batch_holds(&b, &expected);

    clReleaseEvent(list[0]);
    clReleaseCommandQueue(feeder);
    clReleaseCommandQueue(queue);
    free_batch(&source);
    free_batch(&b);
}

static void a_batch_honours_its_wait_list_on_any_queue(void **state) {
    for (int i = 0; i < 8; i++) {
        params.gemm = i & 4 && wf_cl_load_gemm(NULL) == WF_OK ? WF_GEMM_CLBLAST : WF_GEMM_NATIVE;
        check_wait_list(i & 1, i & 2 ? 2 : 1);
        end_test(state);
        start_test(state);
    }
}

static cl_ulong time_of(cl_event event, cl_profiling_info what) {
    cl_ulong ns = 0;
    assert_cl(clGetEventProfilingInfo(event, what, sizeof ns, &ns, NULL));
    return ns;
}

static bool is_kernel(cl_event event) {
    cl_command_type type = 0;
    assert_cl(WF_CL_QUERY(clGetEventInfo, event, CL_EVENT_COMMAND_TYPE, type));
    return type == CL_COMMAND_NDRANGE_KERNEL;
}

static void a_whole_evaluation_can_be_timed(void **state) {
    (void)state;
    device_batch b = start_on(adopted);
    wf_cl_buffer buffers[2 * PORTS];
    describe_for_cl(&b, buffers);
    cl_command_queue queue = clCreateCommandQueue(context, id, CL_QUEUE_PROFILING_ENABLE, NULL);
    cl_event gate = clCreateUserEvent(context, NULL), first, last;
    assert_fails(wf_runner_enqueue_timed_cl(runner, queue, b.batch, buffers, buffers + PORTS, 0,
                                            NULL, NULL, &last, &err),
                 WF_INVALID, "`first`");
    assert_ok(wf_runner_enqueue_timed_cl(runner, queue, b.batch, buffers, buffers + PORTS, 1, &gate,
                                         &first, &last, &err));
    assert_held_back(queue, first);
    open_gate(gate, CL_COMPLETE);
    assert_cl(clWaitForEvents(1, &last));
    assert_batch_holds(&b, &expected);
    assert_true(is_kernel(first) && is_kernel(last) && first != last);
    assert_true(time_of(first, CL_PROFILING_COMMAND_START) <
                time_of(last, CL_PROFILING_COMMAND_START));
    clReleaseEvent(first);
    clReleaseEvent(last);
    clReleaseCommandQueue(queue);
    free_batch(&b);
}

static void a_runners_batches_run_in_turn_across_queues(void **state) {
    (void)state;
    device_batch first = start_on(adopted), second = upload_batch(net, 2, expected.inputs);
    cl_command_queue queues[] = {make_queue(context, false), make_queue(context, true)};
    cl_event gate = clCreateUserEvent(context, NULL), done;
    assert_ok(enqueue(queues[0], &first, 1, &gate, NULL, &err));
    assert_ok(enqueue(queues[1], &second, 0, NULL, &done, &err));
    assert_held_back(queues[1], done);
    open_gate(gate, CL_COMPLETE);
    await(done);
    assert_batch_holds(&first, &expected);
    assert_batch_holds(&second, &expected);
    clReleaseCommandQueue(queues[0]);
    clReleaseCommandQueue(queues[1]);
    free_batch(&first);
    free_batch(&second);
}

static void failed_and_foreign_events_are_refused(void **state) {
    (void)state;
    device_batch b = start_on(adopted);
    cl_command_queue queue = b.queue->queue;
    cl_event list[] = {clCreateUserEvent(context, NULL), clCreateUserEvent(context, NULL),
                       clCreateUserEvent(foreign, NULL), NULL},
             done = NULL;
    assert_cl(clSetUserEventStatus(list[1], -5));
    assert_fails(enqueue(queue, &b, 2, list, &done, &err), WF_INVALID,
                 "event 1 of the wait list has failed, with status -5");
    assert_fails(enqueue(queue, &b, 1, list + 2, &done, &err), WF_INVALID, "another context");
    assert_fails(enqueue(queue, &b, 1, list + 3, &done, &err), WF_INVALID, "is NULL");
    assert_fails(enqueue(queue, &b, 1, NULL, &done, &err), WF_INVALID, "is NULL");
    assert_null(done);
    assert_runner_gives(runner, &b, &expected); /* which list[0] would hold up for good */
    open_gate(list[0], CL_COMPLETE);
    clReleaseEvent(list[1]);
    open_gate(list[2], CL_COMPLETE);
    free_batch(&b);
}

/* What becomes of the queue is up to the driver, so the next batch goes to another. */
static void an_event_that_fails_later_spares_the_next_batch(void **state) {
    (void)state;
    device_batch b = start_on(adopted), doomed = upload_batch(net, 2, expected.inputs);
    for (int out_of_order = 0; out_of_order < 2; out_of_order++) {
        cl_command_queue queue = make_queue(context, out_of_order);
        cl_event gate = clCreateUserEvent(context, NULL), done;
        assert_ok(enqueue(queue, &doomed, 1, &gate, &done, &err));
        assert_cl(clFlush(queue));
        open_gate(gate, -5);
        assert_int_not_equal(clWaitForEvents(1, &done), CL_SUCCESS);
        assert_false(wf_cl_may_run(done));
        assert_runner_gives(runner, &b, &expected);
        clReleaseEvent(done);
        clReleaseCommandQueue(queue);
    }
    free_batch(&doomed);
    free_batch(&b);
}

static void assert_refused_in(const device_batch *good, uint32_t place, cl_context in,
                              cl_mem_flags flags, const char *words) {
    device_batch bad = *good;
    wf_buffer wrong = {.native = clCreateBuffer(in, flags, 1 << 16, NULL, NULL)};
    bad.places[place].buffer = &wrong;
    assert_fails(enqueue_batch(runner, &bad, &err), WF_INVALID, words);
    clReleaseMemObject(wrong.native);
}

static void foreign_and_unfit_objects_are_refused(void **state) {
    (void)state;
    device_batch b = start_on(adopted);
    assert_refused_in(&b, 1, foreign, 0, "input 1: it belongs to another context");
    assert_refused_in(&b, PORTS, foreign, 0, "output 0: it belongs to another context");
    assert_refused_in(&b, 0, context, CL_MEM_WRITE_ONLY, "CL_MEM_WRITE_ONLY");
    assert_refused_in(&b, PORTS, context, CL_MEM_READ_ONLY, "CL_MEM_READ_ONLY");
    cl_command_queue queue = make_queue(foreign, false);
    assert_fails(enqueue(queue, &b, 0, NULL, NULL, &err), WF_INVALID, "queue belongs to another");
    assert_fails(enqueue(NULL, &b, 0, NULL, NULL, &err), WF_INVALID, "the queue is NULL");
    clReleaseCommandQueue(queue);
    wf_device *refused;
    assert_fails(wf_device_adopt_cl(NULL, id, &refused, &err), WF_INVALID, "NULL");
    assert_string_equal(wf_device_get_info(adopted)->id, device->found.id);
    assert_runner_gives(runner, &b, &expected);
    free_batch(&b);
}

static void the_pool_reuses_memory_once_its_work_has_ended(void **state) {
    (void)state;
    device_batch b = start_on(adopted);
    cl_event gate = clCreateUserEvent(context, NULL), done;
    cl_command_queue queue = make_queue(context, false);
    cl_mem in_use = runner->workspace.buffers[0]->native;
    assert_ok(enqueue(queue, &b, 1, &gate, &done, &err));
    wf_runner_destroy(runner); /* must not wait */
    assert_ok(wf_runner_create(net, &runner, &err));
    for (uint32_t i = 0; i < net->schedule.buffers.count; i++)
        assert_ptr_not_equal(runner->workspace.buffers[i]->native, in_use);
    open_gate(gate, CL_COMPLETE);
    await(done);
    assert_batch_holds(&b, &expected);

    wf_runner_destroy(runner);
    reset_counters();
    assert_ok(wf_runner_create(net, &runner, &err));
    assert_int_equal(counted.buffers, 0);
    assert_runner_gives(runner, &b, &expected);
    clReleaseCommandQueue(queue);
    free_batch(&b);
}

/* ---- References ---- */

static cl_uint references(cl_context in, cl_command_queue queue, cl_mem memory, cl_event event) {
    cl_uint count = 0;
    if (in)
        WF_CL_QUERY(clGetContextInfo, in, CL_CONTEXT_REFERENCE_COUNT, count);
    if (queue)
        WF_CL_QUERY(clGetCommandQueueInfo, queue, CL_QUEUE_REFERENCE_COUNT, count);
    if (memory)
        WF_CL_QUERY(clGetMemObjectInfo, memory, CL_MEM_REFERENCE_COUNT, count);
    if (event)
        WF_CL_QUERY(clGetEventInfo, event, CL_EVENT_REFERENCE_COUNT, count);
    return count;
}

/* Of the one object that is not NULL. Drivers drop their own references a little late. */
static void assert_ours_alone(cl_context in, cl_command_queue queue, cl_mem memory,
                              cl_event event) {
    for (int i = 0; i < 100 && references(in, queue, memory, event) != 1; i++)
        pause_briefly();
    assert_int_equal(references(in, queue, memory, event), 1);
}

/* One buffer holds the inputs, the outputs and the workspace. */
static void all_is_released_even_with_work_in_flight(void **state) {
    (void)state;
    const size_t part = 1 << 16;
    params.gemm = WF_GEMM_NATIVE; /* CLBlast would keep the context */
    wf_memory_info memory = WF_MEMORY_INFO_INIT;
    assert_ok(wf_net_plan_memory(device, model, &params, &memory, &err));
    size_t bytes = 4 * part + memory.workspace_bytes;
    char *host = allocate(bytes, 1);
    memcpy(host, expected.inputs[0], sizeof(float) * MAX_BATCH * model->inputs[0].elements);
    memcpy(host + part, expected.inputs[1], sizeof(float) * MAX_BATCH * model->inputs[1].elements);
    struct {
        cl_context context;
        cl_command_queue queue;
        cl_mem memory;
        cl_event gate;
    } o = {clCreateContext(NULL, 1, &id, NULL, NULL, NULL)};
    o.queue = make_queue(o.context, true);
    o.memory = clCreateBuffer(o.context, CL_MEM_COPY_HOST_PTR, bytes, host, NULL);
    o.gate = clCreateUserEvent(o.context, NULL);
    cl_uint before = references(o.context, NULL, NULL, NULL);

    wf_device *own = NULL;
    cl_event done;
    const wf_cl_buffer at[] = {
        {o.memory, 0}, {o.memory, part}, {o.memory, 2 * part}, {o.memory, 3 * part}};
    assert_ok(wf_device_adopt_cl(o.context, id, &own, &err));
    assert_ok(wf_net_create(own, model, &params, &net, &err));
    assert_ok(wf_runner_create_cl(net, (wf_cl_buffer){o.memory, 4 * part}, &runner, &err));
    assert_ok(
        wf_runner_enqueue_cl(runner, o.queue, MAX_BATCH, at, at + 2, 1, &o.gate, &done, &err));
    assert_true(references(o.context, NULL, NULL, NULL) > before);
    wf_device_destroy(own);
    end_test(state);
    assert_cl(clSetUserEventStatus(o.gate, CL_COMPLETE));
    await(done);

    cl_command_queue reader = make_queue(o.context, false);
    assert_cl(clEnqueueReadBuffer(reader, o.memory, CL_TRUE, 0, 4 * part, host, 0, NULL, NULL));
    clReleaseCommandQueue(reader);
    const float *outputs[] = {(float *)(host + 2 * part), (float *)(host + 3 * part)};
    assert_true(outputs_are(outputs, &expected, 0, MAX_BATCH));
    assert_cl(clFinish(o.queue));
    assert_ours_alone(NULL, NULL, NULL, o.gate);
    clReleaseEvent(o.gate);
    assert_ours_alone(NULL, NULL, o.memory, NULL);
    clReleaseMemObject(o.memory);
    assert_ours_alone(NULL, o.queue, NULL, NULL);
    clReleaseCommandQueue(o.queue);
    assert_ours_alone(o.context, NULL, NULL, NULL);
    clReleaseContext(o.context);
    free(host);
}

/* ---- No copy ---- */

/* What a kernel takes for the address of a buffer. On a CPU that is the host's address. */
static uintptr_t address_in_kernel(const wf_slot *slot, const wf_staging *staging) {
    const char *source =
        "kernel void where(global char *p, global ulong *out) { *out = (ulong)p; }";
    cl_ulong address = 0;
    cl_program program = clCreateProgramWithSource(foreign, 1, &source, NULL, NULL);
    assert_cl(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "where", NULL);
    cl_mem out = clCreateBuffer(foreign, 0, sizeof address, NULL, NULL);
    cl_command_queue queue = slot->queue->queue;
    assert_cl(clSetKernelArg(kernel, 0, sizeof(cl_mem), &staging->device->native));
    assert_cl(clSetKernelArg(kernel, 1, sizeof(cl_mem), &out));
    assert_cl(clEnqueueTask(queue, kernel, 0, NULL, NULL));
    assert_cl(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof address, &address, 0, NULL, NULL));
    clReleaseMemObject(out);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    return (uintptr_t)address;
}

static void the_mapped_modes_copy_nothing(void **state) {
    (void)state;
    for (params.transfer = WF_TRANSFER_PINNED; params.transfer <= WF_TRANSFER_HOST_PTR;
         params.transfer++) {
        bool mapped = params.transfer != WF_TRANSFER_PINNED;
        make_net();
        wf_slot *slot = acquire();
        reset_counters();
        submit(slot, 0, MAX_BATCH);
        assert_ok(wf_slot_wait(slot, &err));
        assert_int_equal(counted.copies, mapped ? 0 : PORTS + 1);

        cl_mem_flags in = 0, out = 0;
        WF_CL_QUERY(clGetMemObjectInfo, slot->inputs[0].device->native, CL_MEM_FLAGS, in);
        WF_CL_QUERY(clGetMemObjectInfo, slot->output.device->native, CL_MEM_FLAGS, out);
        assert_true(in & CL_MEM_READ_ONLY && in & CL_MEM_HOST_WRITE_ONLY);
        assert_true(out & CL_MEM_WRITE_ONLY && out & CL_MEM_HOST_READ_ONLY);
        if (device->found.desc.kind != WF_DEVICE_CPU)
            continue;
        uintptr_t input = (uintptr_t)wf_slot_input(slot, 0),
                  output = (uintptr_t)wf_slot_output(slot, 0);
        assert_int_equal(address_in_kernel(slot, &slot->inputs[0]) == input, mapped);
        assert_int_equal(address_in_kernel(slot, &slot->output) == output, mapped);
    }
}

int test_opencl(void) {
    const struct CMUnitTest tests[] = {TEST(a_batch_honours_its_wait_list_on_any_queue),
                                       TEST(a_runners_batches_run_in_turn_across_queues),
                                       TEST(a_whole_evaluation_can_be_timed),
                                       TEST(failed_and_foreign_events_are_refused),
                                       TEST(foreign_and_unfit_objects_are_refused),
                                       TEST(the_pool_reuses_memory_once_its_work_has_ended),
                                       TEST(all_is_released_even_with_work_in_flight),
                                       TEST(the_mapped_modes_copy_nothing),
                                       TEST(an_event_that_fails_later_spares_the_next_batch)};
    return cmocka_run_group_tests(tests, adopt, abandon);
}

/* The transfer modes, the cap on pinned memory, and the layout of the caller's boards. */
#include "runtime/exec/slot.h"
#include "runtime/shared.h"

static void each_mode_works_or_is_refused_by_name(void **state) {
    (void)state;
    for (params.transfer = WF_TRANSFER_PAGEABLE; wf_transfer_name(params.transfer);
         params.transfer++) {
        wf_net *refused;
        if (!has_transfer(params.transfer)) {
            assert_fails(wf_net_create(device, model, &params, &refused, &err), WF_UNSUPPORTED,
                         wf_transfer_name(params.transfer));
            assert_fails(wf_net_create(device, model, &params, &refused, &err), WF_UNSUPPORTED,
                         "has only pageable");
            continue;
        }
        for (params.wait = WF_WAIT_AUTO; params.wait <= WF_WAIT_SLEEP; params.wait += 2) {
            make_net();
            require(!wf_net_get_memory(net)->fallback_slots, "%s", wf_net_describe(net));
            assert_int_equal(net->slots[0].output.transfer, params.transfer);
            assert_net_gives(net, &expected);
            submit(acquire(), 0, MAX_BATCH); /* and destroy it in flight */
        }
        params.wait = WF_WAIT_AUTO;
    }
    wf_net *refused;
    assert_fails(wf_net_create(device, model, &params, &refused, &err), WF_INVALID,
                 "transfer is 7");
}

static void the_default_mode_suits_the_device(void **state) {
    (void)state;
    const wf_device_info *info = wf_device_get_info(device);
    uint32_t suited = info->kind == WF_DEVICE_REFERENCE                   ? WF_TRANSFER_PAGEABLE
                      : info->kind == WF_DEVICE_DISCRETE_GPU || is_cuda() ? WF_TRANSFER_PINNED
                                                                          : WF_TRANSFER_MAPPED;
    make_net();
    assert_int_equal(info->default_transfer, suited);
    assert_int_equal(wf_net_get_params(net)->transfer, suited);
    assert_ptr_equal(wf_net_get_device_info(net), info);
    assert_true(has_transfer(suited) && has_transfer(WF_TRANSFER_PAGEABLE) &&
                !has_transfer(WF_TRANSFER_AUTO));
}

/* Port 0 is a board of 64 points, and port 1 a vector. */
static void assert_transposed(const float *nchw, const float *nhwc, size_t channels, double slack) {
    for (size_t i = 0; i < channels * 64 * POSITIONS; i++) {
        size_t position = i / (channels * 64), channel = i / 64 % channels;
        float got = nhwc[(position * 64 + i % 64) * channels + channel];
        require(fabsf(got - nchw[i]) <= slack, "value %zu is %g, not %g", i, got, nchw[i]);
    }
}

static void nhwc_moves_the_channels_of_boards_only(void **state) {
    (void)state;
    params.layout = WF_LAYOUT_NHWC;
    make_net();
    test_data data = make_data(model, POSITIONS, 1);
    size_t channels = tiny_case.in.channels;
    for (size_t i = 0; i < channels * 64 * POSITIONS; i++)
        ((float *)data.inputs[0])[i] =
            ((float *)expected.inputs[0])[(i / (channels * 64) * channels + i % channels) * 64 +
                                          i / channels % 64];
    assert_ok(wf_net_run(net, POSITIONS, (const void *const *)data.inputs, data.outputs, &err));
    assert_transposed(expected.outputs[0], data.outputs[0], tiny_case.channels,
                      net->params.precision == WF_PRECISION_FP16 ? 5e-2 : 1e-4);
    assert_true(is_close(net, model, 1, data.outputs[1], expected.outputs[1], POSITIONS, "vector"));
    free_data(&data);

    wf_net *refused;
    params.input_type = WF_INPUT_PACKED;
    assert_fails(wf_net_create(device, model, &params, &refused, &err), WF_INVALID, "NHWC");
}

/* ---- Pinned memory ---- */

static void assert_fell_back(size_t slots, const char *cause) {
    const wf_memory_info *memory = wf_net_get_memory(net);
    assert_int_equal(memory->fallback_slots, slots);
    assert_int_equal(memory->pinned_bytes, (SLOTS - slots) * memory->transfer_bytes);
    require_words(wf_net_describe(net), "which are pageable");
    require_words(wf_net_describe(net), cause);
    for (size_t i = 0; i < SLOTS; i++) {
        wf_slot *slot = acquire();
        assert_int_equal(slot->output.transfer == WF_TRANSFER_PAGEABLE, i >= SLOTS - slots);
        submit(slot, i, 4);
        assert_ok(wf_slot_wait(slot, &err));
        assert_true(slot_holds(slot, &expected, i, 4));
    }
}

static void slots_past_the_cap_are_pageable(void **state) {
    (void)state;
    make_net();
    size_t each = wf_net_get_memory(net)->transfer_bytes;
    params.max_pinned_bytes = SLOTS * each;
    make_net();
    assert_int_equal(wf_net_get_memory(net)->pinned_bytes, SLOTS * each);
    assert_null(strstr(wf_net_describe(net), "pageable"));
    params.max_pinned_bytes--;
    make_net();
    assert_fell_back(1, "max_pinned_bytes");
    params.max_pinned_bytes = 1;
    make_net();
    assert_fell_back(SLOTS, "max_pinned_bytes is 1");
}

static int pinnings_left;

static wf_status scarce_staging(wf_queue *queue, wf_staging *staging, wf_error *err) {
    WF_TRY(unhooked->staging_create(queue, staging, err));
    if (staging->transfer != WF_TRANSFER_PAGEABLE && pinnings_left-- <= 0)
        return wf_fail(err, WF_NO_MEMORY, "no pages left to pin");
    return WF_OK;
}

static void a_failed_pinning_falls_back_and_says_so(void **state) {
    (void)state;
    hooked.staging_create = scarce_staging;
    pinnings_left = 2 * PORTS; /* the second slot fails half way */
    make_net();
    assert_fell_back(SLOTS - 1, "no pages left to pin");
}

/* ---- Measuring ---- */

static wf_status measure(uint32_t transfer, uint32_t direction, size_t bytes, wf_error *err) {
    wf_transfer_cost cost = WF_TRANSFER_COST_INIT;
    WF_TRY(wf_device_measure_transfer(device, transfer, direction, bytes, &cost, err));
    require(cost.first_seconds > 0 && cost.transfer_seconds >= 0 &&
                cost.round_seconds > cost.transfer_seconds && isfinite(cost.round_seconds),
            "%g, %g and %g s", cost.first_seconds, cost.round_seconds, cost.transfer_seconds);
    assert_true(0 < cost.p10_seconds && cost.p10_seconds <= cost.round_seconds &&
                cost.round_seconds <= cost.p90_seconds);
    return WF_OK;
}

static void each_mode_can_be_measured(void **state) {
    (void)state;
    for (uint32_t transfer = WF_TRANSFER_PAGEABLE; wf_transfer_name(transfer); transfer++) {
        for (uint32_t direction = WF_TO_DEVICE; direction <= WF_TO_HOST; direction++) {
            if (has_transfer(transfer) && device->backend)
                assert_ok(measure(transfer, direction, (size_t)3 * 4096, &err));
            else
                assert_fails(measure(transfer, direction, 4096, &err), WF_UNSUPPORTED,
                             device->backend ? wf_transfer_name(transfer) : "reference");
        }
    }
    wf_transfer_cost unset = {0};
    assert_fails(measure(0, 0, 0, &err), WF_INVALID, "multiple of 4096");
    assert_fails(measure(0, 0, 5000, &err), WF_INVALID, "multiple of 4096");
    assert_fails(measure(0, 2, 4096, &err), WF_INVALID, "direction");
    assert_fails(wf_device_measure_transfer(device, 0, 0, 4096, &unset, &err), WF_INVALID, "INIT");
    assert_fails(wf_device_measure_transfer(NULL, 0, 0, 4096, &unset, &err), WF_INVALID, "NULL");
}

static wf_status short_upload(wf_queue *queue, wf_staging *staging, size_t bytes, wf_error *err) {
    return unhooked->to_device(queue, staging, bytes - 4, err);
}

static wf_status short_download(wf_queue *queue, wf_staging *staging, size_t bytes, wf_error *err) {
    memset(staging->host, 0, bytes);
    return unhooked->to_host(queue, staging, bytes - 4, err);
}

static void a_measurement_notices_lost_bytes(void **state) {
    (void)state;
    assert_fails(measure(0, 0, (size_t)1 << 40, &err), WF_NO_MEMORY, "limit");
    hooked.to_device = short_upload;
    assert_fails(measure(WF_TRANSFER_PINNED, WF_TO_DEVICE, 4096, &err), WF_DRIVER, "byte 4092");
    hooked.to_host = short_download;
    assert_fails(measure(WF_TRANSFER_PINNED, WF_TO_HOST, 4096, &err), WF_DRIVER, "byte 4092");
}

int test_transfers(void) {
    const struct CMUnitTest anywhere[] = {
        TEST(each_mode_works_or_is_refused_by_name), TEST(the_default_mode_suits_the_device),
        TEST(nhwc_moves_the_channels_of_boards_only), TEST(each_mode_can_be_measured)};
    const struct CMUnitTest on_devices[] = {TEST(slots_past_the_cap_are_pageable),
                                            TEST(a_failed_pinning_falls_back_and_says_so),
                                            TEST(a_measurement_notices_lost_bytes)};
    return cmocka_run_group_tests(anywhere, NULL, NULL) +
           (device->backend ? cmocka_run_group_tests(on_devices, NULL, NULL) : 0);
}

/* Devices and drivers with limits that the specifications allow, and that no test machine has. */
#include "faults/scenarios.h"

#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
#include <winofuse/pool.h>
#ifdef WITH_CUDA
#include <cuda.h>
#include <winofuse/cuda.h>
#endif

#define expect(condition) ((condition) ? (void)0 : complain("not so: %s", #condition))

static void kernels_take_smaller_groups(const scenario *s) {
    wf_net *net = open_net(s);
    expect(use_net(net, 0));
    expect(net && strstr(wf_net_warning(net, 0), "groups of at most 128 work-items, not 256"));
    wf_net_destroy(net);
}

static void matrix_units_outlast_local_memory(const scenario *s) {
    wf_net *net = open_net(s);
    expect(use_net(net, 0));
    expect(net && strstr(wf_net_warning(net, 0), "not using more than 48 KB of local memory"));
    expect(net && !wf_net_warning(net, 1) && strstr(wf_net_describe(net), "PTX=80"));
    wf_net_destroy(net);
}

static void subgroups_may_be_a_feature(const scenario *s) {
    wf_net_destroy(open_net(s));
    expect(mock_card.subgroup_builds > 0);
}

static void apples_cpu_is_left_out(const scenario *s) {
    wf_device *refused = NULL;
    wf_net_destroy(open_net(s));
    expect(wf_device_open("opencl:1", &refused, &err) != WF_OK);
}

/* Each net fits the card, but not beside what the pool has kept of the others. */
static void the_pool_makes_room(const scenario *s) {
    wf_device *device = open_mock("opencl:0");
    wf_net_params params = params_of(s);
    wf_memory_info need = WF_MEMORY_INFO_INIT;
    params.max_batch = 64;
    STEP(wf_net_plan_memory(device, models[0], &params, &need, &err));
    size_t copies = mock_card.allocates_late ? 1 : 2; /* no command touches a pinned buffer */
    mock_card.memory_bytes = need.weight_bytes + need.loading_bytes +
                             2 * (need.workspace_bytes + copies * need.transfer_bytes);
    for (; params.max_batch > 56; params.max_batch--) {
        wf_net *net = make_net(device, &params);
        expect(net && !wf_net_get_memory(net)->fallback_slots);
        wf_net_destroy(net);
    }
    wf_device_destroy(device);
}

static void reopening_leaks_no_context(const scenario *s) {
    wf_net_destroy(open_net(s));
    size_t held = ledger_size();
    for (int i = 0; i < 3; i++)
        wf_net_destroy(open_net(s));
    expect(ledger_size() == held);
    release_parked_contexts();
    expect(ledger_size() == held - 1);
    ledger_forget_newest(); /* CLBlast's reference */
}

#ifdef WITH_CUDA
/* `detail` is in the reason. */
static void auto_leaves_cuda(const scenario *s) {
    wf_device *device = open_mock("auto"), *refused = NULL;
    expect(device && strcmp(wf_device_get_info(device)->id, "opencl:0") == 0);
    expect(wf_device_open("cuda:0", &refused, &err) == WF_UNSUPPORTED);
    expect(strstr(err.message, s->detail));
    wf_device_destroy(device);
}

static void an_old_card_is_left_out(const scenario *s) {
    wf_net_params params = params_of(s);
    wf_device *refused = NULL;
    wf_pool *pool = NULL;
    expect(wf_device_open("cuda:0", &refused, &err) == WF_UNSUPPORTED);
    expect(strstr(err.message, "cannot compile for sm_61") && strstr(err.message, "has cuda:1"));
    STEP(wf_pool_create("all", models[0], &params, &pool, &err));
    expect(pool && strcmp(wf_net_get_device_info(wf_pool_net(pool, 0))->id, "cuda:1") == 0);
    wf_pool_destroy(pool);
}

static void a_context_may_have_few_units(const scenario *s) {
    CUcontext context = NULL;
    wf_device *device = NULL;
    OWN(cuDevicePrimaryCtxRetain(&context, 0));
    STEP(wf_device_adopt_cuda(context, &device, &err));
    expect(device && wf_device_get_info(device)->compute_units == (CUDA_VERSION >= 12040 ? 8 : 16));
    wf_device_destroy(device);
    OWN(cuDevicePrimaryCtxRelease(0));
}

static void graphs_are_bounded(const scenario *s) {
    wf_net_params params = params_of(s);
    wf_device *device = open_mock("cuda:0");
    wf_slot *slot = NULL;
    params.max_batch = 1100;
    wf_net *net = make_net(device, &params);
    STEP(wf_net_acquire(net, &slot, &err));
    size_t held = ledger_size();
    for (uint32_t batch = 1; batch <= params.max_batch; batch++) {
        STEP(wf_slot_submit(slot, batch, &err));
        STEP(wf_slot_wait(slot, &err));
    }
    expect(ledger_size() - held == (size_t)2 * 1024); /* a graph, and our note of it */
    wf_net_destroy(net);
    wf_device_destroy(device);
}

/* The driver and NVRTC start once for a process, so each fault needs a process of its own. */
static void cuda_may_fail_to_start(const scenario *s) {
    const char *const reasons[] = {"cuInit", "NVRTC", "NVRTC", "NVRTC"};
    for (uint32_t i = 0; i < WF_COUNT(reasons); i++) {
        int status = -1;
        if (fork() == 0) {
            wf_device *device = NULL;
            current = (trial){FAULT_DRIVER, BREAKS, i, .armed = true};
            _exit(wf_device_open("cuda:0", &device, &err) != WF_UNSUPPORTED ||
                  !strstr(err.message, reasons[i]));
        }
        wait(&status);
        expect(status == 0);
    }
}
#endif

static const scenario checks[] = {
#ifdef WITH_CUDA
    {"CUDA may fail to start", cuda_may_fail_to_start, .card = {"NVIDIA", 90}},
    {"a driver older than NVRTC", auto_leaves_cuda, .card = {"NVIDIA", 90, .driver_version = 11080},
     .detail = "too old for NVRTC"},
    {"a card older than NVRTC", auto_leaves_cuda, .card = {"NVIDIA", 61},
     .detail = "cannot compile for sm_61"},
    {"an old card beside a new one", an_old_card_is_left_out,
     .card = {"NVIDIA", 90, .first_capability = 61}, .params.slots = 1},
    {"a green context", a_context_may_have_few_units, .card = {"NVIDIA", 90, .context_units = 8}},
    {"graphs are bounded", graphs_are_bounded, .card = {"NVIDIA", 90}, .params.slots = 1},
#endif
    {"kernels take smaller groups",
     kernels_take_smaller_groups,
     {"opencl:0"},
     .card.kernel_group = 128},
    {"48 KB of local memory",
     matrix_units_outlast_local_memory,
     {"opencl:0"},
     .card = {"NVIDIA", 86, .most_local_bytes = 48 << 10}},
    {"sub-groups as a feature", subgroups_may_be_a_feature, {"opencl:0"}},
    {"Apple's CPU", apples_cpu_is_left_out, {"opencl:0"}, .card = {"Apple", .lists_a_cpu = true}},
    {"the pool makes room", the_pool_makes_room},
    {"the pool makes room at first use", the_pool_makes_room, .card.allocates_late = true},
    {"reopening leaks no context",
     reopening_leaks_no_context,
     {"opencl:0"},
     .card.clblast_keeps_contexts = true,
     .params.gemm = WF_GEMM_CLBLAST},
};

uint32_t check_limits(void) {
    uint32_t failures = 0;
    make_models("64x1-se8");
    for (const scenario *s = checks; s < checks + WF_COUNT(checks); s++) {
        bool passed = run_once(s);
        printf("%s: %s\n", s->name, passed ? "passed" : "failed");
        failures += !passed;
    }
    destroy_models();
    return failures;
}

/* Which scenarios run on which devices. */
#include "faults/scenarios.h"

#include "opencl/opencl.h"
#include "runtime/device.h"

#define HOPPER                                                                                     \
    { "NVIDIA CUDA", 90 }
#define PLAIN_GPU                                                                                  \
    { "plain" }
#define ALARMS .card = {"NVIDIA CUDA", 90, .raises_alarms = true}
#define TRANSFER(mode) .params = {.transfer = WF_TRANSFER_##mode, .slots = 1}

/* On both null drivers. Devices and the card are filled in. */
static const scenario common[] = {
    {"list", list_devices},
    {"life", live_plainly, .card = {"NVIDIA CUDA", 90, .real_sources = true}},
    {"life, pageable", live_plainly, TRANSFER(PAGEABLE), ALARMS},
    {"life, mapped", live_plainly, TRANSFER(MAPPED), ALARMS},
    {"slots", use_slots},
    {"slots, spinning, pageable", use_slots,
     .params = {.wait = WF_WAIT_SPIN, .transfer = WF_TRANSFER_PAGEABLE}},
    {"slots, sleeping, mapped", use_slots,
     .params = {.wait = WF_WAIT_SLEEP, .transfer = WF_TRANSFER_MAPPED}},
    {"new weights", change_weights},
    {"cache", use_cache, .params.slots = 1},
    {"self-check", check_self, .params.slots = 1, .work_varies = true},
    {"self-check of new weights", check_new_weights, .params.slots = 1, .work_varies = true},
    {"tuning", tune, .card = {"NVIDIA CUDA", 90, .fast_clock = true}, .params.slots = 1,
     .work_varies = true},
    {"timing at load", time_at_load, .card = {"NVIDIA CUDA", 86, .fast_clock = true},
     .params.slots = 1, .work_varies = true},
    {"reports", report, .params.slots = 1, .work_varies = true},
    {"measurements", measure},
    {"pool", use_pool, .params.slots = 1, .work_varies = true},
    {"batcher", use_batcher, .work_varies = true},
};

static const scenario of_transformer[] = {
    {"transformer", live_plainly, .params.slots = 1},
    {"transformer, fp8", live_on_open_device,
     .params = {.precision = WF_PRECISION_FP8, .slots = 1}},
    {"transformer, new weights", change_weights},
};

static const scenario on_opencl[] = {
    {"life, host-ptr", live_plainly, TRANSFER(HOST_PTR)},
    {"life, svm", live_plainly, TRANSFER(SVM), ALARMS},
    {"life, nv-pinned", live_plainly, TRANSFER(NV_PINNED)},
    {"life, CLBlast", live_plainly, .card = PLAIN_GPU, .params.gemm = WF_GEMM_CLBLAST},
    {"copied weights", copy_weights, {"opencl:0"}},
    {"runners", use_cl_runners},
    {"runners, allocator", use_cl_runners, .detail = "allocator"},
    {"runners, held events", use_cl_runners, .card = {"Portable Computing Language", 90},
     .params.gemm = WF_GEMM_NATIVE},
};

#ifdef WITH_CUDA
static const scenario on_cuda[] = {
    {"life, cuBLAS", live_plainly, .params.gemm = WF_GEMM_CUBLAS},
    {"copied weights", copy_weights},
    {"runners", use_cuda_runners},
    {"runners, allocator, cuBLAS", use_cuda_runners, .params.gemm = WF_GEMM_CUBLAS,
     .detail = "allocator"},
    {"runners, no pool, PTX", use_cuda_runners, .card = {"", 120, .no_pools = true}},
};
#endif

static const scenario on_reference[] = {
    {"life", live_plainly},
    {"pool", use_pool, .params.slots = 1},
    {"batcher", use_batcher},
};

static const scenario on_pocl[] = {
    {"life", live_plainly},
    {"life, pinned", live_plainly, TRANSFER(PINNED)},
    {"slots", use_slots},
    {"new weights", change_weights},
};

static void visit_all(visit_fn *visit, const scenario *list, size_t count, const char *first,
                      const char *second) {
    for (size_t i = 0; i < count; i++) {
        scenario s = list[i];
        if (!s.devices[0])
            memcpy(s.devices, (const char *[]){first, second}, sizeof s.devices);
        if (!s.card.platform)
            s.card = (card)HOPPER;
        visit(&s);
    }
}

#define VISIT_ALL(list, first, second) visit_all(visit, list, WF_COUNT(list), first, second)

static void visit_transformer(visit_fn *visit, const char *device) {
    destroy_models();
    make_models("tf64x1-smolgen16");
    VISIT_ALL(of_transformer, device, NULL);
}

/* The kept device's pool would pass for a leak. */
static void run_on_kept_device(const scenario *s) {
    ((const scenario *)s->detail)->run(s);
    OWN(wf_cl_drop_spares(kept_device->context));
}

static bool visit_pocl(visit_fn *visit) {
    mock_card.real_sources = true;
    if (wf_device_open("opencl:0", &kept_device, NULL) != WF_OK)
        return false;
    make_models("16x1");
    for (const scenario *s = on_pocl; s < on_pocl + WF_COUNT(on_pocl); s++) {
        scenario kept = {s->name, run_on_kept_device, .card.real_sources = true,
                         .params = s->params, .detail = s};
        warm_up(&kept);
        visit(&kept);
    }
    wf_device_destroy(kept_device);
    return true;
}

bool visit_device_scenarios(visit_fn *visit, const char *api) {
    bool found = true;
    if (strcmp(api, "pocl") == 0) {
        found = visit_pocl(visit);
    } else if (strcmp(api, "reference") == 0) {
        make_models("1x1");
        VISIT_ALL(on_reference, api, api);
    } else if (strcmp(api, "opencl") == 0) {
        make_models("64x1-se8");
        VISIT_ALL(common, "opencl:0", "opencl:1");
        VISIT_ALL(on_opencl, "opencl:0", "opencl:1");
        visit_transformer(visit, "opencl:0");
#ifdef WITH_CUDA
    } else if (strcmp(api, "cuda") == 0) {
        make_models("64x1-se8");
        VISIT_ALL(common, "cuda:0", "cuda:1");
        VISIT_ALL(on_cuda, "cuda:0", "cuda:1");
        visit_transformer(visit, "cuda:0");
#endif
    } else {
        found = false;
    }
    destroy_models();
    return found;
}

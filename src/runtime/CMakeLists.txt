target_sources(wf_core PRIVATE
    adopt_cl.c adopt_cuda.c alarm.c answers.c cache.c callback.c ceilings.c compile.c cuda_module.c
    device.c discover.c execute.c fallback.c fingerprint.c gate.c kernels.c lend.c load.c memory.c
    net.c on_reference.c params.c profile.c runner.c self_check.c slot.c source.c transfer.c
    transfer_cost.c upload.c verdict.c wait.c weights.c
    report/device.c report/locate.c report/net.c report/writer.c
    tune/file.c tune/knobs.c tune/lookup.c tune/search.c tune/tune.c)

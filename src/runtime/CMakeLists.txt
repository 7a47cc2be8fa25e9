target_sources(wf_core PRIVATE adopt_cl.c adopt_cuda.c alarm.c cache.c callback.c ceilings.c compile.c
               cuda_module.c device.c discover.c execute.c fingerprint.c kernels.c lend.c memory.c
               net.c on_reference.c params.c profile.c runner.c slot.c source.c transfer.c upload.c
               transfer_cost.c wait.c weights.c)
target_sources(wf_core PRIVATE answers.c fallback.c load.c self_check.c verdict.c)
target_sources(wf_core PRIVATE tune/file.c tune/knobs.c tune/lookup.c tune/search.c tune/tune.c)
target_sources(wf_core PRIVATE report/device.c report/locate.c report/net.c report/writer.c)

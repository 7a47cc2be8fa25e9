target_sources(wf_core PRIVATE
    cards.c ceilings.c check/answers.c check/fallback.c check/self_check.c check/verdict.c
    compile/cache.c compile/compile.c compile/kernels.c compile/source.c cuda_module.c device.c
    discover.c exec/adopt_cl.c exec/adopt_cuda.c exec/alarm.c exec/callback.c exec/execute.c
    exec/on_reference.c exec/profile.c exec/runner.c exec/slot.c exec/slot_pool.c exec/wait.c
    fingerprint.c gate.c load.c memory.c net.c params.c report/device.c report/locate.c
    report/net.c report/writer.c transfer.c transfer_cost.c tune/file.c tune/knobs.c tune/lookup.c
    tune/measure.c tune/probe.c tune/search.c tune/tune.c upload.c weights.c)

target_sources(wf_core PRIVATE batcher.c dispatch.c jobs.c pool.c pool_devices.c speed.c sync.c)

target_sources(wf_core PRIVATE policy.c)

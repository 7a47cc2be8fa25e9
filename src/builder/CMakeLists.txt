target_sources(wf_core PRIVATE finish.c)

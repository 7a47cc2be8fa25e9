target_sources(wf_core PRIVATE load.c)

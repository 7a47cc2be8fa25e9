target_sources(wf_core PRIVATE backend.c clblast.c devices.c program.c staging.c)

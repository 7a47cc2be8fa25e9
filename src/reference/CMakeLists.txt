target_sources(wf_core PRIVATE conv.c operations.c reference.c)

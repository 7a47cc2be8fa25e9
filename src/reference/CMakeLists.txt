target_sources(wf_core PRIVATE conv.c operations.c pooling.c reference.c samples.c)

target_sources(wf_core PRIVATE attention.c conv.c operations.c pooling.c reference.c samples.c)

target_sources(wf_core PRIVATE graph.c model.c shapes.c)

target_sources(wf_core PRIVATE channels_last.c derive.c functions.c graph.c model.c shapes.c)

target_sources(wf_core PRIVATE blocks.c builder.c finish.c layers.c)

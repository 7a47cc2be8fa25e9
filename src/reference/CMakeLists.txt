target_sources(wf_core PRIVATE
    attention.c broadcast.c conv.c norm.c operations.c pooling.c reference.c samples.c strip.c team.c)

target_sources(wf_core PRIVATE builder.c choose.c choose_board.c constants.c describe.c
               emit_board.c emit_direct.c emit_ops.c
               emit_outputs.c emit_tower.c emit_winograd.c layers.c memory.c plan.c)
target_sources(wf_core PRIVATE choose_warps.c emit_cpu.c emit_gather.c emit_pool.c matrix.c
               panels.c)

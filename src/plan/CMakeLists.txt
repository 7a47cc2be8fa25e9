target_sources(wf_core PRIVATE builder.c choose.c choose_board.c choose_tower.c choose_warps.c
               constants.c describe.c emit_board.c emit_cpu.c emit_direct.c emit_gather.c emit_ops.c
               emit_outputs.c emit_pool.c emit_tower.c emit_winograd.c layers.c matrix.c memory.c
               options.c panels.c plan.c)

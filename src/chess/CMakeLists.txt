target_sources(wf_core PRIVATE board.c encode.c fen.c moves.c policy.c)

target_sources(wf_core PRIVATE board.c encode.c fen.c game.c moves.c policy.c)

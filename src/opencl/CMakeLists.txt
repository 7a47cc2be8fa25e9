target_sources(wf_core PRIVATE backend.c clblast.c devices.c extensions.c facts.c memory.c parked.c
               program.c queue.c staging.c units.c)

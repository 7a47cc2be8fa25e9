target_sources(wf_core PRIVATE
    backend.c calls.c clblast.c command_buffer.c devices.c extensions.c facts.c kernel.c memory.c
    parked.c pool.c program.c queue.c staging.c units.c)

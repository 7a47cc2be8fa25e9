target_sources(wf_core PRIVATE ceilings.c cuda_module.c device.c discover.c execute.c lend.c net.c
               profile.c slot.c source.c upload.c)

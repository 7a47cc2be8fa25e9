file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
target_sources(wf_core PRIVATE ${sources})

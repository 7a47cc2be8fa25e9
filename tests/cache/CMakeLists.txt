# Compiling on several threads, and the cache of compiled kernels.

wf_test(compile fake.c threads.c)
wf_test(cache fake.c folder.c store.c)
target_link_options(test_compile PRIVATE LINKER:--wrap=pthread_create,--wrap=sched_getaffinity)

wf_device_program(cached_net cached_net.c)
target_sources(test_cached_net PRIVATE folder.c)
foreach(kind opencl-cpu opencl-gpu cuda)
    wf_device_test(cache_${kind} device test_cached_net ${kind})
endforeach()

wf_python_test(cache_user test_user_cache.py NEEDS numpy winofuse LABELS python slow ENVIRONMENT
               "PYTHONPATH=${PROJECT_BINARY_DIR}/python")

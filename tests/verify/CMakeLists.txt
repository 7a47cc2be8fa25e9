# The self-check at load, the report for bugs, and tuning.

wf_device_program(self_check self_check.c)
target_sources(test_self_check PRIVATE sabotage.c ../cache/folder.c)
foreach(kind opencl-cpu opencl-gpu cuda)
    wf_device_test(self_check_${kind} device test_self_check ${kind})
endforeach()

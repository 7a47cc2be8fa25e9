# The self-check at load, reports for bugs, and tuning.

wf_test(tuner_search search.c)
wf_test(tuning_file tuning_file.c ../cache/folder.c)
target_compile_definitions(test_tuning_file PRIVATE
                           SAMPLE_V1="${CMAKE_CURRENT_SOURCE_DIR}/tuning-v1.txt")

wf_device_program(verify fixture.c)
target_sources(test_verify PRIVATE report.c sabotage.c self_check.c timing.c tuning.c
               ../cache/folder.c)
foreach(kind opencl-cpu opencl-gpu cuda)
    wf_device_test(verify_${kind} device test_verify ${kind})
endforeach()

# Black-box tests of the program, written with Python's unittest and numpy.

# The program, with the library's outputs spoiled on request.
add_executable(winofuse_faulty faulty_device.c)
target_link_libraries(winofuse_faulty PRIVATE wf_cli)
target_link_options(winofuse_faulty PRIVATE LINKER:--wrap=wf_slot_output
                    LINKER:--wrap=wf_slot_submit LINKER:--wrap=wf_pool_submit
                    LINKER:--wrap=wf_job_wait LINKER:--wrap=wf_device_measure_transfer)

foreach(name usage info run chess bench check onnx opencl transfers build_failure goldens
             compare_lc0 tune names streaming)
    wf_python_test(cli_${name} test_${name}.py NEEDS numpy LABELS cli
                   ENVIRONMENT "WINOFUSE_FAULTY=$<TARGET_FILE:winofuse_faulty>")
endforeach()
wf_python_test(cli_uci test_uci.py NEEDS numpy chess LABELS cli
               ENVIRONMENT "WINOFUSE_FAULTY=$<TARGET_FILE:winofuse_faulty>")
# The sanitizers' own memory would break cli_streaming's limit. cli_compare_lc0 is about
# Python scripts, and runs nothing in the program that cli_bench does not.
set_property(TEST cli_goldens cli_streaming cli_compare_lc0 APPEND PROPERTY LABELS slow)

# Tests that run kernels. Each is registered for every kind of device, and skips those not there.

add_library(wf_device_harness OBJECT harness.c cases.c compare.c oclgrind.c)
target_link_libraries(wf_device_harness PUBLIC wf_test_support wf_core)

function(wf_device_program name source)
    add_executable(test_${name} ${source})
    target_link_libraries(test_${name} PRIVATE wf_device_harness wf_core ${ARGN})
endfunction()

# wf_device_test(NAME LABELS COMMAND...). A pattern that matches no test is a failure.
function(wf_device_test name labels)
    # A quick test repeats part of another, so it runs only in the configuration of scripts/quick.
    if(name MATCHES quick)
        set(labels quick)
        list(APPEND ARGN CONFIGURATIONS Quick)
    endif()
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS "${labels}"
                         ENVIRONMENT "${wf_test_environment}"
                         FAIL_REGULAR_EXPRESSION " 0 test.s. run")
    # Long tests start first, so that no core waits for the last one.
    if(labels MATCHES "slow|oclgrind|nvrtc")
        set_tests_properties(${name} PROPERTIES COST 60)
    endif()
endfunction()

# Stands for a test whose tool is missing.
function(wf_missing_test name labels)
    wf_device_test(${name} "${labels}" sh -c "echo no ${name}
        [ \"$WINOFUSE_REQUIRE_TOOLS\" = 1 ] && exit 1 || exit 77")
endfunction()

wf_device_program(kernels kernels.c)
wf_device_program(device_goldens goldens.c)
wf_device_program(runtime runtime.c)
wf_device_program(faults faults.c)
wf_device_program(networks networks.c)
wf_device_program(go go.c)
wf_device_program(magnitudes magnitudes.c)

wf_device_test(runtime_reference device test_runtime reference)
foreach(kind opencl-cpu opencl-gpu cuda)
    wf_device_test(runtime_${kind} device test_runtime ${kind})
    wf_device_test(faults_${kind} device test_faults ${kind})
    wf_device_test(networks_${kind} "device;slow" test_networks ${kind})
    wf_device_test(go_${kind} "device;slow" test_go ${kind})
    wf_device_test(magnitudes_${kind} "device;slow" test_magnitudes ${kind})
    wf_device_test(kernels_${kind} "device;slow" test_kernels ${kind} portable)
    foreach(shard 1 2 3)
        wf_device_test(goldens_${kind}_${shard} "device;slow" test_device_goldens ${kind} ${shard} 3)
    endforeach()
endforeach()
set_tests_properties(kernels_opencl-cpu PROPERTIES COST 100)
wf_device_test(vendors_opencl-gpu device test_kernels opencl-gpu vendors)
foreach(kind opencl-gpu cuda)
    wf_device_test(matrix_${kind} device test_kernels ${kind} matrix)
endforeach()

if(TARGET wf_nvrtc)
    wf_device_program(nvrtc nvrtc.c wf_nvrtc)
    foreach(capability 75 80 90)
        wf_device_test(nvrtc_sm${capability} nvrtc test_nvrtc ${capability})
    endforeach()
    # sm_86, sm_89 and sm_120 have the matrix instructions of sm_80, and so the same sources.
    foreach(capability 89 120)
        wf_device_test(nvrtc_sm${capability} nvrtc test_nvrtc ${capability} brief)
    endforeach()
    foreach(capability 75 89)
        wf_device_test(nvrtc_geforce_sm${capability} nvrtc test_nvrtc ${capability} brief geforce)
    endforeach()
    wf_device_test(nvrtc_quick nvrtc test_nvrtc 90 brief)
else()
    wf_missing_test(nvrtc nvrtc)
endif()

# Oclgrind finds races, accesses out of bounds and wrong API calls. It is also the one CPU device
# that can run the emulated matrix kernels: PoCL 3.1 miscompiles their barriers. Its check for
# uninitialised values, which oclgrind.c makes usable, doubles the time, so those are spared it.
find_program(OCLGRIND oclgrind)

# wf_oclgrind_test(NAME PROGRAM ARGUMENTS... [WITH OPTIONS...]). Oclgrind leaves the exit status
# alone, so its reports are recognised by the lines that say where they arose.
function(wf_oclgrind_test name program)
    cmake_parse_arguments(PARSE_ARGV 2 arg "" "" WITH)
    wf_device_test(oclgrind_${name} oclgrind ${OCLGRIND} --data-races --check-api --max-errors 5
                   --local-mem-size 232448 ${arg_WITH} $<TARGET_FILE:${program}>
                   ${arg_UNPARSED_ARGUMENTS})
    set_property(TEST oclgrind_${name} APPEND PROPERTY FAIL_REGULAR_EXPRESSION
                 "Kernel: " "OCLGRIND FATAL ERROR" "Oclgrind - OpenCL runtime error" "data race")
    # It frees and takes its heap again for each work-group, and page faults were a sixth of its time.
    set_property(TEST oclgrind_${name} APPEND PROPERTY ENVIRONMENT
                 GLIBC_TUNABLES=glibc.malloc.top_pad=67108864:glibc.malloc.hugetlb=1)
endfunction()

if(OCLGRIND)
    wf_oclgrind_test(portable test_kernels opencl-cpu portable small WITH --uninitialized)
    wf_oclgrind_test(mobile test_kernels opencl-cpu portable small WITH --uninitialized
                     --local-mem-size 16384 --max-wgsize 64 --global-mem-size 8388608
                     --compute-units 2)
    wf_oclgrind_test(matrix test_kernels opencl-cpu emulated small)
    wf_oclgrind_test(vendors_split test_kernels opencl-cpu vendors small mma_preactivation*)
    wf_oclgrind_test(vendors_tiled test_kernels opencl-cpu vendors small tiled_wide*)
    wf_oclgrind_test(vendors_attention test_kernels opencl-cpu vendors small tiled_attention_xmx8)
    wf_oclgrind_test(quick test_kernels opencl-cpu quick small)
    set_tests_properties(oclgrind_matrix PROPERTIES COST 300)
else()
    wf_missing_test(oclgrind oclgrind)
endif()

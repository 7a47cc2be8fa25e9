# Tests that run kernels. Each is registered for every kind of device, and skips those not there.

add_library(wf_device_harness OBJECT harness.c cases.c ../support/goldens.c ../support/npy.c)
target_include_directories(wf_device_harness PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(wf_device_harness PUBLIC wf_core ${CMOCKA_LIBRARIES})

function(wf_device_program name source)
    add_executable(test_${name} ${source})
    target_link_libraries(test_${name} PRIVATE wf_device_harness wf_core ${ARGN})
endfunction()

# wf_device_test(NAME LABELS COMMAND...)
function(wf_device_test name labels)
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS "${labels}"
                         ENVIRONMENT "${wf_test_environment}")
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

wf_device_test(runtime_reference device test_runtime reference)
foreach(kind opencl-cpu opencl-gpu cuda)
    wf_device_test(runtime_${kind} device test_runtime ${kind})
    wf_device_test(faults_${kind} device test_faults ${kind})
    wf_device_test(networks_${kind} "device;slow" test_networks ${kind})
    wf_device_test(kernels_${kind} device test_kernels ${kind} portable)
    wf_device_test(goldens_${kind} "device;slow" test_device_goldens ${kind})
endforeach()
foreach(kind opencl-gpu cuda)
    wf_device_test(matrix_${kind} device test_kernels ${kind} matrix)
endforeach()

if(TARGET wf_nvrtc)
    wf_device_program(nvrtc nvrtc.c wf_nvrtc)
    foreach(capability 75 80 86 89 90 120)
        wf_device_test(nvrtc_sm${capability} nvrtc test_nvrtc ${capability})
    endforeach()
else()
    wf_missing_test(nvrtc nvrtc)
endif()

# The sanitizers keep freed memory, which the soak would take for growth.
add_subdirectory(${PROJECT_SOURCE_DIR}/bench/soak soak)
wf_device_test(soak "device;slow" soak auto random:16x1 2000 40 0 8)
set_tests_properties(soak PROPERTIES SKIP_REGULAR_EXPRESSION "there is no usable device")

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT EXISTS ${OpenCL_INCLUDE_DIR}/CL/cl_layer.h)
    wf_missing_test(injection faults)
    return()
endif()

# The mocks are in the program, which exports them to this library and to its own dlopen.
set(CMAKE_C_VISIBILITY_PRESET default)
add_library(wf_cl_entry MODULE cl_entry.c)
target_include_directories(wf_cl_entry PRIVATE ${PROJECT_SOURCE_DIR}/tests
                           $<TARGET_PROPERTY:wf_core,INTERFACE_INCLUDE_DIRECTORIES>)

add_executable(test_injection checking.c cl_layer.c cl_null_commands.c cl_null_objects.c
               cl_null_queries.c clblast.c devices.c faults.c host.c ledger.c limits.c main.c
               models.c nets.c runners_cl.c serving.c timeline.c walk.c ../cache/folder.c)
add_dependencies(test_injection wf_cl_entry)
set_target_properties(test_injection PROPERTIES ENABLE_EXPORTS ON)
target_compile_definitions(test_injection PRIVATE ENTRY_LIBRARY="$<TARGET_FILE:wf_cl_entry>")
target_include_directories(test_injection SYSTEM PRIVATE ${CLBLAST_INCLUDE_DIR})
target_link_libraries(test_injection PRIVATE wf_device_harness wf_core)
foreach(function malloc calloc realloc aligned_alloc strdup strndup free inflateInit2_
        pthread_create pthread_join dlopen wf_kernel_source wf_seconds)
    target_link_options(test_injection PRIVATE LINKER:--wrap=${function})
endforeach()
if(TARGET wf_cuda)
    target_sources(test_injection PRIVATE cuda_null_devices.c cuda_null_libraries.c
                   cuda_null_memory.c cuda_null_streams.c runners_cuda.c)
    target_compile_definitions(test_injection PRIVATE WITH_CUDA)
    target_link_libraries(test_injection PRIVATE wf_cuda wf_nvrtc)
endif()

set(how $<IF:$<BOOL:${WINOFUSE_SANITIZE}>,sample,sites>)
wf_device_test(injection_host faults test_injection all host)
foreach(group reference opencl cuda limits)
    wf_device_test(injection_${group} faults test_injection ${how} ${group})
endforeach()
wf_device_test(injection_pocl "faults;device;slow" test_injection sample pocl)
wf_python_test(injection_onnx test_onnx.py $<TARGET_FILE:test_injection> all
               NEEDS numpy onnx onnxruntime LABELS faults slow)

# The runtime as an application uses it. One program, so that each kernel is compiled once.

add_executable(test_application async.c batches.c counters.c forks.c main.c memory.c opencl.c
               runners.c shared.c transfers.c weights.c)
target_link_libraries(test_application PRIVATE wf_device_harness wf_core)
# counters.c stands in front of the OpenCL loader for CLBlast too, and in front of malloc for us.
set_target_properties(test_application PROPERTIES ENABLE_EXPORTS ON)
target_link_options(test_application PRIVATE
                    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc)

find_package(CUDAToolkit 12 QUIET)
if(TARGET winofuse-cuda)
    target_sources(test_application PRIVATE cuda.c)
    target_compile_definitions(test_application PRIVATE WITH_CUDA)
    target_link_libraries(test_application PRIVATE CUDA::cudart_static)
endif()

foreach(kind reference opencl-cpu opencl-gpu cuda)
    wf_device_test(application_${kind} device test_application ${kind})
endforeach()

add_subdirectory(${PROJECT_SOURCE_DIR}/bench/runtime bench)
add_subdirectory(${PROJECT_SOURCE_DIR}/bench/contention contention)

# The batcher and the pool run on fake nets, in small programs of their own. That lets them run under
# ThreadSanitizer, which cannot see into a driver; the sanitized build gives them the other two.

set(thread_sanitizer)
if(NOT WINOFUSE_SANITIZE)
    include(CheckCSourceRuns)
    set(CMAKE_REQUIRED_FLAGS -fsanitize=thread)
    check_c_source_runs("int main(void) { return 0; }" WF_THREAD_SANITIZER_RUNS)
    unset(CMAKE_REQUIRED_FLAGS)
    if(WF_THREAD_SANITIZER_RUNS)
        set(thread_sanitizer -fsanitize=thread -g)
    else()
        wf_missing_test(thread_sanitizer serve)
    endif()
endif()

set(sources base/base.c serve/batcher.c serve/dispatch.c serve/jobs.c serve/pool.c serve/speed.c
    serve/sync.c)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/src/)
add_library(wf_fake_runtime OBJECT fake_net.c ${sources})
target_include_directories(wf_fake_runtime PUBLIC ${PROJECT_SOURCE_DIR}/include
                           ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(wf_fake_runtime PRIVATE WF_VERSION="${PROJECT_VERSION}")
target_compile_options(wf_fake_runtime PUBLIC ${thread_sanitizer})
target_link_options(wf_fake_runtime PUBLIC ${thread_sanitizer})
target_link_libraries(wf_fake_runtime PUBLIC Threads::Threads m ${CMOCKA_LIBRARIES})

foreach(name batcher pool)
    add_executable(test_${name} ${name}.c)
    target_link_libraries(test_${name} PRIVATE wf_fake_runtime)
    wf_device_test(serve_${name} serve test_${name})
    set_tests_properties(serve_${name} PROPERTIES TIMEOUT 120)
endforeach()

wf_device_program(pool_devices devices.c)
wf_device_test(pool_two_pocl "device;serve;slow" test_pool_devices opencl-cpu opencl-cpu)
set_property(TEST pool_two_pocl APPEND PROPERTY ENVIRONMENT "POCL_DEVICES=pthread pthread")
wf_device_test(pool_opencl_cuda "device;serve" test_pool_devices opencl-gpu cuda)
wf_device_test(pool_two_cuda "device;serve" test_pool_devices cuda cuda)

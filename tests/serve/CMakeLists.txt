# The batcher and the pool run on fake nets, in small programs of their own. That lets them run
# under ThreadSanitizer, which cannot see into a driver. The sanitized build gives them ASan instead.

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

set(sources base/base.c base/finite.c serve/batcher.c serve/dispatch.c serve/jobs.c serve/pool.c
    serve/speed.c serve/sync.c)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/src/)

# wf_fake_runtime(NAME DEFINITIONS...)
function(wf_fake_runtime name)
    add_library(${name} OBJECT fake_net.c ${sources})
    target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/include
                               ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
    target_compile_definitions(${name} PUBLIC WF_VERSION="${PROJECT_VERSION}" ${ARGN})
    target_compile_options(${name} PUBLIC ${thread_sanitizer})
    target_link_options(${name} PUBLIC ${thread_sanitizer})
    target_link_libraries(${name} PUBLIC wf_os m ${CMOCKA_LIBRARIES})
endfunction()

function(wf_fake_test name source runtime)
    add_executable(test_${name} ${source})
    target_link_libraries(test_${name} PRIVATE ${runtime})
    wf_device_test(serve_${name} serve test_${name})
    set_tests_properties(serve_${name} PROPERTIES TIMEOUT 120)
endfunction()

wf_fake_runtime(wf_fakes)
wf_fake_runtime(wf_fakes_no_futex WF_NO_FUTEX)
wf_fake_test(pool pool.c wf_fakes)
wf_fake_test(batcher batcher.c wf_fakes)
wf_fake_test(batcher_no_futex batcher.c wf_fakes_no_futex)

wf_device_program(pool_devices devices.c)
wf_device_test(pool_two_pocl "device;serve;slow" test_pool_devices opencl-cpu opencl-cpu)
set_property(TEST pool_two_pocl APPEND PROPERTY ENVIRONMENT "POCL_DEVICES=pthread pthread")
wf_device_test(pool_opencl_cuda "device;serve" test_pool_devices opencl-gpu cuda)
wf_device_test(pool_two_cuda "device;serve" test_pool_devices cuda cuda)

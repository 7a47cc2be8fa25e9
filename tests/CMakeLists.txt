find_package(cmocka REQUIRED)

set(WINOFUSE_SHARED "${PROJECT_SOURCE_DIR}/../shared" CACHE PATH
    "Folder that holds goldens/ and formats/; tests that need it are skipped without it")

set(WINOFUSE_TEST_CACHE "${PROJECT_BINARY_DIR}/test-cache" CACHE PATH
    "Where tests keep compiled kernels, ours and the drivers', in place of the user's cache")

set(wf_test_environment "WINOFUSE_SHARED=${WINOFUSE_SHARED}" "XDG_CACHE_HOME=${WINOFUSE_TEST_CACHE}"
    WINOFUSE_CACHE= "CUDA_CACHE_PATH=${WINOFUSE_TEST_CACHE}/nvidia"
    "LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/lsan.supp:print_suppressions=0")
set(wf_test_environment "${wf_test_environment}" PARENT_SCOPE) # for the examples

# Sample networks and the goldens' reader. An archive, so that they are compiled once.
add_library(wf_test_support STATIC host/go_sample.c host/lc0_sample.c host/pb_tree.c
            support/goldens.c support/npy.c)
target_include_directories(wf_test_support PUBLIC .
                           PRIVATE $<TARGET_PROPERTY:wf_core,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(wf_test_support PUBLIC ${CMOCKA_LIBRARIES})

# wf_test(NAME SOURCES... [LABELS ...]) builds test_NAME with cmocka and the library's objects.
# Exit status 77 reports a skip.
function(wf_test name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LABELS)
    add_executable(test_${name} ${arg_UNPARSED_ARGUMENTS})
    target_link_libraries(test_${name} PRIVATE wf_test_support wf_core)
    add_test(NAME ${name} COMMAND test_${name})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS "${arg_LABELS}"
                         ENVIRONMENT "${wf_test_environment}")
endfunction()

# wf_python_test(NAME SCRIPT [ARGUMENTS...] [NEEDS MODULE...] [LABELS ...] [ENVIRONMENT A=B...])
# runs SCRIPT in a Python that has the modules, with the program's path in $WINOFUSE.
function(wf_python_test name script)
    cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "NEEDS;LABELS;ENVIRONMENT")
    list(JOIN arg_NEEDS " " modules)
    add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/tests/with_python "${modules}"
                                  ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${arg_UNPARSED_ARGUMENTS})
    # The packages are installed without bytecode, which their first import must be free to write.
    set(environment ${wf_test_environment} "WINOFUSE=$<TARGET_FILE:winofuse_cli>"
        PYTHONDONTWRITEBYTECODE= ORT_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_TELEMETRY=1
        ${arg_ENVIRONMENT})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS "${arg_LABELS}"
                         ENVIRONMENT "${environment}")
endfunction()

# Each folder here with a CMakeLists.txt is a group of tests. The others use these two's harnesses.
set(groups host device)
file(GLOB lists RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS */CMakeLists.txt)
list(TRANSFORM lists REPLACE "/.*" "")
list(APPEND groups ${lists})
list(REMOVE_DUPLICATES groups)
foreach(group ${groups})
    add_subdirectory(${group})
endforeach()

# What scripts/quick builds. It runs the tests that are labelled `quick`.
add_custom_target(quick_tests DEPENDS test_host_plan test_host_families test_kernels print_plans
                  $<TARGET_NAME_IF_EXISTS:test_nvrtc>)

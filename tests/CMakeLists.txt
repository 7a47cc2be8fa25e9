find_package(cmocka REQUIRED)

set(WINOFUSE_SHARED "${PROJECT_SOURCE_DIR}/../shared" CACHE PATH
    "Folder that holds goldens/ and formats/; tests that need it are skipped without it")

# wf_test(NAME SOURCES... [LABELS ...]) builds test_NAME with cmocka and the library's objects.
# Exit status 77 reports a skip.
function(wf_test name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LABELS)
    add_executable(test_${name} ${arg_UNPARSED_ARGUMENTS})
    target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
    target_link_libraries(test_${name} PRIVATE wf_core ${CMOCKA_LIBRARIES})
    add_test(NAME ${name} COMMAND test_${name})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS "${arg_LABELS}"
                         ENVIRONMENT "WINOFUSE_SHARED=${WINOFUSE_SHARED}")
endfunction()

add_subdirectory(host)
add_subdirectory(cli)

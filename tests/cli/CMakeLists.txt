# Black-box tests of the program, written with Python's unittest and numpy.

# The first python3 on the PATH may lack numpy where the system's has it, or the reverse.
function(wf_find_python_with_numpy result)
    file(TO_CMAKE_PATH "$ENV{PATH}" folders)
    list(TRANSFORM folders APPEND /python3)
    foreach(candidate IN LISTS Python3_EXECUTABLE folders)
        execute_process(
            COMMAND ${candidate} -c
                    "import sys, numpy; assert sys.version_info >= (3, 10); print(sys.executable)"
            RESULT_VARIABLE status OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
        if(status EQUAL 0)
            set(${result} ${path} PARENT_SCOPE)
            return()
        endif()
    endforeach()
endfunction()

wf_find_python_with_numpy(python)

# The program, with the library's outputs spoiled on request.
add_executable(winofuse_faulty faulty_device.c)
target_link_libraries(winofuse_faulty PRIVATE wf_cli)
target_link_options(winofuse_faulty PRIVATE LINKER:--wrap=wf_slot_output
                    LINKER:--wrap=wf_slot_submit)

set(environment
    "WINOFUSE=$<TARGET_FILE:winofuse_cli>"
    "WINOFUSE_FAULTY=$<TARGET_FILE:winofuse_faulty>"
    ${wf_test_environment}
    PYTHONDONTWRITEBYTECODE=1)

foreach(name usage info run chess bench check opencl build_failure goldens compare_lc0)
    if(python)
        add_test(NAME cli_${name} COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
    else()
        add_test(NAME cli_${name} COMMAND sh -c [[echo no python3 with numpy
                 [ "$WINOFUSE_REQUIRE_TOOLS" = 1 ] && exit 1 || exit 77]])
    endif()
    set_tests_properties(cli_${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS cli
                         ENVIRONMENT "${environment}")
endforeach()

# abi.txt records the public interface. The target `abi` adds what is new to it.

if(WINOFUSE_SANITIZE OR NOT CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
    return()
endif()

set(subject $<TARGET_FILE:winofuse> ${CMAKE_C_COMPILER})
wf_python_test(abi abi.py check ${subject} LABELS package)
wf_python_test(abi_rules test_rules.py LABELS package ENVIRONMENT CC=${CMAKE_C_COMPILER})
add_custom_target(abi DEPENDS winofuse VERBATIM
                  COMMAND ${PROJECT_SOURCE_DIR}/tests/with_python re
                          ${CMAKE_CURRENT_SOURCE_DIR}/abi.py refresh ${subject})

# A program and a script that were written against the release, and are never edited.
add_executable(release_0_1 release_0_1.c)
target_link_libraries(release_0_1 PRIVATE winofuse::winofuse OpenCL::OpenCL Threads::Threads m)
add_test(NAME abi_release_c COMMAND release_0_1 ${CMAKE_CURRENT_BINARY_DIR}/scratch)
set_tests_properties(abi_release_c PROPERTIES SKIP_RETURN_CODE 77 LABELS package
                     ENVIRONMENT "${wf_test_environment}")
wf_python_test(abi_release_python release_0_1.py NEEDS numpy winofuse LABELS package
               ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)

# abi.txt records the public interface. The target `abi` adds what is new to it.

if(WINOFUSE_SANITIZE OR NOT CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
    return()
endif()

set(path "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/support")
set(subject $<TARGET_FILE:winofuse> ${CMAKE_C_COMPILER})
wf_python_test(abi abi.py check ${subject} LABELS package ENVIRONMENT ${path})
wf_python_test(abi_rules test_rules.py LABELS package ENVIRONMENT ${path} CC=${CMAKE_C_COMPILER})
add_custom_target(abi DEPENDS winofuse VERBATIM
                  COMMAND ${CMAKE_COMMAND} -E env ${path} ${PROJECT_SOURCE_DIR}/tests/with_python re
                          ${CMAKE_CURRENT_SOURCE_DIR}/abi.py refresh ${subject})

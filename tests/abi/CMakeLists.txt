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

# Plans for imagined devices, against their recorded digests.

add_executable(print_plans print_plans.c ../device/cases.c)
target_link_libraries(print_plans PRIVATE wf_test_support wf_core)

set(environment "WINOFUSE_PRINT_PLANS=$<TARGET_FILE:print_plans>"
    "PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/onnx")
wf_python_test(plan_snapshots snapshots.py NEEDS numpy onnx LABELS host quick
               ENVIRONMENT ${environment})
add_custom_target(snapshots COMMAND ${CMAKE_COMMAND} -E env ${environment}
                  ${PROJECT_SOURCE_DIR}/tests/with_python "numpy onnx"
                  ${CMAKE_CURRENT_SOURCE_DIR}/snapshots.py --update DEPENDS print_plans VERBATIM)

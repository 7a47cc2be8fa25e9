add_executable(print_plans print_plans.c)
target_link_libraries(print_plans PRIVATE wf_core)

add_executable(generations generations.c)
wf_product_target(generations)
target_link_libraries(generations PRIVATE winofuse::winofuse)

add_test(NAME example_generations COMMAND generations reference)

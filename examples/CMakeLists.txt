add_executable(best_move best_move.c)
wf_product_target(best_move)
target_link_libraries(best_move PRIVATE winofuse::winofuse)

# Taking the queen is the only legal move, whatever the weights.
add_test(NAME example_best_move COMMAND best_move demo "7k/8/8/8/8/8/6q1/7K w - - 0 1" reference)
set_tests_properties(example_best_move PROPERTIES PASS_REGULAR_EXPRESSION "^h1g2\n$")

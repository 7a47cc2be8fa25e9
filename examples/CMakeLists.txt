add_executable(best_move best_move.c)
wf_product_target(best_move)
target_link_libraries(best_move PRIVATE winofuse::winofuse)

# Taking the queen is the only legal move, whatever the weights.
add_test(NAME example_best_move COMMAND best_move demo "7k/8/8/8/8/8/6q1/7K w - - 0 1" reference)
set_tests_properties(example_best_move PROPERTIES PASS_REGULAR_EXPRESSION "^h1g2\n$")

add_executable(engine_loop engine_loop.c)
wf_product_target(engine_loop)
target_link_libraries(engine_loop PRIVATE winofuse::winofuse Threads::Threads m)

add_test(NAME example_engine_loop COMMAND engine_loop 8x1-se4 reference,reference 16 90)
set_tests_properties(example_engine_loop PROPERTIES PASS_REGULAR_EXPRESSION
                     "^(30 visits, value [-+]0[^\n]*\n)+90 positions in batches of [1-8][^\n]*\n$")

add_subdirectory(builder)

add_subdirectory(opencl)

add_executable(soak main.c positions.c usage.c ../common.c)
wf_product_target(soak)
target_link_libraries(soak PRIVATE winofuse::winofuse m ${CMAKE_DL_LIBS})

add_executable(bench_contention main.c ../common.c)
wf_product_target(bench_contention)
target_link_libraries(bench_contention PRIVATE winofuse::winofuse Threads::Threads)

# Compiles the hot kernels for AMD and Intel GPUs, with no device. `spills.py --help` has more.

add_executable(write_kernels write_kernels.c)
target_include_directories(write_kernels PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(write_kernels PRIVATE wf_core)

# The kernels for CPUs. The benchmark is built here because it needs the library's objects.

wf_device_program(cpu_kernels kernels.c)
wf_device_test(cpu_kernels "device;slow" test_cpu_kernels)
wf_device_test(cpu_widths "device;slow" test_cpu_kernels widths)
if(OCLGRIND)
    wf_oclgrind_test(cpu test_cpu_kernels small WITH --uninitialized)
endif()

add_executable(bench_cpu_width ${PROJECT_SOURCE_DIR}/bench/cpu_width.c)
wf_product_target(bench_cpu_width)
target_link_libraries(bench_cpu_width PRIVATE wf_core)

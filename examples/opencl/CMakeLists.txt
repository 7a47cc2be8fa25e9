add_executable(opencl_pipeline pipeline.c)
wf_product_target(opencl_pipeline)
target_link_libraries(opencl_pipeline PRIVATE winofuse::winofuse OpenCL::OpenCL m)

# The program reads its own kernels from a file, and checks its result against the reference.
add_test(NAME example_opencl_pipeline
         COMMAND opencl_pipeline ${CMAKE_CURRENT_SOURCE_DIR}/pipeline.cl 8x1-se4)
set_tests_properties(example_opencl_pipeline PROPERTIES SKIP_RETURN_CODE 77 LABELS slow
                     ENVIRONMENT "${wf_test_environment}")

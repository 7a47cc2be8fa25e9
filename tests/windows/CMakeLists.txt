# scripts/wine runs these tests. Here, this is for the compiler's and clang-tidy's warnings.
add_library(msvc_consumer OBJECT msvc/consumer.c)
wf_product_target(msvc_consumer)
target_include_directories(msvc_consumer PRIVATE ${PROJECT_SOURCE_DIR}/include)

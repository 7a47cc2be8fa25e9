# Tests that install or rebuild the project, and use it from outside the checkout.

# The tests build this themselves. Here, it is for the compiler's and clang-tidy's warnings.
add_executable(package_consumer consumer/consumer.c)
wf_product_target(package_consumer)
target_link_libraries(package_consumer PRIVATE winofuse::static)

# A program that is built without a sanitizer cannot load a library that is built with one.
if(WINOFUSE_SANITIZE OR NOT WINOFUSE_INSTALL)
    return()
endif()

function(wf_package_test name)
    wf_python_test(package_${name} test_${name}.py ${ARGN} LABELS package slow ENVIRONMENT
        "CC=${CMAKE_C_COMPILER}"
        "WINOFUSE_BUILD=${PROJECT_BINARY_DIR}" "WINOFUSE_CMAKE=${CMAKE_COMMAND}"
        "WINOFUSE_VERSION=${PROJECT_VERSION}" "WINOFUSE_HAS_CUDA=$<TARGET_EXISTS:winofuse-cuda>")
endfunction()

foreach(name install deb fetch_content)
    wf_package_test(${name})
endforeach()
wf_package_test(pip NEEDS pip scikit_build_core numpy mypy)
set_tests_properties(package_fetch_content package_pip PROPERTIES COST 60) # long ones start first

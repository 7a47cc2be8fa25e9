# The commands and examples of the docs. `ctest -R docs -V` lists what is not run, and why.

if(WINOFUSE_SANITIZE OR NOT WINOFUSE_INSTALL)
    return()
endif()

set(cuda_headers)
if(TARGET wf_nvrtc)
    find_package(CUDAToolkit QUIET)
    list(JOIN CUDAToolkit_INCLUDE_DIRS : cuda_headers)
endif()
set(tests ${PROJECT_SOURCE_DIR}/tests)

foreach(name commands examples)
    wf_python_test(docs_${name} test_${name}.py NEEDS numpy onnx winofuse LABELS docs slow
        ENVIRONMENT "CC=${CMAKE_C_COMPILER}" "WINOFUSE_BUILD=${PROJECT_BINARY_DIR}"
        "PYTHONPATH=${PROJECT_BINARY_DIR}/python:${tests}/cli:${tests}/python"
        "WINOFUSE_CMAKE=${CMAKE_COMMAND}" "WINOFUSE_CUDA_HEADERS=${cuda_headers}")
endforeach()

# The module needs the toolkit's headers only. Without them, the rest is built as usual.
find_package(CUDAToolkit 12 QUIET)
if(NOT CUDAToolkit_FOUND)
    message(STATUS "No CUDA toolkit of version 12 or later: the CUDA module is left out")
    return()
endif()

add_library(wf_nvrtc OBJECT nvrtc.c)
target_include_directories(wf_nvrtc PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_include_directories(wf_nvrtc SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(wf_nvrtc PUBLIC WF_CUDA_MAJOR="${CUDAToolkit_VERSION_MAJOR}"
                           WF_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
wf_product_target(wf_nvrtc)

# Tests link these objects to a mock of the driver.
add_library(wf_cuda OBJECT backend.c calls.c cublas.c devices.c memory.c queue.c staging.c)
target_compile_definitions(wf_cuda PRIVATE WF_VERSION="${PROJECT_VERSION}")
target_link_libraries(wf_cuda PUBLIC wf_nvrtc)
wf_product_target(wf_cuda)

add_library(winofuse-cuda MODULE ../base/base.c ../base/driver.c)
target_compile_definitions(winofuse-cuda PRIVATE WF_VERSION="${PROJECT_VERSION}")
target_link_libraries(winofuse-cuda PRIVATE wf_cuda wf_nvrtc wf_os)
wf_product_target(winofuse-cuda)
add_dependencies(winofuse winofuse-cuda)

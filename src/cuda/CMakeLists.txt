# The module needs the toolkit's headers only. Without them, the rest is built as usual.
if(WIN32) # FindCUDAToolkit wants libraries too, which a cross build does not have
    find_path(CUDA_HEADERS nvrtc.h HINTS ENV CUDA_PATH PATH_SUFFIXES include)
else()
    find_package(CUDAToolkit 12 QUIET)
endif()
if(NOT CUDAToolkit_FOUND AND NOT CUDA_HEADERS)
    message(STATUS "No CUDA toolkit of version 12 or later: the CUDA module is left out")
    return()
endif()

add_library(wf_nvrtc OBJECT nvrtc.c toolkit.c)
target_include_directories(wf_nvrtc PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
if(WIN32) # last, since they may lie among another system's headers
    target_compile_options(wf_nvrtc PUBLIC -idirafter${CUDA_HEADERS})
else()
    target_include_directories(wf_nvrtc SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
    target_compile_definitions(wf_nvrtc PRIVATE WF_CUDA_LIBRARY_DIR="${CUDAToolkit_LIBRARY_DIR}")
endif()
wf_product_target(wf_nvrtc)

# Tests link these objects to a mock of the driver.
add_library(wf_cuda OBJECT backend.c calls.c cublas.c devices.c memory.c queue.c staging.c)
target_compile_definitions(wf_cuda PRIVATE WF_VERSION="${PROJECT_VERSION}" WF_BUILDING_LIBRARY)
target_link_libraries(wf_cuda PUBLIC wf_nvrtc)
wf_product_target(wf_cuda)

add_library(winofuse-cuda MODULE ../base/base.c ../base/driver.c)
target_compile_definitions(winofuse-cuda PRIVATE WF_VERSION="${PROJECT_VERSION}")
target_link_libraries(winofuse-cuda PRIVATE wf_cuda wf_nvrtc wf_os)
wf_product_target(winofuse-cuda)
add_dependencies(winofuse winofuse-cuda)

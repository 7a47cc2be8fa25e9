cmake_minimum_required(VERSION 3.18)
project(winofuse VERSION 0.1.0 LANGUAGES C)

string(COMPARE EQUAL "${PROJECT_SOURCE_DIR}" "${CMAKE_SOURCE_DIR}" wf_top_level)
option(WINOFUSE_TESTS "Build the tests and examples" ${wf_top_level})
option(WINOFUSE_CUDA "Build the CUDA module if the CUDA headers are found" ON)
option(WINOFUSE_WERROR "Treat warnings in the library and the program as errors" OFF)
option(WINOFUSE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(wf_top_level AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/Compiler.cmake)

find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(OpenCL REQUIRED)
find_path(CLBLAST_INCLUDE_DIR clblast_c.h REQUIRED) # the library itself is loaded at run time

# The library's objects. Tests link them directly, to reach what the library does not export.
add_library(wf_core OBJECT src/base/base.c src/base/driver.c src/base/text.c src/graph/graph.c
            src/graph/model.c)
wf_product_target(wf_core)
target_include_directories(wf_core PUBLIC include src cl)
target_include_directories(wf_core SYSTEM PRIVATE ${CLBLAST_INCLUDE_DIR})
target_compile_definitions(wf_core PRIVATE WF_VERSION="${PROJECT_VERSION}")
target_link_libraries(wf_core PUBLIC Threads::Threads ZLIB::ZLIB OpenCL::OpenCL m ${CMAKE_DL_LIBS})

file(GLOB kernel_files CONFIGURE_DEPENDS cl/*.cl cl/*.h)
add_custom_command(OUTPUT kernel_files.c DEPENDS ${kernel_files} cmake/EmbedKernels.cmake
                   COMMAND ${CMAKE_COMMAND} -DKERNEL_DIR=${PROJECT_SOURCE_DIR}/cl
                           -DOUTPUT=kernel_files.c -P ${PROJECT_SOURCE_DIR}/cmake/EmbedKernels.cmake
                   VERBATIM)
target_sources(wf_core PRIVATE ${PROJECT_BINARY_DIR}/kernel_files.c)

add_library(winofuse SHARED)
add_library(winofuse::winofuse ALIAS winofuse)
target_link_libraries(winofuse PRIVATE wf_core)
target_include_directories(winofuse INTERFACE include)
set_target_properties(winofuse PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

foreach(part formats onnx builder chess reference plan runtime serve opencl cli)
    add_subdirectory(src/${part})
endforeach()
if(WINOFUSE_CUDA)
    add_subdirectory(src/cuda)
endif()

if(WINOFUSE_TESTS)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(examples)
endif()

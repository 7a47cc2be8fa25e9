cmake_minimum_required(VERSION 3.18)
project(winofuse VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Residual convolution networks on OpenCL and CUDA")

string(COMPARE EQUAL "${PROJECT_SOURCE_DIR}" "${CMAKE_SOURCE_DIR}" wf_top_level)
option(WINOFUSE_TESTS "Build the tests and examples" ${wf_top_level})
option(WINOFUSE_INSTALL "Add the rules for cmake --install and cpack" ${wf_top_level})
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
set(wf_dependencies Threads::Threads ZLIB::ZLIB OpenCL::OpenCL m ${CMAKE_DL_LIBS})

# The library's objects. Tests link them directly, to reach what the library does not export.
add_library(wf_core OBJECT)
wf_product_target(wf_core)
target_include_directories(wf_core PUBLIC include src cl)
target_include_directories(wf_core SYSTEM PRIVATE ${CLBLAST_INCLUDE_DIR})
target_compile_definitions(wf_core PRIVATE WF_VERSION="${PROJECT_VERSION}" WF_BUILDING_LIBRARY)
target_link_libraries(wf_core PUBLIC ${wf_dependencies})

file(GLOB kernel_files CONFIGURE_DEPENDS cl/*/*.cl cl/*/*.h)
add_custom_command(OUTPUT kernel_files.c DEPENDS ${kernel_files} cmake/EmbedKernels.cmake
                   COMMAND ${CMAKE_COMMAND} -DKERNEL_DIR=${PROJECT_SOURCE_DIR}/cl
                           -DOUTPUT=kernel_files.c -P ${PROJECT_SOURCE_DIR}/cmake/EmbedKernels.cmake
                   VERBATIM)
target_sources(wf_core PRIVATE ${PROJECT_BINARY_DIR}/kernel_files.c)

add_library(winofuse SHARED $<TARGET_OBJECTS:wf_core> $<TARGET_OBJECTS:wf_os_objects>)
add_library(winofuse::winofuse ALIAS winofuse)
set_target_properties(winofuse PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

add_library(winofuse_static STATIC $<TARGET_OBJECTS:wf_core> $<TARGET_OBJECTS:wf_os_objects>)
add_library(winofuse::static ALIAS winofuse_static)
set_target_properties(winofuse_static PROPERTIES OUTPUT_NAME winofuse EXPORT_NAME static)

foreach(library winofuse winofuse_static)
    target_link_libraries(${library} PRIVATE ${wf_dependencies})
    target_include_directories(${library} INTERFACE
                               $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endforeach()

foreach(part base graph formats onnx builder chess reference plan runtime serve opencl cli)
    add_subdirectory(src/${part})
endforeach()
if(WINOFUSE_CUDA AND CMAKE_SYSTEM_NAME MATCHES "Linux|Windows")
    add_subdirectory(src/cuda)
endif()

# The reference is most of the sanitized tests' time, and no fuzzer needs its coverage.
if(wf_can_fuzz)
    file(GLOB reference src/reference/*.c)
    set_source_files_properties(${reference} PROPERTIES
                                COMPILE_OPTIONS "-fno-sanitize=fuzzer-no-link;-O2")
endif()

# A static library has no file that the module could lie beside, so its users get a run path.
if(TARGET winofuse-cuda)
    add_library(winofuse::cuda ALIAS winofuse-cuda)
    add_dependencies(winofuse_static winofuse-cuda)
    target_link_options(winofuse_static INTERFACE
                        $<BUILD_INTERFACE:-Wl,-rpath,${CMAKE_LIBRARY_OUTPUT_DIRECTORY}>)
endif()

if(WINOFUSE_INSTALL)
    include(cmake/Install.cmake)
    include(cmake/Package.cmake)
endif()

if(SKBUILD_PROJECT_NAME STREQUAL "winofuse" OR WINOFUSE_TESTS)
    add_subdirectory(python)
endif()

if(WINOFUSE_TESTS)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(examples)
endif()

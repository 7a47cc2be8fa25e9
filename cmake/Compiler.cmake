# Language level, warnings and output folders for every target of the project.

if(MSVC)
    message(FATAL_ERROR "winofuse needs GCC or Clang, and POSIX threads: on Windows, use MinGW-w64")
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_POSIX_C_SOURCE=200809L _FILE_OFFSET_BITS=64)
if(APPLE)
    add_compile_definitions(_DARWIN_C_SOURCE CL_SILENCE_DEPRECATION)
elseif(MINGW)
    add_link_options(-static-libgcc) # one DLL less to ship
endif()

# The library finds the CUDA module beside itself, and a build folder works wherever it is moved.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

# The build type for the sanitizers: quick to compile, quick enough to run, and with line numbers.
if(NOT CMAKE_C_FLAGS_SANITIZE)
    set(CMAKE_C_FLAGS_SANITIZE "-O1 -g1")
endif()

if(WINOFUSE_SANITIZE)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address,undefined)
    string(COMPARE EQUAL "${CMAKE_C_COMPILER_ID}" Clang wf_can_fuzz)

    set(runtime libasan.so)
    if(CMAKE_C_COMPILER_ID STREQUAL "Clang")
        set(runtime libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so)
    endif()
    execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=${runtime}
                    OUTPUT_VARIABLE wf_asan_runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
    # Python's tests preload the runtime, which a program that has its own copy would refuse.
    if(CMAKE_C_COMPILER_ID STREQUAL "Clang" AND EXISTS "${wf_asan_runtime}")
        get_filename_component(folder ${wf_asan_runtime} DIRECTORY)
        add_link_options(-shared-libsan LINKER:-rpath,${folder})
    endif()
endif()

# Marks a target as part of the product, which is held to the full set of warnings.
function(wf_product_target target)
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wstrict-prototypes -Wvla
                           $<$<BOOL:${WINOFUSE_WERROR}>:-Werror>
                           $<$<BOOL:${wf_can_fuzz}>:-fsanitize=fuzzer-no-link>)
endfunction()

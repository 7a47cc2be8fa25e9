# For macOS 11 and later on Apple silicon, with Zig's Clang and LLVM's tools. See scripts/cross.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_VERSION 20)
set(CMAKE_SYSTEM_PROCESSOR arm64)
set(CMAKE_C_COMPILER zig cc --target=aarch64-macos.11.0)
set(CMAKE_C_FLAGS_INIT "-g0 -fno-sanitize=undefined") # as other compilers have it
find_program(CMAKE_AR llvm-ar REQUIRED)
find_program(CMAKE_RANLIB llvm-ranlib REQUIRED)
get_filename_component(llvm_ar ${CMAKE_AR} REALPATH) # the next one has no link on the PATH
get_filename_component(llvm_tools ${llvm_ar} DIRECTORY)
set(CMAKE_INSTALL_NAME_TOOL ${llvm_tools}/llvm-install-name-tool)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)

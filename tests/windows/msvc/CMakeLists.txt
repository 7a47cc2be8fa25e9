# A user's project, built by clang-cl and lld-link. Microsoft's C library is not there to link.
cmake_minimum_required(VERSION 3.18)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
project(consumer C)
set(CMAKE_C_STANDARD_LIBRARIES "")

find_package(winofuse 0.1 REQUIRED)
add_executable(consumer consumer.c)
target_compile_options(consumer PRIVATE /W4 /WX /GS- /clang:-ffreestanding)
target_link_options(consumer PRIVATE /nodefaultlib /entry:main /manifest:no)
target_link_libraries(consumer PRIVATE winofuse::winofuse)

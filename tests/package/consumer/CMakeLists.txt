# A user's project. The tests copy it out of the checkout.
cmake_minimum_required(VERSION 3.18)
project(consumer C)

if(GIT_URL)
    include(FetchContent)
    FetchContent_Declare(winofuse GIT_REPOSITORY ${GIT_URL} GIT_TAG main)
    FetchContent_MakeAvailable(winofuse)
else()
    find_package(winofuse 0.1 REQUIRED ${COMPONENTS})
endif()

add_executable(shared consumer.c)
target_link_libraries(shared PRIVATE winofuse::winofuse)
if(TARGET winofuse::static)
    add_executable(static consumer.c)
    target_link_libraries(static PRIVATE winofuse::static)
endif()

target_sources(wf_core PRIVATE base.c driver.c finite.c text.c)

if(WIN32)
    set(system windows)
else()
    set(system posix)
endif()

# What differs between systems. The libraries take the objects. All else links the archive, so a
# test can link both the library's objects and the program's.
add_library(wf_os_objects OBJECT files_${system}.c os_${system}.c parts.c)
add_library(wf_os STATIC $<TARGET_OBJECTS:wf_os_objects> program_${system}.c)
foreach(target wf_os_objects wf_os)
    wf_product_target(${target})
    target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(${target} PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
endforeach()
target_link_libraries(wf_core PUBLIC wf_os)

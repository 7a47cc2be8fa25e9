# find_package(winofuse) gives winofuse::winofuse, the shared library. Its components are:
#   static  winofuse::static; only this needs the development files of zlib and OpenCL
#   cuda    winofuse::cuda, the module that either library loads at run time; it is not for linking

include(${CMAKE_CURRENT_LIST_DIR}/winofuse-targets.cmake)

if(MSVC)
    get_target_property(_winofuse_types winofuse::winofuse IMPORTED_CONFIGURATIONS)
    foreach(_winofuse_type IN LISTS _winofuse_types)
        set_property(TARGET winofuse::winofuse PROPERTY IMPORTED_IMPLIB_${_winofuse_type}
                     ${CMAKE_CURRENT_LIST_DIR}/../../winofuse.lib)
    endforeach()
endif()

if(static IN_LIST winofuse_FIND_COMPONENTS AND NOT TARGET winofuse::static)
    include(CMakeFindDependencyMacro)
    find_dependency(Threads)
    find_dependency(ZLIB)
    find_dependency(OpenCL)
    include(${CMAKE_CURRENT_LIST_DIR}/winofuse-static.cmake)
    if(TARGET winofuse::cuda)
        set_property(TARGET winofuse::static APPEND PROPERTY INTERFACE_LINK_OPTIONS
                     "-Wl,-rpath,$<TARGET_FILE_DIR:winofuse::cuda>")
    endif()
endif()

foreach(_winofuse_part IN LISTS winofuse_FIND_COMPONENTS)
    if(TARGET winofuse::${_winofuse_part})
        set(winofuse_${_winofuse_part}_FOUND TRUE)
    elseif(winofuse_FIND_REQUIRED_${_winofuse_part})
        set(winofuse_FOUND FALSE)
        set(winofuse_NOT_FOUND_MESSAGE "This winofuse has no component '${_winofuse_part}'.")
    endif()
endforeach()

# What cmake --install copies. Every file finds the others by relative paths, so a prefix can move.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/winofuse)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(origin $ORIGIN)
if(APPLE)
    set(origin @loader_path)
endif()
set_property(TARGET winofuse_cli APPEND PROPERTY INSTALL_RPATH "${origin}/${bin_to_lib}")

install(TARGETS winofuse_cli)
install(TARGETS winofuse EXPORT winofuse INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS winofuse_static EXPORT winofuse-static
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/winofuse TYPE INCLUDE FILES_MATCHING PATTERN *.h)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(module_folder ${CMAKE_INSTALL_LIBDIR}) # that of the shared library
if(WIN32)
    set(module_folder ${CMAKE_INSTALL_BINDIR})
    include(${CMAKE_CURRENT_LIST_DIR}/ImportLibrary.cmake)
endif()

if(TARGET winofuse-cuda)
    set_target_properties(winofuse-cuda PROPERTIES EXPORT_NAME cuda)
    install(TARGETS winofuse-cuda EXPORT winofuse LIBRARY DESTINATION ${module_folder})
    set(module_run_path [[ -Wl,-rpath,${libdir}]])
endif()

# The CMake package.
install(EXPORT winofuse NAMESPACE winofuse:: FILE winofuse-targets.cmake
        DESTINATION ${package_folder})
install(EXPORT winofuse-static NAMESPACE winofuse:: DESTINATION ${package_folder})
write_basic_package_version_file(winofuse-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/winofuse-config.cmake ${PROJECT_BINARY_DIR}/winofuse-config-version.cmake
        DESTINATION ${package_folder})

# The pkg-config file.
if(APPLE)
    set(system_libraries "-framework OpenCL")
elseif(WIN32)
    set(system_libraries -lOpenCL)
else()
    set(system_libraries "-lOpenCL -ldl")
endif()
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/winofuse.pc.in winofuse.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/winofuse.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# The man page is made from the program's help, which takes a program that runs here.
if(NOT CMAKE_CROSSCOMPILING)
    set(script ${PROJECT_SOURCE_DIR}/cmake/ManPage.cmake)
    add_custom_command(OUTPUT winofuse.1 DEPENDS winofuse_cli ${script} cmake/winofuse.1.in
                       COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:winofuse_cli>
                               -DOUTPUT=winofuse.1 -P ${script}
                       VERBATIM)
    add_custom_target(winofuse_man ALL DEPENDS winofuse.1)
    install(FILES ${PROJECT_BINARY_DIR}/winofuse.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

# The Python package. pip builds it into a wheel, with the library and the program inside. With the
# tests, it is laid out in python/ of the build folder.

if(SKBUILD)
    find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
else()
    find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
endif()
if(NOT Python_FOUND)
    message(STATUS "No Python 3.10 or later with its headers: the Python package is left out")
    return()
endif()

set(sources arrays.c device.c dlpack.c model.c module.c net.c runner.c serve.c)
list(TRANSFORM sources PREPEND native/)

# The stable ABI has the buffer protocol from 3.11 on; one build then serves every later Python.
if(SKBUILD_SABI_VERSION OR (NOT SKBUILD AND Python_VERSION VERSION_GREATER_EQUAL 3.11))
    Python_add_library(_native MODULE ${sources})
    target_compile_definitions(_native PRIVATE Py_LIMITED_API=0x030B0000)
    set_target_properties(_native PROPERTIES SUFFIX .abi3.so)
else()
    Python_add_library(_native MODULE WITH_SOABI ${sources})
endif()
wf_product_target(_native)
target_include_directories(_native SYSTEM PRIVATE ${OpenCL_INCLUDE_DIRS})
target_link_libraries(_native PRIVATE winofuse)

if(SKBUILD)
    # A wheel holds no links, so the library's file is named by its soname.
    set_property(TARGET winofuse PROPERTY VERSION)
    set_target_properties(_native winofuse_cli PROPERTIES INSTALL_RPATH $ORIGIN)
    install(TARGETS _native winofuse winofuse_cli RUNTIME DESTINATION winofuse
            LIBRARY DESTINATION winofuse NAMELINK_SKIP)
    if(TARGET winofuse-cuda)
        install(TARGETS winofuse-cuda LIBRARY DESTINATION winofuse)
    endif()
else()
    set(package ${CMAKE_CURRENT_BINARY_DIR}/winofuse)
    set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
    file(MAKE_DIRECTORY ${package})
    file(GLOB modules RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/winofuse CONFIGURE_DEPENDS winofuse/*.py)
    foreach(module ${modules})
        file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/winofuse/${module} ${package}/${module} SYMBOLIC)
    endforeach()
endif()

# winofuse.lib, for MSVC. GNU's import libraries have another form, which its linker may misread.

find_program(LLVM_DLLTOOL llvm-dlltool)
if(NOT LLVM_DLLTOOL)
    message(STATUS "No llvm-dlltool: the import library for MSVC is left out")
    return()
endif()

target_link_options(winofuse PRIVATE LINKER:--output-def,${PROJECT_BINARY_DIR}/winofuse.def)
add_custom_command(TARGET winofuse POST_BUILD BYPRODUCTS winofuse.lib VERBATIM
                   COMMAND ${LLVM_DLLTOOL} -m i386:x86-64 -D $<TARGET_FILE_NAME:winofuse>
                           -d winofuse.def -l winofuse.lib)
install(FILES ${PROJECT_BINARY_DIR}/winofuse.lib TYPE LIB)

# Writes the files of KERNEL_DIR into the C file OUTPUT, as the table that src/runtime/compile/source.c reads.

file(GLOB names RELATIVE ${KERNEL_DIR} ${KERNEL_DIR}/*/*.cl ${KERNEL_DIR}/*/*.h)
set(text "#include \"runtime/compile/source.h\"\n\nconst wf_kernel_file wf_kernel_files[] = {\n")
foreach(name IN LISTS names)
    file(READ ${KERNEL_DIR}/${name} hex HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
    string(APPEND text "    {\"${name}\", (const char[]){${bytes}0}},\n")
endforeach()
file(WRITE ${OUTPUT} "${text}    {0, 0}};\n")

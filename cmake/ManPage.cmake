# Writes the man page OUTPUT from the help of PROGRAM, so that the two cannot differ.

# Sets `result` to what the program prints, escaped for roff.
function(ask result)
    execute_process(COMMAND ${PROGRAM} ${ARGN} OUTPUT_VARIABLE text RESULT_VARIABLE status
                    OUTPUT_STRIP_TRAILING_WHITESPACE)
    if(NOT status EQUAL 0)
        message(FATAL_ERROR "${PROGRAM} ${ARGN} failed: ${status}")
    endif()
    string(REPLACE "\\" "\\e" text "${text}")
    string(REPLACE "-" "\\-" text "${text}")
    string(REPLACE "'" "\\(aq" text "${text}")
    string(REPLACE "\"" "\\(dq" text "${text}")
    set(${result} "${text}" PARENT_SCOPE)
endfunction()

function(describe_command result name)
    ask(help ${name} --help)
    if(NOT help MATCHES "^Usage: ([^\n]+)\n\n(.+)\n\nOptions:(\n.+)$")
        message(FATAL_ERROR "The help of '${name}' has a form that the man page does not know")
    endif()
    set(head ".SS ${CMAKE_MATCH_1}\n${CMAKE_MATCH_2}")
    # An option's help follows it after two spaces, or on the next line.
    string(REGEX REPLACE "\n  ([^ \n]+( [^ \n]+)?)[ \n] +" "\n.TP\n.B \\1\n" options
           "${CMAKE_MATCH_3}")
    set(${result} "${head}${options}\n" PARENT_SCOPE)
endfunction()

ask(version --version)
ask(overview --help)
if(NOT overview MATCHES "\nCommands:((\n  [^\n]+)+)\n\n(.+)$")
    message(FATAL_ERROR "The help has a form that the man page does not know")
endif()
set(notes "${CMAKE_MATCH_3}")
string(REGEX MATCHALL "\n  [a-z]+" names "${CMAKE_MATCH_1}")
list(TRANSFORM names STRIP)

set(commands "")
foreach(name IN LISTS names)
    describe_command(section ${name})
    string(APPEND commands "${section}")
endforeach()
configure_file(${CMAKE_CURRENT_LIST_DIR}/winofuse.1.in ${OUTPUT} @ONLY)
file(TOUCH ${OUTPUT})

# Tests that need no device.

wf_test(host_graph graph.c LABELS host)
wf_test(host_derive derive.c LABELS host)
wf_test(host_reference reference.c LABELS host)
wf_test(host_random random.c LABELS host)
wf_test(host_container container.c LABELS host)
wf_test(host_lc0_load lc0_load.c LABELS host)
wf_test(host_lc0_refusals lc0_refusals.c LABELS host)
wf_test(host_lc0_transformer lc0_transformer.c LABELS host)
wf_test(host_katago katago.c LABELS host)
wf_test(host_leela_zero leela_zero.c LABELS host)
wf_test(host_limits limits.c LABELS host)
wf_test(host_variants variants.c LABELS host)
wf_test(host_locale locale.c LABELS host)
wf_test(host_goldens goldens.c LABELS host)
wf_test(host_plan plan.c ../device/cases.c LABELS host quick)
wf_test(host_families families.c ../device/cases.c LABELS host quick)
wf_test(host_sm90a sm90a.c LABELS host)
wf_test(host_units units.c LABELS host)
wf_test(host_chess_rules chess_rules.c LABELS host)
wf_test(host_chess_encode chess_encode.c LABELS host)
wf_test(host_chess_history chess_history.c LABELS host)
wf_test(host_chess_goldens chess_goldens.c LABELS host)

# Few machines have a locale with a decimal comma compiled, but most have its source.
find_program(LOCALEDEF localedef)
set(locales ${CMAKE_CURRENT_BINARY_DIR}/locales)
if(LOCALEDEF AND NOT EXISTS ${locales}/de_DE.ISO8859-1/LC_NUMERIC)
    file(MAKE_DIRECTORY ${locales})
    execute_process(COMMAND ${LOCALEDEF} -i de_DE -f ISO-8859-1 ${locales}/de_DE.ISO8859-1
                    OUTPUT_QUIET ERROR_QUIET)
endif()
set_property(TEST host_locale APPEND PROPERTY ENVIRONMENT LOCPATH=${locales})

# AddressSanitizer holds on to freed memory, so the peak would mean nothing.
if(NOT WINOFUSE_SANITIZE)
    wf_test(host_load_memory load_memory.c LABELS host)
endif()

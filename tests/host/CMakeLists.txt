# Tests that need no device.

set(goldens ../support/goldens.c ../support/npy.c)
set(samples lc0_sample.c pb_tree.c)

wf_test(host_graph graph.c LABELS host)
wf_test(host_reference reference.c LABELS host)
wf_test(host_random random.c ${goldens} LABELS host)
wf_test(host_container container.c ${samples} LABELS host)
wf_test(host_lc0_load lc0_load.c ${samples} LABELS host)
wf_test(host_lc0_refusals lc0_refusals.c ${samples} LABELS host)
wf_test(host_katago katago.c go_sample.c ${samples} LABELS host)
wf_test(host_leela_zero leela_zero.c go_sample.c ${samples} LABELS host)
wf_test(host_limits limits.c go_sample.c ${samples} LABELS host)
wf_test(host_variants variants.c go_sample.c ${samples} LABELS host)
wf_test(host_locale locale.c go_sample.c ${samples} LABELS host)
wf_test(host_goldens goldens.c ${goldens} LABELS host)
wf_test(host_plan plan.c go_sample.c ../device/cases.c LABELS host)
wf_test(host_sm90a sm90a.c LABELS host)
wf_test(host_units units.c LABELS host)
wf_test(host_chess_rules chess_rules.c LABELS host)
wf_test(host_chess_encode chess_encode.c LABELS host)
wf_test(host_chess_goldens chess_goldens.c ${goldens} LABELS host)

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
    wf_test(host_load_memory load_memory.c ${samples} LABELS host)
endif()

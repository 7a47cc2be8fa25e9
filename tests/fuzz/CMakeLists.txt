# libFuzzer comes with Clang, so these are in its sanitizer build only. scripts/fuzz runs longer.
if(NOT wf_can_fuzz)
    return()
endif()

add_executable(fuzz cache.c fen.c main.c models.c npy.c protobuf.c text.c tuning.c
               $<FILTER:$<TARGET_OBJECTS:wf_cli>,EXCLUDE,/main\\.c>)
target_link_libraries(fuzz PRIVATE wf_test_support wf_core wf_os)
# With a shared runtime, Clang would put the C++ library before it, which ASan refuses.
target_link_options(fuzz PRIVATE -fsanitize=fuzzer -static-libsan)

# Each run starts from an empty corpus, so that the fixed seed repeats it.
function(wf_fuzz_test parser runs)
    add_test(NAME fuzz_${parser} COMMAND sh -c [[rm -rf "$3" && exec "$0" "$@"]]
             ${CMAKE_CURRENT_SOURCE_DIR}/run $<TARGET_FILE:fuzz> ${parser}
             ${CMAKE_CURRENT_BINARY_DIR}/${parser} -seed=1 -runs=${runs} -verbosity=0)
    set_tests_properties(fuzz_${parser} PROPERTIES SKIP_RETURN_CODE 77 LABELS fuzz
                         ENVIRONMENT "${wf_test_environment};ORT_DISABLE_TELEMETRY=1")
endfunction()

wf_fuzz_test(lc0 3000)
wf_fuzz_test(katago 2000)
wf_fuzz_test(leela-zero 2000)
wf_fuzz_test(onnx 5000)
wf_fuzz_test(npy 5000)
wf_fuzz_test(fen 5000)
wf_fuzz_test(cache 20000)
wf_fuzz_test(tuning 20000)

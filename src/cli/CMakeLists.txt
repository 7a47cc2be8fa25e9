# The program's objects. The tests link them a second time, around a faulty device.
add_library(wf_cli OBJECT
    bug_report.c commands/bench.c commands/bench_batcher.c commands/check.c commands/chess.c
    commands/devices.c commands/info.c commands/run.c commands/transfers.c commands/tune.c compare.c
    expected.c json.c main.c npy.c npy_header.c options.c outfile.c outputs.c profile.c report.c
    samples.c session.c setup.c svg.c tensor.c timing.c transfer_survey.c
    chess_verdict.c commands/uci.c transfer_net.c transfer_text.c)
wf_product_target(wf_cli)
target_include_directories(wf_cli PRIVATE .)
target_link_libraries(wf_cli PUBLIC winofuse wf_os m)

add_executable(winofuse_cli)
target_link_libraries(winofuse_cli PRIVATE wf_cli)
set_target_properties(winofuse_cli PROPERTIES OUTPUT_NAME winofuse)

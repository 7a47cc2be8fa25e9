# The program's objects. The tests link them a second time, around a faulty device.
add_library(wf_cli OBJECT
    bench.c bug_report.c check.c chess.c compare.c crowd.c devices.c expected.c info.c json.c main.c
    npy.c npy_header.c options.c outfile.c outputs.c profile.c report.c run.c samples.c session.c
    setup.c svg.c tensor.c timing.c transfer_survey.c transfers.c tune.c)
wf_product_target(wf_cli)
target_link_libraries(wf_cli PUBLIC winofuse wf_os m)

add_executable(winofuse_cli)
target_link_libraries(winofuse_cli PRIVATE wf_cli)
set_target_properties(winofuse_cli PROPERTIES OUTPUT_NAME winofuse)

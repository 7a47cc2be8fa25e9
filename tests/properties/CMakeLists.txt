# Random graphs and options. `sweep` runs many more seeds.

add_library(wf_random_trials OBJECT graphs.c maker.c trial.c)
target_include_directories(wf_random_trials PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(wf_random_trials PUBLIC wf_core)

wf_test(random_plans plans.c LABELS slow)
target_link_libraries(test_random_plans PRIVATE wf_random_trials)
wf_device_test(random_plans_few "" test_random_plans 2001-2150)

wf_device_program(random_results results.c wf_random_trials)
target_sources(test_random_results PRIVATE positions.c)
wf_device_test(random_results_opencl-cpu "device;slow" test_random_results opencl-cpu small 100-104)
foreach(kind opencl-gpu cuda)
    wf_device_test(random_results_${kind} "device;slow" test_random_results ${kind} large 1-20)
endforeach()

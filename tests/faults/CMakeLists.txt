# The sanitizers keep freed memory, which the soak would take for growth.
add_subdirectory(${PROJECT_SOURCE_DIR}/bench/soak soak)
wf_device_test(soak "device;slow" soak auto random:16x1 2000 40 0 8)
set_tests_properties(soak PROPERTIES SKIP_REGULAR_EXPRESSION "there is no usable device")

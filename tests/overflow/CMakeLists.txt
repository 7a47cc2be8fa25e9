# Values that pass fp16's limit: that they reach the outputs, and that callers are told.

wf_device_program(overflow_values values.c)
wf_device_program(overflow_reports reports.c)
foreach(name values reports)
    target_sources(test_overflow_${name} PRIVATE spike.c)
endforeach()

wf_device_test(overflow_reports_reference device test_overflow_reports reference)
foreach(kind opencl-cpu opencl-gpu cuda)
    wf_device_test(overflow_values_${kind} "device;slow" test_overflow_values ${kind})
    wf_device_test(overflow_reports_${kind} device test_overflow_reports ${kind})
endforeach()

wf_test(builder_steps steps.c plain.c LABELS host)

wf_device_program(builder_blocks blocks.c)
target_sources(test_builder_blocks PRIVATE plain.c)
foreach(kind opencl-cpu opencl-gpu)
    wf_device_test(builder_blocks_${kind} "device;slow" test_builder_blocks ${kind})
endforeach()

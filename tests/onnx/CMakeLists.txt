# Models are written with the onnx package, and onnxruntime gives the expected results.

add_executable(load_memory load_memory.c)
target_link_libraries(load_memory PRIVATE winofuse::winofuse)

function(wf_onnx_test name)
    wf_python_test(onnx_${name} test_${name}.py NEEDS numpy onnx onnxruntime LABELS onnx ${ARGN}
                   ENVIRONMENT "WINOFUSE_PRINT_PLANS=$<TARGET_FILE:print_plans>"
                               "WINOFUSE_LOAD_MEMORY=$<TARGET_FILE:load_memory>")
endfunction()

wf_onnx_test(networks slow)
wf_onnx_test(operators)
wf_onnx_test(refusals)
wf_onnx_test(transformers)
wf_onnx_test(random_graphs)
wf_onnx_test(device slow)

foreach(device reference opencl)
    wf_python_test(onnx_cases_${device} test_cases.py ${device} NEEDS numpy LABELS onnx slow)
endforeach()

# These two report a skip even where tools are required: one downloads, and one needs PyTorch.
wf_onnx_test(pretrained slow)
wf_onnx_test(pytorch slow)

# Tests of the Python package, as the build lays it out.

set(environment "PYTHONPATH=${PROJECT_BINARY_DIR}/python")
set(modules numpy winofuse)

# AddressSanitizer must be loaded before the interpreter, which never frees all that it takes.
if(WINOFUSE_SANITIZE)
    list(APPEND environment "LD_PRELOAD=${wf_asan_runtime} libstdc++.so.6" ASAN_OPTIONS=detect_leaks=0
         PYTHONMALLOC=malloc)
endif()

wf_python_test(python_host test_host.py NEEDS ${modules} LABELS python
               ENVIRONMENT ${environment}
                           "PYTHONPATH=${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/tests/cli")
wf_python_test(python_process test_process.py NEEDS ${modules} LABELS python device
               ENVIRONMENT ${environment})
wf_python_test(python_layouts test_layouts.py NEEDS ${modules} onnx LABELS python
               ENVIRONMENT ${environment}
                           "PYTHONPATH=${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/tests/onnx")
wf_python_test(python_chess test_chess.py NEEDS ${modules} chess LABELS python
               ENVIRONMENT ${environment})
wf_python_test(python_moves test_moves.py NEEDS ${modules} LABELS python
               ENVIRONMENT ${environment})
wf_python_test(python_models test_models.py NEEDS ${modules} onnx LABELS python
               ENVIRONMENT ${environment}
                           "PYTHONPATH=${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/tests/cli")
wf_python_test(python_serving test_serving.py NEEDS ${modules} LABELS python
               ENVIRONMENT ${environment})
# This reports a skip even where tools are required: it needs PyTorch.
wf_python_test(python_self_play test_self_play.py NEEDS ${modules} LABELS python slow
               ENVIRONMENT ${environment})
if(NOT WINOFUSE_SANITIZE)
    wf_python_test(python_dlpack test_dlpack.py NEEDS ${modules} tvm_ffi LABELS python
                   ENVIRONMENT ${environment} CC=${CMAKE_C_COMPILER})
endif()
wf_python_test(python_opencl test_opencl.py NEEDS ${modules} pyopencl LABELS python slow
               ENVIRONMENT ${environment} PYOPENCL_NO_CACHE=1)
wf_python_test(python_cuda test_cuda.py NEEDS ${modules} LABELS python slow
               ENVIRONMENT ${environment})
wf_python_test(python_ray test_ray.py NEEDS ${modules} onnx ray LABELS python slow
               ENVIRONMENT ${environment})
# Ray starts a failing worker again for ever.
set_tests_properties(python_ray PROPERTIES TIMEOUT 400 COST 60)

"""A small image network on OpenCL, against onnxruntime."""

from networks import resnet
from onnx_harness import OnnxTest
from program import first_opencl_device
from testing import main


class DeviceTest(OnnxTest):
    def test_image_network(self):
        device = first_opencl_device()["id"]
        options = ("--device", device, "--precision", "fp32", "--gemm", "native")
        self.assert_agrees(resnet(24, (1, 1), 8), tolerance=2e-4, options=options)


if __name__ == "__main__":
    main()

"""timm/resnet18.a1_in1k against onnxruntime. It is skipped if the weights cannot be fetched."""

from networks import resnet
from onnx_harness import OnnxTest, skip_file
from testing import main

try:
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    WEIGHTS = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
except Exception as error:
    skip_file(error)


class PretrainedTest(OnnxTest):
    def test_resnet18(self):
        model = resnet(224, (2, 2, 2, 2), 64, trained=load_file(WEIGHTS))
        self.assert_fused(self.assert_agrees(model, positions=1))


if __name__ == "__main__":
    main()

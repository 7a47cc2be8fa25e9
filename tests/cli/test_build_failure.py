"""A kernel that fails to build, broken by the flags that PoCL takes from the environment."""

from harness import TINY, ProgramTest, random_planes
from program import first_opencl_device, winofuse
from testing import main


class BuildFailure(ProgramTest):
    def test_the_compiler_s_complaint_is_reported(self):
        first_opencl_device()
        devices = self.succeed_json("devices")["devices"]
        pocl = [d["id"] for d in devices if "Portable Computing Language" in d["driver"]]
        if not pocl:
            self.skipTest("there is no PoCL device")
        env = {
            "POCL_EXTRA_BUILD_FLAGS": "-Dget_global_id=broken_name -Dget_local_id=broken_name",
            "XDG_CACHE_HOME": str(self.folder / "cache"),
        }
        result = winofuse(*self.run_arguments(TINY, random_planes(1)), "--device", pocl[0], env=env)
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        # PoCL's compiler prints a count of its errors by itself.
        (message,) = [line for line in result.stderr.splitlines() if line.startswith("winofuse: ")]
        self.assertIn("broken_name", message)
        self.assertFalse(self.output.exists())


if __name__ == "__main__":
    main()

"""The .deb that cpack makes, unpacked rather than installed, which would take root."""

from harness import BUILD, CMAKE, VERSION, ConsumerTest
from testing import main, need, run


class Deb(ConsumerTest):
    def test_deb(self):
        need("dpkg-deb", "dpkg-shlibdeps", "file")
        run(CMAKE.with_name("cpack"), "--config", BUILD / "CPackConfig.cmake", cwd=self.folder)
        (deb,) = self.folder.glob(f"winofuse_{VERSION}_*.deb")

        depends = run("dpkg-deb", "--field", deb, "Depends")
        for package in ("libc6", "zlib1g", "libopencl1"):
            self.assertIn(package, depends)
        self.assertNotRegex(depends, "cuda|nvidia|clblast|python")
        self.assertIn("ldconfig", run("dpkg-deb", "--info", deb, "triggers"))

        run("dpkg-deb", "--extract", deb, self.folder / "root")
        usr = self.folder / "root/usr"
        self.assertEqual(run(usr / "bin/winofuse", "--version"), f"winofuse {VERSION}\n")
        self.assertTrue((usr / "share/man/man1/winofuse.1").is_file())
        build = self.build_project(f"-DCMAKE_PREFIX_PATH={usr}", "-DCOMPONENTS=static")
        self.assert_works(build / "shared")
        self.assert_works(build / "static", static=True)


if __name__ == "__main__":
    main()

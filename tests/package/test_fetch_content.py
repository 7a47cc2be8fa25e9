"""The library as part of another project, from a git URL."""

from harness import CMAKE, ConsumerTest, publish
from testing import main, run


class FetchContent(ConsumerTest):
    def test_git_url(self):
        url = publish(self.folder)
        build = self.build_project(f"-DGIT_URL={url}", "-DCMAKE_DISABLE_FIND_PACKAGE_cmocka=ON")
        self.assert_works(build / "shared")
        self.assert_works(build / "static", static=True)

        run(CMAKE, "--install", build, "--prefix", self.folder / "prefix")
        self.assertEqual(list(self.folder.glob("prefix/*")), [], "it adds to the user's install")


if __name__ == "__main__":
    main()

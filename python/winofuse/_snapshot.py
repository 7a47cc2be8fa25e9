"""A network's files as they were read. A pickle holds these and not a path, because training writes
each generation over the last, and another machine has no such path."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

# The entry of an ONNX tensor that names its external file: the key, and the value's length.
_LOCATION = re.compile(rb"\n\x08location\x12([\x00-\x7f]|[\x80-\xff][\x00-\x7f])")


@dataclass(frozen=True)
class Snapshot:
    source: str | bytes
    """The file's bytes, or the name of a random network."""
    external: dict[str, bytes]
    """An ONNX model's weights, by their paths from its folder."""

    @contextlib.contextmanager
    def restored(self) -> Iterator[str | bytes | Path]:
        """What to read it from again."""
        if not self.external or isinstance(self.source, str):
            yield self.source
            return
        with tempfile.TemporaryDirectory() as folder:
            files = self.external | {"winofuse-snapshot.onnx": self.source}
            for name, content in files.items():
                path = Path(folder, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            yield path


def _external_files(model: bytes, folder: Path) -> dict[str, Path]:
    names = set()
    for match in _LOCATION.finditer(model):
        length = sum((byte & 0x7F) << 7 * i for i, byte in enumerate(match[1]))
        names.add(os.fsdecode(model[match.end() : match.end() + length]))
    # Metadata may use the same key for any text, so the loader's rules apply here too.
    return {
        name: folder / name
        for name in names
        if not Path(name).is_absolute()
        and ".." not in Path(name).parts
        and os.path.isfile(folder / name)  # noqa: PTH113 - Path raises for a name that is too long
        and (folder / name).resolve().is_relative_to(folder.resolve())
    }


def stamp(path: Path) -> tuple[int, ...] | None:
    """It changes when the file does. None if there is no such file, or it can be read only once."""
    with contextlib.suppress(OSError):
        if path.is_file():
            status = path.stat()
            return status.st_ino, status.st_size, status.st_mtime_ns
    return None


def take(path: Path, before: tuple[int, ...] | None, is_onnx: bool) -> Snapshot | None:
    """For a file that the library has just read. None unless it still has the stamp `before`."""
    with contextlib.suppress(OSError):
        if before:
            content = path.read_bytes()
            files = _external_files(content, path.parent) if is_onnx else {}
            external = {name: file.read_bytes() for name, file in files.items()}
            if stamp(path) == before:
                return Snapshot(content, external)
    return None

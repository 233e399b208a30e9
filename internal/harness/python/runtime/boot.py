"""Teaches CPython, halfway through its start, to import the library from memory. Only built-in modules exist yet."""

import marshal
import sys
import zlib
from _frozen_importlib import ModuleSpec

import _cavesson

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType


def unpack(archive: bytes) -> dict[str, memoryview]:
    """Reads what archive.go packs."""
    files, rest = {}, memoryview(archive)
    while rest:
        name_end = 8 + int.from_bytes(rest[:4], "little")
        end = name_end + int.from_bytes(rest[4:8], "little")
        files[str(rest[8:name_end], "utf-8", "replace")] = rest[name_end:end]
        rest = rest[end:]
    return files


# The modules are source at first, and compressed bytecode in the finished interpreter.
library = unpack(_cavesson.effect(b""))


def compile_library() -> bytes:
    parts: list[bytes] = []
    for name, source in library.items():
        code = zlib.compress(marshal.dumps(compile(source, "/lib/" + name, "exec", dont_inherit=True)), 1)
        key = (name + "c").encode()
        parts += len(key).to_bytes(4, "little"), len(code).to_bytes(4, "little"), key, code
    return b"".join(parts)


class LibraryImporter:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        for file, is_package in (stem + "/__init__.py", True), (stem + ".py", False):
            if file in library or file + "c" in library:
                spec = ModuleSpec(name, self, origin="/lib/" + file, loader_state=file, is_package=is_package)  # type: ignore[arg-type]
                spec.has_location = True
                return spec
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        file = module.__spec__.loader_state
        if file in library:
            code = compile(library[file], "/lib/" + file, "exec", dont_inherit=True)
        else:
            code = marshal.loads(zlib.decompress(library[file + "c"]))
        exec(code, module.__dict__)


# Warnings and tracebacks skip the frames of a file with this name.
LibraryImporter.exec_module.__code__ = LibraryImporter.exec_module.__code__.replace(
    co_filename="<frozen importlib._bootstrap>"
)
sys.meta_path.append(LibraryImporter())

"""The harness's own folder, as the only file system. It is read-only, and imports read from it as usual."""

import builtins
import errno
import io
import os
import posixpath
import stat
import sys
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from typing import IO, Any, Self

ROOT = "/harness"

NO_SUCH_FILE = "a harness can open only the files of its own folder, and reads the workspace's with harness.read_file"
READ_ONLY = "a harness has no disk, so keep data in a variable, or write to the workspace with harness.write_file"

type Path = str | bytes | os.PathLike[str]

files: dict[str, memoryview] = {}
folders: dict[str, list[str]] = {ROOT: []}


def add(name: str, content: memoryview) -> None:
    path = f"{ROOT}/{name}"
    files[path] = content
    known = False
    while not known:
        path, child = posixpath.split(path)
        known = path in folders
        folders.setdefault(path, []).append(child)


def find(path: Path) -> str:
    found = posixpath.normpath(posixpath.join(ROOT, os.fsdecode(path)))
    if found not in files and found not in folders:
        raise FileNotFoundError(errno.ENOENT, NO_SUCH_FILE, os.fspath(path))
    return found


def read(path: Path) -> bytes:
    found = find(path)
    if found in folders:
        raise IsADirectoryError(errno.EISDIR, "this is a folder", os.fspath(path))
    return bytes(files[found])


def open_file(
    file: Path,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    closefd: bool = True,
    opener: object = None,
) -> IO[Any]:
    if set(mode) & set("wax+"):
        raise PermissionError(errno.EROFS, READ_ONLY, str(file))
    content = io.BytesIO(read(file))
    content.name = os.fspath(file)
    if "b" in mode:
        return content
    # A byte-order mark at the start of a prompt or a JSON file is no part of its text.
    if encoding is None or encoding.lower() in ("utf-8", "utf8", "locale"):
        encoding = "utf-8-sig"
    return io.TextIOWrapper(content, encoding, errors, newline)


def status(path: Path, *, dir_fd: None = None, follow_symlinks: bool = True) -> os.stat_result:
    found = find(path)
    mode, size = (stat.S_IFDIR | 0o555, 0) if found in folders else (stat.S_IFREG | 0o444, len(files[found]))
    return os.stat_result((mode, hash(found), 0, 1, 0, 0, size, 0, 0, 0))


def list_folder(path: Path = ".") -> list[str]:
    found = find(path)
    if found in files:
        raise NotADirectoryError(errno.ENOTDIR, "this is a file", os.fspath(path))
    return list(folders[found])


class Entry:
    """Stands for os.DirEntry."""

    def __init__(self, folder: Path, name: str) -> None:
        self.name, self.path = name, posixpath.join(os.fsdecode(folder), name)

    def __fspath__(self) -> str:
        return self.path

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return find(self) in folders

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return find(self) in files

    def is_symlink(self) -> bool:
        return False

    is_junction = is_symlink

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return status(self)


class Scan(Iterator[Entry]):
    """Stands for os.scandir."""

    def __init__(self, path: Path = ".") -> None:
        self.entries = iter([Entry(path, name) for name in list_folder(path)])

    def __next__(self) -> Entry:
        return next(self.entries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        pass


def install() -> None:
    """Must run before other modules are imported, since some keep their own reference to these functions."""
    for module in builtins, io, sys.modules["_io"]:
        vars(module)["open"] = open_file
    for module in os, sys.modules["posix"]:
        vars(module).update(stat=status, lstat=status, listdir=list_folder, scandir=Scan, getcwd=lambda: ROOT)
    SourceFileLoader.get_data = lambda self, path: read(path)  # type: ignore[method-assign]

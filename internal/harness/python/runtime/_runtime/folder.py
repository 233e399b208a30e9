"""The harness's own folder, as the only file system. It is read-only, and imports read from it as usual."""

import builtins
import codecs
import errno
import io
import os
import posixpath
import stat
import sys
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from types import FrameType
from typing import IO, Any, NoReturn, Self

ROOT = "/harness"

NO_SUCH_FILE = "the harness has no such file; check its name, and that you named the whole folder as the harness"
READ_ONLY = "a harness has no disk, so keep data in a variable, or write to the workspace with harness.write_file"

# These modules look at a path for their caller. Others probe for files of their own, and cope without them.
PATH_MODULES = {"_runtime", "configparser", "genericpath", "glob", "os", "pathlib", "posixpath", "shutil"}

type Path = str | bytes | os.PathLike[str]

files: dict[str, memoryview] = {}
folders: dict[str, list[str]] = {ROOT: []}
installed: set[str] = set()  # the files that pip has put into the folder
in_episode = False


class WorkspaceError(Exception):
    """The author seems to mean the workspace. This is no OSError, since os.path.exists and glob hide those."""


def add(name: str, content: memoryview) -> None:
    path = f"{ROOT}/{name}"
    files[path] = content
    if name.endswith(".dist-info/RECORD"):
        target = posixpath.dirname(posixpath.dirname(path))
        installed.update(f"{target}/{line.partition(',')[0]}" for line in str(content, "utf-8", "replace").splitlines())
    known = False
    while not known:
        path, child = posixpath.split(path)
        known = path in folders
        folders.setdefault(path, []).append(child)


def relative(path: str) -> str:
    return path.removeprefix(ROOT + "/")


def is_authors(file: object) -> bool:
    """Reports whether a file is in the folder, and no part of a package that pip has installed there."""
    return isinstance(file, str) and file.startswith(ROOT + "/") and file not in installed


def asked_by_author(*, unless_in: str) -> bool:
    """Reports whether the author's own code has made this call, perhaps through the library's functions on paths."""
    frame: FrameType | None = sys._getframe()
    while frame and not is_authors(frame.f_code.co_filename):
        if (
            frame.f_code.co_name == unless_in
            or frame.f_globals.get("__name__", "").partition(".")[0] not in PATH_MODULES
        ):
            return False
        frame = frame.f_back
    return frame is not None


def may_mean_workspace(name: str, found: str) -> bool:
    """In an episode, a relative path is the harness's own only if it starts with something in the folder."""
    if not (found + "/").startswith(ROOT + "/"):
        return True
    first = relative(found).partition("/")[0]
    return in_episode and not name.startswith("/") and first not in folders[ROOT]


def find(path: Path) -> str:
    name = os.fsdecode(path)
    found = posixpath.normpath(posixpath.join(ROOT, name))
    # realpath only looks for links, and its answer is right without any.
    if name and may_mean_workspace(name, found) and asked_by_author(unless_in="realpath"):
        raise WorkspaceError(
            f"a harness cannot look at {name[:200]!r} this way; reach the workspace with harness.read_file or "
            "harness.exec, and the harness's own files from Path(__file__).parent"
        )
    if not name or found not in files and found not in folders:
        raise FileNotFoundError(errno.ENOENT, NO_SUCH_FILE, os.fspath(path))
    return found


def working_folder() -> str:
    # relpath makes both its paths absolute, so the folder cancels out.
    if in_episode and asked_by_author(unless_in="relpath"):
        raise WorkspaceError(
            "a hook has no working folder to resolve a path in; keep start.workdir from on_start for the workspace's, "
            "and use Path(__file__).parent for the harness's own"
        )
    return ROOT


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
        refuse_change(file)
    data = read(file)
    content = io.BytesIO(data)
    content.name = os.fspath(file)
    if "b" in mode:
        return content
    # A byte-order mark at the start of a prompt or a JSON file is no part of its text, and tells its encoding.
    if encoding is None or encoding == "locale" or codecs.lookup(encoding).name == "utf-8":
        encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    return io.TextIOWrapper(content, encoding, errors, newline)


def status(path: Path, *, dir_fd: None = None, follow_symlinks: bool = True) -> os.stat_result:
    found = find(path)
    mode, size = (stat.S_IFDIR | 0o555, 0) if found in folders else (stat.S_IFREG | 0o444, len(files[found]))
    return os.stat_result((mode, hash(found), 0, 1, 0, 0, size, 0, 0, 0))


def may_access(path: Path, mode: int, **options: object) -> bool:
    try:
        return not mode & (os.W_OK if find(path) in folders else os.W_OK | os.X_OK)
    except FileNotFoundError:
        return False


def refuse_change(path: Path, *arguments: object, **options: object) -> NoReturn:
    """libc would say that the file does not exist, and Path.unlink(missing_ok=True) would take that for success."""
    raise PermissionError(errno.EROFS, READ_ONLY, str(path))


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

    def close(self) -> None:
        pass


def install() -> None:
    """Must run before other modules are imported, since some keep their own reference to these functions."""
    for module in builtins, io, sys.modules["_io"]:
        vars(module)["open"] = open_file
    for module in os, sys.modules["posix"]:
        vars(module).update(
            stat=status, lstat=status, listdir=list_folder, scandir=Scan, access=may_access, getcwd=working_folder
        )
        vars(module).update(dict.fromkeys(("mkdir", "remove", "rename", "replace", "rmdir", "unlink"), refuse_change))
    SourceFileLoader.get_data = lambda self, path: read(path)  # type: ignore[method-assign]

"""Writing a set of files into a folder as one step, without harming anything else in it.

A file is ours only while its SHA-256 is the one that the manifest, or the journal of an
interrupted save, lists under its name. Nothing else is ever replaced or deleted.
"""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from lagwise.errors import StorageError
from lagwise.result.manifest import (
    MANIFEST,
    OUR_NAME,
    digest,
    file_digest,
    manifest_bytes,
    read_manifest,
)

Folder = str | os.PathLike[str]
Owned = set[tuple[str, str]]  # each file's name and digest

STAGING = ".lagwise-saving"
_JOURNAL = "journal.json"
_STAGED = re.compile(r"(\d+|journal)\.(new|old)")
_ELSEWHERE = "Move it away, or save to another folder."


def as_path(folder: Folder) -> Path:
    if not isinstance(folder, str | os.PathLike) or not str(folder) or "\0" in str(folder):
        raise StorageError(f"{folder!r} is not the name of a folder. Give one such as 'out'.")
    return Path(folder).expanduser()


def check_folder(
    folder: Folder, kind: str, names: Iterable[str], subfolders: Iterable[str] = ()
) -> None:
    """Raise a StorageError if `names`, or the files of the last save, could not be written."""
    path = as_path(folder)
    with _explained(path):
        _check_access(path)
        for name in subfolders:
            _require_plain_folder(path / name)
        owned = _owned(path, kind)
        _check_names(path, {*names, *(name for name, _ in owned)}, owned)


def write_folder(
    folder: Folder, kind: str, files: Mapping[str, bytes], facts: Mapping[str, Any]
) -> None:
    """Put `files` and a manifest of `facts` in place of whatever was saved there before.

    All is first written aside, and then renamed into place. The manifest goes last: until then
    the folder opens as the earlier result.
    """
    path = as_path(folder)
    digests = {name: digest(content) for name, content in files.items()}
    contents = {**files, MANIFEST: manifest_bytes(kind, facts, digests)}
    with _explained(path):
        _check_access(path)
        path.mkdir(parents=True, exist_ok=True)
        with _locked(path):
            earlier, new = _owned(path, kind), set(digests.items())
            _check_names(path, files, earlier)
            was_interrupted = (path / STAGING / _JOURNAL).exists()
            try:
                _stage(path, contents, earlier | new)
                # Staging takes a while, in which a file may have been edited.
                _check_names(path, files, earlier)
                _swap(path, list(contents))
            except BaseException:
                with suppress(OSError):
                    unfinished = was_interrupted or any(_holds(path, *f) for f in new - earlier)
                    _clear_staging(path, keep_journal=unfinished)
                raise
            # The save has succeeded. What cannot be tidied now stays in the journal.
            with suppress(OSError):
                _remove(path, {file for file in earlier if file[0] not in files})
                _clear_staging(path)


def _check_access(path: Path) -> None:
    nearest = next(p for p in (path, *path.absolute().parents) if os.path.lexists(p))
    if not nearest.is_dir():
        raise StorageError(f"Cannot save to {path}: {nearest} is not a folder. Choose another.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise StorageError(f"Cannot save to {path}: {nearest} is read-only. Choose another folder.")


def _owned(path: Path, kind: str) -> Owned:
    owned: Owned = set()
    if (path / MANIFEST).is_symlink():
        raise StorageError(f"{path / MANIFEST} is a link, which saving would replace. {_ELSEWHERE}")
    if (path / MANIFEST).exists():
        try:
            manifest = read_manifest(path)
        except StorageError as error:
            raise StorageError(f"Saving would replace {path / MANIFEST}. {error}") from error
        if kind not in (manifest["kind"], str(manifest["kind"]).partition(":")[0]):
            raise StorageError(
                f"{path} holds the output of another command, which saving would replace. "
                "Save to another folder."
            )
        owned.update(manifest["files"].items())
    _require_plain_folder(path / STAGING)
    if _is_plain_file(journal := path / STAGING / _JOURNAL):
        with suppress(ValueError, TypeError, RecursionError):
            listed = json.loads(journal.read_bytes())
            owned.update((name, str(hashed)) for name, hashed in listed if OUR_NAME.fullmatch(name))
    return owned


def _check_names(path: Path, names: Iterable[str], owned: Owned) -> None:
    for name in sorted(names):
        target = path / name
        if target.parent != path:
            _require_plain_folder(target.parent)
        if not os.path.lexists(target):
            continue
        if not _is_plain_file(target) or (name, file_digest(target)) not in owned:
            ours = any(name == known for known, _ in owned)
            why = "has been changed since it was saved" if ours else "was not written by lagwise"
            raise StorageError(f"{target} {why}, and saving would replace it. {_ELSEWHERE}")


def _require_plain_folder(path: Path) -> None:
    if os.path.lexists(path) and (path.is_symlink() or not path.is_dir()):
        raise StorageError(f"{path} is a file or a link, where a folder is needed. {_ELSEWHERE}")


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _holds(path: Path, name: str, hashed: str) -> bool:
    target = path / name
    inside = target.parent == path or not target.parent.is_symlink()
    return inside and _is_plain_file(target) and file_digest(target) == hashed


def _stage(path: Path, contents: Mapping[str, bytes], owned: Owned) -> None:
    """Write the new files, copies of those they replace, and a journal of both."""
    staging = path / STAGING
    _clear_staging(path, keep_journal=True)
    staging.mkdir(exist_ok=True)
    for number, (name, content) in enumerate(contents.items()):
        _write_new(staging / f"{number}.new", content)
        if (path / name).exists():
            shutil.copy2(path / name, staging / f"{number}.old")
    _write_new(staging / "journal.new", json.dumps(sorted(owned)).encode())
    (staging / "journal.new").replace(staging / _JOURNAL)


def _write_new(path: Path, content: bytes) -> None:
    with path.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _swap(path: Path, names: list[str]) -> None:
    """Rename the staged files into place. On any failure, put the earlier ones back."""
    staging = path / STAGING
    try:
        for number, name in enumerate(names):
            (path / name).parent.mkdir(exist_ok=True)
            (staging / f"{number}.new").replace(path / name)
    except BaseException:
        for number, name in reversed(list(enumerate(names))):
            if (staging / f"{number}.new").exists():
                continue
            if (earlier := staging / f"{number}.old").exists():
                earlier.replace(path / name)
            else:
                _unlink(path, name)
        raise


def _remove(path: Path, stale: Owned) -> None:
    for name, hashed in sorted(stale):
        if _holds(path, name, hashed):
            _unlink(path, name)


def _unlink(path: Path, name: str) -> None:
    target = path / name
    target.unlink()
    if target.parent != path and not any(target.parent.iterdir()):
        target.parent.rmdir()


def _clear_staging(path: Path, keep_journal: bool = False) -> None:
    staging = path / STAGING
    if not staging.is_dir():
        return
    for file in staging.iterdir():
        if _STAGED.fullmatch(file.name) or (file.name == _JOURNAL and not keep_journal):
            file.unlink()
    if not any(staging.iterdir()):
        staging.rmdir()


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Make saves to one folder take turns, where the file system has locks."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    handle = os.open(path, os.O_RDONLY)
    try:
        with suppress(OSError):
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except StorageError:
        raise
    except OSError as error:
        raise StorageError(
            f"Cannot save to {path}: {error.strerror or error}. Anything saved there before "
            "still opens. Mend that, or save to another folder."
        ) from error

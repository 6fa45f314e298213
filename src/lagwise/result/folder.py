"""Writing a set of files into a folder as one step, without harming anything else in it.

A file is ours only while its SHA-256 is the one that the manifest, or the journal of an
interrupted save, lists under its name. Nothing else is ever replaced or deleted.
"""

import hashlib
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from lagwise.errors import StorageError

MANIFEST = "lagwise.json"
# Raise this whenever an earlier release could misread a folder, and keep opening the earlier
# formats: tests/result/saved holds a folder of each.
FORMAT_VERSION = 3
# The only names that a manifest can make us read or delete.
OUR_NAME = re.compile(
    r"(details/)?[\w-]+\.(csv|html|graphml|dot)|record/[\w-]+\.(parquet|npz|json)"
)
Folder = str | os.PathLike[str]
Owned = set[tuple[str, str]]  # each file's name and digest
STAGING = ".lagwise-saving"
_JOURNAL = "journal.json"
_STAGED = re.compile(r"[0-9a-f]{64}|(\d+|journal|manifest)\.(new|old)")
_ELSEWHERE = "Move it away, or save to another folder."


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_stems(names: list[str]) -> dict[str, str]:
    """A file name for each of `names`: safe on any system, and distinct in any letter case."""
    stems: dict[str, str] = {}
    for name in names:
        stem = re.sub(r"[^\w-]+", "_", name.lower())[:60].strip("_") or "table"
        while stem in stems.values():
            stem += "_"
        stems[name] = stem
    return stems


def to_json(value: Any, indent: int | None = None) -> bytes:
    text = json.dumps(value, indent=indent, ensure_ascii=False, default=np.generic.item)
    # The escape that this gives a lone surrogate is also JSON's.
    return f"{text}\n".encode(errors="backslashreplace")


def manifest_bytes(kind: str, facts: Mapping[str, Any], digests: Mapping[str, str]) -> bytes:
    head = {"format": "lagwise", "format_version": FORMAT_VERSION, "kind": kind}
    manifest = {**head, **facts, "files": digests}
    return to_json({**manifest, "checksum": digest(to_json(manifest))}, indent=1)


def read_manifest(folder: Path) -> dict[str, Any]:
    """The folder's manifest, if it is whole, unchanged, and of a format that we know."""
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_bytes()) if path.is_file() else None
    except (ValueError, RecursionError) as error:
        raise damaged(folder, f"{MANIFEST} is not valid JSON") from error
    if not isinstance(manifest, dict) or manifest.get("format") != "lagwise":
        raise StorageError(f"{path} was not written by lagwise. Choose another folder.")
    version = manifest.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise StorageError(
            f"{folder} was saved by a newer lagwise, in format {version}; this one knows formats "
            f"up to {FORMAT_VERSION}. Upgrade lagwise."
        )
    if manifest.pop("checksum", None) != digest(to_json(manifest)):
        raise damaged(folder, f"{MANIFEST} has been changed since it was saved")
    files = manifest.get("files")
    if "kind" not in manifest or not isinstance(files, dict):
        raise damaged(folder, f"{MANIFEST} does not say what the folder holds")
    for name, hashed in files.items():
        if not OUR_NAME.fullmatch(name) or not isinstance(hashed, str):
            raise damaged(folder, f"{MANIFEST} lists {name!r}, which lagwise never writes")
    return manifest


def damaged(folder: Path, how: str) -> StorageError:
    return StorageError(
        f"The result in {folder} is damaged: {how}. Restore the folder from a copy, or run the "
        "analysis again into a new one."
    )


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
    with _explained(path):
        _check_access(path)
        path.mkdir(parents=True, exist_ok=True)
        with _locked(path):
            earlier = _owned(path, kind)
            _check_names(path, files, earlier)
            _settle(path, kind)
            try:
                (path / STAGING).mkdir(exist_ok=True)
                for name, content in files.items():
                    _write_new(_aside(path, name, digests[name]), content)
                _write_as(path, path / STAGING / _JOURNAL, to_json([*earlier, *digests.items()]))
                # Staging takes a while, in which a file may have been edited.
                _check_names(path, files, earlier)
                _bring_in(path, digests, earlier)
                _write_as(path, path / MANIFEST, manifest_bytes(kind, facts, digests))
                with suppress(OSError):  # what cannot be tidied now stays in the journal
                    _settle(path, kind)
            except BaseException:
                with suppress(OSError):
                    _settle(path, kind)
                raise


def _settle(path: Path, kind: str) -> None:
    """Make the files agree with the manifest, whichever save wrote it and wherever that stopped."""
    if not (staging := path / STAGING).is_dir():
        return
    listed = read_manifest(path)["files"] if (path / MANIFEST).exists() else {}
    owned = _owned(path, kind)
    _bring_in(path, listed, owned)
    for name, hashed in sorted(owned - set(listed.items())):
        if _holds(path, name, hashed):
            (path / name).unlink()
        if (parent := (path / name).parent) != path:
            with suppress(OSError):  # only if it is empty
                parent.rmdir()
    for file in sorted(staging.iterdir(), key=lambda file: file.name == _JOURNAL):
        if _STAGED.fullmatch(file.name) or file.name == _JOURNAL:
            file.unlink()
    with suppress(OSError):
        staging.rmdir()


def _bring_in(path: Path, files: Mapping[str, str], owned: Owned) -> None:
    """Move those of `files` that lie aside into place, and ours that are in their way aside."""
    for name, hashed in files.items():
        staged, target = _aside(path, name, hashed), path / name
        # A staged file that a kill cut short is not brought in.
        if not _holds(path, f"{STAGING}/{staged.name}", hashed) or _holds(path, name, hashed):
            continue
        if target.parent != path:
            _require_plain_folder(target.parent)
        for known, old in owned:
            if known == name and _holds(path, name, old):
                target.replace(_aside(path, name, old))
        if not os.path.lexists(target):
            target.parent.mkdir(exist_ok=True)
            staged.replace(target)


def _aside(path: Path, name: str, hashed: str) -> Path:
    return path / STAGING / digest(f"{name} {hashed}".encode())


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


def _write_as(path: Path, target: Path, content: bytes) -> None:
    """Give `target` its content in one step."""
    _write_new(path / STAGING / "manifest.new", content)
    (path / STAGING / "manifest.new").replace(target)


def _write_new(path: Path, content: bytes) -> None:
    with path.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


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

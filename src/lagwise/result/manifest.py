"""`lagwise.json`: what a folder holds, in which format, and the digest of each file."""

import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lagwise.errors import StorageError

MANIFEST = "lagwise.json"
# Raise this whenever an earlier release could misread a folder, and keep opening the earlier
# formats: tests/result/saved holds a folder of each.
FORMAT_VERSION = 2
# The only names that a manifest can make us read or delete.
OUR_NAME = re.compile(
    r"(details/)?[\w-]+\.(csv|html|graphml|dot)|record/[\w-]+\.(parquet|npz|json)"
)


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

"""Finished blocks on disk, so that a run that was killed can resume."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from lagwise.errors import StorageError
from lagwise.method.base import Block

FOLDER = ".lagwise-blocks"
_OURS = re.compile(r"[0-9a-f]{32}-\d+\.(npz|part)")


class Checkpoint:
    """The blocks of one job under `out`. `identity` must cover all that the blocks depend on."""

    def __init__(self, out: Path, identity: str) -> None:
        self.folder = out / FOLDER
        self.key = hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:32]

    def load(self, n_blocks: int) -> dict[int, Block]:
        """The blocks that this very job finished earlier. A damaged one is fitted again."""
        blocks = {}
        for number in range(n_blocks):
            with (
                suppress(OSError, ValueError, EOFError, BadZipFile),
                self._path(number).open("rb") as file,
                np.load(file, allow_pickle=False) as stored,
            ):
                blocks[number] = dict(stored)
        return blocks

    def keep(self, number: int, block: Block) -> None:
        partial = self._path(number).with_suffix(".part")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                np.savez(file, allow_pickle=False, **block)
            partial.replace(self._path(number))
        except OSError as error:
            raise StorageError(
                f"Cannot write to {self.folder.parent}: {error.strerror}. Choose another --out."
            ) from error

    def clear(self) -> None:
        """Remove all kept blocks, once a result has been saved in their place."""
        with suppress(OSError):
            for path in self.folder.iterdir():
                if _OURS.fullmatch(path.name):
                    path.unlink()
            self.folder.rmdir()

    def _path(self, number: int) -> Path:
        return self.folder / f"{self.key}-{number}.npz"

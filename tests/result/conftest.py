import os
import shutil
from contextlib import contextmanager

import pytest

OPERATIONS = [(os, name) for name in ("fsync", "replace", "unlink", "mkdir", "rmdir")]


@pytest.fixture
def before_each_operation():
    """A context in which `hook` is called before anything that changes a file or folder."""

    @contextmanager
    def hooked(hook):
        busy = []

        def wrapped(operation):
            def run(*arguments, **options):
                if not busy:
                    busy.append(True)
                    try:
                        hook()
                    finally:
                        busy.clear()
                return operation(*arguments, **options)

            return run

        with pytest.MonkeyPatch.context() as patch:
            for module, name in OPERATIONS:
                patch.setattr(module, name, wrapped(getattr(module, name)))
            yield

    return hooked


@pytest.fixture
def states_during(tmp_path, before_each_operation):
    """Copies of a folder, as a kill would leave it at each point of `action`."""

    def watch(folder, action):
        states = []

        def copy():
            if folder.exists():
                states.append(shutil.copytree(folder, tmp_path / f"state-{len(states)}"))

        with before_each_operation(copy):
            action()
        return states

    return watch

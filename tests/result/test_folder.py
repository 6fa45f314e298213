import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from lagwise import StorageError
from lagwise.result.folder import (
    MANIFEST,
    STAGING,
    check_folder,
    digest,
    manifest_bytes,
    read_manifest,
    write_folder,
)

OLD = {"record/a-1.npz": b"1", "pairs.csv": b"old", "details/gone.csv": b"stale"}
NEW = {"record/a-2.npz": b"2", "pairs.csv": b"new", "links.csv": b"added"}
THIRD = {"record/a-3.npz": b"3", "pairs.csv": b"third"}


def write(folder, files):
    write_folder(folder, "result", files, {})


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def saved(files):
    digests = {name: digest(content) for name, content in files.items()}
    return files | {MANIFEST: manifest_bytes("result", {}, digests)}


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "out", OLD)
    return tmp_path / "out"


def test_saving_again_leaves_nothing_stale_and_keeps_what_is_not_ours(folder):
    theirs = {"data.csv": b"input", "record/mine.txt": b"mine", ".lagwise-blocks/0.npz": b"block"}
    (folder / ".lagwise-blocks").mkdir()
    for name, content in theirs.items():
        (folder / name).write_bytes(content)
    check_folder(folder, "result", NEW)
    write(folder, NEW)
    assert contents(folder) == saved(NEW) | theirs
    assert not (folder / "details").exists()
    assert not (folder / STAGING).exists()


@pytest.mark.parametrize("earlier", [OLD, None])
def test_a_kill_at_any_point_leaves_a_whole_record_and_the_next_save_tidies_up(
    tmp_path, earlier, states_during
):
    folder = tmp_path / "out"
    if earlier:
        write(folder, earlier)
    states = states_during(folder, lambda: write(folder, NEW))
    assert len(states) > 10
    for state in states:
        if earlier or (state / MANIFEST).exists():
            record = {n: d for n, d in read_manifest(state)["files"].items() if "record" in n}
            assert all(digest((state / name).read_bytes()) == d for name, d in record.items())
        check_folder(state, "result", THIRD)
        write(state, THIRD)
        assert contents(state) == saved(THIRD)


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failure_at_any_point_leaves_every_earlier_file_as_it_was(
    tmp_path, failure, before_each_operation
):
    for failing in count():
        folder, calls = tmp_path / str(failing), count()
        write(folder, OLD)

        def fail(calls=calls, failing=failing):
            if next(calls) == failing:
                raise failure

        try:
            with before_each_operation(fail):
                write(folder, NEW)
        except (StorageError, KeyboardInterrupt) as error:
            committed = (folder / MANIFEST).read_bytes() == saved(NEW)[MANIFEST]
            if not committed or isinstance(error, StorageError):
                assert contents(folder) == saved(OLD)
            else:
                assert contents(folder) == saved(NEW)
        else:
            assert contents(folder).items() >= saved(NEW).items()
        write(folder, THIRD)
        assert contents(folder) == saved(THIRD)
        if next(calls) <= failing:
            break
    assert failing > 10


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("pairs.csv", "changed since it was saved"),
        ("links.csv", "not written by lagwise"),
        (MANIFEST, "not written by lagwise"),
        (STAGING, "where a folder is needed"),
    ],
)
def test_a_file_in_the_way_stops_the_check_and_the_save(folder, name, message):
    (folder / name).write_bytes(b"{}")
    before = contents(folder)
    with pytest.raises(StorageError, match=message):
        check_folder(folder, "result", NEW)
    with pytest.raises(StorageError, match=message):
        write(folder, NEW)
    assert contents(folder) == before


def test_a_file_that_appears_during_the_save_is_kept(folder, before_each_operation):
    def edit():
        if (folder / STAGING).exists():
            (folder / "links.csv").write_bytes(b"mine")

    with before_each_operation(edit), pytest.raises(StorageError, match=r"links\.csv"):
        write(folder, NEW)
    assert contents(folder) == saved(OLD) | {"links.csv": b"mine"}


def test_an_edited_file_outlives_its_result(folder):
    (folder / "details/gone.csv").write_bytes(b"edited")
    write(folder, NEW)
    assert contents(folder) == saved(NEW) | {"details/gone.csv": b"edited"}


@pytest.mark.parametrize("name", ["pairs.csv", "record", MANIFEST])
def test_links_are_neither_followed_nor_replaced(folder, tmp_path, name):
    (tmp_path / "outside").mkdir()
    (folder / name).rename(tmp_path / "outside" / name)
    (folder / name).symlink_to(tmp_path / "outside" / name)
    before = contents(tmp_path / "outside")
    with pytest.raises(StorageError, match="Move it away"):
        write(folder, NEW)
    assert (folder / name).is_symlink()
    assert contents(tmp_path / "outside") == before


def test_stale_files_are_not_deleted_through_a_link(folder, tmp_path):
    shutil.move(folder / "details", tmp_path / "kept")
    (folder / "details").symlink_to(tmp_path / "kept")
    write(folder, NEW)
    assert (tmp_path / "kept/gone.csv").read_bytes() == b"stale"


def test_the_folder_itself_may_be_a_link(folder, tmp_path):
    (tmp_path / "link").symlink_to(folder)
    write(tmp_path / "link", NEW)
    assert contents(folder) == saved(NEW)


@pytest.mark.parametrize("name", ["../data.csv", "record/../../data.csv", "{root}/data.csv"])
def test_paths_that_leave_the_folder_are_never_touched(folder, tmp_path, name):
    (tmp_path / "data.csv").write_bytes(b"input")
    listed = {name.format(root=tmp_path): digest(b"input")}
    (folder / STAGING).mkdir()
    (folder / STAGING / "journal.json").write_text(json.dumps(list(listed.items())))
    write(folder, NEW)
    (folder / MANIFEST).write_bytes(manifest_bytes("result", {}, listed))
    with pytest.raises(StorageError, match="never writes"):
        write(folder, NEW)
    assert (tmp_path / "data.csv").read_bytes() == b"input"


def test_one_kind_of_output_does_not_replace_another(folder):
    with pytest.raises(StorageError, match="another command"):
        write_folder(folder, "study", NEW, {})


@pytest.mark.parametrize("inside", ["", "deeper/still"])
def test_a_file_is_no_folder(folder, inside):
    with pytest.raises(StorageError, match=r"pairs\.csv is not a folder"):
        check_folder(folder / "pairs.csv" / inside, "result", NEW)


@pytest.mark.parametrize("name", ["", None, "a\0b", "x" * 5000])
def test_what_cannot_name_a_folder_is_refused(name):
    with pytest.raises(StorageError):
        check_folder(name, "result", NEW)


def test_the_check_writes_nothing(tmp_path):
    check_folder(tmp_path / "a/b", "result", NEW)
    assert not any(tmp_path.iterdir())


@pytest.mark.skipif(os.name == "nt", reason="no locks on folders")
def test_saves_at_the_same_time_take_turns(folder):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(write, [folder] * 9, [OLD, NEW, THIRD] * 3))
    assert contents(folder) in [saved(OLD), saved(NEW), saved(THIRD)]

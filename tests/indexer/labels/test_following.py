"""A given label stays with its picture, and never goes to another."""

import os
import shutil

import pytest

import lookalike

from pictures import drawing
from support import counts, labels_of, matches_of, write_table


@pytest.fixture
def give(folder, index, tmp_path):
    def give(**skus):
        rows = [{"path": folder / f"{name}.png", "sku": sku} for sku, name in skus.items()]
        lookalike.learn(write_table(tmp_path / "t.csv", rows), index)

    return give


@pytest.fixture
def synced(folder, index):
    def synced():
        lookalike.build(folder, index)
        return {
            os.path.relpath(path, folder).replace(os.sep, "/"): labels["sku"]
            for path, labels in labels_of(index).items()
        }

    return synced


@pytest.mark.parametrize("leaves_first", [False, True])
def test_twins_keep_their_own_labels_when_their_folder_is_renamed(
    folder, give, synced, tmp_path, leaves_first
):
    skus = [f"item{number}" for number in range(40)]
    for sku in skus:
        (folder / "old" / sku).mkdir(parents=True)
        drawing(20).save(folder / "old" / sku / "main.png")
    synced()
    give(**{sku: f"old/{sku}/main" for sku in skus[1:]})
    away = (folder / "old").rename(tmp_path / "away")
    if leaves_first:
        assert synced() == {}
    away.rename(folder / "new")
    assert synced() == {f"new/{sku}/main.png": sku for sku in skus[1:]}


@pytest.mark.parametrize("half_written", [False, True])
@pytest.mark.parametrize("backup", ["1.png_original", "1 copy.png", "Originals/1.png"])
def test_an_edit_keeps_the_label_and_its_backup_gets_none(
    folder, give, synced, backup, half_written
):
    give(hat="1")
    os.renames(folder / "1.png", folder / backup)
    if half_written:
        (folder / "1.png").write_bytes((folder / backup).read_bytes()[:100])
        assert synced() == synced() == {}
    drawing(1).rotate(5).save(folder / "1.png")
    assert synced() == {"1.png": "hat"}
    (folder / backup).replace(folder / "1.png")
    assert synced() == {"1.png": "hat"}


def test_a_copy_under_any_name_is_a_backup_but_a_move_is_a_move(folder, index, give, synced):
    give(hat="1", mug="2")
    shutil.copy(folder / "1.png", folder / "x.png")
    (folder / "2.png").rename(folder / "y.png")
    for name in "12":
        drawing(30 + int(name)).save(folder / f"{name}.png")
    report = lookalike.build(folder, index)
    assert counts(report) == {"added": 2, "updated": 1, "moved": 1, "unchanged": 6}
    assert synced() == {"1.png": "hat", "y.png": "mug"}


def test_a_new_picture_under_a_deleted_name_gets_no_label(folder, give, synced):
    give(hat="1", mug="2", pen="3")
    (folder / "1.png").write_bytes(b"")
    synced()
    for name in "12":
        (folder / f"{name}.png").unlink()
    (folder / "4.png").replace(folder / "3.png")
    synced()
    for name in "12":
        drawing(30 + int(name)).save(folder / f"{name}.png")
    assert synced() == {}


@pytest.mark.parametrize("how", ["delete", "remove"])
def test_a_surviving_copy_takes_over_and_the_first_may_return(folder, index, give, synced, how):
    give(hat="1")
    shutil.copy(folder / "1.png", folder / "x.png")
    assert synced() == {"1.png": "hat"}
    if how == "remove":
        lookalike.remove(folder / "1.png", index)
        assert labels_of(index) == {str(folder / "x.png"): {"sku": "hat"}}
    (folder / "1.png").unlink()
    assert synced() == {"x.png": "hat"}
    shutil.copy(folder / "x.png", folder / "1.png")
    assert synced() == {"1.png": "hat", "x.png": "hat"}


def test_a_twin_with_its_own_label_takes_no_other_even_once_unlearned(folder, index, give, synced):
    shutil.copy(folder / "1.png", folder / "x.png")
    synced()
    give(hat="1", mug="x")
    (folder / "1.png").unlink()
    assert synced() == {"x.png": "mug"}
    lookalike.unlearn("sku", index, paths=folder / "x.png")
    assert synced() == {}


def test_a_copy_gets_the_label_of_its_original_and_not_of_a_deleted_twin(folder, give, synced):
    shutil.copy(folder / "1.png", folder / "x.png")
    synced()
    give(old="1", current="x")
    (folder / "1.png").unlink()
    synced()
    shutil.copy(folder / "x.png", folder / "y.png")
    assert synced() == {"x.png": "current"}
    (folder / "x.png").unlink()
    assert synced() == {"y.png": "current"}


@pytest.mark.parametrize("copy", [shutil.copy, shutil.copy2])
def test_a_file_that_is_backed_up_and_then_moved_keeps_its_label(folder, give, synced, copy):
    give(hat="1")
    (folder / "Backup").mkdir()
    copy(folder / "1.png", folder / "Backup")
    os.renames(folder / "1.png", folder / "hats" / "red.png")
    assert synced() == {"hats/red.png": "hat"}


def test_an_edit_with_a_backup_in_a_folder_that_is_then_renamed(folder, index, give, synced):
    give(hat="1")
    os.renames(folder / "1.png", folder / "new" / "1.png_original")
    drawing(30).save(folder / "new" / "1.png")
    assert synced() == {"new/1.png": "hat"}
    assert matches_of(index, 30) == [str(folder / "new" / "1.png")]


def test_a_half_written_file_keeps_its_label_through_a_relocation(folder, index, give, synced):
    give(hat="1")
    (folder / "1.png").write_bytes(b"")
    synced()
    lookalike.relocate(folder, moved := folder.rename(folder.with_name("moved")), index)
    drawing(30).save(moved / "1.png")
    lookalike.build(moved, index)
    assert labels_of(index) == {str(moved / "1.png"): {"sku": "hat"}}


def test_a_survivor_adds_to_its_other_fields_and_the_first_returns_renamed(
    folder, index, give, synced, tmp_path
):
    shutil.copy(folder / "1.png", folder / "x.png")
    synced()
    give(hat="1")
    lookalike.learn(write_table(tmp_path / "t.csv", [{"path": "x.png", "note": "spare"}]), index)
    away = (folder / "1.png").rename(tmp_path / "away")
    assert synced() == {"x.png": "hat"}
    os.renames(away, folder / "back" / "1.png")
    assert synced() == {"x.png": "hat", "back/1.png": "hat"}

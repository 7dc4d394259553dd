"""A given label stays with its picture, and never goes to another."""

import os
import shutil

import pytest

import lookalike

from pictures import drawing
from support import counts, labels_of, write_table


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

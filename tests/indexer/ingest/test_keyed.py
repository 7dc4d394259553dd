"""Images that are put by key."""

import errno
import io
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import lookalike
from indexer.ingest import keyed
from indexer.ingest.keyed import KeyedWriter, retrain_if_due
from indexer.ingest.update import BuildOptions
from indexer.media.copies import MOST_COPY_BYTES, bounded_copy
from indexer.progress import silent
from indexer.store.files import Draft, IndexFolder

from pictures import (
    as_bytes,
    camera_exif,
    drawing,
    invoice,
    rescan,
    save_drawings,
    save_pages,
    save_video,
    slides,
    swatch,
    trimmed,
)
from support import FIXTURES, contents, counts, labels_of, matches_of, needs_posix


def writer(index, **options):
    return lookalike.writer(index, model="none", **options)


def put(index, seeds):
    with writer(index) as opened:
        for seed in seeds:
            opened.put(f"k/{seed}", as_bytes(drawing(seed)), {"sku": str(seed)})


def test_every_kind_of_image_from_an_empty_index(index, tmp_path):
    writer(index).close()
    with lookalike.open(index) as opened:
        assert (len(opened), opened.search(drawing(0), where="sku=1", group_by="sku")) == (0, [])
        drawing(4).save(path := tmp_path / "4.png")
        kinds = [as_bytes(drawing(0)), io.BytesIO(as_bytes(drawing(1))), drawing(2)]
        kinds += [np.asarray(drawing(3)), path]
        for seed, image in enumerate(kinds):
            with writer(index) as changing:
                changing.put(f"sku-{seed}/front.mp4", image)
            assert opened.refresh()
            assert opened.search(image, 1)[0].relation == "identical"
        path.unlink()
        for seed in range(5):
            [hit] = opened.search(trimmed(drawing(seed)), matches=True)
            assert (hit.key, hit.path) == (f"sku-{seed}/front.mp4", f"key:sku-{seed}/front.mp4")
            for name in (hit.key, hit.id, np.int64(hit.id), f"id:{hit.id}", hit.path, hit):
                assert opened.search(name, 1)[0].id == hit.id
        assert opened.search(like=[hit.key], top=1)[0].id == hit.id
        assert hit.id not in [other.id for other in opened.search(like=1, unlike=hit.id)]
        for name in ("sku-9/front", "key:9", 99, "1"):
            with pytest.raises(lookalike.ImageError, match="no image"):
                opened.search(name)


def test_replacing_relabelling_and_deleting(index):
    put(index, range(4))
    with lookalike.open(index) as opened:
        first = opened.image("k/0").id
        with writer(index) as changing:
            changing.put("k/0", drawing(9))
            changing.put("k/1", as_bytes(drawing(1)), {"price": 9.5, "made": date(1921, 3, 4)})
            changing.set_labels("k/1", {"Price": 8, "made": None})
            assert (changing.delete("k/2"), changing.delete("k/2")) == (True, False)
            changing.put("twin", as_bytes(drawing(2)))
            assert changing.delete("k") is False
            report = changing.commit()
        assert (report.added, report.updated, report.removed) == (1, 1, 1)
        assert opened.image("k/0").id == first
    assert (matches_of(index, 0), matches_of(index, 9)) == ([], ["key:k/0"])
    expected = {"key:k/0": {"sku": "0"}, "key:k/1": {"price": "8"}, "key:k/3": {"sku": "3"}}
    assert labels_of(index) == expected


def test_an_exception_commits_nothing_and_passes_unchanged(index):
    put(index, [0, 1])
    before = contents(index / "data")
    with pytest.raises(FileNotFoundError, match="mine"), writer(index) as changing:
        changing.delete("k/0")
        changing.set_labels("k/1", {"sku": "x"})
        changing.put("k/2", drawing(2))
        raise FileNotFoundError("mine")
    assert (contents(index / "data"), lookalike.status(index).images) == (before, 2)
    assert labels_of(index) == {"key:k/0": {"sku": "0"}, "key:k/1": {"sku": "1"}}
    with pytest.raises(lookalike.InputError, match="closed"):
        changing.put("k/2", drawing(2))


def test_bad_input_is_refused_at_once_and_spoils_nothing(index):
    with writer(index) as changing:
        changing.put("good", drawing(0), {"made": "1921-03-04"})
        changing.commit()
        for image in (
            b"",
            b"text",
            as_bytes(drawing(1), "JPEG")[:3000],
            "no.jpg",
            None,
            np.ones(3),
        ):
            with pytest.raises(lookalike.ImageError, match="'bad'"):
                changing.put("bad", image, {"sku": "1"})
        for key in ("", " ", 7, "a\nb", "k" * 1025):
            with pytest.raises(lookalike.InputError, match="cannot be a key"):
                changing.put(key, drawing(1))
        for labels in ({"a<b": 1}, {"": 1}, {1: 1}, {"a": {}}, ["a"], {"made": "01/02/1921"}):
            with pytest.raises(lookalike.InputError):
                changing.put("bad", drawing(1), labels)
        with pytest.raises(lookalike.InputError, match="no image with the key"):
            changing.set_labels("bad", {"a": 1})
        changing.put("also good", drawing(2))
    assert (lookalike.status(index).images, lookalike.status(index).fields) == (2, {"made": "date"})


def test_a_fields_kind_outlasts_its_first_label_and_a_stray_list(index):
    put(index, range(4))
    labels = zip(
        ["10", "M", "L", "M"],
        ["Mug | Acme", "Plate, blue", "a", "b"],
        ["Red, dark", "Red", ["Red", "Blue"], None],
        strict=True,
    )
    for number, (size, name, colour) in enumerate(labels):
        with writer(index) as changing:
            changing.set_labels(
                f"k/{number}", {"size": size, "name": name, "colour": colour, "price": number}
            )
    with writer(index) as changing, pytest.raises(lookalike.InputError, match="not a list"):
        changing.set_labels("k/0", {"price": [5]})
    fields = lookalike.status(index).fields
    assert [fields[name] for name in ("size", "name", "price")] == ["text", "text", "number"]
    with lookalike.open(index) as opened:
        assert opened.facets() == {"colour": {"Red": 2, "Red, dark": 1, "Blue": 1}}
        assert opened.search(where="size=S") == []


def test_a_full_disk_closes_the_writer_and_failed_upkeep_is_a_note(index, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    put(index, [0, 1])
    with writer(index) as changing, monkeypatch.context() as patch:
        changing.put("k/0", drawing(5), {"sku": "5"})
        patch.setattr(Draft, "write", full)
        with pytest.raises(lookalike.StorageError, match="No space"):
            changing.put("k/1", drawing(6), {"sku": "6"})
    assert labels_of(index) == {"key:k/0": {"sku": "0"}, "key:k/1": {"sku": "1"}}
    monkeypatch.setattr(keyed, "merge_packs", full)
    with writer(index) as changing:
        changing.put("k/2", drawing(2))
        assert "are committed, but" in changing.commit().notes[0]
    assert matches_of(index, 2) == ["key:k/2"]


def test_a_large_image_keeps_its_coordinates_in_a_bounded_copy(index):
    large = drawing(0).resize((4000, 3000))
    noise = np.random.default_rng(0).integers(-20, 20, (3000, 4000, 1))
    noisy = Image.fromarray((np.asarray(large) + noise).clip(0, 255).astype(np.uint8))
    (exif := camera_exif())[0x0112] = 6
    data = as_bytes(noisy.transpose(Image.Transpose.ROTATE_90), "JPEG", quality=95, exif=exif)
    with writer(index) as changing:
        changing.put("large", data)
    assert lookalike.status(index).copy_bytes <= MOST_COPY_BYTES < len(data) / 3
    put(index, range(1, 4))  # which retrains, from the copy
    with lookalike.open(index) as opened:
        [hit] = opened.search(large.crop((1000, 600, 3400, 2400)), matches=True)
        corners = [[1000, 600], [3400, 2400]]
        assert hit.size == (4000, 3000)
        assert np.allclose([np.min(hit.polygon, 0), np.max(hit.polygon, 0)], corners, atol=25)
        assert opened.search(data, 1)[0].relation == "identical"
        assert opened.search(drawing(0), 1)[0].relation == "same-picture"
        assert [found.key for found in opened.search(where=["taken=2021", "size>2MB"])] == ["large"]


@settings(max_examples=10)
@given(st.sampled_from(["1", "L", "P", "RGBA", "CMYK", "I;16"]), st.integers(1, 70_000))
def test_any_picture_has_a_bounded_copy(mode, width):
    copy = bounded_copy(Image.new(mode, (width, 3)))
    assert len(copy.data) <= MOST_COPY_BYTES
    assert (copy.original.size or Image.open(io.BytesIO(copy.data)).size) == (width, 3)


def test_documents_videos_and_the_second_look_need_no_file(index, tmp_path):
    save_pages(tmp_path / "book.pdf", [drawing(5), drawing(6)])
    save_video(tmp_path / "clip.mp4", slides([7, 8]))
    with writer(index) as changing, (tmp_path / "clip.mp4").open("rb") as clip:
        changing.put("book", tmp_path / "book.pdf")
        changing.put("clip", clip)
        for seed in range(3):
            changing.put(f"bill {seed}", invoice(seed))
    (tmp_path / "book.pdf").unlink()
    with lookalike.open(index) as opened:
        [hit] = opened.search(rescan(invoice(1)), matches=True)
        assert (hit.key, hit.confirmed) == ("bill 1", True)
        assert [(h.key, h.page) for h in opened.search(drawing(6), matches=True)] == [("book", 2)]
        assert opened.search(drawing(8), 1)[0].time == pytest.approx(1, abs=0.6)
        assert not opened.preview("clip").missing


def test_keys_and_folders_live_together(folder, index):
    with writer(index) as changing:
        changing.put("twin", folder / "0.png", {"sku": "twin"})
        changing.set_labels(folder / "1.png", {"sku": "file"})
        with pytest.raises(lookalike.InputError, match="path, not a key"):
            changing.delete(str(folder / "1.png"))
    report = lookalike.duplicates(index)
    assert ([group.keep for group in report.groups], report.spare) == ([str(folder / "0.png")], [])
    save_drawings(folder, range(8, 20))
    assert lookalike.build(index=index).retrained
    (folder / "0.png").rename(folder / "moved.png")
    assert counts(lookalike.build(index=index)) == {"moved": 1, "unchanged": 19}
    assert matches_of(index, 0) == [str(folder / "moved.png"), "key:twin"]
    assert lookalike.remove("twin", index) == 1
    assert labels_of(index) == {str(folder / "1.png"): {"sku": "file"}}


def test_a_stream_is_one_commit_and_equals_a_folder(index, tmp_path):
    images = save_drawings(tmp_path / "images", range(40))
    with writer(index) as changing, ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda path: changing.put(path.name, path), images.iterdir()))
        assert lookalike.status(index).images == 0
    lookalike.build(images, other := tmp_path / "other", model="none")
    assert lookalike.status(index).fingerprint == lookalike.status(other).fingerprint
    assert (matches_of(index, 33), (index / "staging").exists()) == (["key:33.png"], False)


def test_a_second_writer_waits_its_turn(index):
    with ThreadPoolExecutor(1) as threads:
        with writer(index) as first:
            with pytest.raises(lookalike.IndexBusyError):
                writer(index, wait=0.05)
            second = threads.submit(put, index, [1])
            first.put("k/0", drawing(0))
            assert not second.done()
        second.result()
    assert lookalike.status(index).keyed == 2


def test_copies_are_merged_and_erased_beneath_an_open_reader(index):
    for seed in range(7):
        put(index, [seed])
    assert len(list(index.glob("data/*.pack"))) == 2
    with lookalike.open(index) as opened:
        with writer(index) as changing:
            changing.delete("k/3")
        lookalike.compact(index)
        held = opened.image("k/3")
    assert held.read() == as_bytes(drawing(3))
    assert as_bytes(drawing(3)) not in b"".join(contents(index).values())
    assert lookalike.status(index).copy_bytes == sum(
        len(as_bytes(drawing(n))) for n in (0, 1, 2, 4, 5, 6)
    )


def test_a_damaged_copy_is_found_and_can_be_put_again(index):
    put(index, range(3))
    [pack] = index.glob("data/*.pack")
    pack.write_bytes(b"????" + pack.read_bytes()[4:])
    assert [damage.path for damage in lookalike.check(index).damage] == [str(pack)]
    assert "'k/0'" in lookalike.build(index=index, repair=True).notes[0]
    assert [problem.path for problem in lookalike.status(index).failed] == ["key:k/0"]
    assert (lookalike.check(index).ok, matches_of(index, 0)) == (True, ["key:k/0"])
    put(index, [0])
    with lookalike.open(index) as opened:
        assert opened.image("k/0").read() == as_bytes(drawing(0))
    assert lookalike.status(index).failed == []


def test_a_large_index_is_retrained_later(index):
    put(index, range(8))
    for seed in range(8, 16):
        with KeyedWriter(IndexFolder(index), BuildOptions(), silent, retrains_up_to=4) as changing:
            changing.put(f"k/{seed}", drawing(seed))
    before = lookalike.status(index)
    assert (matches_of(index, 15), "outgrown" in before.notes[0]) == (["key:k/15"], True)

    def stop(progress):
        if progress.stage == "Training the vocabulary":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        retrain_if_due(IndexFolder(index), BuildOptions(), stop)
    with KeyedWriter(IndexFolder(index), BuildOptions(), silent, retrains_up_to=4) as changing:
        changing.set_labels("k/0", {"sku": "between two tries"})
    assert len(os.listdir(index / "staging")) == 16
    assert retrain_if_due(IndexFolder(index), BuildOptions(), silent) == []
    assert lookalike.status(index).fingerprint != before.fingerprint
    assert (matches_of(index, 15), lookalike.status(index).notes) == (["key:k/15"], [])


def test_new_images_get_predictions_and_relabelling_trains_nothing(learned, index):
    shutil.copytree(learned, index)
    predictors = set(index.glob("data/*.model"))
    with lookalike.writer(index) as changing:
        changing.put("new", swatch("dots", "Red", 9), {"colour": "blue"})
        changing.commit()
        assert labels_of(index)["key:new"] == {"category": "dots", "colour": "Blue"}
        changing.set_labels("new", {"colour": None})
    assert labels_of(index, "predicted")["key:new"] == {"category": "dots", "colour": "Red"}
    assert set(index.glob("data/*.model")) == predictors


def test_an_index_of_format_1_takes_keys(index):
    shutil.copytree(FIXTURES / "format-1" / "index", index)
    before = lookalike.status(index).images
    with lookalike.writer(index) as changing:
        changing.rollback()
        changing.put("new", drawing(77))
    assert (matches_of(index, 77), lookalike.status(index).images) == (["key:new"], before + 1)
    assert lookalike.check(index).ok


@needs_posix
def test_a_kill_at_every_step_leaves_all_or_nothing(index, steps, tmp_path):
    put(index, [0, 1])
    remains = []

    def keep_what_a_kill_would_leave():
        remains.append(tmp_path / f"killed{len(remains)}")
        subprocess.run(["cp", "-R", index, remains[-1]], check=True)

    steps.append(keep_what_a_kill_would_leave)
    with writer(index) as changing:
        changing.delete("k/0")
        changing.put("k/1", drawing(5), {"sku": "5"})
        changing.put("k/2", drawing(2), {"sku": "2"})
    steps.clear()
    states = set()
    for broken in remains[::2]:
        writer(broken).close(commit=False)
        assert len(os.listdir(broken / "data")) + 1 == lookalike.check(broken).files
        with lookalike.open(broken, workers=1) as opened:
            found = opened.browse().images
            assert all(opened.search(hit.read(), 1)[0].key == hit.key for hit in found)
        states.add(tuple((hit.key, hit.labels["sku"].value) for hit in found))
    assert states == {(("k/0", "0"), ("k/1", "1")), (("k/1", "5"), ("k/2", "2"))}

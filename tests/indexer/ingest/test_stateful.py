"""Random histories of a folder, against dictionaries of what the index should hold."""

import itertools
import shutil
from pathlib import Path

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import lookalike

from pictures import drawing, save_drawings, trimmed
from support import labels_of, write_table

NAMES = st.sampled_from(["a.png", "b.png", "c.png", "sub/a.png", "sub/d.png", "sub/deep/e.png"])
SEEDS = st.integers(1, 6)


def test_the_index_always_holds_what_was_last_synced(tmp_path, decoded):
    numbers = itertools.count()

    class Folder(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.home = tmp_path / str(next(numbers))
            self.root, self.index = save_drawings(self.home / "images", [0]), self.home / "index"
            self.on_disk = {"0.png": 0}
            lookalike.build(self.root, self.index, model="none")
            self.indexed, self.in_snapshot = dict(self.on_disk), dict(self.on_disk)
            self.reader = lookalike.open(self.index, workers=1)

        def teardown(self):
            self.reader.close()
            shutil.rmtree(self.home)

        def pick(self, number):
            return sorted(self.on_disk)[number % len(self.on_disk)]

        @rule(name=NAMES, seed=SEEDS, then_sync=st.booleans())
        def add_or_change(self, name, seed, then_sync):
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            drawing(seed).save(self.root / name)
            self.on_disk[name] = seed
            if then_sync:
                self.sync()

        @rule(number=st.integers(0, 6), name=NAMES)
        def move(self, number, name):
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / (old := self.pick(number))).replace(self.root / name)
            self.on_disk[name] = self.on_disk.pop(old)

        @precondition(lambda self: len(self.on_disk) > 1)
        @rule(number=st.integers(0, 6))
        def delete(self, number):
            (self.root / (name := self.pick(number))).unlink()
            del self.on_disk[name]

        @precondition(lambda self: self.indexed)
        @rule()
        def forget(self):
            name = min(self.indexed)
            assert lookalike.remove(self.root / name, self.index) == 1
            del self.indexed[name]

        @rule()
        def sync(self):
            report = lookalike.build(self.root, self.index)
            kept = report.updated + report.moved + report.unchanged
            assert kept + report.added == len(self.on_disk)
            assert kept + report.removed == len(self.indexed)
            assert report.unchanged == len(self.on_disk.items() & self.indexed.items())
            self.indexed = dict(self.on_disk)

        @rule()
        def compact(self):
            assert lookalike.compact(self.index).segments == bool(self.indexed)

        @rule()
        def reopen(self):
            self.reader.refresh()
            self.in_snapshot = dict(self.indexed)

        @rule(seed=SEEDS)
        def search(self, seed):
            with lookalike.open(self.index, workers=1) as fresh:
                for reader, held in ((self.reader, self.in_snapshot), (fresh, self.indexed)):
                    hits = reader.search(trimmed(drawing(seed)), 20)
                    found = [
                        (Path(h.path).relative_to(self.root).as_posix(), h.verdict) for h in hits
                    ]
                    expected = [(n, "match" if s == seed else "similar") for n, s in held.items()]
                    assert sorted(found) == sorted(expected)

        @invariant()
        def is_whole(self):
            assert lookalike.status(self.index).images == len(self.indexed)
            assert lookalike.check(self.index).ok

    run_state_machine_as_test(Folder, settings=settings(max_examples=12, stateful_step_count=30))


def test_every_label_stays_with_its_picture(tmp_path, decoded):
    """Each product has a folder, and may share its picture with others."""
    numbers, picks = itertools.count(), st.integers(0, 9)

    class Shop(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.home = tmp_path / str(next(numbers))
            self.root, self.index = save_drawings(self.home / "images", [0]), self.home / "index"
            self.shelf, self.fresh = self.root / "shelf", itertools.count(10)
            self.skus = {}  # by path from the shelf
            lookalike.build(self.root, self.index, model="none")
            for _ in range(3):
                self.add_product(1)

        def teardown(self):
            shutil.rmtree(self.home)

        def pick(self, number):
            return sorted(self.skus)[number % len(self.skus)]

        def sync(self):
            lookalike.build(self.root, self.index)

        @rule(seed=st.integers(1, 2))
        def add_product(self, seed):
            name = Path(f"product{next(self.fresh)}", "main.png")
            (self.shelf / name).parent.mkdir(parents=True)
            drawing(seed).save(self.shelf / name)
            self.sync()
            self.skus[name] = name.parent.name
            rows = [{"path": self.shelf / name, "sku": self.skus[name]}]
            lookalike.learn(write_table(self.home / "t.csv", rows), self.index)

        @rule(away_first=st.booleans())
        def rename_the_shelf(self, away_first):
            away = self.shelf.rename(self.home / "away")
            if away_first:
                self.sync()
            self.shelf = away.rename(self.root / f"shelf{next(self.fresh)}")

        @rule()
        def rename_every_file(self):
            new = {
                name: name.with_stem(f"view{next(self.fresh)}") for name in sorted(self.skus)[::-1]
            }
            for name in self.skus:
                (self.shelf / name).rename(self.shelf / new[name])
            self.skus = {new[name]: sku for name, sku in self.skus.items()}

        @rule(number=picks, backup=st.booleans(), half_written=st.booleans())
        def edit(self, number, backup, half_written):
            path = self.shelf / self.pick(number)
            before, kept = path.read_bytes(), Path(f"{path}_original")
            if backup:
                path.rename(kept)
            if half_written:
                path.write_bytes(before[: len(before) // 2])
                self.sync()
            drawing(next(self.fresh)).save(path)
            self.follows()
            kept.unlink(missing_ok=True)

        @rule(number=picks, sync_between=st.booleans())
        def copy_and_delete_the_first(self, number, sync_between):
            name = self.pick(number)
            copy = name.with_stem(f"view{next(self.fresh)}")
            shutil.copy(self.shelf / name, self.shelf / copy)
            if sync_between:
                self.follows()
            (self.shelf / name).unlink()
            self.skus[copy] = self.skus.pop(name)

        @rule()
        def compact(self):
            lookalike.compact(self.index)

        @invariant()
        def follows(self):
            self.sync()
            expected = {str(self.shelf / name): {"sku": sku} for name, sku in self.skus.items()}
            assert labels_of(self.index) == expected

    unshrunk = settings(phases=[Phase.generate])  # To shrink a failure would take many minutes.
    run_state_machine_as_test(
        Shop, settings=settings(unshrunk, max_examples=10, stateful_step_count=15)
    )

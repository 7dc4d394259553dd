"""Random histories of a folder, against a dictionary of what the index should hold."""

import itertools
import shutil
from pathlib import Path

from hypothesis import settings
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
                    found = [(str(Path(h.path).relative_to(self.root)), h.verdict) for h in hits]
                    expected = [(n, "match" if s == seed else "similar") for n, s in held.items()]
                    assert sorted(found) == sorted(expected)

        @invariant()
        def is_whole(self):
            assert lookalike.status(self.index).images == len(self.indexed)
            assert lookalike.check(self.index).ok

    run_state_machine_as_test(Folder, settings=settings(max_examples=12, stateful_step_count=30))

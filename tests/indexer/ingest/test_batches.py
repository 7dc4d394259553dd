import itertools

from hypothesis import given
from hypothesis import strategies as st

from indexer.ingest import run


@given(st.lists(st.lists(st.integers(0, 5))), st.integers(1, 12))
def test_batches_lose_nothing_and_end_as_soon_as_they_are_full(arrivals, most):
    batches = list(run.in_batches(arrivals, most, rows_of=int))
    assert [n for batch in batches for n in batch] == [n for items in arrivals for n in items]
    assert all(batches) and all(sum(batch) >= most for batch in batches[:-1])
    assert all(sum(batch) < most + max(map(sum, arrivals)) for batch in batches)


def test_a_slow_batch_ends_while_nothing_arrives(monkeypatch):
    clock = itertools.count(step=run.COMMIT_SECONDS * 0.6)
    monkeypatch.setattr(run.time, "monotonic", clock.__next__)
    assert list(run.in_batches([["a"], [], [], ["b"]], most=100)) == [["a"], ["b"]]

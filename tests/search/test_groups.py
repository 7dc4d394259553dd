"""One hit for each value of a field."""

import pytest

import lookalike

from pictures import as_bytes, drawing, trimmed
from support import json_lines


@pytest.fixture(scope="module")
def catalogue(tmp_path_factory):
    """One product has more pictures than a shortlist holds, and all of them match."""
    index, picture = tmp_path_factory.mktemp("catalogue") / "index", drawing(0)
    with lookalike.writer(index, model="none", preset="compact") as writer:
        for n in range(110):
            writer.put(
                f"big/{n}", picture.crop((n % 11, n // 11, 256, 192)), {"sku": "big", "use": ["a"]}
            )
        writer.put("small/0", picture.crop((60, 50, 200, 160)), {"sku": "small"})
        for seed in range(1, 9):
            writer.put(
                f"other/{seed}",
                as_bytes(drawing(seed)),
                {"sku": f"s{seed // 2}" if seed < 7 else None},
            )
    return index


def skus(hits):
    return [hit.labels["sku"].value if "sku" in hit.labels else hit.key for hit in hits]


def test_a_crowded_page_is_filled_and_its_matches_are_found(catalogue):
    with lookalike.open(catalogue) as opened:
        plain, hits = (opened.search(trimmed(drawing(0)), 6, group_by=by) for by in (None, "SKU"))
        assert set(skus(plain)) == {"big"}
        assert (skus(hits)[:2], len(set(skus(hits)))) == (["big", "small"], 6)
        assert [hit.verdict for hit in hits] == ["match"] * 2 + ["similar"] * 4
        for options in ({"query": "big/3"}, {"where": "width>0"}, {"like": "big/3"}):
            assert sorted(skus(opened.search(top=50, group_by="sku", **options))) == [
                "big", "other/7", "other/8", "s0", "s1", "s2", "s3", "small",
            ]  # fmt: skip
        for field, words in (("skew", "no field 'skew'.*sku"), ("use", "several use")):
            with pytest.raises(lookalike.InputError, match=words):
                opened.search(drawing(0), group_by=field)


def test_groups_span_indexes(catalogue, index):
    with lookalike.writer(index, model="none") as writer:
        writer.put("again", drawing(2), {"sku": "s1"})
    indexes = ["--index", catalogue, "--index", index]
    [line] = json_lines("search", "other/2", "--group-by", "sku", "--top", 50, *indexes)
    assert (line["query"], line["hits"][0]["key"], len(line["hits"])) == (
        "key:other/2",
        "other/2",
        8,
    )

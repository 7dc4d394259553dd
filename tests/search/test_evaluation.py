import json

import pytest

import lookalike
from search.evaluation import Truth, average_precision

from pictures import drawing, trimmed


def truth(relevant, ignore=()):
    return Truth("q", frozenset(relevant), frozenset(ignore), None, None)


def test_average_precision_follows_its_definition():
    assert average_precision("qaxb", truth("abc", "q")) == pytest.approx((1 + 2 / 3) / 3)
    assert average_precision([], truth("a")) == 0
    assert average_precision(["q"] * 100 + ["a"], truth("a", "q")) == 0


def test_evaluate_scores_ranks_proofs_and_false_matches(folder, index, tmp_path):
    trimmed(drawing(1)).save(tmp_path / "q.png")
    shift = [[1, 0, 12], [0, 1, 10], [0, 0, 1]]
    rows = [
        {"query": "q.png", "relevant": ["images/1.png"], "homography": shift},
        {
            "query": "q.png",
            "relevant": ["images\\1.png"],
            "homography": [1, 0, 40, 0, 1, 0, 0, 0, 1],
        },
        {"query": "q.png", "relevant": [], "kind": "absent"},
    ]
    path = tmp_path / "queries.jsonl"
    path.write_text("\r\n\r\n".join(map(json.dumps, rows)), encoding="utf-8-sig")
    with lookalike.open(index) as opened:
        result = opened.evaluate(path)
        assert (result.map, result.precision_at_1, result.proven) == (100, 100, 100)
        assert (result.homography_within_8px, result.false_matches) == (50, 1)
        assert result.kinds["absent"].map is None
        for text, message in [
            ('{"query": "q.png", "relevant": []}\n{"query": "q.png"}', "Line 2 .* 'relevant'"),
            ("query,relevant", "Line 1"),
            ('{"query": "q.png", "relevant": "a.png"}', "lists"),
            ('{"query": "q.png", "relevant": ["elsewhere.png"]}', "None of the relevant"),
            ("", "no queries"),
        ]:
            path.write_text(text)
            with pytest.raises(lookalike.InputError, match=message):
                opened.evaluate(path)

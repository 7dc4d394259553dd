"""Several indexes, searched as one."""

import itertools
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

import lookalike
from indexer.settings import FeatureSettings

from pictures import photo, swatch, trimmed
from support import json_lines


@pytest.fixture(scope="module")
def shards(photos, tmp_path_factory):
    """The photos in two indexes of different sizes and presets, which share one folder."""
    home = tmp_path_factory.mktemp("shards")
    for number, path in enumerate(sorted(photos.iterdir())):
        (folder := home / "abbcbbabbb"[number]).mkdir(exist_ok=True)
        shutil.copy(path, folder)
    with pytest.MonkeyPatch.context() as patch:  # compact, as release 0.1.0 made it
        earlier = replace(FeatureSettings.of("dinov2-small", "compact"), model_side=224)
        patch.setattr(FeatureSettings, "of", lambda *_, **__: earlier)
        lookalike.build([home / "a", home / "c"], home / "0", preset="compact")
    lookalike.build([home / "b", home / "c"], home / "1")
    return home


def test_a_compact_index_keeps_its_model_size_and_mixes_with_others(shards, tmp_path):
    def first(query, *indexes):
        with lookalike.open(indexes) as opened:
            return opened.search(trimmed(Image.open(query)))[0]

    earlier, query = (
        shutil.copytree(shards / "0", tmp_path / "earlier"),
        next((shards / "b").iterdir()),
    )
    lookalike.build(shards / "b", earlier, preset="compact")
    lookalike.build(shards / "b", fast := tmp_path / "fast", preset="compact")
    standard = first(query, shards / "1")
    assert first(query, earlier).explanation.embedding == standard.explanation.embedding
    assert first(query, fast).explanation.embedding != standard.explanation.embedding
    for indexes in ((fast, shards / "0"), (shards / "0", fast)):
        hit = first(query, *indexes)
        assert (hit.path, hit.verdict) == (str(query), "match")
        assert hit.explanation.embedding == pytest.approx(standard.explanation.embedding, abs=0.05)


def test_shards_rank_as_one_index_does(shards, photo_index):
    with lookalike.open([shards / "0", shards / "1"]) as both, lookalike.open(photo_index) as one:
        for name in ("astronaut.png", "coffee.png", "china.jpg"):
            merged, whole = (index.search(trimmed(photo(name)), 50) for index in (both, one))
            assert [hit.verdict for hit in merged] == ["match"] + ["similar"] * 9
            assert [hit.score for hit in merged] == sorted((h.score for h in merged), reverse=True)
            assert all(Path(hit.path).parent.name in ("ac", "bc")[hit.shard] for hit in merged)
            cosines = [
                {Path(h.path).name: h.explanation.embedding for h in hits}
                for hits in (merged, whole)
            ]
            assert cosines[0] == pytest.approx(cosines[1])
            # The local term depends on each index's vocabulary, so only near ties may swap.
            place = {Path(hit.path).name: number for number, hit in enumerate(merged)}
            clear = [
                (place[Path(better.path).name], place[Path(worse.path).name])
                for better, worse in itertools.combinations(whole, 2)
                if better.score - worse.score > 0.1
            ]
            assert len(clear) > 9  # more than the match against the rest
            assert [pair for pair in clear if pair[0] > pair[1]] == []


def test_index_may_be_repeated_on_the_command_line(shards):
    query = shards / "b" / "coffee.jpg"
    [line] = json_lines("search", query, "--index", shards / "0", "--index", shards / "1")
    assert (len(line["hits"]), line["hits"][0]["path"], line["hits"][0]["shard"]) == (
        10,
        str(query),
        1,
    )


def test_a_condition_need_only_be_known_to_one_shard(shards, learned):
    with lookalike.open([shards / "0", learned]) as both:
        assert len(both.search(swatch("dots", "Red", 9), 99, where="colour=Red")) == 15
        assert len(both.search(top=99, where="folder!=dots")) == 33
        with pytest.raises(lookalike.InputError, match="no field"):
            both.search(where="flavour=sweet")


def test_different_models_are_refused(shards, folder, index):
    with pytest.raises(lookalike.InputError, match="different models"):
        lookalike.open([shards / "0", index])


def test_labels_in_one_shard_do_not_lift_it_over_another(shop, index, tmp_path, decoded):
    (other := tmp_path / "other").mkdir()
    for seed in range(5):
        swatch("dots", "Red", 70 + seed).save(other / f"{seed}.png")
    lookalike.build(other, unlabelled := tmp_path / "unlabelled")

    def ranking():
        query = swatch("dots", "Red", 99)
        with lookalike.open([index, unlabelled]) as both:
            return [(h.path, h.score) for h in both.search(query, 50) + both.search(like=[query])]

    before = ranking()
    assert lookalike.learn(shop, index, method="lda").fields["category"].method
    assert ranking() == before

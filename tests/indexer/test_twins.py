import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.twins import Twin, is_version_of, pair_twins

LAYOUTS = [
    ("/old/{}/main.jpg", "/new/{}/main.jpg"),
    ("/shop/{}/2020/main.jpg", "/shop/{}/2021/main.jpg"),
    ("/shop/{}/main.jpg", "/disk/b/shop/{}/front.jpg"),
    ("/a/b/{}.jpg", "/b/{}.jpg"),
    ("/a/{}/x.jpg", "/a/a/{}/x.jpg"),
]
NAMES = st.sets(st.integers(0, 60).map("sku{}".format), min_size=1)


def twins(layout, names):
    return [Twin(layout.format(name).replace("/", os.sep)) for name in names]


@given(st.sampled_from(LAYOUTS), NAMES, NAMES, NAMES, st.randoms())
def test_twins_are_paired_by_path_though_others_come_and_go(layouts, kept, gone, new, random):
    before, after = sorted(kept | gone), sorted(kept | new)
    random.shuffle(after)
    pairs = pair_twins(twins(layouts[0], before), twins(layouts[1], after))
    assert {before[a] for a, b in pairs if before[a] == after[b]} == set(before) & set(after)
    assert len({a for a, _ in pairs}) == len({b for _, b in pairs}) == len(pairs)
    assert len(pairs) == min(len(before), len(after))


def test_where_no_name_is_kept_the_modification_time_tells():
    before, after = [Twin("a", 1), Twin("b", 2)], [Twin("x", 2), Twin("y", 1)]
    assert sorted(pair_twins(before, after)) == [(0, 1), (1, 0)]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("1.jpg_original|1.jpg~|1.bak|1 - Copy.jpg|1_old.png|Copy of 1.jpg|1 (1).jpg", True),
        ("Originals/1.jpg|Backup/1.jpg.bak", True),
        ("10.jpg|1-2.jpg|1-red.jpg|10_old.jpg|done/1.jpg|copy.jpg|Originals/2.jpg", False),
    ],
)
def test_the_names_of_backups(names, expected):
    for name in names.split("|"):
        paths = (os.path.join("backup", *each.split("/")) for each in (name, "1.jpg"))
        assert is_version_of(*paths) == expected, name

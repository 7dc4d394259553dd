"""Decisions on duplicates, saved through a real server and followed by the command."""

import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

import lookalike
from indexer.store.files import IndexFolder
from indexer.store.writer import open_writer

from pictures import drawing, save_drawings
from support import needs_posix, run, serving, wait_until


@pytest.fixture
def copies(folder, index):
    """0.png has two twins, and 1.png a smaller copy."""
    for name in ("twin.png", "triplet.png"):
        shutil.copy(folder / "0.png", folder / name)
    drawing(1).resize((192, 144)).save(folder / "small.png")
    lookalike.build(folder, index)
    return folder


@contextmanager
def reviewing(index, *options, **how):
    with (
        serving(index, *options, **how) as address,
        httpx.Client(base_url=f"{address}/api", trust_env=False, timeout=60) as client,
    ):
        client.headers["Authorization"] = "Bearer secret"
        client.post("/duplicates")
        wait_until(lambda: client.get("/duplicates").json()["state"] == "done")
        yield client


def decide(client, *names, **decision):
    ids = {Path(each["path"]).name: each["id"] for each in client.get("/images").json()["images"]}
    body = {"files": [ids[name] for name in names]}
    for kind, named in decision.items():
        body[kind] = ids[named] if kind == "keep" else [ids[name] for name in named]
    return client.post("/decisions", json=body)


def groups(index, **options):
    """By the kept file's name, the names of the spare ones."""
    return {
        Path(group.keep).name: sorted(Path(file.path).name for file in group.files if file.spare)
        for group in lookalike.duplicates(index, **options).groups
    }


TRIPLETS = "0.png", "twin.png", "triplet.png"


def test_decisions_outlast_restarts_moves_and_a_new_index(copies, index, tmp_path):
    assert groups(index) == {"0.png": ["triplet.png", "twin.png"], "1.png": ["small.png"]}
    with reviewing(index) as client, open_writer(IndexFolder(index)):  # as during a long build
        decide(client, *TRIPLETS, keep="twin.png").raise_for_status()
        decide(client, "1.png", "small.png", apart=["small.png"]).raise_for_status()
    with reviewing(index) as client:
        [group] = client.get("/duplicates").json()["groups"]
    assert group["keep"] == str(copies / "twin.png")
    assert groups(index, only="identical") == {"twin.png": ["0.png", "triplet.png"]}
    assert groups(index, keep_in=copies / "0.png") == {"twin.png": ["triplet.png"]}

    (copies / "twin.png").rename(copies / "renamed.png")
    lookalike.build(copies, index)
    lookalike.compact(index)
    assert groups(index) == {"renamed.png": ["0.png", "triplet.png"]}
    (other := tmp_path / "other").mkdir()
    shutil.copy(index / "decisions.json", other)
    lookalike.build(copies, other, model="none")
    assert groups(other) == {"renamed.png": ["0.png", "triplet.png"]}

    drawing(1).save(copies / "1.png", compress_level=1)  # as when a program tags it
    assert lookalike.build(copies, index).updated == 1
    assert "1.png" not in groups(index)


@pytest.mark.parametrize("keeps_times", [True, False])
def test_twins_that_move_never_trade_a_decision(folder, index, keeps_times):
    for name in "ab":
        save_drawings(folder / name, [20])
    lookalike.build(folder, index)
    with reviewing(index) as client:
        ids = [each["id"] for each in client.get("/images").json()["images"][-2:]]
        client.post("/decisions", json={"files": ids, "keep": ids[1]}).raise_for_status()
    for old, new in (("a", "old"), ("b", "library")):
        (folder / old).rename(folder / new)
        if not keeps_times:
            os.utime(folder / new / "20.png", (0, 0))
    lookalike.build(folder, index)
    spare = [file.path for file in lookalike.duplicates(index).spare]
    assert spare == [str(folder / "old" / "20.png")] * keeps_times


def test_a_better_copy_makes_neither_of_two_that_were_set_apart_spare(folder, index):
    original = drawing(20, (640, 480))
    for width in (320, 400):
        original.resize((width, width * 3 // 4)).save(folder / f"{width}.png")
    lookalike.build(folder, index)
    names = "320.png", "400.png"
    with reviewing(index) as client:
        decide(client, *names, apart=names).raise_for_status()
        original.save(folder / "640.png")
        lookalike.build(folder, index)
        assert groups(index) == {"640.png": []}
        decide(client, *names, "640.png", keep="640.png").raise_for_status()
    assert groups(index) == {"640.png": list(names)}


def test_a_choice_never_makes_a_better_file_spare(copies, index):
    with reviewing(index) as client:
        number = decide(client, "1.png", "small.png", keep="small.png").json()["decision"]
        decide(client, *TRIPLETS, apart=["0.png"])
        assert groups(index) == {"small.png": [], "twin.png": ["triplet.png"]}
        assert client.delete(f"/decisions/{number}").json()["spare_files"] == 2
        assert client.delete(f"/decisions/{number}").status_code == 404
    assert groups(index)["1.png"] == ["small.png"]


def test_a_check_against_a_folder_follows_them(copies, index, tmp_path):
    (checked := tmp_path / "checked").mkdir()
    for seed in (2, 3, 4):
        shutil.copy(copies / f"{seed}.png", checked / f"c{seed}.png")
    lookalike.build(checked, index)
    with reviewing(index) as client:
        decide(client, "2.png", "c2.png", apart=["c2.png"])
        decide(client, "3.png", "c3.png", keep="c3.png")
    assert groups(index, against=checked) == {"3.png": [], "4.png": ["c4.png"]}


@needs_posix
@pytest.mark.parametrize("mishap", ["deleted", "edited", "linked"])
def test_the_list_leaves_out_what_is_no_longer_spare(copies, index, mishap):
    with reviewing(index) as client:
        (copies / "0.png").unlink()
        if mishap == "edited":
            drawing(30).save(copies / "0.png")
        if mishap == "linked":
            (copies / "0.png").symlink_to(copies / "twin.png")
        answer = client.get("/review/spare")
    left = ["triplet.png"] * (mishap == "linked") + ["small.png"]
    assert answer.text.splitlines() == [str(copies / name) for name in left]
    assert answer.headers["X-Left-Out"] == str(3 - len(left))


@needs_posix
def test_a_name_with_a_line_break_is_never_listed_as_two(folder, index):
    shutil.copy(folder / "0.png", odd := folder / os.fsdecode(b"caf\xe9\n1.png"))
    lookalike.build(folder, index)
    with reviewing(index) as client:
        assert "line break" in client.get("/review/spare").json()["detail"]
        assert client.get("/review/spare?null=true").content == os.fsencode(odd) + b"\0"
        decide(client, "0.png", odd.name, keep=odd.name)
    assert groups(index) == {odd.name: ["0.png"]}


def test_a_decision_has_the_guards_of_a_write(copies, index):
    good = {"files": [1, 2], "keep": 1}
    with reviewing(index, "--token", "secret") as client:
        for status, request in (
            (401, {"json": good, "headers": {"Authorization": ""}}),
            (403, {"json": good, "headers": {"Origin": "http://other.example"}}),
            (403, {"json": good, "headers": {"Host": "other.example"}}),
            (415, {"content": '{"files": [1, 2], "keep": 1}'}),
            (400, {"json": good | {"keep": 3}}),
            (400, {"json": good | {"apart": [2]}}),
            (400, {"json": {"files": [1, 1], "keep": 1}}),
            (400, {"json": good | {"files": [1, 999]}}),
            (422, {"json": good | {"files": [1] * 20_001}}),
        ):
            assert client.post("/decisions", **request).status_code == status, request
    assert not (index / "decisions.json").exists()


@pytest.mark.parametrize(("options", "status"), [([], 403), (["--writable"], 200)])
def test_over_a_network_it_needs_writable(copies, index, options, status):
    as_on_a_network = "import lookalike.web.server as s; s.is_loopback = lambda host: False"
    program = [sys.executable, "-c", f"{as_on_a_network}; from lookalike.cli import main; main()"]
    with reviewing(index, "--token", "secret", *options, command=program) as client:
        assert decide(client, *TRIPLETS, keep="twin.png").status_code == status
        assert bool(client.get("/review").json()["read_only"]) == (status == 403)


def test_damaged_decisions_are_never_passed_over(copies, index):
    (index / "decisions.json").write_text('{"format": 1, "last": 1, "decisions": [[1, "ke')
    done = run("duplicates", "--index", index, "--spare")
    assert (done.returncode, done.stdout) == (1, "")
    assert "decisions.json is damaged" in done.stderr
    assert [Path(each.path).name for each in lookalike.check(index).damage] == ["decisions.json"]

import json
import re
import shutil
import socket
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest
import typer

import lookalike
from lookalike.cli import app, with_wildcards

from pictures import drawing, photo, save_drawings, trimmed
from support import (
    COMMAND,
    ROOT,
    contents,
    json_lines,
    needs_linux,
    needs_posix,
    run,
    taught_rows,
    with_startup_code,
    write_table,
)

NO_NETWORK = """
import os, sys
FORBIDDEN = ("socket.connect", "socket.getaddrinfo")
sys.addaudithook(lambda event, _: event in FORBIDDEN and os._exit(97))
"""


def assert_refused(done, words, code=1):
    assert (done.returncode, done.stdout) == (code, "")
    assert words in done.stderr
    assert code == 2 or len(done.stderr.splitlines()) == 1, done.stderr


def test_json_has_the_promised_fields(photos, photo_index, tmp_path):
    trimmed(photo("coffee.png")).save(tmp_path / "q.jpg")
    environment = {"LOOKALIKE_INDEX": photo_index}
    first, second = json_lines(
        "search", "q.jpg", photos / "coins.jpg", "--top", 3, cwd=tmp_path, env=environment
    )
    assert (first["query"], second["query"]) == (str(tmp_path / "q.jpg"), str(photos / "coins.jpg"))
    match, similar, _ = first["hits"]
    assert (match["path"], match["verdict"]) == (str(photos / "coffee.jpg"), "match")
    assert (len(match["homography"]), match["mirrored"], match["inliers"] > 50) == (3, False, True)
    assert (similar["verdict"], similar["homography"], similar["polygon"]) == (
        "similar",
        None,
        None,
    )
    [status] = json_lines("status", env=environment)
    assert (status["images"], status["segments"], status["words"] > 100) == (10, 1, True)
    assert status["model_bytes"] < status["bytes"] == sum(map(len, contents(photo_index).values()))


def test_search_in_a_folder_prints_a_table(tmp_path):
    save_drawings(tmp_path / "in", range(3))
    trimmed(drawing(1)).save(tmp_path / "known.png")
    drawing(9).save(tmp_path / "unknown.png")
    (tmp_path / "in" / "notes.txt").write_text("not an image")
    done = run("search", "known.png", "unknown.png", "--in", "in", "--model", "none", cwd=tmp_path)
    assert re.search(r"known.png: 1 match\n.*\n +1 +match, copy .* in.1.png", done.stdout)
    assert "unknown.png: no match" in done.stdout
    assert re.search("Images +3.*\n\nSkipped: 1 file\n", run("status", cwd=tmp_path).stdout, re.S)


def test_bad_input_gets_one_message_and_changes_nothing(folder, index, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "text.jpg").write_text("words")
    query, at = folder / "1.png", ("--index", index)
    before = contents(tmp_path)
    for arguments, words in [
        (("search", "missing.jpg", *at), "check the path"),
        (("search", "text.jpg", *at), "text.jpg: not an image"),
        (("search", query, "--box", "300,0,50,50", *at), "outside the 256x192 image"),
        (("search", query, "--html", folder / "2.png", *at), "ending in .html"),
        (("search", query), "no index at"),
        (("check",), "no index at"),
        (("index", "empty"), "no images in"),
        (("index", "nowhere"), "does not exist"),
        (("index", "nowhere.zip"), "does not exist"),
        (("index", folder, "--index", "s3://bucket/index"), "must be on a disk"),
        (("index", folder, "--index", folder), "not a Lookalike index"),
        (("index", folder, "--index", "text.jpg"), "not a Lookalike index"),
        (("demo", "--out", folder), "other files"),
    ]:
        assert_refused(run(*arguments, cwd=tmp_path), words)
    assert_refused(run("search", query, "--box", "1,2,3", *at), "four numbers", code=2)
    assert contents(tmp_path) == before
    assert not (tmp_path / ".lookalike").exists()


def test_one_bad_query_does_not_stop_the_others(folder, index):
    done = run("search", folder / "gone.png", folder / "1.png", "--index", index, "--json")
    bad, good = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, bad["hits"], len(good["hits"])) == (1, [], 8)
    assert "gone.png" in bad["error"]


def test_check_fails_on_damage(folder, index):
    assert json_lines("check", "--index", index)[0]["ok"]
    (path := next((index / "data").glob("*.faiss"))).unlink()
    done = run("check", "--index", index)
    assert done.returncode == 1
    assert f"{path} is missing" in done.stderr


def test_an_unreachable_hub_names_the_way_out(tmp_path):
    save_drawings(tmp_path / "in", [1])
    with socket.socket() as closed:  # ours, and never listening
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        environment = {"HF_ENDPOINT": address, "HF_HOME": tmp_path, "LOOKALIKE_CACHE": tmp_path}
        environment |= {"HF_HUB_CACHE": tmp_path, "NO_PROXY": "127.0.0.1"}
        assert_refused(run("index", "in", cwd=tmp_path, env=environment), "--model none")
        assert not (tmp_path / ".lookalike").exists()
        assert json_lines("index", "in", "--model", "none", cwd=tmp_path, env=environment)


def test_the_demo_proves_its_edits_offline(photo_index, tmp_path):
    lines = json_lines("demo", cwd=tmp_path, env=with_startup_code(tmp_path / "site", NO_NETWORK))
    found = {
        Path(line["query"]).stem: [Path(h["path"]).stem for h in line["hits"] if h["polygon"]]
        for line in lines
    }
    assert found == {
        "cropped": ["astronaut"],
        "mirrored": ["camera"],
        "rotated": ["coffee"],
        "pasted-in": ["chelsea"],
        "tilted-and-blurred": ["china"],
        "another-viewpoint": ["motorcycle_left"],
        "not-in-the-index": [],
    }
    assert (tmp_path / "lookalike-demo" / "report.html").read_text().count("<polygon") == 6


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace, to see native code's calls")
def test_no_library_opens_a_network_socket(photos, photo_index, tmp_path, monkeypatch):
    import support

    trace = tmp_path / "trace"
    traced = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto,execve", "-o", trace]
    monkeypatch.setattr(support, "COMMAND", [*traced, *support.COMMAND])
    json_lines("search", photos / "coins.jpg", "--in", photos, cwd=tmp_path)
    assert '"-P"' in trace.read_text()  # The workers were traced too.
    assert "AF_INET" not in trace.read_text()


@needs_posix
def test_the_report_is_self_contained_and_names_stay_text(folder, index, tmp_path):
    name = '"><script>alert(1)<img src=x>.png'
    (folder / "1.png").rename(folder / name)
    run("index", "--index", index)
    trimmed(drawing(1)).save(query := tmp_path / name)
    (folder / "2.png").unlink()
    json_lines("search", query, "--index", index, "--html", page := tmp_path / "page.html")
    tags, words = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = words.append
    parser.feed(page.read_text())
    kinds = [tag for tag, _ in tags]
    assert not {"script", "img", "link"} & set(kinds)
    assert (kinds.count("polygon"), kinds.count("image"), "polyline" in kinds) == (1, 8, True)
    assert all(a["href"].startswith(("data:", "#")) for _, a in tags if "href" in a)
    assert (words.count(name), words.count("file not available")) == (2, 1)


def test_labels_from_the_command_line(shop, index, tmp_path):
    rows = [*taught_rows(shop), {"path": "images/nowhere.png", "category": "dots", "colour": "Red"}]
    write_table(tmp_path / "labels.csv", rows)
    at = {"cwd": tmp_path, "env": {"LOOKALIKE_INDEX": index}}
    done = run("learn", "labels.csv", "--method", "logistic", **at)
    assert re.search(r"colour +category +27 +3 +100.0%", done.stdout)
    assert "1 row named no indexed image:\n  images/nowhere.png" in done.stderr
    [line] = json_lines("labels", "images/dots/Red-0.png", **at)
    assert line["labels"]["colour"] == {"value": "Red", "confidence": 1.0, "source": "given"}
    [line] = json_lines("search", "--where", "colour=red", "--where", "folder=dots", **at)
    assert (line["query"], len(line["hits"])) == (None, 5)
    done = run("search", "images/dots/Red-4.png", "--prefer", "colour=Blue", "--explain", **at)
    assert re.search("category.*preference.*labels", done.stdout)
    assert_refused(run("search", "--where", "color=Red", **at), "Did you mean 'colour'?")
    assert_refused(run("search", **at), "name an image", code=2)


def test_a_search_does_not_import_scikit_learn(swatches, learned, tmp_path):
    forbid = "import sys; sys.modules['sklearn'] = sys.modules['scipy'] = None"
    query, environment = swatches / "images/dots/Red-4.png", with_startup_code(tmp_path, forbid)
    [line] = json_lines(
        "search", query, "--box", "4,4,120,120", "--index", learned, env=environment
    )
    assert line["hits"][1]["explanation"]["category"] > 0.5


def test_every_command_and_option_is_documented():
    page = (ROOT / "docs" / "cli.md").read_text()
    commands = dict(typer.main.get_command(app).commands)
    commands |= {f"detector {name}": c for name, c in commands.pop("detector").commands.items()}
    for name, command in commands.items():
        assert f"lookalike {name}" in page
        options = [o for parameter in command.params for o in parameter.opts if o.startswith("--")]
        assert [option for option in options if option not in page] == []


def test_results_are_utf_8_whatever_the_code_page(folder, index):
    shutil.copy(folder / "1.png", folder / "猫.png")
    run("index", "--index", index)
    assert (
        "猫.png"
        in run("pairs", "--index", index, env={"PYTHONIOENCODING": "cp1252"}).stdout.split()
    )


@needs_linux
@pytest.mark.parametrize("command", ["pairs", "status", "labels --json", "status --help"])
def test_a_full_stdout_gets_one_message(folder, index, command):
    shutil.copy(folder / "1.png", folder / "twin.png")  # so that there is a pair to print
    lookalike.build(folder, index)
    with open("/dev/full", "w") as full:
        arguments = [*COMMAND, *command.split(), "--index", index]
        done = subprocess.run(arguments, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1), done.stderr
    assert "Cannot write the output: No space" in done.stderr


def test_wildcards_on_windows_leave_brackets_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("photo1.jpg", "photo[1].jpg"):
        Path(name).touch()
    typed = ["photo[1].jpg", "photo[1].*", "*.jpg", "title~why?"]
    assert with_wildcards(typed) == [typed[0], typed[0], "photo1.jpg", typed[0], typed[3]]

"""A real S3 server, on loopback."""

import re

import fsspec
import pytest

import lookalike
from indexer.access import remote
from indexer.access.names import spelled

from pictures import as_bytes, drawing, drawn_members, invoice, packed, rescan
from support import contents, counts, matches_of, results, run

pytestmark = pytest.mark.usefixtures("decoded")


def fill(s3, prefix, objects):
    s3.files.pipe({f"{prefix}/{name}": data for name, data in objects.items()})


def build(source, index, **options):
    return lookalike.build(source, index, model="none", **options)


def test_a_bucket_is_followed_through_a_long_listing(s3, bucket, folder, index, tmp_path):
    # The images lie on the second page of the listing.
    fill(
        s3, bucket, {f"a/{n}.txt": b"caption" for n in range(1005)} | drawn_members(range(8), "z/")
    )
    other = tmp_path / "other"
    assert counts(build(bucket, other)) == {"added": 8, "skipped": 1005}
    assert any("continuation-token" in path for _, path in s3.requests)
    assert len(s3.downloads()) == 8
    assert results(other, [0, 5]) == results(index, [0, 5])
    s3.downloads()
    assert (lookalike.build(index=other).unchanged, s3.downloads()) == (8, set())

    def end_early(path, body):
        return re.sub(
            rb"<NextCont.*Token>", b"", body.replace(b"Truncated>true", b"Truncated>false")
        )

    for spoil, words in (
        (lambda path, body: None if "continuation" in path else body, "Cannot list"),
        (end_early, "left out"),
    ):
        s3.spoil = spoil
        with pytest.raises(lookalike.SourceOfflineError, match=words):
            lookalike.build(index=other)
        assert lookalike.status(other).images == 8

    s3.spoil = None
    s3.files.rm(f"{bucket}/z/0.png")
    s3.files.mv(f"{bucket}/z/1.png", f"{bucket}/z/new name+%.png")
    fill(s3, bucket, {"z/2.png": as_bytes(drawing(12)), ".trash/3.png": b"x"} | drawn_members([9]))
    changes = {"added": 1, "updated": 1, "moved": 1, "removed": 1, "unchanged": 5, "skipped": 1006}
    assert counts(lookalike.build(index=other)) == changes
    assert matches_of(other, 1) == [f"{bucket}/z/new name+%.png"]


def test_shards_are_read_in_place_and_once(s3, bucket, index):
    bills = {f"{seed}.png": as_bytes(invoice(seed)) for seed in range(3)}
    shards = {"a.tar": bills, "b.zip": drawn_members([1]), "c.tar.gz": drawn_members([2])}
    fill(s3, f"{bucket}/set", {name: packed(name, members) for name, members in shards.items()})
    fill(s3, bucket, drawn_members([3], "set2/"))
    assert counts(build(f"{bucket}/set/", index)) == {"added": 5}
    s3.downloads()
    assert (counts(lookalike.build(index=index)), s3.downloads()) == ({"unchanged": 5}, set())
    with lookalike.open(index) as opened:
        [hit] = opened.search(rescan(invoice(1)), matches=True)
        assert (hit.path, hit.confirmed) == (f"{bucket}/set/a.tar/1.png", True)
        assert opened.search(f"{bucket}/set2/3.png", matches=True) == []
    s3.files.rm(f"{bucket}/set/b.zip")
    assert counts(lookalike.build(index=index)) == {"removed": 1, "unchanged": 4}
    s3.files.rm(f"{bucket}/set", recursive=True)
    with pytest.raises(lookalike.SourceOfflineError, match="is missing"):
        lookalike.build(index=index)


def test_leaks_in_a_bucket_are_never_spare_beside_a_local_file(s3, bucket, folder, index):
    fill(s3, bucket, drawn_members([3, 40]))
    report = lookalike.duplicates(index, against=bucket)
    assert [group.paths for group in report.groups] == [[f"{bucket}/3.png", str(folder / "3.png")]]
    assert report.spare == []


def test_an_outage_stops_a_build_that_then_goes_on(s3, bucket, folder, index):
    fill(s3, bucket, drawn_members(range(10, 16)))

    def fail_after_two(path, body):
        return body if len([p for _, p in s3.requests if p.endswith(".png")]) <= 2 else None

    s3.spoil = fail_after_two
    with pytest.raises(lookalike.SourceOfflineError, match=r"does not answer.*nothing.*is lost"):
        lookalike.build(bucket, index)
    assert len(matches_of(index, 0)) == 1
    s3.spoil = None
    assert counts(lookalike.build(bucket, index)) == {"added": 4, "unchanged": 2}
    assert lookalike.status(index).failed == []


def test_no_credential_is_kept_or_shown(s3, bucket, index):
    fill(s3, bucket, drawn_members([0]) | {"bad.jpg": b"x"})
    done = [run("index", bucket, "--index", index, "--model", "none")]
    done += [run("index", "--index", index, env={"AWS_SECRET_ACCESS_KEY": s3.secret[::-1]})]
    done += [run("index", bucket.replace("//", f"//{s3.user}:{s3.secret}@"), "--index", index)]
    assert [(each.returncode, len(each.stderr.splitlines())) for each in done[1:]] == [(1, 1)] * 2
    assert (done[0].returncode, lookalike.status(index).images) == (0, 1)
    written = b"".join([*contents(index).values(), *((d.stdout + d.stderr).encode() for d in done)])
    assert not any(s.encode() in written for s in (s3.user, s3.secret, s3.secret[::-1]))


@pytest.mark.parametrize(
    "url",
    ["s3://k:hush@b/p", "s3://k:hu/sh@b", "https://hush@h/a.zip", "https://h/a.zip?sig=hush"],
)
def test_an_address_with_a_secret_is_refused(url):
    with pytest.raises(lookalike.InputError, match="credentials in the environment") as raised:
        spelled(url)
    assert "hu" not in str(raised.value)


def test_plain_addresses_pass():
    for url in (
        "s3://b/logo@2x.png",
        "http://h:9000/a@b",
        "abfs://c@account.net/p",
        "s3://b/a:b@c",
    ):
        assert spelled(url + "/") == url


def test_a_folder_that_cannot_be_listed_fails_the_listing(monkeypatch):
    system = fsspec.filesystem("memory")
    system.pipe({"/set/a/b/1.png": b"1", "/set/2.png": b"2"})
    assert set(remote.list_objects("memory://set")) == {
        "memory://set/a/b/1.png",
        "memory://set/2.png",
    }
    real = type(system).ls

    def refusing(self, path, **options):
        if path.endswith("/b"):
            raise PermissionError(path)
        return real(self, path, **options)

    monkeypatch.setattr(type(system), "ls", refusing)
    with pytest.raises(OSError, match="refuses"):
        remote.list_objects("memory://set")


def test_dask_workers_read_their_own_objects(s3, bucket, dask, index):
    fill(s3, bucket, drawn_members(range(3)) | {"s.tar": packed(".tar", drawn_members([5]))})
    unfit = dask.add_worker(env={"AWS_SECRET_ACCESS_KEY": "not the secret"})
    with pytest.raises(lookalike.WorkerError, match=r"cannot read s3://.*its own environment"):
        build(bucket, index, scheduler=dask.address)
    unfit.kill()
    dask.add_worker()
    assert counts(build(bucket, index, scheduler=dask.address)) == {"added": 4}
    assert matches_of(index, 5) == [f"{bucket}/s.tar/5.png"]

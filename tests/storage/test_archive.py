"""An archive's members, against the bytes that were packed."""

import gzip
import os
import pickle
import random
import struct
import tarfile
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.helpers.archives import tar_of, zip_of
from tests.helpers.processes import exit_code, needs_fork, started
from visionfeed import DatasetError, storage
from visionfeed.storage import archive_cache, mounts, tars
from visionfeed.storage.archive import Archive
from visionfeed.storage.disk import Disk
from visionfeed.tools import caching

RANDOM = random.Random(0)
MEMBERS = {
    "empty": b"",
    "0.cls": b"7",
    "a/b/c.txt": b"some text, " * 9,
    f"a/{'long ' * 30}/näme 猫.bin": RANDOM.randbytes(700),
    "a/large": RANDOM.randbytes(150_000) + bytes(150_000),
}
ZIP_METHODS = {"stored": 0, "deflated": 8, "bzip2": 12, "lzma": 14}
KINDS = [*ZIP_METHODS, "tar", "tar.gz", "tar.bz2", "tar.xz"]


@pytest.fixture(autouse=True)
def cache(tmp_path):
    archive_cache.keep_archives_in(tmp_path / "cache")
    yield tmp_path / "cache"
    archive_cache.keep_archives_in(None)


def packed(folder, kind, members=MEMBERS):
    if kind in ZIP_METHODS:
        return zip_of(folder / "x.zip", members, ZIP_METHODS[kind])
    return tar_of(folder / f"x.{kind}", members, f"w:{kind[4:]}")


def contents(folder, prefix=""):
    files, folders = storage.scan(folder)
    found = {prefix + name: storage.read(folder / name) for name in files}
    for name in folders:
        found |= contents(folder / name, f"{prefix}{name}/")
    return found


def refusal(archive):
    storage.look_again()
    with pytest.raises(DatasetError) as caught:
        storage.scan(archive)
    assert caught.value.path == str(archive)
    return caught.value


def kept(cache):
    return sorted(path.suffix for path, _ in archive_cache.kept_files(cache))


@pytest.mark.parametrize("kind", KINDS)
def test_members_are_read_whole_and_in_parts(tmp_path, kind):
    archive = packed(tmp_path, kind)
    assert contents(archive) == MEMBERS
    for name, data in MEMBERS.items():
        path = archive / name
        assert storage.is_file(path)
        assert not storage.is_folder(path)
        assert storage.size(path) == len(data)
        for start, count in [(0, 5), (3, 1 << 16), (140_000, 99), (299_000, 5000), (400_000, 1)]:
            assert storage.read_part(path, start, count) == data[start : start + count]
        with storage.stream(path) as stream:
            stream.seek(len(data) // 3)
            assert stream.read() == data[len(data) // 3 :]
    assert storage.is_folder(archive / "a/b")
    assert storage.is_file(f"{archive}/a/b/../large")
    with pytest.raises(FileNotFoundError):
        storage.read(archive / "a/absent")
    with pytest.raises(OSError, match="too large"):
        storage.read_within(archive / "a/large", 1000)


def test_zip64_with_data_before_it(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    archive = packed(tmp_path, "deflated")
    assert b"PK\6\6" in archive.read_bytes()
    archive.write_bytes(b"an unpacking program" + archive.read_bytes())
    assert contents(archive) == MEMBERS


def test_names_as_other_systems_write_them(tmp_path):
    unicode_path = zipfile.ZipInfo("CC.jpg")
    unicode_path.extra = struct.pack("<HHBI", 0x7075, 12, 1, zlib.crc32("猫.jpg".encode("gbk"))) + "猫.jpg".encode()
    archive = zip_of(tmp_path / "x.zip", {"AA.jpg": b"1", "B.jpg": b"2", unicode_path: b"3", "/d\\e.jpg": b"4"})
    data = archive.read_bytes().replace(b"AA.jpg", "é.jpg".encode()).replace(b"B.jpg", "ü.jpg".encode("cp437"))
    archive.write_bytes(data.replace(b"CC.jpg", "猫.jpg".encode("gbk")))
    assert contents(archive) == {"é.jpg": b"1", "ü.jpg": b"2", "猫.jpg": b"3", "d/e.jpg": b"4"}


def test_links_lead_only_to_members(tmp_path):
    (tmp_path / "outside").write_text("not in the archive")
    links = {"a/soft": "../file", "chain": "a/soft", "out": "../outside", "loop": "loop"}
    members = {name: {"type": tarfile.SYMTYPE, "linkname": target} for name, target in links.items()}
    members |= {"file": b"x" * 99, "hard": {"type": tarfile.LNKTYPE, "linkname": "./file"}}
    archive = tar_of(tmp_path / "x.tar", members)
    assert [storage.read(archive / name) for name in ("a/soft", "chain", "hard")] == [b"x" * 99] * 3
    for name in ("out", "loop"):
        with pytest.raises(FileNotFoundError):
            storage.read(archive / name)
    assert "link" in refusal(tar_of(archive, members | {"b": {"type": tarfile.SYMTYPE, "linkname": "a"}})).cause


@pytest.mark.parametrize("outer", ["stored", "deflated", "tar"])
@pytest.mark.parametrize("inner", ["deflated", "tar", "tar.gz"])
def test_an_archive_in_an_archive(tmp_path, outer, inner):
    inner = packed(tmp_path, inner)
    assert contents(packed(tmp_path, outer, {inner.name: inner.read_bytes()}) / inner.name) == MEMBERS


class Elsewhere(Disk):
    """The disk under another name, which counts its reads."""

    reads = 0

    def is_file(self, path):
        return super().is_file(path.removeprefix("/elsewhere:"))

    def status(self, path):
        return super().status(path.removeprefix("/elsewhere:"))

    def size(self, path):
        return self.status(path).size

    def read_part(self, path, start, count):
        self.reads += 1
        return super().read_part(path.removeprefix("/elsewhere:"), start, count)


@pytest.mark.parametrize(("kind", "reads"), [("deflated", 5), ("tar", 3), ("tar.gz", 0)])
def test_an_archive_elsewhere_takes_at_most_one_range_for_a_member(tmp_path, kind, reads):
    storage.mount("/elsewhere:", backend := Elsewhere())
    archive = storage.absolute(f"elsewhere://{packed(tmp_path, kind)}")
    storage.scan(archive)
    assert backend.reads < 9
    backend.reads = 0
    assert contents(archive) == MEMBERS
    assert backend.reads == reads


def test_a_folder_with_an_archives_name_is_a_folder(tmp_path):
    (tmp_path / "x.zip").mkdir()
    (tmp_path / "x.zip/a").write_bytes(b"1")
    assert contents(tmp_path / "x.zip") == {"a": b"1"}


@pytest.mark.parametrize("kind", ["deflated", "tar", "tar.gz", "tar.bz2", "tar.xz"])
def test_a_cut_archive_is_refused(tmp_path, cache, kind):
    archive = packed(tmp_path, kind)
    whole = archive.read_bytes()
    for length in (0, 3, 512, 1536, len(whole) // 2, len(whole) - (11_000 if kind == "tar" else 5)):
        archive.write_bytes(whole[:length])
        assert "damaged" in refusal(archive).cause
    assert kept(cache) == []


@pytest.mark.parametrize("filling", [b"\0", b"x"])
def test_a_tar_does_not_end_at_a_damaged_header(tmp_path, filling):
    archive = tar_of(tmp_path / "x.tar", {name: bytes(512) for name in "abc"})
    data = archive.read_bytes()
    archive.write_bytes(data[:1024] + filling * 512 + data[1536:])
    assert "damaged" in refusal(archive).cause


@pytest.mark.parametrize("kind", ZIP_METHODS)
def test_a_damaged_member_is_a_fault_of_that_file_alone(tmp_path, kind):
    archive = packed(tmp_path, kind)
    data = bytearray(archive.read_bytes())
    data[len(data) // 3] ^= 1
    archive.write_bytes(data)
    assert storage.read(archive / "a/b/c.txt") == MEMBERS["a/b/c.txt"]
    with pytest.raises(OSError, match="damaged"):
        storage.read(archive / "a/large")


@pytest.mark.parametrize("kind", ["stored", "tar"])
def test_an_archive_that_changes_never_gives_another_members_bytes(tmp_path, cache, kind):
    archive = packed(tmp_path, kind, {"a": b"1" * 99, "b": b"2" * 99})
    before = storage.status(archive / "a")
    packed(tmp_path, kind, {"b": b"2" * 99, "a": b"3" * 99, "c": b""})
    with pytest.raises(OSError, match="changed"):
        storage.read(archive / "a")
    storage.look_again()
    assert storage.read(archive / "a") == b"3" * 99
    assert storage.status(archive / "a") != before
    assert kept(cache) == [".members"]


@pytest.mark.parametrize(("offset", "value", "cause"), [(8, 1, "encrypted"), (10, 9, "Deflate64")])
def test_a_zip_that_cannot_be_unpacked(tmp_path, offset, value, cause):
    archive = packed(tmp_path, "deflated")
    data = bytearray(archive.read_bytes())
    data[data.rindex(b"PK\1\2") + offset] = value
    archive.write_bytes(data)
    assert cause in refusal(archive).cause


@pytest.mark.parametrize("kind", ["deflated", "tar.gz"])
def test_a_member_that_leads_outside_is_refused(tmp_path, cache, kind):
    archive = packed(tmp_path, kind, {"a/../../../escaped": b"x"})
    assert "outside" in refusal(archive).cause
    assert kept(cache) == []
    assert not list(tmp_path.parent.rglob("escaped"))


def test_an_archive_past_the_limit_is_refused_by_its_headers(tmp_path, cache):
    entry = tarfile.TarInfo("zeros")
    entry.size = 2 << 30
    (tmp_path / "x.tgz").write_bytes(gzip.compress(entry.tobuf() + bytes(1 << 16)))
    with zipfile.ZipFile(tmp_path / "x.zip", "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("zeros", bytes(99))
        zipped.getinfo("zeros").file_size = (1 << 30) + 1
    assert [refusal(tmp_path / name).kind for name in ("x.tgz", "x.zip")] == ["over a limit"] * 2
    assert kept(cache) == []


@pytest.mark.parametrize("kind", ["deflated", "tar", "tar.gz"])
def test_it_is_listed_once(tmp_path, monkeypatch, cache, kind):
    archive = packed(tmp_path, kind)
    assert contents(archive) == MEMBERS
    carried = pickle.dumps(storage.Mounts([f"{archive}/a/large"]))
    monkeypatch.setattr(Archive, "_list", None)
    monkeypatch.setattr(mounts, "_archives", {})
    assert contents(archive) == MEMBERS  # as in a later run

    monkeypatch.setattr(archive_cache.Kept, "load", None)
    monkeypatch.setattr(mounts, "_archives", {})
    pickle.loads(carried)
    assert contents(archive) == MEMBERS  # as in a spawned worker


def test_only_a_compressed_tar_needs_the_cache_folder(tmp_path, cache):
    cache.write_text("no folder")
    assert contents(packed(tmp_path, "tar")) == MEMBERS
    assert str(cache) in refusal(packed(tmp_path, "tar.gz")).remedy


def test_a_cleared_or_damaged_cache_is_made_again(tmp_path, monkeypatch, cache):
    archive = packed(tmp_path, "tar.gz")
    assert contents(archive) == MEMBERS
    assert caching.usage(cache).total.size > 300_000
    caching.clear(cache, unused_days=1)
    assert kept(cache) == [".members", ".unpacked"]
    caching.clear(cache)
    assert kept(cache) == []
    assert contents(archive) == MEMBERS
    for path, _ in list(archive_cache.kept_files(cache)):
        os.truncate(path, 600)
        monkeypatch.setattr(mounts, "_archives", {})
        assert contents(archive) == MEMBERS


def read_in_threads(archive):
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(contents, [archive] * 8)) == [MEMBERS] * 8


@needs_fork
def test_processes_at_once_unpack_it_once(tmp_path, monkeypatch):
    def noting(*arguments):
        with open(tmp_path / "listings", "a") as listings:
            listings.write("x")
        return list_tar(*arguments)

    list_tar = tars.list_tar
    monkeypatch.setattr(tars, "list_tar", noting)
    archive = packed(tmp_path, "tar.xz")
    assert list(map(exit_code, [started(read_in_threads, archive) for _ in range(3)])) == [0] * 3
    assert (tmp_path / "listings").read_text() == "x"

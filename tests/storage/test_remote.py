"""Datasets at URLs. test_places.py shows that their batches are those of a folder."""

import functools
import http.server
import re
import shutil
import ssl
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import replace

import fsspec
import pytest
import torch
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

import visionfeed as vf
from tests.helpers.archives import pack
from tests.helpers.files import ids, write
from tests.helpers.harness import epochs, make
from tests.helpers.processes import needs_fork
from tests.helpers.s3 import options_for
from tests.helpers.slow import Far, far, reads_of
from visionfeed import storage
from visionfeed.detection import VOCDetection
from visionfeed.errors import DatasetError
from visionfeed.imaging.decode import read_size
from visionfeed.storage.s3 import Route, S3Client
from visionfeed.tools import synthetic


def detection(root, **options):
    return make("detection", {"detection": root}, **options)


def stream(root, **options):
    return epochs(detection(root, **options).train_dataloader(), 1)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return synthetic.voc(tmp_path_factory.mktemp("photos") / "voc", train=90, test=2, size=(32, 40))


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Echo(Quiet):
    """It answers anything, as the web site around an endpoint does."""

    def do_GET(self):
        self.send_response(206)
        self.send_header("Content-Length", len(self.path))
        self.end_headers()
        self.wfile.write(self.path.encode())


@contextmanager
def serving(handler, tls=None):
    class Server(http.server.ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server.server_port
        server.shutdown()


@pytest.fixture
def site(tmp_path):
    """The address of a web server for `tmp_path`. It sends no ranges."""
    with serving(functools.partial(Quiet, directory=tmp_path)) as port:
        yield f"http://127.0.0.1:{port}"


def test_one_paged_listing_answers_for_all_keys(s3, proxy, generated, tmp_path):
    photo = next(generated["detection"].rglob("*.jpg")).read_bytes()
    names = [f"{kind}/{kind[0]} é+%{number}x.jpg" for kind in ("cat", "dog") for number in range(600)]
    s3.put({f"paged/train/{name}": photo + name.encode() * (1 + number) for number, name in enumerate(names)})
    dm = vf.ClassificationDataModule("s3://datasets/paged", storage_options=proxy.options, val_fraction=0)
    paths = [dm.train_set.records[index].image for index in range(len(dm.train_set))]
    assert sorted(path.partition("train/")[2] for path in paths) == sorted(names)
    assert all(storage.size(path) > len(photo) for path in paths)
    assert [method for method, target in proxy.requests if "?" in target or method == "HEAD"] == ["GET"] * 3
    assert storage.read(paths[0]).startswith(photo + paths[0].partition("train/")[2].encode())


def test_s3_is_read_without_s3fs(s3, photos, monkeypatch):
    """Which would take three times as long as decoding. The server checks our signatures."""
    monkeypatch.setattr("s3fs.S3FileSystem._cat_file", None)
    assert stream(s3.upload(photos), storage_options=s3.options) == stream(photos)


@needs_fork
def test_an_archive_in_s3(s3, photos, tmp_path):
    url = s3.upload(pack(photos, tmp_path / "voc.zip", top="voc"))
    loader = detection(url, storage_options=s3.options, num_workers=1).train_dataloader()
    loader.multiprocessing_context = "fork"
    assert epochs(loader, 1) == stream(photos)


def test_s3fs_is_asked_for_what_a_plain_request_does_not_get(s3, photos, monkeypatch):
    monkeypatch.setattr("visionfeed.storage.s3._signing_key", lambda secret, scope: b"wrong")
    photo = next(photos.rglob("*.jpg"))
    sets = [
        detection(photos, predict_dataset=it, storage_options=s3.options).predict_sets
        for it in (s3.upload(photo), photo)
    ]
    assert torch.equal(*(dataset.read(0)["image"] for (dataset,) in sets))


@pytest.mark.parametrize(
    ("bucket", "folder", "url"),
    [("datasets", "/storage/v1", "/storage/v1/datasets/a%20b"), ("127", "", "/127/a%20b")],
    ids=["an endpoint with a path", "a bucket with its host's name"],
)
def test_plain_requests_go_where_botocores_do(bucket, folder, url):
    with serving(Echo) as port:
        options = options_for(port)
        options["endpoint_url"] += folder
        client = S3Client(f"s3://{bucket}", options)
        assert [client.get("", f"{bucket}/a b", (0, 99)) for _ in range(2)] == [url.encode()] * 2
    assert client._route


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_plain_requests_trust_the_certificates_that_botocore_does(tmp_path):
    key, certificate = str(tmp_path / "key"), str(tmp_path / "certificate")
    command = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with serving(Echo, tls) as port:
        options = {"endpoint_url": f"https://127.0.0.1:{port}", "client_kwargs": {"verify": certificate}}
        client = S3Client("s3://datasets", options_for(port) | options)
        client.get("", "datasets/a", (0, 99))
        answers = [replace(client._route, verify=verify).get("b", (0, 99)) for verify in (False, None)]
        assert [client._route.get("b", (0, 99)), *answers] == [b"/datasets/b", b"/datasets/b", None]


def test_temporary_keys_are_signed_as_botocore_signs_them():
    route = Route(True, "b.s3.invalid", "/", {"host": "b.s3.invalid", "x-amz-security-token": "t"}, ("k", "s", "r"), 0)
    ours = route._signed("/a%20%C3%A9%2B.jpg")
    request = AWSRequest("GET", "https://b.s3.invalid/a%20%C3%A9%2B.jpg", ours)
    del request.headers["authorization"]
    request.context["timestamp"] = ours["x-amz-date"]
    signer = S3SigV4Auth(Credentials("k", "s", "t"), "s3", "r")
    theirs = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
    assert ours["authorization"].endswith(f"x-amz-security-token, Signature={theirs}")


def test_keys_that_expire_are_asked_for_again(s3, photos):
    dataset = detection(s3.upload(photos), storage_options=s3.options).train_set
    client = storage.backend_of(dataset.records[0].image)._client
    client._route = replace(client._route, signer=("old", "old", "us-east-1"), expires=0)
    dataset.read(0)
    assert client._route.signer[0] == s3.options["key"]


def test_the_same_url_at_two_endpoints(s3, proxy, photos):
    url = s3.upload(photos)
    direct, proxied = (detection(url, storage_options=options).train_set for options in (s3.options, proxy.options))
    proxy.requests.clear()
    direct.read(0)
    assert not proxy.requests
    proxied.read(0)
    assert len(proxy.requests) == 1


def test_an_earlier_datamodule_of_an_inner_folder_lends_no_listing(tmp_path, monkeypatch):
    url = far(write(tmp_path, {"train/cat/1.png": ..., "train/dog/2.png": ...}), monkeypatch)
    inner = vf.ClassificationDataModule(f"{url}/train", val_fraction=0).train_set
    write(tmp_path, {"train/dog/3.png": ...})
    outer = vf.ClassificationDataModule(url, val_fraction=0).train_set
    assert [len(ids(it)) for it in (outer, inner, outer)] == [3, 2, 3]
    assert outer.read(2)["image"].shape == inner.read(1)["image"].shape


@pytest.mark.parametrize("packed", [False, True], ids=["folder", "zip"])
def test_label_files_are_fetched_once_and_many_at_a_time(photos, tmp_path, monkeypatch, packed):
    root = pack(photos, tmp_path / "a.zip", top="a") if packed else photos
    assert len(detection(far(root, monkeypatch)).train_set) == 90
    total, waited_for = reads_of("")
    assert 90 <= total < 2 * 90 + 40  # with some images' headers
    assert waited_for < 50


def test_fetching_labels_has_a_progress_bar(photos, monkeypatch):
    totals = []
    monkeypatch.setattr("visionfeed.storage.gathering.tracked", lambda items, _, total: totals.append(total) or items)
    detection(far(photos, monkeypatch)).setup()
    assert max(totals) > 80


def test_headers_are_fetched_many_at_a_time(photos, monkeypatch):
    there = detection(far(photos, monkeypatch)).train_set.records
    sizes = [read_size(record.image) for record in there]
    assert sizes == [read_size(record.image) for record in detection(photos).train_set.records]
    assert reads_of(".jpg")[1] < 40


def test_a_second_run_fetches_only_what_has_changed(s3, proxy, photos, tmp_path):
    copy = shutil.copytree(photos, tmp_path / "voc")
    url = s3.upload(copy)
    options = {"storage_options": proxy.options, "cache": tmp_path / "cache"}
    assert stream(url, **options) == stream(copy)
    proxy.requests.clear()
    assert stream(url, **options) == stream(copy)
    assert proxy.fetched() == []

    first, second = (detection(copy).train_set.path(index) for index in range(2))
    label = first.parent.with_name("Annotations") / f"{first.stem}.xml"
    label.write_text(re.sub(r"<xmin>\d+", "<xmin>1", label.read_text()))
    second.write_bytes(first.read_bytes())
    keys = {file: f"{url.removeprefix('s3://datasets/')}/{file.relative_to(copy)}" for file in (label, second)}
    s3.put({key: file.read_bytes() for file, key in keys.items()})
    assert stream(url, **options) == stream(copy)
    assert {target.removeprefix("/datasets/") for target in proxy.fetched()} == set(keys.values())


def test_masks_that_set_up_reads_are_kept_too(generated, tmp_path, monkeypatch):
    roots = {"segmentation": far(generated["segmentation"], monkeypatch)}
    first = epochs(make("segmentation", roots, folds=2, cache=tmp_path, global_batch_size=7).train_dataloader(), 1)
    Far.reads.clear()
    assert (
        epochs(make("segmentation", roots, folds=2, cache=tmp_path, global_batch_size=7).train_dataloader(), 1) == first
    )
    assert Far.reads == []


def test_without_a_version_nothing_is_trusted_in_a_later_run(photos, tmp_path, monkeypatch):
    def bare(path, answer):
        return (
            [{key: it[key] for key in ("name", "size", "type")} for it in answer]
            if isinstance(answer, list)
            else answer
        )

    monkeypatch.setattr(Far, "spoil", bare)
    for _ in range(2):
        stream(far(photos, monkeypatch), cache=tmp_path)
        assert min(reads_of(".xml")[0], reads_of(".jpg")[0]) >= 90


def test_a_web_server(generated, site, tmp_path):
    shutil.copytree(generated["detection"], tmp_path / "my data" / "a b")
    pack(generated["detection"], tmp_path / "voc.zip", top="voc")
    expected = stream(generated["detection"])
    assert stream(f"{site}/my%20data") == expected
    assert stream(f"{site}/voc.zip?token=abc") == expected


def test_a_chain_and_a_source_on_its_own(generated, tmp_path, monkeypatch):
    root = generated["detection"]
    memory = fsspec.filesystem("memory")
    monkeypatch.setattr(type(memory), "store", {})
    memory.put(str(root), "/voc", recursive=True)
    assert VOCDetection("memory://voc").class_names() == VOCDetection(root).class_names()
    options = {"simplecache": {"cache_storage": str(tmp_path)}}
    assert stream("simplecache::memory://voc", storage_options=options) == stream(root)


def test_keys_that_no_path_spells(generated, monkeypatch):
    memory = fsspec.filesystem("memory")
    monkeypatch.setattr(type(memory), "store", {})
    photos = sorted(generated["detection"].rglob("*.jpg"))
    memory.pipe({"/odd/cat/a.jpg": photos[0].read_bytes(), "/odd/dog\\b.jpg": photos[1].read_bytes()})
    dm = vf.ClassificationDataModule("memory://odd", val_fraction=0)
    assert [storage.read(record.image) for record in dm.train_set.records] == [it.read_bytes() for it in photos[:2]]


def test_a_url_that_no_user_gave_is_not_asked(monkeypatch):
    """Such as one in an annotation."""
    monkeypatch.setattr("visionfeed.storage.client.url_to_fs", None)
    assert not storage.is_file(storage.absolute("http://127.0.0.1:9/a.jpg"))


def test_a_missing_client_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "gcsfs", None)
    with pytest.raises(DatasetError, match="pip install gcsfs") as caught:
        detection("gs://bucket/voc").setup()
    assert str(caught.value).startswith("gs://bucket/voc")

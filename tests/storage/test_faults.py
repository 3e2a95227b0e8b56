"""What the network does wrong changes no batch, and skips no file."""

import threading
import traceback

import pytest

from tests.helpers.harness import epochs, fingerprints, make
from tests.helpers.processes import needs_fork
from tests.helpers.s3 import SECRET, Proxy, Server
from tests.helpers.slow import Far, far
from visionfeed.errors import DatasetError, StorageError
from visionfeed.storage import client
from visionfeed.storage.remote import Remote
from visionfeed.tools import synthetic


def detection(root, **options):
    return make("detection", {"detection": root}, **options)


@pytest.fixture(scope="module")
def url(s3, generated):
    return s3.upload(generated["detection"])


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(client, "PATIENCE", 0.05)
    monkeypatch.setattr(client, "FIRST_PATIENCE", 0.05)


@needs_fork
def test_failures_and_a_restart_change_no_batch(s3, tmp_path_factory):
    """On a server of its own. The epoch is longer than the workers read ahead."""
    folder = synthetic.voc(tmp_path_factory.mktemp("voc"), train=60, test=2, size=(32, 40))
    options = {"steps_per_epoch": 70, "on_error": "skip"}
    server = Server.started_in(tmp_path_factory.mktemp("s3"))
    try:
        with Proxy(server.ports["s3.port"]) as proxy:
            proxy.fail_at_random(0.1)
            loader = detection(server.upload(folder), storage_options=proxy.options, num_workers=2, **options)
            loader = loader.train_dataloader()
            loader.multiprocessing_context = "fork"
            batches = iter(loader)
            stream = [fingerprints(next(batches)) for _ in range(2)]
            server.stop()
            before = len(proxy.requests)
            restart = threading.Thread(target=server.start)
            restart.start()
            try:
                stream += map(fingerprints, batches)
            finally:
                restart.join()
            assert len(proxy.requests) > before + 20
    finally:
        server.stop()
    assert stream == epochs(detection(folder, **options).train_dataloader(), 1)
    assert not loader.skipped


@pytest.mark.parametrize("fault", ["busy", "cut", "closed", "silent"])
def test_each_request_may_fail_once(generated, url, proxy, monkeypatch, fault):
    monkeypatch.setattr("visionfeed.storage.s3.TIMEOUT", 0.3)
    failed = set()

    def once(target):
        is_spared = target in failed or (fault == "silent" and len(failed) > 2)
        failed.add(target)
        return None if is_spared else fault

    proxy.fault = once
    there = detection(url, storage_options=proxy.options, on_error="skip")
    assert epochs(there.train_dataloader(), 1) == epochs(detection(generated["detection"]).train_dataloader(), 1)


@pytest.mark.parametrize(
    ("fault", "suffix", "workers"),
    [
        ("busy", ".jpg", 0),
        ("refused", ".jpg", 0),
        ("cut", ".xml", 0),
        pytest.param("closed", ".jpg", 1, marks=needs_fork),
    ],
)
def test_a_lasting_failure_names_the_object_and_is_not_skipped(url, proxy, impatient, fault, suffix, workers):
    name = detection(url, storage_options=proxy.options).train_set.path(9).stem + suffix
    proxy.fault = lambda target: fault if target.endswith(name) else None
    dm = detection(url, storage_options=proxy.options, on_error="skip", num_workers=workers)
    with pytest.raises(StorageError) as caught:
        epochs(dm.train_dataloader())
    assert caught.value.path.endswith(name)
    assert str(caught.value).startswith(url)
    proxy.fault = lambda target: None
    assert len(epochs(dm.train_dataloader(), 1)) == 2


@pytest.mark.parametrize("part", ["listing", "labels", "pixels"])
def test_no_task_takes_a_failure_for_a_missing_file(generated, task, part, impatient, monkeypatch):
    """Each kind of request fails in turn, but for the first."""
    seen = []

    def spoil(path, answer):
        kind = "listing" if isinstance(answer, list) else "pixels" if path.endswith((".jpg", ".png")) else "labels"
        seen.append(kind)
        if kind == part and seen.count(part) > 1:
            raise TimeoutError
        return answer

    monkeypatch.setattr(Far, "spoil", spoil)
    try:
        epochs(make(task, {task: far(generated[task], monkeypatch)}, on_error="skip").train_dataloader(), 1)
    except StorageError:
        return
    assert seen.count(part) <= 1


@pytest.mark.parametrize("fault", ["absent", "refused"])
def test_a_gateway_that_denies_everything_for_a_while(generated, url, proxy, fault):
    loader = detection(url, storage_options=proxy.options, on_error="skip").train_dataloader()
    proxy.requests.clear()
    proxy.fault = lambda target: fault if len(proxy.requests) < 8 else None
    assert epochs(loader, 1) == epochs(detection(generated["detection"]).train_dataloader(), 1)


def test_an_answer_that_is_silently_short_is_asked_for_again(generated, monkeypatch):
    cut = set()

    def spoil(path, answer):
        is_whole = isinstance(answer, list) or path in cut
        cut.add(path)
        return answer if is_whole else answer[: len(answer) // 2]

    monkeypatch.setattr(Far, "spoil", spoil)
    monkeypatch.setattr(client, "_FIRST_PAUSE", 0)
    there = detection(far(generated["detection"], monkeypatch), on_error="skip")
    assert epochs(there.train_dataloader(), 1) == epochs(detection(generated["detection"]).train_dataloader(), 1)


def test_a_rank_that_was_given_the_listing_is_as_patient_as_the_one_that_made_it(tmp_path, monkeypatch):
    (tmp_path / "a.jpg").write_bytes(b"pixels")
    url = far(tmp_path, monkeypatch)
    leader, follower = Remote(url), Remote(url)
    leader.scan(leader.root)
    follower.known = leader.known

    def spoil(path, answer):
        if len(Far.reads) < 3:
            raise TimeoutError
        return answer

    monkeypatch.setattr(Far, "spoil", spoil)
    monkeypatch.setattr(client, "FIRST_PATIENCE", 0)
    assert follower.read(f"{follower.root}/a.jpg") == b"pixels"


def test_a_file_that_is_gone_may_be_skipped(generated, monkeypatch):
    dm = detection(far(generated["detection"], monkeypatch), on_error="skip")
    loader, gone = dm.train_dataloader(), dm.train_set.path(0)

    def spoil(path, answer):
        if path.endswith(gone.name):
            raise FileNotFoundError(path)
        return answer

    monkeypatch.setattr(Far, "spoil", spoil)
    with pytest.warns(UserWarning, match="skipped"):
        epochs(loader)
    assert list(loader.skipped) == [str(gone)]


@pytest.mark.parametrize("wrong", [{"secret": f"not-{SECRET}"}, {"key": "nobody"}, {"anon": True}], ids=str)
def test_wrong_keys_are_refused_at_once(url, proxy, wrong):
    dm = detection(url, storage_options=proxy.options | wrong)
    with pytest.raises(StorageError) as caught:
        dm.setup()
    assert (str(caught.value).partition(": ")[0], caught.value.kind) == (url, "access")
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    assert len(proxy.requests) <= 2
    dm.storage_options = proxy.options
    assert len(dm.train_set) == 14


@pytest.mark.parametrize("root", ["s3://no-such-bucket/voc", "s3://datasets/no-such-folder"])
def test_what_does_not_exist(s3, root):
    with pytest.raises(DatasetError, match="does not exist") as caught:
        detection(root, storage_options=s3.options).setup()
    assert str(caught.value).startswith(root)


def test_a_server_that_never_answers(s3, impatient):
    with Proxy(s3.ports["s3.port"]) as stopped:
        pass
    with pytest.raises(StorageError, match=stopped.options["endpoint_url"]):
        detection("s3://datasets/voc", storage_options=stopped.options).setup()

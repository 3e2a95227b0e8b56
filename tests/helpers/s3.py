"""A real S3 server on loopback, and a proxy for it that delays, fails and notes requests."""

import http.client
import json
import os
import random
import shutil
import socket
import socketserver
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from tenacity import retry, stop_after_attempt, wait_fixed

WEED = shutil.which("weed") or shutil.which("weed", path=Path(__file__).parents[2] / ".seaweedfs" / "bin")
NO_SERVER = "needs the S3 server SeaweedFS, which `make seaweedfs` installs"
HOST = "127.0.0.1"
BUCKET = "datasets"
KEY, SECRET = "made-up-key", "made-up-secret-9f3c"

_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
_SECONDS_TO_START = 90

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # so that a client without keys asks no other host for some


def options_for(port):
    return {"endpoint_url": f"http://{HOST}:{port}", "key": KEY, "secret": SECRET}


@dataclass
class Server:
    """SeaweedFS, with one bucket. It is described in its folder, where other processes find it."""

    folder: Path
    ports: dict
    pid: int | None = None

    @classmethod
    def started_in(cls, folder):
        server = cls(folder, dict(zip(_PORTS, _free_ports(len(_PORTS)), strict=True)))
        user = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
        (folder / "users.json").write_text(json.dumps({"identities": [user]}))
        server.start()
        return server

    @classmethod
    def running_in(cls, folder):
        with suppress(FileNotFoundError):
            return cls(folder, **json.loads((folder / "server.json").read_text()))
        return None

    @property
    def options(self):
        return options_for(self.ports["s3.port"])

    def start(self):
        flags = {"dir": self.folder, "ip": HOST, "ip.bind": HOST, "s3": "true", "s3.config": self.folder / "users.json"}
        flags |= {"master.telemetry": "false", "master.volumeSizeLimitMB": 1024, "volume.max": 32, "s3.port.iceberg": 0}
        flags |= {"filer.saveToFilerLimit": 1 << 18}  # small objects then need no volume, which is slow to make
        flags |= {f"{part}.localSocket": self.folder / f"{part}.sock" for part in ("filer", "s3")} | self.ports
        command = [WEED, "server", *(f"-{name}={value}" for name, value in flags.items())]
        with open(self.folder / "log", "ab") as log:
            self._process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        self.pid = self._process.pid
        (self.folder / "server.json").write_text(json.dumps({"ports": self.ports, "pid": self.pid}))
        deadline = time.monotonic() + _SECONDS_TO_START
        while not self._is_ready():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"SeaweedFS did not start:\n{(self.folder / 'log').read_text()[-2000:]}")
            time.sleep(0.1)

    def stop(self):
        """Without warning, as in a crash."""
        (self.folder / "server.json").unlink()
        with suppress(ProcessLookupError):
            os.kill(self.pid, 9)
        if hasattr(self, "_process"):
            self._process.wait()
        for name, port in self.ports.items():  # no flag moves these
            Path(f"/tmp/seaweedfs-{name.partition('.')[0]}-grpc-{port}.sock").unlink(missing_ok=True)

    def put(self, objects):
        """Store bytes by their keys. SeaweedFS takes them unsigned at its filer, which is quicker."""

        @retry(stop=stop_after_attempt(5), wait=wait_fixed(0.2), reraise=True)  # a new server fails now and then
        def put_each(items):
            with closing(http.client.HTTPConnection(HOST, self.ports["filer.port"], timeout=30)) as connection:
                for key, data in items:
                    connection.request("PUT", quote(f"/buckets/{BUCKET}/{key}"), data)
                    response = connection.getresponse()
                    if response.read() and response.status >= 300:
                        raise OSError(f"{key} was not stored: {response.status}")

        with ThreadPoolExecutor(4) as threads:
            list(threads.map(put_each, (list(objects.items())[first::4] for first in range(4))))

    def upload(self, path):
        """The URL of a new copy of a folder or a file."""
        prefix = os.urandom(6).hex()
        files = [path] if path.is_file() else filter(Path.is_file, path.rglob("*"))
        self.put({f"{prefix}/{file.relative_to(path.parent).as_posix()}": file.read_bytes() for file in files})
        return f"s3://{BUCKET}/{prefix}/{path.name}"

    def _is_ready(self):
        with suppress(OSError, http.client.HTTPException):
            socket.create_connection((HOST, self.ports["s3.port"])).close()
            self.put({"ready": b"ready"})
            return True
        return False


class Proxy(socketserver.ThreadingTCPServer):
    """It passes requests on unchanged, so that their signatures hold.

    Attributes:
        delay: Seconds to wait before each request.
        fault: From a request's target to what befalls it: None, "busy" (a 503), "cut" (half an answer), "closed" (no
            answer), "silent" (no answer, for as long as the client waits), "refused" (a 403) or "absent" (a 404).
        requests: The method and the target of each.
        most_at_once: The most requests that were waiting together.
    """

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, port, delay=0.0):
        super().__init__((HOST, 0), _Relay)
        self.upstream = port
        self.delay = delay
        self.fault = lambda target: None
        self.requests = []
        self.waiting = set()
        self.most_at_once = 0
        self.options = options_for(self.server_address[1])

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def fail_at_random(self, share, faults=("busy", "cut", "closed")):
        rng = random.Random(0)
        self.fault = lambda target: rng.choice(faults) if rng.random() < share else None

    def fetched(self, *suffixes):
        """The objects of these types that were asked for, in any way."""
        return [target for _, target in self.requests if "?" not in target and target.endswith(suffixes or "")]


class _Relay(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError, http.client.HTTPException):
            self.upstream = socket.create_connection((HOST, self.server.upstream))
            with self.upstream:
                while self._relayed():
                    pass

    def _relayed(self):
        """Whether the connection lasts. No request that reads has a body."""
        head = b"".join(iter(lambda: self.rfile.readline().removeprefix(b"\r\n"), b""))
        if not head:
            return False
        method, target, _ = head.decode().split(maxsplit=2)
        proxy = self.server
        proxy.requests.append((method, unquote(target)))
        proxy.waiting.add(self)
        proxy.most_at_once = max(proxy.most_at_once, len(proxy.waiting))
        time.sleep(proxy.delay)
        proxy.waiting.remove(self)

        fault = proxy.fault(unquote(target))
        if fault == "silent":
            self.rfile.read()
        if fault in ("silent", "closed"):
            return False
        answer = _ERRORS[fault] if fault in _ERRORS else self._answer(method, head)
        self.wfile.write(answer[: len(answer) // 2] if fault == "cut" else answer)
        return fault != "cut"

    def _answer(self, method, head):
        self.upstream.sendall(head + b"\r\n")
        response = http.client.HTTPResponse(self.upstream, method=method)
        response.begin()
        body = response.read()
        headers = {name: value for name, value in response.getheaders() if name != "Transfer-Encoding"}
        lines = [f"{name}: {value}" for name, value in ({"Content-Length": len(body)} | headers).items()]
        return "\r\n".join([f"HTTP/1.1 {response.status} {response.reason}", *lines, "", ""]).encode() + body


_ERRORS = {
    "absent": b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n",
    "busy": b"HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\n\r\n",
    "refused": b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n",
}


def _free_ports(count):
    """Below those that the system gives to clients, which could otherwise take one while the server restarts."""
    ports = []
    for port in random.Random().sample(range(20000, 32000), 1000):
        with suppress(OSError), socket.create_server((HOST, port)):
            ports.append(port)
        if len(ports) == count:
            break
    return ports

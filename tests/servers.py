"""Real servers on loopback: a Dask cluster, and S3."""

import http.client
import json
import os
import secrets
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import wait_until, with_startup_code

# Makes a worker blind to paths with a word in them, as if a drive were not mounted there.
BLIND = """
import os
real = os.stat
def stat(path, *arguments, **options):
    if {word!r} in str(path):
        raise FileNotFoundError(2, "No such file or directory")
    return real(path, *arguments, **options)
os.stat = stat
"""


class Cluster:
    def __init__(self, home):
        self.home, self.workers = home, []
        file = home / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]

    def start(self, *arguments, env=None):
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        return subprocess.Popen(
            [sys.executable, "-m", "dask", *arguments, *loopback],
            env={**os.environ, **(env or {})},
            cwd=self.home,
            stderr=subprocess.DEVNULL,
        )

    def add_worker(self, code=None, env=None):
        if code:
            env = with_startup_code(self.home / f"site{len(self.workers)}", code)
        options = ["--nthreads", "1", "--no-nanny", "--local-directory", self.home]
        self.workers.append(self.start("worker", self.address, *options, env=env))
        return self.workers[-1]

    def stop(self):
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()


class ObjectStore:
    """MinIO, behind a relay that notes each request and can spoil its answer."""

    def __init__(self, home):
        import s3fs

        self.user, self.secret = secrets.token_hex(8), secrets.token_hex(16)
        self.requests, self.spoil = [], None
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        settings = {"ROOT_USER": self.user, "ROOT_PASSWORD": self.secret}
        settings |= {"UPDATE": "off", "BROWSER": "off"}
        self._server = subprocess.Popen(
            ["minio", "server", "--address", f"127.0.0.1:{self.port}", home / "data"],
            env=os.environ | {f"MINIO_{n}": v for n, v in settings.items()} | {"HOME": str(home)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        wait_until(self._is_ready)
        self._relay = ThreadingHTTPServer(("127.0.0.1", 0), _Relay)
        self._relay.store = self
        threading.Thread(target=self._relay.serve_forever, daemon=True).start()
        direct = f"http://127.0.0.1:{self.port}"
        self.files = s3fs.S3FileSystem(
            key=self.user, secret=self.secret, endpoint_url=direct, use_listings_cache=False
        )
        self.environment = {
            "AWS_ACCESS_KEY_ID": self.user,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._relay.server_port}",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": "127.0.0.1",
        }

    def _is_ready(self):
        try:
            asking = http.client.HTTPConnection("127.0.0.1", self.port)
            asking.request("GET", "/minio/health/cluster")
            return asking.getresponse().status == 200
        except OSError:
            return False

    def new_bucket(self):
        self.files.mkdir(name := f"b{secrets.token_hex(6)}")
        self.requests, self.spoil = [], None
        return f"s3://{name}"

    def downloads(self):
        """The objects that were fetched since the last call, in whole or in part."""
        asked, self.requests = self.requests, []
        return {path for method, path in asked if method == "GET" and "list-type" not in path}

    def stop(self):
        self._relay.shutdown()
        self._server.kill()
        self._server.wait()


class _Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        store = self.server.store
        store.requests.append((self.command, self.path))
        server = http.client.HTTPConnection("127.0.0.1", store.port)
        server.request(self.command, self.path, headers=dict(self.headers))
        answer = server.getresponse()
        body = answer.read()
        server.close()
        if store.spoil and (body := store.spoil(self.path, body)) is None:
            self.close_connection = True
            return
        self.send_response_only(answer.status)
        for name, value in answer.getheaders():
            is_length = name.lower() == "content-length" and self.command == "GET"
            self.send_header(name, len(body) if is_length else value)
        self.end_headers()
        self.wfile.write(body)

    do_HEAD = do_GET

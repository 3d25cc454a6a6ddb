"""Shared fixtures. The S3 server is SeaweedFS on this machine alone, and every client is given its endpoint and keys."""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack

import pytest
from pyarrow.fs import S3FileSystem

KEY, SECRET = "key-of-the-tests", "secret-of-the-tests"


@pytest.fixture
def interruptible():
    """Ctrl-C as at a prompt. A shell's background job ignores it, and PySpark's handler would cancel every job."""
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, handler)


def free_ports(count):
    with ExitStack() as sockets:
        return [sockets.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """Sets the AWS variables, and gives pyarrow's client for the server, which has the bucket `data`."""
    folder = tmp_path_factory.mktemp("s3")
    user = {"name": "tests", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    flags = {"ip": "127.0.0.1", "dir": folder, "s3.config": folder / "users.json", "s3.port.iceberg": 0, **ports}
    flags |= {"master.telemetry": "false", "master.electionTimeout": "1s", "volume.max": 100}
    flags |= {"s3.localSocket": folder / "s3.sock", "filer.localSocket": folder / "filer.sock"}
    command = ["weed", "server", "-s3", *(f"-{name}={value}" for name, value in flags.items())]
    server = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    try:
        with pytest.MonkeyPatch.context() as patch:
            for name in [name for name in os.environ if name.startswith("AWS_")]:
                patch.delenv(name)
            variables = {"ACCESS_KEY_ID": KEY, "SECRET_ACCESS_KEY": SECRET, "ENDPOINT_URL": endpoint}
            for name, value in (variables | {"REGION": "us-east-1", "EC2_METADATA_DISABLED": "true"}).items():
                patch.setenv(f"AWS_{name}", value)
            client = S3FileSystem(
                access_key=KEY,
                secret_key=SECRET,
                region="us-east-1",
                endpoint_override=endpoint,
                allow_bucket_creation=True,
            )
            wait_until_writable(client)
            yield client
    finally:
        server.kill()
        server.wait()


def wait_until_writable(client):
    deadline = time.monotonic() + 120
    while True:
        try:
            client.create_dir("data")
            with client.open_output_stream("data/_ready") as out:
                out.write(b"ready")
            return
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.3)

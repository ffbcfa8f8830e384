"""`tagvec serve` as a process on loopback."""

import re
import subprocess
import sys
from contextlib import contextmanager
from tempfile import TemporaryFile

import httpx

from tests.service.stack import eventually


@contextmanager
def serving(*arguments, python=("-m", "pipeline")):
    """Yield a client. Its `process` is the server, which must print no traceback."""
    command = [sys.executable, *python, "serve", "--port", "0", *map(str, arguments)]
    with TemporaryFile("a+") as log:

        def printed():
            log.seek(0)
            return log.read()

        def address():
            assert process.poll() is None, printed()
            return re.search(r"http://[\d.:]+", printed())

        process = subprocess.Popen(command, stderr=log)
        try:
            url = eventually(address, "the server", 60)[0]
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                client.process = process
                yield client
        finally:
            process.kill()
            process.wait()
        assert "Traceback" not in printed(), printed()

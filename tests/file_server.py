"""Files over HTTP on loopback, with ranges, from a server that can be made to misbehave."""

import hashlib
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class FileServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.starts = []  # where each reply began
        self.statuses = []  # to answer with first
        self.retry_after = None  # sent with those
        self.agents = set()
        self.cut_after = None  # bytes per reply
        self.has_ranges = True
        self.refuses_ranges = False
        self.before = lambda path: None
        self.posted = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posted.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(204)
        self.end_headers()

    def do_GET(self):
        self.server.before(self.path)
        server, content = self.server, self.server.files.get(self.path)
        server.agents.add(self.headers["User-Agent"])
        if server.statuses or content is None:
            return self.send_error(server.statuses.pop(0) if server.statuses else 404)
        if server.refuses_ranges and self.headers["Range"]:
            return self.send_error(403)
        tag = f'"{hashlib.md5(content).hexdigest()}"'
        resumes = server.has_ranges and self.headers["If-Range"] == tag
        start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-")) if resumes else 0
        server.starts.append(start)
        self.send_response(206 if resumes else 200)
        self.send_header("ETag", tag)
        self.send_header("Content-Length", str(len(content) - start))
        if resumes:
            self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{len(content)}")
        self.end_headers()
        with suppress(ConnectionError):  # the client only wanted the headers
            self.wfile.write(content[start:][: server.cut_after])
        return None

    def end_headers(self):
        if self.server.retry_after:
            self.send_header("Retry-After", self.server.retry_after)
        super().end_headers()

    def log_message(self, *arguments):
        pass

"""The few calls of the Hugging Face Hub that publishing makes, on loopback. It has no LFS."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


class HubServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits = []  # as for a new user, there is no repository yet
        self.is_private = False
        self.turn = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    @property
    def head(self):
        return f"{len(self.commits) - 1:040x}"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, unquote(urlsplit(self.path).path)
        if not server.commits or (server.is_private and not self.headers["Authorization"]):
            return self.not_found()
        if not (found := re.search(r"/resolve/(\w+)/(.*)", path)):
            files = [{"rfilename": name} for name in server.commits[-1]]
            return self.reply({"id": "a/b", "sha": server.head, "siblings": files})
        content = server.commits[int(found[1], 16)].get(found[2])
        if content is None:
            return self.reply({}, 404, {"X-Error-Code": "EntryNotFound"})
        tag = hashlib.sha1(content).hexdigest()
        return self.reply(content, 200, {"ETag": f'"{tag}"', "X-Repo-Commit": found[1]})

    do_HEAD = do_GET

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/api/repos/create":
            with self.server.turn:
                return self.create(json.loads(body))
        if "/validate-yaml" in self.path:
            return self.reply({})
        if not self.server.commits:
            return self.not_found()
        if "/preupload/" in self.path:
            mode = {"uploadMode": "regular", "shouldIgnore": False}
            return self.reply({"files": [file | mode for file in json.loads(body)["files"]]})
        with self.server.turn:
            return self.commit(*map(json.loads, body.splitlines()))

    def create(self, settings):
        server = self.server
        if server.commits:
            return self.reply({"url": f"{server.url}/a/b"}, 409)
        server.commits.append({".gitattributes": b""})
        server.is_private = settings.get("private") or settings.get("visibility") == "private"
        return self.reply({"url": f"{server.url}/a/b"})

    def not_found(self):
        status = 404 if self.headers["Authorization"] else 401
        return self.reply({}, status, {"X-Error-Code": "RepoNotFound"})

    def commit(self, header, *operations):
        server = self.server
        if header["value"].get("parentCommit", server.head) != server.head:
            return self.reply({"error": "A commit has happened since."}, 412)
        files = dict(server.commits[-1])
        for operation in operations:
            path = operation["value"]["path"]
            if operation["key"] == "file":
                files[path] = base64.b64decode(operation["value"]["content"])
            else:
                files = {name: file for name, file in files.items() if not name.startswith(path)}
        server.commits.append(files)
        link = f"{server.url}/a/b/commit/{server.head}"
        return self.reply({"commitUrl": link, "commitOid": server.head})

    def reply(self, content, status=200, headers=None):
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass

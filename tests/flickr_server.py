"""A stand-in for Flickr's search API on loopback, with its documented quirks.

    python -m tests.flickr_server [PHOTOS.jsonl.gz ...] [--images FOLDER] [--port 8765]

It serves the given records, or generated ones, to the key `test-key`.
"""

import argparse
import gzip
import json
import random
import re
import threading
import time
import zlib
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

KEY = "test-key"
CAP = 4000
FIRST_UPLOAD, UPLOAD_SPAN = 1_100_000_000, 600_000_000
FAULTS = ("429", "503", "html", "not utf-8", "code 105", "code 0", "reset", "timeout", "repeat")


def generated(sizes, owners=200):
    """`sizes[word]` photos for each word, with a few more tags each."""
    rng = random.Random(0)
    return [
        {
            "id": f"{zlib.crc32(word.encode())}{number:06}",
            "owner": f"{rng.randrange(owners)}@N00",
            "title": f"A {word}",
            "tags": [word, *(f"{word}{end}" for end in rng.sample("abcdefgh", 3))],
        }
        for word, size in sizes.items()
        for number in range(size)
    ]


def read_photos(path):
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [photo for photo in map(json.loads, lines) if photo["owner"]]


def words_of(text):
    return re.findall(r"[^\W_]+", text.lower())


class FlickrServer(ThreadingHTTPServer):
    """`fault(form)` may name one of FAULTS, or `code N`. `edit(listing, form)` edits a reply."""

    def __init__(self, photos, key=KEY, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.key = key
        self.url = f"http://127.0.0.1:{self.server_port}/services/rest/"
        self.calls = []
        self.fault = lambda form: None
        self.edit = lambda listing, form: None
        self.stall = 1.0
        self.by_word = defaultdict(list)
        self.images = {}  # by path: the content, an HTTP status, or where to redirect
        self.downloads = []
        self.throttled = lambda: False
        self.add(photos)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    @property
    def queries(self):
        return [form["text"] for form in self.calls]

    def add(self, photos):
        for photo in photos:
            tags = ["".join(words_of(tag)) if "=" not in tag else tag for tag in photo["tags"]]
            uploaded = FIRST_UPLOAD + zlib.crc32(str(photo["id"]).encode()) % UPLOAD_SPAN
            shown = {"dateupload": str(uploaded)} | photo
            shown |= {"title": photo["title"] or "", "tags": " ".join(tags)}
            for word in {*words_of(shown["title"]), *tags}:
                self.by_word[word].append(shown)

    def add_images(self, word, images):
        for image in images:
            number = len(self.by_word[word])
            path = f"/{word}-{number}.jpg"
            self.images[path] = image
            photo = {"id": path, "owner": f"{number}@N01", "title": "", "tags": [word]}
            size = "url_m" if number % 2 else "url_z"  # any size may be missing
            self.add([photo | {size: f"http://127.0.0.1:{self.server_port}{path}"}])

    def matches(self, text):
        """By relevance, which here is the order in which the photos were added."""
        first, *others = words_of(text)
        shared = [{photo["id"] for photo in self.by_word[word]} for word in others]
        found = [photo for photo in self.by_word[first] if all(photo["id"] in s for s in shared)]
        joined = self.by_word["".join([first, *others])]
        return list({photo["id"]: photo for photo in found + joined}.values())

    def search(self, form, repeat):
        first, last = int(form.get("min_upload_date", 0)), int(form.get("max_upload_date", 2**40))
        found = [p for p in self.matches(form["text"]) if first <= int(p["dateupload"]) <= last]
        if form.get("sort") != "relevance":
            found.sort(key=lambda photo: -int(photo["dateupload"]))
        per_page, page = min(int(form.get("per_page", 100)), 500), int(form.get("page", 1))
        served = max(min(page, CAP // per_page) - repeat, 1)
        extras = form.get("extras", "").replace("date_upload", "dateupload").split(",")
        photos = [
            {key: photo[key] for key in ("id", "owner", "title", *extras) if key in photo}
            for photo in found[(served - 1) * per_page : served * per_page]
        ]
        total = str(len(found) or "") if page % 2 else len(found)
        listing = {"page": page, "pages": -(-len(found) // per_page), "perpage": per_page}
        listing |= {"total": total, "photo": photos}
        self.edit(listing, form)
        return {"photos": listing, "stat": "ok"}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        server.calls.append(form | {"time": time.time()})
        key = re.search(r'oauth_consumer_key="([^"]*)"', self.headers["Authorization"])[1]
        fault = (server.fault(form) or "") if key == server.key else "code 100"
        if form["method"] != "flickr.photos.search":
            fault = "code 112"
        if fault == "timeout":
            time.sleep(server.stall)
        elif fault.isdigit():
            self.reply(f"<html>{fault} for {key}</html>".encode(), int(fault))
        elif fault.startswith("code "):
            failure = {"stat": "fail", "code": int(fault[5:]), "message": f"No, not for {key}"}
            self.reply(json.dumps(failure).encode())
        elif fault in ("html", "not utf-8"):
            self.reply(b"<html>bad panda</html>" if fault == "html" else b'{"\xff": 1}')
        elif fault != "reset":
            self.reply(json.dumps(server.search(form, fault == "repeat")).encode())

    def do_GET(self):
        server, image = self.server, self.server.images.get(self.path, 404)
        if server.throttled():
            return self.reply(b"<html>429</html>", 429)
        server.downloads.append(self.path)
        if isinstance(image, str):
            return self.reply(b"", 302, image)
        return self.reply(b"", image) if isinstance(image, int) else self.reply(image)

    def reply(self, body, status=200, location=None):
        with suppress(ConnectionError):  # the client was killed
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            if location:
                self.send_header("Location", location)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--port", type=int, default=8765)
    parser.add_argument("--images", type=Path, help="a folder of photos per word")
    arguments = parser.parse_args()
    photos = [photo for file in arguments.files for photo in read_photos(file)]
    sizes = {"tiger": 9000, "horse": 700, "eagle": 60}
    server = FlickrServer(photos or generated(sizes), port=arguments.port)
    for folder in arguments.images.iterdir() if arguments.images else []:
        server.add_images(folder.name, [path.read_bytes() for path in sorted(folder.iterdir())])
    print(f"FLICKR_API_KEY={KEY} FLICKR_API_SECRET=any, --endpoint {server.url}", flush=True)
    server.serve_forever()

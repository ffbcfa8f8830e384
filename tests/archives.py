"""Web archives and Wikipedia dumps, built as their makers build them."""

import json
from xml.sax.saxutils import escape, quoteattr


def warc_record(content, kind="response", version="1.0", end=b"\r\n", error=0, fields=()):
    """`error` is added to the declared length; None leaves the length out."""
    lines = [f"WARC/{version}".encode(), f"WARC-Type: {kind}".encode(), *fields]
    if error is not None:
        lines.append(f"Content-Length: {len(content) + error}".encode())
    return end.join([*lines, b"", content, b"", b""])


def response(body, *headers, end=b"\r\n"):
    headers = headers or ["Content-Type: text/html; charset=utf-8"]
    body = body.encode() if isinstance(body, str) else body
    return end.join([b"HTTP/1.1 200 OK", *(header.encode() for header in headers), b"", body])


def page(*alts):
    return "<html><body>" + "".join(f"<img src=a.jpg alt={quoteattr(alt)}>" for alt in alts)


def wat_record(links):
    metadata = {"HTTP-Response-Metadata": {"HTML-Metadata": {"Links": links}}}
    return warc_record(
        json.dumps({"Envelope": {"Payload-Metadata": metadata}}).encode(), "metadata"
    )


def dump(pages, version="0.11"):
    """`pages` maps titles to markup. Titles that start with `Talk:` are not articles."""
    parts = [
        f"<page><title>{escape(title)}</title><ns>{int(title.startswith('Talk:'))}</ns>"
        f"<id>{number}</id><revision><id>9</id><text>{escape(text)}</text></revision></page>\n"
        for number, (title, text) in enumerate(pages.items(), 1)
    ]
    start = f'<mediawiki xmlns="http://www.mediawiki.org/xml/export-{version}/">\n'
    return f"{start}{''.join(parts)}</mediawiki>"

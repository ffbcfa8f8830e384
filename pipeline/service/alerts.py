"""Telling people of a failure."""

import requests

from pipeline.service.jobs import log

TIMEOUT = 20


def alert(url: str | None, dag: str, task: str, run: str, error: str) -> None:
    """Posts JSON whose `text` is what chat services' webhooks show."""
    text = f"{dag}.{task} failed in {run}: {error[:1000]}"
    log.error("%s", text)
    if not url:
        return
    try:
        content = {"text": text, "dag": dag, "task": task, "run": run}
        requests.post(url, json=content, timeout=TIMEOUT).raise_for_status()
    except requests.RequestException as failure:  # its message holds the URL, which is a secret
        log.error("the alert was not delivered (%s)", type(failure).__name__)

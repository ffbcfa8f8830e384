"""Telling people of a failure."""

import requests

from pipeline.service.jobs import log

TIMEOUT_SECONDS = 20


def alert(url: str | None, dag: str, task: str, run: str, error: str) -> None:
    """Log a failure and post it to the webhook, if any. Chat services show the JSON's `text`."""
    text = f"{dag}.{task} failed in {run}: {error[:1000]}"
    log.error("%s", text)
    if not url:
        return
    content = {"text": text, "dag": dag, "task": task, "run": run}
    try:
        requests.post(url, json=content, timeout=TIMEOUT_SECONDS).raise_for_status()
    except requests.RequestException as failure:  # its message holds the URL, which is a secret
        log.error("the alert was not delivered (%s)", type(failure).__name__)

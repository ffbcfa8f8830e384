"""Telling the operator what happened, or what failed to happen."""

import json
import os
import time
from collections.abc import Mapping

import requests

from pipeline.publishing.publisher import Published
from pipeline.service.jobs import Session, log
from pipeline.store.local import Store
from pipeline.workflows.config.tables import ServiceConfig

URL_VARIABLE = "TAGVEC_ALERT_URL"
TIMEOUT_SECONDS = 20
WATCHED = "state/service/1"  # the number is the format version
MIN_SHARE_KEPT = 0.95  # forgetting an owner may take a few records
PRESETS = {"@quarterly": "0 0 1 */3 *"}  # Airflow's, which croniter lacks


def alert(event: str, text: str, **details: object) -> None:
    """Log an event and post it to the webhook, if any. Chat services show the JSON's `text`."""
    (log.info if event == "published" else log.warning)("%s", text)
    url = os.environ.get(URL_VARIABLE)
    if not url:
        return
    try:
        content = {"event": event, "text": text, **details}
        requests.post(url, json=content, timeout=TIMEOUT_SECONDS).raise_for_status()
    except requests.RequestException as failure:  # its message holds the URL, which is a secret
        log.error("the alert was not delivered (%s)", type(failure).__name__)


def announce_release(published: Published) -> str:
    """Say that a release became `latest` or was held back. Returns that in a few words."""
    entry = published.entry
    release = f"{published.series.name}/v{entry.version}"
    details = {"release": release, "reason": entry.note}
    if published.moved_latest:
        alert("published", f"{release} is published: {entry.note}", **details)
        return f"published {release}"
    if not entry.promoted or entry.is_retired:
        alert("held_back", f"{release} is held back: {entry.note}", **details)
        return f"held back {release}"
    log.info("%s: %s", release, published.verdict)
    return f"nothing new for {release}"


def check_sizes(store: Store, records: Mapping[str, int]) -> None:
    """Alert if a corpus has shrunk from its largest size since the last such alert."""
    path = f"{WATCHED}/records.json"
    largest = json.loads(store.read(path) or b"{}")
    for name, now in records.items():
        before = largest.get(name, 0)
        largest[name] = max(before, now)
        if now < MIN_SHARE_KEPT * before:
            text = f"the corpus {name} shrank from {before:,} to {now:,} records"
            alert("corpus_shrank", text, corpus=name, before=before, now=now)
            largest[name] = now
    store.write(path, json.dumps(largest).encode())


def note_success(store: Store) -> None:
    """Start the wait for the next successful run anew."""
    store.write(f"{WATCHED}/waiting-since", str(time.time()).encode())


def check_overdue() -> None:
    """Alert if no run has succeeded for too long, and again each time that long has passed."""
    session = Session.open()
    allowed = _hours_allowed(session.base.service)
    since = session.store.read(f"{WATCHED}/waiting-since")
    if since and not (allowed and time.time() - float(since) > 3600 * allowed):
        return
    if since:
        alert("overdue", f"no run has succeeded for over {allowed:g} hours", hours=allowed)
    note_success(session.store)


def _hours_allowed(service: ServiceConfig) -> float | None:
    """What the config says, or else two turns of its schedule, and at least a day."""
    from croniter import croniter

    schedule = PRESETS.get(service.schedule, service.schedule)
    if service.overdue_hours or not croniter.is_valid(schedule):
        return service.overdue_hours
    turns = croniter(schedule, 0)
    starts = [turns.get_next(float) for _ in range(30)]
    longest = max(later - start for start, later in zip(starts, starts[2:], strict=False))
    return max(24, longest / 3600)

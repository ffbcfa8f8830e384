"""Which classes of a list have the fewest users in a corpus, as JSON and as text."""

from dataclasses import asdict
from statistics import median_low
from typing import Any

from pipeline.classes.class_list import ClassEntry
from pipeline.pairs.support import class_support
from pipeline.results import JSON_VERSION, format_table, printable
from pipeline.store.artifact import Artifact

WELL_SUPPORTED = 50  # users


def measure_coverage(entries: list[ClassEntry], counts: Artifact) -> dict[str, Any]:
    """Return each class's users as JSON, weakest first. Ties keep the order of the list."""
    supports = class_support(counts, [entry.synonyms for entry in entries])
    rows: list[dict[str, Any]] = []
    for entry, support in zip(entries, supports, strict=True):
        synonyms = []
        for name, found in support.synonyms.items():
            synonyms.append({"name": name, "users": found.users} | asdict(found))
        rows.append(
            {
                "id": entry.id,
                "name": entry.synonyms[0],
                "users": support.users,
                "most_used": support.most_used,
                "synonyms": synonyms,
            }
        )
    rows.sort(key=lambda row: row["users"])
    settings = counts.manifest.settings
    return {
        "format_version": JSON_VERSION,
        "min_users": settings["min_users"],
        "pairs_count_users": settings.get("user_filter", False),
        "classes": rows,
    }


def coverage_table(coverage: dict[str, Any]) -> str:
    """Format a line for each class. Ids are shown if they say more than the names."""
    classes = coverage["classes"]
    has_ids = any(not row["id"].startswith(row["name"]) for row in classes)
    rows = [["users", "class", "id" if has_ids else "", "most used synonym"]]
    for row in classes:
        is_own_name = row["most_used"] in (None, row["name"].replace("_", " "))
        synonym = "" if is_own_name else row["most_used"]
        cells = [f"{row['users']:,}", row["name"], row["id"] if has_ids else "", synonym]
        rows.append([printable(cell) for cell in cells])
    if not has_ids:
        rows = [[users, name, synonym] for users, name, _, synonym in rows]
    return format_table(rows)


def coverage_notes(coverage: dict[str, Any]) -> list[str]:
    """Sum the table up, and say what its numbers leave out."""
    users = [row["users"] for row in coverage["classes"]]
    weak = sum(count < WELL_SUPPORTED for count in users)
    notes = [
        f"classes: {len(users):,}; with no user: {users.count(0):,}; "
        f"with under {WELL_SUPPORTED}: {weak:,}; median users: {median_low(users):,}"
    ]
    if coverage["min_users"] > 1 and 0 in users:
        notes.append(f"a word with under {coverage['min_users']} users was not counted, and has 0")
    if not coverage["pairs_count_users"]:
        notes.append(
            "these pairs were not counted once per user, so a name of several words may have "
            "fewer users than is shown"
        )
    return notes

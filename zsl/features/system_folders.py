"""Folders that file servers, operating systems and photo programs add among people's photos."""

import re

SNAPSHOTS = "snapshot folders"  # counted whole, since each one repeats the entire disk
# Each pattern is listed under the reason by which its files are counted.
PATTERNS = {
    "thumbnails and previews": (
        r"@eaDir|\.?@__thumb|@Transcode|\.thumbnails|\.thumbs|\.wdmc|.*\.lrdata|CaptureOne"
    ),
    "files in recycle bins": (
        r"[#@]recycle|\.recycle|\$RECYCLE\.BIN|RECYCLER|\.Trash(es|-\d+)?|Network Trash Folder"
    ),
    "system files": r"__MACOSX|\.AppleDouble|@tmp|System Volume Information|lost\+found",
    SNAPSHOTS: r"[#~.]snapshots?|@Recently-Snapshot|@sharesnap",
}
COMPILED = {reason: re.compile(pattern, re.IGNORECASE) for reason, pattern in PATTERNS.items()}


def reason_to_skip(*folders: str) -> str | None:
    """Why the files below these nested folders are not a user's photos, or None if they may be."""
    for folder in folders:
        for reason, pattern in COMPILED.items():
            if pattern.fullmatch(folder):
                return reason
    return None

"""The connection to S3 and its errors, for stores and releases alike."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pipeline.errors import InputError


def connect(what: str) -> Any:
    """An fsspec file system for S3, without caches. `what` names its purpose in the error."""
    import fsspec

    try:
        return fsspec.filesystem("s3", use_listings_cache=False, skip_instance_cache=True)
    except ImportError:
        raise InputError(
            f"{what} on S3 needs the 's3' extra: run pip install '.[s3]' in the tagvec checkout"
        ) from None


@contextmanager
def reporting_errors(what: str) -> Iterator[None]:
    """Report any failure of S3 within the block as an `InputError` that names `what`."""
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except (BotoCoreError, ClientError, OSError) as error:
        raise InputError(f"{what} failed: {error}") from None


def is_write_conflict(error: OSError) -> bool:
    """Whether a conditional write was refused. s3fs recognises only AWS's wording of that."""
    reply = getattr(error.__cause__, "response", {}).get("ResponseMetadata", {})
    return isinstance(error, FileExistsError) or reply.get("HTTPStatusCode") in (409, 412)

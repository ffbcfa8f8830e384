"""Releases in a model repository of the Hugging Face Hub: `hf://OWNER/REPOSITORY`."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, ModelInfo, get_token
from huggingface_hub.errors import HfHubHTTPError, RemoteEntryNotFoundError, RepositoryNotFoundError

from pipeline.errors import InputError
from pipeline.release.base import Change, Target

LOST_RACE = (HTTPStatus.CONFLICT, HTTPStatus.PRECONDITION_FAILED)  # another commit came first
FRONT_PAGE = """\
---
library_name: tagvec
tags: [word-embeddings, zero-shot-image-classification]
---

Word vectors and class prototypes from tagvec. Each folder is one class list: its `index.json` names
the latest release, and each release's `README.md` gives its scores, sources and terms.
"""


class Hub(Target):
    """Releases in a Hub repository. One that does not exist yet is created as private."""

    def __init__(self, location: str) -> None:
        super().__init__(location)
        self._repository = location.removeprefix("hf://")
        self._api = HfApi()
        if self._repository.count("/") != 1:
            raise InputError(f"a place on the Hub is hf://OWNER/REPOSITORY, not {location}")

    def fetch(self, name: str, path: Path) -> bool:
        state = self._state()
        return state is not None and self._fetch(name, path, state.sha)

    def update(self, name: str, change: Change) -> None:
        with self._errors_reported():
            self._api.create_repo(self._repository, private=True, exist_ok=True)
        super().update("README.md", lambda text: text or FRONT_PAGE.encode())
        super().update(name, change)

    def upload(self, folder: Path, files: Sequence[str], prefix: str) -> None:
        additions = [CommitOperationAdd(f"{prefix}/{name}", folder / name) for name in files]
        # The client warns about Parquet files in a model repository.
        with self._errors_reported(), warnings.catch_warnings(action="ignore"):
            self._api.create_commit(self._repository, additions, commit_message=f"Add {prefix}")

    def files(self, prefix: str) -> list[str]:
        folder = f"{prefix}/"
        return [name.removeprefix(folder) for name in self._all_files() if name.startswith(folder)]

    def remove(self, prefix: str, files: Sequence[str]) -> None:
        deletions = [CommitOperationDelete(f"{prefix}/{name}") for name in files]
        message = f"Withdraw {prefix}"
        with self._errors_reported(), suppress(RemoteEntryNotFoundError):
            self._api.create_commit(self._repository, deletions, commit_message=message)

    def kept_history(self) -> str:
        # Only squashing removes them, and that would also destroy the history of users' own files.
        return (
            f"the withdrawn files remain in the git history of {self.location}, where its readers "
            "can still fetch them; to purge them, call huggingface_hub.super_squash_history"
            f'("{self._repository}"), and delete any branch, tag or pull request that holds them'
        )

    def folders(self) -> list[str]:
        return sorted({name.split("/")[0] for name in self._all_files() if "/" in name})

    def _all_files(self) -> list[str]:
        state = self._state()
        return [each.rfilename for each in state.siblings or []] if state else []

    def _try_update(self, name: str, change: Change) -> bool:
        state = self._state()
        if state is None:
            return False  # the Hub may not show a new repository at once
        head = state.sha
        with TemporaryDirectory() as folder:
            path = Path(folder, "file")
            old = path.read_bytes() if self._fetch(name, path, head) else None
        new = change(old)
        if new == old:
            return True
        with self._errors_reported():
            try:
                self._api.create_commit(
                    self._repository,
                    [CommitOperationAdd(name, new)],
                    commit_message=f"Update {name}",
                    parent_commit=head,
                )
            except HfHubHTTPError as error:
                if error.response.status_code in LOST_RACE:
                    return False
                raise
        return True

    def _state(self) -> ModelInfo | None:
        """The repository's last commit and its files, or None if it does not exist yet."""
        with self._errors_reported():
            try:
                return self._api.model_info(self._repository)
            except RepositoryNotFoundError as error:
                # To someone without a token, the Hub says this of a private repository too.
                if error.response.status_code == HTTPStatus.NOT_FOUND or get_token():
                    return None
                raise

    def _fetch(self, name: str, path: Path, commit: str | None) -> bool:
        with (
            TemporaryDirectory(dir=path.parent) as folder,
            self._errors_reported(),
            suppress(RemoteEntryNotFoundError),
        ):
            file = self._api.hf_hub_download(
                self._repository, name, revision=commit, local_dir=folder
            )
            Path(file).replace(path)
            return True
        return False

    @contextmanager
    def _errors_reported(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the Hub's client raises its HTTP library's own errors
            raise InputError(f"{self.location} failed: {error}") from None

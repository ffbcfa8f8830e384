"""Paging through one query, past the 4,000 results at which Flickr starts to repeat itself.

A listing that reaches that cap is split in two by upload date. The halves are read in turn, a page
at a time, so the photos still arrive roughly by relevance.
"""

from collections import deque
from collections.abc import Callable, Iterator
from statistics import median_low
from typing import NamedTuple

from pipeline.sources.flickr.replies import Page, Photo, QueryError

PER_PAGE = 500
LAST_PAGE = 8  # later pages repeat this one
ATTEMPTS_PER_PAGE = 4
MAX_CALLS_WITHOUT_NEW_PHOTOS = 100  # in a row
MAX_TIMESTAMP = 2**31 - 1


class Window(NamedTuple):
    """A range of upload times, in Unix time. Both ends are inclusive."""

    first: int = 0
    last: int = MAX_TIMESTAMP

    def contains(self, photo: Photo) -> bool:
        """Whether the photo is known to have been uploaded in this range."""
        return self.first <= photo.uploaded <= self.last and photo.uploaded > 0


class Request(NamedTuple):
    """One call: a page of the photos that were uploaded in a window."""

    window: Window
    page: int
    attempt: int = 0  # counts the times that this page was asked for before


class Search:
    """Gathers one query's distinct photos, asking `fetch` for each page."""

    def __init__(self, fetch: Callable[[Request], Page]) -> None:
        self._fetch = fetch
        self._photos: dict[str, Photo] = {}  # by id, in the order that they came
        self._calls_without_new_photos = 0
        self._announced_total = 0
        self._listings = deque([self._read_listing(Window(), parent_total=None)])

    def first(self, limit: int) -> list[Photo]:
        """Return the first `limit` photos, or all of them if there are fewer."""
        while self._listings and len(self._photos) < limit:
            if self._calls_without_new_photos >= MAX_CALLS_WITHOUT_NEW_PHOTOS:
                break
            listing = self._listings.popleft()
            if next(listing, None) is not None:
                self._listings.append(listing)
        if self._announced_total and not self._photos:
            raise QueryError(f"{self._announced_total:,} photos were announced, and none was sent")
        return list(self._photos.values())[:limit]

    def _read_listing(self, window: Window, parent_total: int | None) -> Iterator[Page]:
        """Read one window's pages, and yield after each so that other windows get a turn."""
        # A window's best photos came with the listing that it was split from.
        skipped = min(len(self._dates_in(window)) // PER_PAGE, LAST_PAGE - 1)
        pages = 0
        total = 0
        for number in range(skipped + 1, LAST_PAGE + 1):
            page, has_new = self._fetch_page(window, number, pages, parent_total)
            pages = max(pages, page.pages)
            total = max(total, page.total)
            yield page
            if not has_new and _has_photos_outside(page, window):
                return  # the server ignores the dates
            if not has_new and page.total == parent_total:
                break  # the split left everything on this side
            # A short page does not prove the end, and neither does `pages`, which can be too low.
            may_continue = has_new and len(page.photos) >= PER_PAGE
            if number >= pages and not may_continue:
                yield from self._read_skipped_pages(window, skipped, total)
                return
        self._split(window, total)

    def _read_skipped_pages(self, window: Window, skipped: int, total: int) -> Iterator[Page]:
        """Fetch the first pages after all, while photos are missing: the ranking has changed."""
        for number in range(1, skipped + 1):
            if len(self._dates_in(window)) < total:
                page, _ = self._fetch_and_add(Request(window, number))
                yield page

    def _fetch_page(
        self, window: Window, number: int, pages: int, parent_total: int | None
    ) -> tuple[Page, bool]:
        """Fetch a page, and again if it should have brought a new photo but did not."""
        for attempt in range(ATTEMPTS_PER_PAGE):
            page, has_new = self._fetch_and_add(Request(window, number, attempt))
            if has_new or page.total == parent_total:
                break
            is_past_the_end = number > pages and (number > page.pages or page.total == 0)
            if is_past_the_end and not page.photos:
                break
        return page, has_new

    def _fetch_and_add(self, request: Request) -> tuple[Page, bool]:
        """Make one call. Return its page, and whether that brought a new photo."""
        page = self._fetch(request)
        before = len(self._photos)
        for photo in page.photos:
            self._photos.setdefault(photo.record.id, photo)
        has_new = len(self._photos) > before
        if has_new:
            self._calls_without_new_photos = 0
        else:
            self._calls_without_new_photos += 1
        self._announced_total = max(self._announced_total, page.total)
        return page, has_new

    def _split(self, window: Window, total: int) -> None:
        """Queue a listing for each half of a window, cut at the median of its known uploads."""
        if window.first >= window.last or not self._photos:
            return
        dates = self._dates_in(window)
        middle = median_low(dates) if dates else (window.first + window.last) // 2
        middle = min(middle, window.last - 1)
        for half in (Window(window.first, middle), Window(middle + 1, window.last)):
            self._listings.append(self._read_listing(half, parent_total=total))

    def _dates_in(self, window: Window) -> list[int]:
        return [photo.uploaded for photo in self._photos.values() if window.contains(photo)]


def _has_photos_outside(page: Page, window: Window) -> bool:
    return any(photo.uploaded and not window.contains(photo) for photo in page.photos)

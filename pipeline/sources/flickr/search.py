"""Paging through one query, past the 4,000 results at which Flickr starts to repeat itself.

A listing that reaches that cap is split in two by upload date. The halves are read in turn, a page
at a time, so the photos still arrive roughly by relevance.
"""

from collections import deque
from collections.abc import Callable, Iterator
from statistics import median_low
from typing import NamedTuple

from pipeline.sources.flickr.errors import QueryError
from pipeline.sources.flickr.replies import Page, Photo

PER_PAGE = 500
LAST_PAGE = 8
ASKS_PER_PAGE = 4
MAX_FRUITLESS_CALLS = 100  # in a row
END_OF_TIME = 2**31 - 1


class Window(NamedTuple):
    """Upload times; both ends are inclusive."""

    first: int = 0
    last: int = END_OF_TIME

    def holds(self, photo: Photo) -> bool:
        return self.first <= photo.uploaded <= self.last and photo.uploaded > 0


class Request(NamedTuple):
    window: Window
    page: int
    ask: int = 0  # counts the times that this page was asked for before


class Search:
    def __init__(self, fetch: Callable[[Request], Page]) -> None:
        self._fetch = fetch
        self._photos: dict[str, Photo] = {}
        self._fruitless_calls = 0
        self._announced = 0
        self._listings = deque([self._read(Window(), parent_total=None)])

    def first(self, limit: int) -> list[Photo]:
        while self._listings and len(self._photos) < limit:
            if self._fruitless_calls >= MAX_FRUITLESS_CALLS:
                break
            listing = self._listings.popleft()
            if next(listing, None):
                self._listings.append(listing)
        if self._announced and not self._photos:
            raise QueryError(f"{self._announced:,} photos were announced, and none was sent")
        return list(self._photos.values())[:limit]

    def _read(self, window: Window, parent_total: int | None) -> Iterator[Page]:
        """Yields after each page, so that other windows get their turn."""
        # A window's best photos came with the listing that it was split from.
        skipped = min(len(self._dates_in(window)) // PER_PAGE, LAST_PAGE - 1)
        pages = total = 0
        for number in range(skipped + 1, LAST_PAGE + 1):
            page, is_new = self._page(window, number, pages, parent_total)
            pages, total = max(pages, page.pages), max(total, page.total)
            yield page
            if not is_new and any(p.uploaded and not window.holds(p) for p in page.photos):
                return  # the server ignores the dates
            if not is_new and page.total == parent_total:
                break  # the split left everything on this side
            # A short page does not prove the end, and neither does `pages`, which can be too low.
            if number >= pages and not (is_new and len(page.photos) >= PER_PAGE):
                for earlier in range(1, skipped + 1):
                    if len(self._dates_in(window)) < total:  # the ranking was not the same
                        yield self._add(Request(window, earlier))[0]
                return
        self._split(window, total)

    def _page(
        self, window: Window, number: int, pages: int, parent_total: int | None
    ) -> tuple[Page, bool]:
        """A page, and whether it brought a new photo. One that should have is asked for again."""
        for ask in range(ASKS_PER_PAGE):
            page, is_new = self._add(Request(window, number, ask))
            is_past_the_end = not page.photos and (
                number > max(pages, page.pages) or not page.total
            )
            if is_new or page.total == parent_total or (is_past_the_end and number > pages):
                break
        return page, is_new

    def _add(self, request: Request) -> tuple[Page, bool]:
        page, before = self._fetch(request), len(self._photos)
        for photo in page.photos:
            self._photos.setdefault(photo.record.id, photo)
        is_new = len(self._photos) > before
        self._fruitless_calls = 0 if is_new else self._fruitless_calls + 1
        self._announced = max(self._announced, page.total)
        return page, is_new

    def _split(self, window: Window, total: int) -> None:
        if window.first < window.last and self._photos:
            middle = median_low(self._dates_in(window) or [sum(window) // 2])
            middle = min(middle, window.last - 1)
            halves = Window(window.first, middle), Window(middle + 1, window.last)
            self._listings.extend(self._read(half, total) for half in halves)

    def _dates_in(self, window: Window) -> list[int]:
        return [photo.uploaded for photo in self._photos.values() if window.holds(photo)]

"""Character n-grams, hashed exactly as fastText hashes them."""

from dataclasses import dataclass

from embeddings.arrays import Floats

# The constants of the 32-bit FNV-1a hash.
FNV_OFFSET = 2166136261
FNV_PRIME = 16777619


def ngram_buckets(word: str, min_n: int, max_n: int, buckets: int) -> list[int]:
    """The bucket of every n-gram of `<word>`, in fastText's order."""
    characters = [character.encode() for character in f"<{word}>"]
    last = len(characters) - 1
    found = []
    for start in range(last + 1):
        digest = FNV_OFFSET
        for length, character in enumerate(characters[start : start + max_n], start=1):
            for byte in character:
                # fastText reads bytes as signed, and every published model depends on it.
                widened = byte if byte < 0x80 else byte | 0xFFFFFF00
                digest = ((digest ^ widened) * FNV_PRIME) & 0xFFFFFFFF
            lone_bracket = length == 1 and start in (0, last)
            if length >= min_n and not lone_bracket:
                found.append(digest % buckets)
    return found


@dataclass(frozen=True)
class Subwords:
    """One vector per n-gram bucket."""

    matrix: Floats
    min_n: int
    max_n: int

    def rows(self, word: str) -> Floats:
        """The vectors of a word's n-grams, with shape (n-grams, dim)."""
        return self.matrix[ngram_buckets(word, self.min_n, self.max_n, len(self.matrix))]

    def guess(self, word: str) -> Floats | None:
        """The mean of a word's n-grams, or None if none of them was ever trained."""
        rows = self.rows(word)
        return rows.mean(axis=0) if rows.any() else None

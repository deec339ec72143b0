"""A text column's words, and its pairs of neighbouring words, as terms.

A word is a run of letters and digits. In a script that has no spaces, such as Japanese, each
character stands for a word, so its terms are single characters and pairs of them.
"""

import functools
import re
import unicodedata
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hivemix_core.features.cells import Cells
from hivemix_core.features.numbers import ZERO
from hivemix_core.features.recipe import Column
from hivemix_core.features.terms import (
    TEXT,
    Terms,
    buffers,
    from_buffers,
    room_for,
    starts_of,
    where_present,
)
from hivemix_core.intrinsics import SLACK, byte_at, copy_bytes, lowest_bit, match_bytes
from hivemix_core.jit import Array, Bytes, Offsets, OutBytes, OutOffsets, helper, kernel

_GAP, _LETTER, _ALONE, _MARK = range(4)  # a mark, such as an accent, joins whatever is before it
_ROLES = {"L": _LETTER, "N": _LETTER, "M": _MARK, "So": _ALONE}  # by category; So holds the emoji
_UNSPACED = [
    (0x0E00, 0x0FFF),  # Thai, Lao and Tibetan
    (0x1000, 0x109F),  # Burmese
    (0x1780, 0x17FF),  # Khmer
    (0x2E80, 0x312F),  # kana and bopomofo
    (0x31A0, 0x9FFF),  # Han
    (0xF900, 0xFAFF),
]
_VARIATION_SELECTORS = slice(0xFE00, 0xFE10)  # they only choose how a character is drawn
_A, _Z = b"az"
_ASCII, _RARE_HAN, _PAST_HAN = 0x80, 0x20000, 0x40000
_ASCII_WORD = re.compile("[a-z0-9]+")
_WORD_OF_ROLES = re.compile(f"{_LETTER:c}[{_LETTER:c}{_MARK:c}]*|{_ALONE:c}{_MARK:c}*")


def word_terms(cells: Cells, column: Column) -> Iterator[Terms]:
    """The idf is not here: it is applied while training, and ends up in the weights."""
    text, characters = _folded(cells.spelled())
    offsets, data = buffers(text)
    # Pages cost nothing until written, so there is room for a word at every byte.
    rows, spans = np.zeros(len(text) + 1, np.int64), np.empty(2 * len(data), np.int64)
    letters = _find_words(offsets, data, _roles(characters), rows, spans)
    words, paired = np.diff(rows), column.weighting != "sequence"
    counts = (2 * words - 1).clip(0) if paired else words
    starts = starts_of(counts)

    head = np.frombuffer(column.word_prefix.encode(), np.uint8)
    ends = np.zeros(starts[-1] + 1, np.int64)
    out = room_for(starts[-1] * (len(head) + 1) + 3 * letters)
    _name_words(data, rows, spans, np.pad(head, (0, SLACK)), len(head), paired, ends, out)
    terms = Terms(from_buffers(ends, out), starts)
    if column.weighting == "tfidf":
        yield terms._replace(values=np.repeat(counts.clip(1).astype(np.float32) ** -0.5, counts))
    else:
        yield terms._replace(repeats="count once" if paired else "stay")
    yield where_present(words == 0, [f"{column.name}#"], np.zeros(len(words), np.uint8))


def words_of(cell: str) -> list[str]:
    """Those that `word_terms` finds in one cell, without the cost of setting up a batch."""
    if cell.isascii():
        return _ASCII_WORD.findall(cell.lower())
    text = unicodedata.normalize("NFKC", cell).casefold()
    roles = text.translate(_roles(_PAST_HAN).data)
    return [text[word.start() : word.end()] for word in _WORD_OF_ROLES.finditer(roles)]


def _folded(text: pa.Array) -> tuple[pa.Array, int]:
    """With one spelling for each case, width and normal form; and a bound on its characters."""
    wide = pc.invert(pc.string_is_ascii(text))
    if not wide.true_count:
        return pc.ascii_lower(text), _ASCII
    # Arrow's own normalising does not compose accents.
    cells = [unicodedata.normalize("NFKC", c).casefold() for c in text.filter(wide).to_pylist()]
    return pc.replace_with_mask(pc.ascii_lower(text), wide, pa.array(cells, TEXT)), _PAST_HAN


@functools.cache
def _roles(characters: int) -> Array:
    """By code point."""
    categories = list(map(unicodedata.category, map(chr, range(min(characters, _RARE_HAN)))))
    by_category = {each: _ROLES.get(each, _ROLES.get(each[0], _GAP)) for each in set(categories)}
    roles = np.full(characters, _ALONE, np.uint8)
    roles[: len(categories)] = list(map(by_category.__getitem__, categories))
    for first, last in _UNSPACED:
        script = roles[first : last + 1]
        script[script == _LETTER] = _ALONE
    roles[_VARIATION_SELECTORS] = _GAP
    return roles


@helper
def _character(data: Array, at: int) -> tuple[int, int]:
    """The code point that begins here in UTF-8, and its number of bytes."""
    lead = byte_at(data, at)
    if lead < _ASCII:
        return lead, 1
    size = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    code = lead & (0x7F >> size)
    for i in range(1, size):
        code = code << 6 | byte_at(data, at + i) & 0x3F
    return code, size


@helper
def _between(data: Array, at: int, first: int, last: int) -> int:
    return match_bytes(data, at, last, 0, 0) & ~match_bytes(data, at, first - 1, 0, 0)


@helper
def _find_ascii_words(data: Array, at: int, stop: int, spans: Array, count: int) -> int:
    """Append the edges of a lower-case row's words. Returns the new count; -1 if not ASCII."""
    within = 0
    while at <= stop:
        inside = (1 << min(stop - at, SLACK)) - 1
        if inside & ~match_bytes(data, at, _ASCII - 1, 0, 0):
            return -1
        letters = (_between(data, at, _A, _Z) | _between(data, at, ZERO, ZERO + 9)) & inside
        edges = (letters ^ (letters << 1 | within)) & ((1 << SLACK) - 1)
        while edges:
            spans[np.uint64(count)] = at + lowest_bit(edges)
            count, edges = count + 1, edges & (edges - 1)
        at, within = at + SLACK, letters >> (SLACK - 1)
    return count


@kernel
def _find_words(
    offsets: Offsets, data: Bytes, roles: Bytes, rows: OutOffsets, spans: OutOffsets
) -> int:
    """Note where each word starts and stops. Returns a bound on their total length."""
    count = length = 0
    for row in range(len(rows) - 1):
        at, stop, within = offsets[row], offsets[row + 1], _GAP
        found = _find_ascii_words(data, at, stop, spans, 2 * count)
        if found >= 0:
            at, count, length = stop, found // 2, length + stop - at
        while at < stop:
            code, size = _character(data, at)
            role = byte_at(roles, code) if code < len(roles) else _GAP
            if role != _MARK:
                if role == _ALONE or (role == _LETTER and within != _LETTER):
                    spans[np.uint64(2 * count)] = at
                    count += 1
                within = role
            at = min(at + size, stop)
            if within != _GAP:
                spans[np.uint64(2 * count - 1)] = at
                length += size
        rows[row + 1] = count
    return length


@kernel
def _name_words(
    data: Bytes,
    rows: Offsets,
    spans: Offsets,
    prefix: Bytes,
    prefix_length: int,
    paired: bool,
    ends: OutOffsets,
    out: OutBytes,
) -> None:
    at = count = 0
    for row in range(len(rows) - 1):
        for word in range(rows[row], rows[row + 1]):
            start, stop = spans[2 * word], spans[2 * word + 1]
            if paired and word > rows[row]:
                at = copy_bytes(prefix, 0, prefix_length, out, at)
                at = copy_bytes(data, spans[2 * word - 2], spans[2 * word - 1], out, at)
                out[at] = ord(" ")
                count += 1
                ends[count] = at = copy_bytes(data, start, stop, out, at + 1)
            at = copy_bytes(prefix, 0, prefix_length, out, at)
            count += 1
            ends[count] = at = copy_bytes(data, start, stop, out, at)

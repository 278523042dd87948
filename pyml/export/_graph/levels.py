"""Looks up the level of each row of a categorical column."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml._data import GAP
from pyml._data.cells import GAP_MARKS, INTERVAL, LARGEST_EXACT, NUMBER, ROUNDED, Level, as_cell
from pyml._data.dates import ISO_DATE
from pyml._data.kinds import Category
from pyml._data.levels import UNSEEN
from pyml._data.raw_columns import Coded
from pyml.export._graph.protobuf import writable
from pyml.export._graph.table import Feed, Table
from pyml.export._graph.values import Value, concatenate, node, take, where

TEXT_LEVELS = Feed("categories as text (outer spaces are ignored, but not tabs)", object, "")
NUMBER_LEVELS = Feed("categories as numbers", np.float64, "NaN")
UNSEEN_ROW, NO_MATCH = 0, -1  # among the entries that are kept


def look_up(table: Table, position: int, kind: Category, entries: NDArray[Any]) -> Value:
    """Each row's entry. There is one for each level, then one for unseen levels and one for gaps.

    A level whose entry is that of an unseen one is left out of the graph.
    """
    is_usual = np.isclose(entries, entries[UNSEEN], 0, 0, equal_nan=True)
    is_used = ~is_usual.reshape(len(entries), -1).all(axis=1)
    is_used[GAP] = True  # a LabelEncoder needs some key
    kept = entries[np.append(UNSEEN, np.flatnonzero(is_used))]
    rows_of_codes = np.where(is_used, np.cumsum(is_used), UNSEEN_ROW)

    def rows_of(keys: list[Any]) -> dict[Any, int]:
        """The column itself says what each key means, so the graph cannot disagree with it."""
        codes = kind.look_up(Coded([as_cell(key) for key in keys], np.arange(len(keys)))).values
        return dict(zip(keys, rows_of_codes[codes].tolist(), strict=True))

    levels: list[Any] = [level for level in kind.levels if level is not None]
    used: list[Any] = [kind.levels[code] for code in np.flatnonzero(is_used[:UNSEEN])]
    used = [level for level in used if level is not None]
    if _needs_text(kind):
        cells = table.vector(position, TEXT_LEVELS._replace(levels=_as_texts(used)))
        return take(kept, _find_texts(cells, _as_texts(levels), rows_of))
    cells = table.vector(position, NUMBER_LEVELS._replace(levels=list(map(float, used))))
    numbers = list(map(float, levels))
    rows = rows_of(numbers + _other_numbers(numbers))
    return take(kept, _find(cells, rows, UNSEEN_ROW))


def _find_texts(
    cells: Value, texts: list[str], rows_of: Callable[[list[str]], dict[str, int]]
) -> Value:
    """As in pyml, a text is the level that it spells exactly, or else what it means if trimmed."""
    texts = texts + _other_texts(texts)
    trimmed = [text.strip(" ") for text in texts]
    padding = " " * (1 + max(len(a) - len(b) for a, b in zip(texts, trimmed, strict=True)))
    padded = rows_of([padding + text for text in trimmed])  # none of these is a level
    loose = {text.strip(" "): row for text, row in padded.items()}
    found = _find(_trimmed(cells), loose, UNSEEN_ROW)
    # Such as the level NA, which would be a gap, or levels that differ only in their spaces.
    exact = {text: row for text, row in rows_of(texts).items() if row != loose[text.strip(" ")]}
    if not exact:
        return found
    found_exactly = _find(cells, exact, NO_MATCH)
    return where(node("Equal", found_exactly, NO_MATCH), found, found_exactly)


def _find(cells: Value, rows: dict[Any, int], default: int) -> Value:
    rows = {key: row for key, row in rows.items() if row != default}
    if isinstance(next(iter(rows)), str):
        keys: dict[str, Any] = {"keys_strings": [writable(key) for key in rows]}
    else:
        keys = {"keys_tensor": np.array(list(rows))}
    values = np.array(list(rows.values()))
    return node("LabelEncoder", cells, values_int64s=values, default_int64=default, **keys)


def _trimmed(texts: Value) -> Value:
    """Splitting into one piece trims. A word is added, or a batch of blanks would have no piece."""
    with_word = concatenate([texts, node("Identity", np.array(["word"], object))], axis=0)
    return node("Slice", node("StringSplit", with_word, maxsplit=0).columns(0), [0], [-1])


def _needs_text(kind: Category) -> bool:
    """Whether some level is no number, or an integer that a double would round."""
    if not set(kind.types) <= {"number", ROUNDED}:
        return True
    return ROUNDED not in kind.types and any(
        isinstance(level, int) and abs(level) >= LARGEST_EXACT for level in kind.levels
    )


def _as_texts(levels: list[Level]) -> list[str]:
    texts = [str(level) for level in levels]
    if len(set(texts)) < len(texts):
        raise ValueError(
            f"A column has the level {Counter(texts).most_common(1)[0][0]} both as text and as a "
            "number, which an ONNX input cannot tell apart."
        )
    return texts


def _other_texts(texts: list[str]) -> list[str]:
    """How pandas writes times and intervals, and the marks of a gap."""
    dates = filter(ISO_DATE.match, texts)
    others = [text.replace("T", " ") if ":" in text else f"{text} 00:00:00" for text in dates]
    for parts in filter(None, map(INTERVAL.fullmatch, texts)):
        if NUMBER.fullmatch(parts[2]) and NUMBER.fullmatch(parts[3]):
            others.append(f"{parts[1]}{float(parts[2])}, {float(parts[3])}{parts[4]}")
    return [*others, *sorted(GAP_MARKS)]


def _other_numbers(numbers: list[float]) -> list[float]:
    """Fractions that have been through float32, and the gap."""
    return [*(float(np.float32(x)) for x in numbers if not x.is_integer()), np.nan]

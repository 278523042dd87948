"""Looks up the level of each row of a categorical column."""

from collections import Counter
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
from pyml.export._graph.values import Value, node, take

TEXT_LEVELS = Feed("categories as text", object, "")
NUMBER_LEVELS = Feed("categories as numbers", np.float64, "NaN")


def look_up(table: Table, position: int, kind: Category, entries: NDArray[Any]) -> Value:
    """Each row's entry. There is one for each level, then one for unseen levels and one for gaps.

    A level whose entry is that of an unseen one is left out of the graph.
    """
    is_text = _needs_text(kind)
    levels = [level for level in kind.levels if level is not None]
    spellings: list[Any] = _as_texts(levels) if is_text else [float(level) for level in levels]
    keys = list(dict.fromkeys(spellings + (_other_texts if is_text else _other_numbers)(spellings)))
    # The column itself says what each key means, so the graph cannot disagree with it.
    codes = kind.look_up(Coded([as_cell(key) for key in keys], np.arange(len(keys)))).values
    is_usual = np.isclose(entries, entries[UNSEEN], 0, 0, equal_nan=True)
    is_used = ~is_usual.reshape(len(entries), -1).all(axis=1)[codes]
    is_used[-1] = True  # the gap: a LabelEncoder needs some key
    kept, rows = np.unique(codes[is_used], return_inverse=True)
    keys = [key for key, used in zip(keys, is_used, strict=True) if used]

    named: list[Any] = [kind.levels[code] for code in kept if code not in (GAP, UNSEEN)]
    if is_text:
        feed = TEXT_LEVELS._replace(levels=_as_texts(named))
        listed: dict[str, Any] = {"keys_strings": [writable(key) for key in keys]}
    else:
        feed = NUMBER_LEVELS._replace(levels=[float(level) for level in named])
        listed = {"keys_tensor": np.array(keys)}
    cells = table.vector(position, feed)
    found = node("LabelEncoder", cells, values_int64s=rows, default_int64=len(kept), **listed)
    return take(entries[np.append(kept, UNSEEN)], found)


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
    """How pandas writes times and intervals, and the marks of a gap, with the empty text last."""
    dates = filter(ISO_DATE.match, texts)
    others = [text.replace("T", " ") if ":" in text else f"{text} 00:00:00" for text in dates]
    for parts in filter(None, map(INTERVAL.fullmatch, texts)):
        if NUMBER.fullmatch(parts[2]) and NUMBER.fullmatch(parts[3]):
            others.append(f"{parts[1]}{float(parts[2])}, {float(parts[3])}{parts[4]}")
    return [*others, " ", *sorted(GAP_MARKS, reverse=True)]


def _other_numbers(numbers: list[float]) -> list[float]:
    """Fractions that have been through float32, with the gap last."""
    return [*(float(np.float32(x)) for x in numbers if not x.is_integer()), np.nan]

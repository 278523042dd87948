"""What the plots share: their axes, their markers, and drawing users' text as it is."""

from collections.abc import Iterable
from typing import Any, TypeAlias

from pyml._optional import require

Axes: TypeAlias = Any  # of matplotlib, which is optional

LONGEST_LABEL = 40
# matplotlib's own font has no Chinese, Japanese or Korean.
FALLBACK_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Microsoft YaHei",
    "PingFang SC",
    "Hiragino Sans GB",
    "WenQuanYi Micro Hei",
    "WenQuanYi Zen Hei",
)


def matplotlib(module: str) -> Any:
    return require(f"matplotlib.{module}", "pyml.plot")


def prepare(ax: Axes | None, xlabel: str, ylabel: str = "") -> Axes:
    """The user's axes or new ones, labelled."""
    if ax is None:
        ax = matplotlib("pyplot").subplots(layout="constrained")[1]
    ax.set_xlabel(xlabel, **plain_text())
    ax.set_ylabel(ylabel, **plain_text())
    return ax


def plain_text() -> dict[str, Any]:
    """Text properties under which a `$` starts no formula."""
    fonts = matplotlib("font_manager")
    installed = set(fonts.get_font_names())
    families = [
        *fonts.FontProperties().get_family(),
        *filter(installed.__contains__, FALLBACK_FONTS),
    ]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def shortened(labels: Iterable[Any]) -> list[str]:
    """Long labels lose their middle, since they would squeeze the picture out."""
    half = LONGEST_LABEL // 2
    texts = map(str, labels)
    return [t if len(t) <= LONGEST_LABEL else f"{t[:half]}…{t[1 - half :]}" for t in texts]


def dots(n_points: int) -> dict[str, Any]:
    """A style for `scatter` that stays readable, and small on disk, however many points it has."""
    size = min(max(20_000 / n_points, 1), 20)
    return {"s": size, "linewidths": 0, "alpha": 0.8, "rasterized": n_points > 5000}


def whole_ticks(ax: Axes) -> None:
    ax.xaxis.set_major_locator(matplotlib("ticker").MaxNLocator("auto", integer=True))


def fitted_attribute(model: Any, name: str) -> Any:
    if not hasattr(model, name):
        raise ValueError(
            f"This plot needs a fitted model with {name}; {type(model).__name__} has none."
        )
    return getattr(model, name)


def class_code(model: Any, label: Any) -> tuple[int, str]:
    """The position and the name of a classifier's `label`. Of two, None means the second."""
    classes = model.classes_.tolist()
    label = classes[1] if label is None and len(classes) == 2 else label
    if label not in classes:
        raise ValueError(f"Pass the class to show as label=, one of {classes[:20]}.")
    return classes.index(label), shortened([label])[0]


def one_output(values: Any, n_axes: int, label: Any) -> Any:
    """A regressor's values, which have a second axis beyond `n_axes` if it has several outputs."""
    if values.ndim == n_axes:
        if label is not None:
            raise ValueError("This regressor has one output, so it takes no label.")
        return values
    if label not in range(values.shape[1]):
        raise ValueError(f"Pass the output to show as label=, from 0 to {values.shape[1] - 1}.")
    return values[:, label]

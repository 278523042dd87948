"""Model files: an uncompressed zip of `model.json` and numbered `.npy` arrays."""

import json
import math
import os
import secrets
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, TypeVar
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from pyml._data import check_flag
from pyml.io.model.checks import check_models, models_needing_rows
from pyml.io.model.values import Decoder, Encoder

FORMAT = 2
MANIFEST = "model.json"
BLOCK_BYTES = 2**18  # so that the checksum finds each block in the cache
IS_WINDOWS = sys.platform == "win32"
PATIENCE_SECONDS = 3.0  # outlasts a virus scan, or another process's `load` of a large model

_Result = TypeVar("_Result")


def save(model: Any, path: str | os.PathLike[str], include_data: bool | None = None) -> None:
    """Write a pyml estimator, or a `Pipeline` of them, to a file that holds data and no code.

    The path keeps its old content until the new one is complete. A subclass, a foreign step or a
    user's own function raises a `ValueError` that names it; pickle stores those.

    Parameters
    ----------
    include_data : bool, optional
        By default the file holds what prediction and `summary()` need, and nothing from which a
        training row can be rebuilt. True adds the rest, such as what `partial_fit` goes on from.
        A model that needs its rows, such as a map, is saved only once this is True or False.

    Examples
    --------
    >>> import tempfile, pyml
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pyml.save(pyml.RereRidge(1.25).fit([[0], [1], [2], [3]], [0, 2, 4, 6]), f"{folder}/m")
    ...     pyml.load(f"{folder}/m").coef_
    array([1.])
    """
    encoder = Encoder(include_data is not None and check_flag("include_data", include_data))
    try:
        manifest = {"format": FORMAT, "model": encoder.encode(model, "the model")}
        _decode(manifest, lambda number: encoder.arrays[int(number)])  # as `load` will
    except ValueError as error:
        raise ValueError(f"pyml.save cannot store this: {error}. Use pickle for it.") from None
    if include_data is None and (names := models_needing_rows(encoder.models)):
        raise ValueError(
            f"This {names[0]} needs its training rows to take new ones. Pass include_data=True to "
            "write them into the file, or include_data=False to save the model without them."
        )
    with _replacing(Path(path)) as file, ZipFile(file, "w") as archive:
        archive.writestr(ZipInfo(MANIFEST), json.dumps(manifest, allow_nan=False))
        for number, array in enumerate(encoder.arrays):
            _write_array(archive, f"{number}.npy", np.asarray(array, order="C"))


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote, in this release or an earlier one. No code from the file runs.

    A file that is damaged, inconsistent or in a newer format raises `ValueError`.
    """
    with _once_free(lambda: Path(path).expanduser().open("rb")) as file:
        try:
            with ZipFile(file) as archive:
                _check_sizes(archive, os.fstat(file.fileno()).st_size)
                read_array = cache(lambda name: _read_array(archive, f"{name}.npy"))
                return _decode(json.loads(archive.read(MANIFEST)), read_array)
        except MemoryError:
            raise
        except Exception as error:  # zipfile, json and NumPy each fail in many ways on damage
            cause = error if type(error) is ValueError else repr(error)
            raise ValueError(f"{path} is not a sound pyml model file: {cause}.") from error


def _decode(manifest: dict[str, Any], read_array: Callable[[str], NDArray[Any]]) -> Any:
    if manifest["format"] not in range(1, FORMAT + 1):
        raise ValueError(
            f"it has format {manifest['format']!r} and this pyml reads up to format {FORMAT}; "
            "a newer pyml may read it"
        )
    decoder = Decoder(read_array, manifest["format"] == 1)
    model = decoder.decode(manifest["model"])
    check_models(model, decoder.models)
    return model


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file that takes the place and the permissions of `path` once it is on disk."""
    target = path.expanduser().resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"{path} exists, and is not a regular file.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {path.parent} to hold {path.name}.")
    if IS_WINDOWS and target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"{path} is read-only.")  # a like copy could not even be deleted
    temporary = target.with_name(f".pyml-{secrets.token_hex(8)}.tmp")
    try:
        with open(temporary, "xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
        _once_free(lambda: temporary.replace(target))
    finally:
        temporary.unlink(missing_ok=True)


def _once_free(action: Callable[[], _Result]) -> _Result:
    """Windows refuses to replace a file that is open, and to open one as it is being replaced."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return action()
        except PermissionError as error:
            if not IS_WINDOWS:
                raise
            if time.monotonic() > deadline:
                error.add_note("If a program has the model file open, close it there.")
                raise
        time.sleep(0.01)


def _check_sizes(archive: ZipFile, file_size: int) -> None:
    """Without compression, no file can ask for more memory than its own size."""
    members = archive.infolist()
    if any(member.compress_type != ZIP_STORED for member in members):
        raise ValueError("it is compressed")
    if sum(member.file_size for member in members) > file_size:
        raise ValueError("it declares more bytes than it has")


def _write_array(archive: ZipFile, name: str, array: NDArray[Any]) -> None:
    member = ZipInfo(name)
    member.file_size = array.nbytes  # tells zipfile whether it needs 64-bit sizes
    with archive.open(member, "w") as stream:
        npy.write_array_header_1_0(stream, npy.header_data_from_array_1_0(array))
        for block in _blocks(array):
            stream.write(block.data)


def _read_array(archive: ZipFile, name: str) -> NDArray[Any]:
    with archive.open(name) as stream:
        npy.read_magic(stream)
        shape, is_fortran, dtype = npy.read_array_header_1_0(stream)
        if is_fortran or dtype.kind not in "biufUSV" or not _is_plain(dtype):
            raise ValueError(f"{name} has a type or an order that pyml does not write")
        if math.prod(shape) * dtype.itemsize != archive.getinfo(name).file_size - stream.tell():
            raise ValueError(f"{name} declares the shape {shape}, which its bytes do not fill")
        array = np.empty(shape, dtype)
        for block in _blocks(array):
            block.data[:] = stream.read(len(block))
    if dtype.kind == "U" and array.ravel().view(np.uint32).max(initial=0) > sys.maxunicode:
        raise ValueError(f"{name} is not text")
    return array


def _is_plain(dtype: np.dtype[Any]) -> bool:
    return dtype.isnative and dtype.itemsize > 0 and not dtype.hasobject


def _blocks(array: NDArray[Any]) -> Iterator[NDArray[np.uint8]]:
    data = array.reshape(-1).view(np.uint8)
    return (data[start : start + BLOCK_BYTES] for start in range(0, len(data), BLOCK_BYTES))

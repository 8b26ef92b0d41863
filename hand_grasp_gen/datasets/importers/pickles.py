"""Reading the pickles of other data sets without running anything that they name."""

import io
import pickle
import pickletools
from pathlib import Path
from typing import Any

import numpy as np

from hand_grasp_gen.errors import InputError
from hand_grasp_gen.files import read_limited

_MAX_BYTES = 2**20


class _Type:
    """Stands in for `np.dtype`. NumPy's own unpickling trusts its input, so it is never reached."""

    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(str(code))
        if self.dtype.kind not in "biuf":
            raise pickle.UnpicklingError(f"it holds an array of {self.dtype}, not of numbers")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


def _values(content: bytes | str, kind: _Type, shape: tuple[int, ...] = (), order: Any = "C", *_: object) -> np.ndarray:
    data = content.encode("latin1") if isinstance(content, str) else content  # Python 2 wrote bytes as text.
    return np.frombuffer(data, kind.dtype).reshape(shape, order=order)


class _Array:
    """Stands in for an array, which a pickle first makes empty and then fills."""

    def __init__(self, *_: object) -> None:
        self.values = np.empty(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, kind, is_fortran, content = state
        self.values = _values(content, kind, shape, "F" if is_fortran else "C")


_STAND_INS: dict[tuple[str, str], Any] = {
    ("numpy", "dtype"): _Type,
    ("numpy", "ndarray"): _Array,
    ("numpy.core.multiarray", "_reconstruct"): _Array,
    ("numpy.core.multiarray", "scalar"): lambda kind, content: _values(content, kind),
    ("numpy.core.numeric", "_frombuffer"): _values,
    ("_codecs", "encode"): lambda text, _: text.encode("latin1"),
}


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = module.replace("numpy._core", "numpy.core"), name
        if key not in _STAND_INS:
            raise pickle.UnpicklingError(f"it names {module}.{name}, and only arrays are allowed")
        return _STAND_INS[key]


def read_array_pickle(path: Path) -> dict[str, np.ndarray]:
    """A pickled dictionary of numeric arrays."""
    content = read_limited(path, _MAX_BYTES)
    try:
        # The unpickler sizes its memo by the index in a PUT, so a damaged one would claim gigabytes.
        if any(
            code.name.endswith("PUT") and int(index or 0) > len(content)
            for code, index, _ in pickletools.genops(content)
        ):
            raise pickle.UnpicklingError("it is damaged")
        stored = _ArrayUnpickler(io.BytesIO(content), encoding="latin1").load()
        arrays = {name: value.values if isinstance(value, _Array) else value for name, value in stored.items()}
        return {name: value for name, value in arrays.items() if isinstance(value, np.ndarray)}
    except Exception as cause:  # A damaged pickle can raise anything.
        raise InputError(f"cannot read {path}: {cause}") from cause

"""The choice of processor and precision."""

import functools
import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from bayesnb.backend.deferred import jax
from bayesnb.errors import InputError

_EXTRAS = {"cpu": "", "gpu": "cuda13 extra (cuda12 for older drivers)", "tpu": "tpu extra"}


@dataclass(frozen=True)
class Device:
    """Where to compute, and in what precision.

    `kind` is "cpu", "gpu" or "tpu", and by default JAX's own choice. `dtype` is "float64" or "float32",
    and by default float64 wherever the hardware has it. `Device("cpu", "float32")` runs a TPU's code path.
    """

    kind: str | None = None
    dtype: str | None = None

    def __post_init__(self) -> None:
        if self.kind is not None and self.kind not in list(_EXTRAS):
            raise InputError(f"device must be 'cpu', 'gpu', 'tpu' or None, not {self.kind!r}.")
        if self.dtype not in (None, "float32", "float64"):
            raise InputError(f"A device's dtype must be 'float32' or 'float64', not {self.dtype!r}.")

    @classmethod
    def named(cls, device: "Device | str | None") -> "Device":
        """The device that a user asked for, which must be present."""
        chosen = device if isinstance(device, Device) else cls(device)
        if chosen.kind in ("gpu", "tpu"):
            chosen.processors()
        return chosen

    def processors(self) -> list[Any]:
        try:
            return jax.local_devices(backend=self.kind)
        except RuntimeError as error:
            raise InputError(
                f"JAX finds no {self.kind!r} device. Install bayesnb with its {_EXTRAS[str(self.kind)]} "
                "on a machine that has one, or pass device='cpu'."
            ) from error

    @property
    def accelerated(self) -> bool:
        """Whether large arrays go through XLA. On a CPU in float64, NumPy is as quick and needs no compiler."""
        if self.kind is None and self.dtype != "float32":
            return _has_accelerator()
        return self.kind != "cpu" or self.dtype == "float32"

    @property
    def precision(self) -> str:
        on_tpu = self.accelerated and self.processors()[0].platform == "tpu"
        return self.dtype or ("float32" if on_tpu else "float64")

    @contextmanager
    def scope(self, index: int = 0) -> Iterator[None]:
        """Run this thread's JAX code on one of the processors, leaving the user's settings alone."""
        processors = self.processors()
        with (
            jax.enable_x64(self.precision == "float64"),
            jax.default_device(processors[index % len(processors)]),
            jax.default_matmul_precision("highest"),
        ):
            yield


HOST = Device("cpu")


@functools.cache
def _has_accelerator() -> bool:
    installed = any(importlib.util.find_spec(plugin) for plugin in ("jax_plugins", "libtpu"))
    return installed and jax.default_backend() != "cpu"

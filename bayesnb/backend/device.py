"""The choice of processor and precision."""

import functools
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from bayesnb.backend.deferred import is_of_jax, jax
from bayesnb.errors import InputError

_EXTRAS = {"gpu": "cuda13 extra (cuda12 for older drivers)", "tpu": "tpu extra"}


@dataclass(frozen=True)
class Device:
    """Where to compute, and in what precision.

    `kind` is "cpu", "gpu" or "tpu". By default the size of the work decides. `dtype` is "float64" or "float32", and
    by default float64 wherever the hardware has it. `index` picks one of JAX's local devices of that kind.
    `Device("cpu", "float32")` runs a TPU's code path, and `Device("cpu", index=0)` a GPU's.
    """

    kind: str | None = None
    dtype: str | None = None
    index: int | None = None

    def __post_init__(self) -> None:
        if self.kind not in [None, "cpu", *_EXTRAS]:
            raise InputError(f"device must be 'cpu', 'gpu', 'tpu', one of jax.devices() or None, not {self.kind!r}.")
        if self.dtype not in (None, "float32", "float64"):
            raise InputError(f"A device's dtype must be 'float32' or 'float64', not {self.dtype!r}.")
        if self.index is not None and (self.kind is None or not isinstance(self.index, int) or self.index < 0):
            raise InputError(f"A device's index needs a kind, and counts from 0. Found {self.index!r}.")

    @classmethod
    def of(cls, device: Any) -> "Device":
        """From what a user may pass as `device=`."""
        if is_of_jax(device, "Device"):
            return cls(device.platform, None, jax.local_devices(backend=device.platform).index(device))
        return device if isinstance(device, Device) else cls(device)

    @classmethod
    def named(cls, device: Any) -> "Device":
        """The device that a user asked for, which must be present."""
        chosen = cls.of(device)
        if chosen.kind in _EXTRAS or chosen.index is not None:
            chosen.processors()
        return chosen

    def for_work(self, *, is_large: bool, needs_jax: bool = False) -> "Device":
        """With its kind settled. Small work asks JAX nothing, since to ask is to start a GPU's context."""
        if self.kind is not None:
            return self
        if (is_large or needs_jax) and (preferred := _default_device()):
            return replace(preferred, dtype=self.dtype)
        return replace(self, kind=jax.default_backend() if is_large and _has_plugin() else "cpu")

    def processors(self) -> list[Any]:
        # Where JAX_PLATFORMS leaves out the CPU, what needs JAX runs on the platform that is there.
        found = _local(self.kind) or (_local(None) if self.kind == "cpu" else [])
        if not found and self.kind in _EXTRAS:
            raise InputError(
                f"JAX finds no {self.kind!r} device. Install bayesnb with its {_EXTRAS[self.kind]} "
                "on a machine that has one, or pass device='cpu'."
            )
        if not found:
            raise InputError(
                f"JAX cannot start any of the platforms {jax.config.jax_platforms!r}. "
                "Add cpu to JAX_PLATFORMS, or unset it."
            )
        if self.index is not None and self.index >= len(found):
            raise InputError(f"JAX has {len(found)} {self.kind!r} devices, so none of index {self.index}.")
        return found if self.index is None else [found[self.index]]

    @property
    def accelerated(self) -> bool:
        """Whether rows go through XLA. On a CPU in float64, NumPy is as quick and needs no compiler."""
        return self.kind in _EXTRAS or self.dtype == "float32" or self.index is not None

    @property
    def precision(self) -> str:
        return self.dtype or ("float32" if self.processors()[0].platform == "tpu" else "float64")

    @contextmanager
    def scope(self, processor: Any = None) -> Iterator[None]:
        """Run this thread's JAX code on a processor, by default the first, leaving the user's settings alone."""
        with (
            jax.enable_x64(self.precision == "float64"),
            jax.default_device(processor or self.processors()[0]),
            jax.default_matmul_precision("highest"),
        ):
            yield


HOST = Device("cpu")


def _local(kind: str | None) -> list[Any]:
    try:
        return jax.local_devices(backend=kind)
    # JAX asserts when none of the platforms that it was given has a plugin.
    except (RuntimeError, AssertionError):
        return []


def _default_device() -> Device | None:
    """What `jax.default_device` has set. The first CPU is the host."""
    setting = jax.config.jax_default_device if "jax" in sys.modules else None
    device = None if setting is None else Device.of(setting)
    return HOST if device == Device("cpu", None, 0) else device


@functools.cache
def _has_plugin() -> bool:
    return any(importlib.util.find_spec(plugin) for plugin in ("jax_plugins", "libtpu"))

"""Counts what JAX compiles."""

from contextlib import contextmanager

import jax


@contextmanager
def compilations(containing=""):
    """A list that gains the name of each function that is compiled."""
    names = []

    def listen(event, _, fun_name="", **__):
        if event == "/jax/core/compile/backend_compile_duration" and containing in fun_name:
            names.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield names
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)

"""The calibrated model's inputs, effects and posterior in a file."""

from typing import Any

import numpy as np

from bayesnb.calibration.axes import Axis
from bayesnb.calibration.densities import Term
from bayesnb.calibration.design import Design, Panel
from bayesnb.calibration.effects import Effect, Grid
from bayesnb.calibration.inputs import Inputs, Measure
from bayesnb.calibration.laplace import Block
from bayesnb.calibration.mode import State
from bayesnb.calibration.posterior import Posterior
from bayesnb.calibration.predictor import Calibrated
from bayesnb.calibration.prior import Prior
from bayesnb.calibration.readings import Density, Fixed, Table, Words
from bayesnb.inference.fit import Fit
from bayesnb.storage import runs
from bayesnb.storage.values import Section

# The names in a file are written out, so that a change to a class cannot change the format.
_READINGS: dict[str, tuple[type, tuple[str, ...]]] = {
    "table": (Table, ("counts", "prior", "scores")),
    "fixed": (Fixed, ("scores",)),
    "density": (Density, ("term", "scores")),
    "words": (Words, ("bag", "counts", "concentration")),
}
_MEASURE = "column", "block", "position", "numbers", "is_ordered", "cycle"
_AXIS = "share", "edges", "place", "line", "centre", "span"
_TERM = "columns", "place", "limit", "less", "damping"
_PRIOR = "group", "kind", "relevance", "variance", "shared", "family", "centre", "unit"


def _fields(value: Any, names: tuple[str, ...]) -> Section:
    return Section({name: getattr(value, name) for name in names})


def _built(kind: type, section: Section, names: tuple[str, ...]) -> Any:
    return kind(*(section[name] for name in names))


def describe(fit: Calibrated) -> Section:
    inputs, posterior, state = fit.inputs, fit.posterior, fit.posterior.state
    effects = zip(posterior.design.effects, posterior.masses, strict=True)
    return Section(
        measures=[_fields(measure, _MEASURE) for measure in inputs.measures],
        axes=[_fields(axis, _AXIS) for axis in inputs.axes],
        bags=list(inputs.bags),
        densities=[_fields(term, _TERM) for term in inputs.terms],
        effects=[Section(_describe_effect(effect), observations=mass) for effect, mass in effects],
        spread=posterior.spread,
        log_shares=fit.log_shares,
        fitted_log_shares=posterior.design.log_shares,
        prior=_fields(state.prior, _PRIOR),
        delta=state.delta,
        log_weight=state.log_weight,
        mean=Section(delta=posterior.mean[0], log_weight=posterior.mean[1]),
        panels=[
            Section(effects=block.panel.effects.stop, root=block.root, tie=block.tie, weight_root=block.weight_root)
            for block in state.blocks
        ],
        draws=posterior.sampled and Section(posterior.sampled),
        run=runs.describe(fit.run),
        rows=fit.n_rows,
    )


def _describe_effect(effect: Effect) -> Section:
    grid, readings = effect.grid, []
    for view, reading in effect.readings:
        name, names = next((name, names) for name, (kind, names) in _READINGS.items() if type(reading) is kind)
        readings.append(Section(type=name, view=view, **_fields(reading, names)))
    merged = zip(grid.axes, grid.merges, strict=False)
    return Section(
        axes=list(grid.columns),
        merged=[Section(_fields(axis, _AXIS), cell=merge) for axis, merge in merged],
        basis=effect.basis,
        groups=list(map(list, effect.groups)),
        readings=readings,
        relevance=float(effect.relevance),
    )


def _restore_effect(section: Section, axes: tuple[Axis, ...]) -> Effect:
    own = [_built(Axis, axis, _AXIS) for axis in section["merged"]] or [axes[index] for index in section["axes"]]
    grid = Grid(tuple(section["axes"]), tuple(own), tuple(axis["cell"] for axis in section["merged"]))
    if len(section["basis"]) != grid.size:
        raise ValueError("a basis that does not fit its cells")
    readings = []
    for reading in section["readings"]:
        kind, names = _READINGS[reading["type"]]
        readings.append((reading["view"], _built(kind, reading, names)))
    return Effect(grid, section["basis"], tuple(map(tuple, section["groups"])), tuple(readings), section["relevance"])


def restore(section: Section, tables: Fit) -> Calibrated:
    axes = tuple(_built(Axis, axis, _AXIS) for axis in section["axes"])
    inputs = Inputs(
        tables,
        tuple(_built(Measure, measure, _MEASURE) for measure in section["measures"]),
        tuple(section["bags"]),
        tuple(_built(Term, term, _TERM) for term in section["densities"]),
        axes,
    )
    design = Design(tuple(_restore_effect(effect, axes) for effect in section["effects"]), section["fitted_log_shares"])
    delta, log_weight = section["delta"], section["log_weight"]
    if (*delta.shape, *log_weight.shape) != (design.coefficients[-1].stop, design.n_outputs, design.terms[-1].stop):
        raise ValueError("parameters that do not fit their effects")
    stops = [panel["effects"] for panel in section["panels"]]
    panels: list[Panel] = list(map(design.panel, [0, *stops[:-1]], stops))
    blocks = (
        Block(panel, own["root"], own["tie"], own["weight_root"])
        for panel, own in zip(panels, section["panels"], strict=True)
    )
    state = State(delta, log_weight, _built(Prior, section["prior"], _PRIOR), tuple(blocks))
    masses = tuple(np.asarray(effect["observations"]) for effect in section["effects"])
    mean = section["mean"]["delta"], section["mean"]["log_weight"]
    posterior = Posterior(design, state, mean, section["spread"], masses, section["draws"] and dict(section["draws"]))
    return Calibrated(inputs, posterior, section["log_shares"], section["rows"], runs.restore(section["run"]))

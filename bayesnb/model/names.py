"""The names of the model's sites, which are those that ArviZ shows."""

from collections.abc import Hashable

from bayesnb.conjugate.factor import Name
from bayesnb.families.part import Part
from bayesnb.model.generative import CLASSES
from bayesnb.model.joint import Joint


def escaped(text: str) -> str:
    """Text that matplotlib prints as it stands. It would read anything between dollar signs as a formula."""
    return text.replace("$", r"\$")


def stem_of(column: Hashable) -> str:
    """Without what a DataTree forbids in a name."""
    return escaped(str(column)).replace("/", "_").strip(". ") or "unnamed"


def name_parts(joint: Joint) -> dict[Name, Part]:
    """`<column>_<parameter>`. A name that is taken gets a number."""
    named: dict[Name, Part] = {}
    taken = {CLASSES("prob")}
    for likelihood in joint.likelihoods.values():
        for part in likelihood.parts:
            name, number = Name(f"{stem_of(part.column)}_{part.prefix}"[:-1], serial=len(named) + 1), 1
            while any(name(parameter) in taken for parameter in part.names):
                number += 1
                name = name._replace(tail=f"_{number}")
            named[name] = part
            taken.update(name(parameter) for parameter in part.names)
    return named

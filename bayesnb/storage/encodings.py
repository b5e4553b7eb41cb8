"""Encoders in a file: the columns, with their levels, edges or words."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from bayesnb.calibration import derived
from bayesnb.encoding.amounts import Amounts
from bayesnb.encoding.base import Encoder
from bayesnb.encoding.bins import Bins
from bayesnb.encoding.dates import Calendar, DaysAndHours
from bayesnb.encoding.flags import Flags
from bayesnb.encoding.grid import Grid, Ruler
from bayesnb.encoding.levels import Levels, OrderedLevels
from bayesnb.encoding.numbers import Dispersed, DistinctNumbers, Numbers, WholeNumbers
from bayesnb.encoding.source import Column
from bayesnb.encoding.words import Vocabulary, WordCounts
from bayesnb.families.custom import Supported
from bayesnb.storage.values import Section


def listed_columns(columns: Sequence[Column]) -> Sequence[Column]:
    """The columns of a matrix stay a range, however many there are."""
    return columns if isinstance(columns, range) else list(columns)


def restored_columns(columns: Sequence[Column]) -> Sequence[Column]:
    return columns if isinstance(columns, range) else tuple(columns)


def describe(encoder: Encoder) -> Section:
    def section(kind: str, **details: Any) -> Section:
        return Section(type=kind, columns=listed_columns(encoder.columns), **details)

    match encoder:
        case derived.Blends():
            blends = [[Section(weight=k, **scale._asdict()) for k, scale in blend] for blend in encoder.columns]
            return Section(type="blends", blends=blends, constant=encoder.constant)
        case derived.GridCells():
            return Section(type="grids", grids=[list(map(_axis, grid)) for grid in encoder.columns], seen=encoder.seen)
        case Amounts():
            return section("amounts", constant=encoder.constant, has_zeros=encoder.has_zeros)
        case DistinctNumbers():
            return section("distinct_numbers")
        case Dispersed():
            return section(
                "dispersed", size=encoder.size, log_coefficients=encoder.log_coefficients, constant=encoder.constant
            )
        case Grid():
            return section(
                "grid", edges=[one.edges for one in encoder.rulers], spikes=[one.spikes for one in encoder.rulers]
            )
        case DaysAndHours():
            return section("days_and_hours", day_first=list(encoder.day_first))
        case Calendar():
            tables = [Section(column=j, cycle=cycle) for j, cycle in encoder.channels]
            return section(
                "calendar", tables=tables, day_first=list(encoder.day_first), last_day=list(encoder.last_day)
            )
        case Supported():
            return section("supported_numbers", parameters=list(encoder.names))
        case Numbers():
            return section(
                "whole_numbers" if isinstance(encoder, WholeNumbers) else "numbers", constant=encoder.constant
            )
        case Levels():
            return section(
                "ordered_levels" if isinstance(encoder, OrderedLevels) else "levels",
                levels=list(map(list, encoder.levels)),
                declared=list(encoder.n_declared),
            )
        case Bins():
            return section("bins", edges=list(encoder.edges), bins=encoder.n_bins)
        case Flags():
            return section("flags")
        case WordCounts():
            return section("word_counts", name=encoder.name)
        case Vocabulary():
            return section("words", words=encoder.sorted_words, rare_words=encoder.n_rare)
    raise TypeError(f"{type(encoder).__name__} has no form in a file")


def restore(section: Section, family: Any) -> Encoder:
    columns = restored_columns(section.get("columns", ()))
    match section["type"]:
        case "blends":
            blends = [
                tuple((part.pop("weight"), derived.Scale(**part)) for part in map(dict, blend))
                for blend in section["blends"]
            ]
            return derived.Blends(blends, constant=section["constant"])
        case "grids":
            return derived.GridCells.of(
                [tuple(map(_restored_axis, grid)) for grid in section["grids"]], section["seen"]
            )
        case "amounts":
            return Amounts(columns, section["has_zeros"], constant=section["constant"])
        case "supported_numbers":
            return Supported(columns, family, tuple(section["parameters"]))
        case "numbers":
            return Numbers(columns, constant=section["constant"])
        case "whole_numbers":
            return WholeNumbers(columns, constant=section["constant"])
        case "levels":
            return Levels(
                columns, tuple(map(tuple, section["levels"])), tuple(section["declared"]), family.missing == "level"
            )
        case "ordered_levels":
            return OrderedLevels(columns, tuple(map(tuple, section["levels"])), tuple(section["declared"]))
        case "distinct_numbers":
            return DistinctNumbers(columns)
        case "dispersed":
            return Dispersed(columns, section["size"], section["log_coefficients"], constant=section["constant"])
        case "grid":
            return Grid.of(columns, list(map(Ruler, section["edges"], section["spikes"])))
        case "days_and_hours":
            return DaysAndHours(columns, tuple(section["day_first"]))
        case "calendar":
            channels = [(table["column"], table["cycle"]) for table in section["tables"]]
            return Calendar.of(columns, channels, section["day_first"], section["last_day"])
        case "bins":
            return Bins.of(columns, section["edges"], section["bins"])
        case "flags":
            return Flags(columns, family.threshold)
        case "word_counts":
            return WordCounts(columns, section["name"])
        case "words":
            words = pa.array(section["words"], pa.large_string())
            return Vocabulary(
                columns, words, family.splitting, family.min_count, family.presence, section["rare_words"]
            )
    raise KeyError(section["type"])


def _axis(axis: derived.Axis) -> Section:
    if isinstance(axis, derived.Bins):
        return Section(column=axis.column, cuts=list(axis.cuts), counts_gap=axis.counts_gap)
    return Section(column=axis.column, levels=list(axis.levels))


def _restored_axis(axis: Section) -> derived.Axis:
    if "cuts" in axis:
        return derived.Bins(axis["column"], tuple(axis["cuts"]), axis["counts_gap"])
    return derived.Levels(axis["column"], tuple(axis["levels"]))

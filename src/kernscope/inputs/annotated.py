"""Pooling AnnData: the matrices as arrays with named columns, and what `obs` says of the rows."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kernscope._runtime.arrays import Array
from kernscope.errors import InputError
from kernscope.inputs.detect import opened
from kernscope.inputs.genes import Genes, places_of
from kernscope.inputs.pooled import Annotations, Missing, Pooled, RowContext
from kernscope.inputs.tables.declared import Declared
from kernscope.inputs.tables.picking import Named
from kernscope.inputs.tables.pooling import Tables
from kernscope.inputs.tables.roles import name_words
from kernscope.inputs.vectors import Vectors
from kernscope.io.annotated import AnnotatedMatrix
from kernscope.io.h5ad import is_anndata

_SOURCES = re.compile(
    r"(patient|donor|subject|participant|individual|mouse|animal|sample) ?(id|name|number|no)?"
)
"""What cells come from. Clusters, guides and ontology terms have repeated identifiers too."""
_STAND_IN = "a flag"


def represented(samples: Mapping[str, Any], use_rep: Any, *, sides: bool = False) -> dict[str, Any]:
    """The samples, with `use_rep` chosen in each AnnData. `sides` may have one each."""
    is_pair = sides and isinstance(use_rep, list | tuple) and len(use_rep) == len(samples)
    wanted = dict(zip(samples, use_rep if is_pair else [use_rep] * len(samples), strict=True))
    # An iterator must stay one, for the test that reads it in bounded memory.
    found = {
        name: opened(data) if is_anndata(data) or isinstance(data, str | os.PathLike) else data
        for name, data in samples.items()
    }
    asked = [name for name in found if wanted[name] is not None]
    annotated = [name for name in asked if isinstance(found[name], AnnotatedMatrix)]
    if asked and (not annotated or (is_pair and annotated != asked)):
        lacking = next(name for name in asked if name not in annotated)
        raise InputError(f"use_rep= is for an AnnData or an .h5ad file, and {lacking} is neither.")
    return found | {name: found[name].using(wanted[name]) for name in annotated}


class Annotated:
    """Samples of which some are AnnData. The others are arrays, matched by position."""

    def __init__(self, samples: Mapping[str, Any], adaptive: bool, declared: Declared) -> None:
        self.annotated = {n: own for n, own in samples.items() if isinstance(own, AnnotatedMatrix)}
        self.is_whole, self.declared = len(self.annotated) == len(samples), declared
        self.names = {n: own.names for n, own in self.annotated.items() if own.names is not None}
        self.genes = Genes.matched(self.names, declared) if self.names else Genes([], {}, (), ())
        chosen = {n: self.annotated[n].select(own) for n, own in self.genes.places.items()}
        matrices = {name: own.values for name, own in (self.annotated | chosen).items()}
        is_numbered = all(title == str(j) for j, title in enumerate(self.genes.titles))
        vectors = Vectors(
            {**samples, **matrices}, adaptive, () if is_numbered else self.genes.titles
        )
        is_typed = declared.types and declared.among(vectors.columns)
        self.stage: Vectors | Tables = (
            vectors.as_tables(adaptive, declared) if is_typed else vectors
        )
        self.shapes = vectors.shapes

    @property
    def columns(self) -> list[str]:
        obs = (str(column) for own in self.annotated.values() for column in own.obs)
        return [*self.stage.columns, *(n for own in self.names.values() for n in own), *obs]

    def complete(self) -> list[np.ndarray]:
        return self.stage.complete()

    def finish(self, missing: Missing | None, kept: Sequence[np.ndarray] | None) -> Pooled:
        pooled, parts = self.stage.finish(missing, kept), list(self.annotated.values())
        encoder = AnnotatedEncoder(pooled.encode, parts[0].entry, self.genes.titles)
        notes, unshared = (*self.genes.notes, *pooled.notes), self.genes.unshared
        pooled = replace(pooled, encode=encoder, notes=notes, unshared=unshared)
        if not self.is_whole:
            return replace(pooled, context=RowContext(are_cells=True))
        if kept is not None:
            parts = [part.take(rows) for part, rows in zip(parts, kept, strict=True)]
        maps = [places for part in parts if (places := part.umap()) is not None]
        umap = np.concatenate(maps) if len(maps) == len(parts) else None
        annotations = Annotations(tuple(part.obs.copy() for part in parts), umap)
        return replace(pooled, annotations=annotations, context=self._context(parts))

    def _context(self, parts: Sequence[AnnotatedMatrix]) -> RowContext:
        """Subjects and times, judged as a table's are."""
        tables = [Named(name, part.obs) for name, part in zip(self.annotated, parts, strict=True)]
        shared = [name for name in tables[0].names if all(table.find(name) for table in tables)]
        types = self.declared.among(shared)
        marks = {name: kind for name, kind in types.items() if kind in ("subject", "time")}
        open_names = (name for name in shared if name not in types and name not in parts[0].spent)
        names = [*marks, *(name for name in open_names if _SOURCES.fullmatch(name_words(name)))]
        if not names:
            return RowContext(are_cells=True)
        # A table of nothing but times and subjects would have them tested.
        frames = {
            table.title: table.select([*map(table.name, names)])
            .reset_index(drop=True)
            .assign(**{_STAND_IN: np.arange(len(table.data)) == 0})
            for table in tables
        }
        context = Tables(frames, True, Declared(marks), "keep").finish("keep", None).context
        return replace(context, are_cells=True)


@dataclass(frozen=True)
class AnnotatedEncoder:
    """New points may be an AnnData too, or a table of the genes."""

    encode: Callable[[Any], Array]
    entry: str
    titles: Sequence[str]

    def __call__(self, points: Any) -> Array:
        points = opened(points)
        if isinstance(points, AnnotatedMatrix):
            points = points.using(self.entry)
            if self.titles and points.names and points.titles != self.titles:
                points = points.select(places_of(self.titles, points.names))
            return self.encode(points.values)
        if self.titles and (table := Named("points", points)).names:
            names = table.names
            columns = (table.column(names[j]) for j in places_of(self.titles, names))
            points = np.ma.column_stack(list(columns))
        return self.encode(points)

"""Finding functions of the covariates that leave nothing to predict in some targets.

A test of residuals is biased by what both regressions miss, and not by the noise that they fit.
So this is plain least squares, which shrinks nothing, and it errs towards too many functions: each
kind that helps is refined one step beyond the last that was significant.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc

from kernscope.features.covariates import Variable, bumps, standardised
from kernscope.features.span import Span, Units

_LEVEL = 0.03
"""Of each search for more functions. A needless one costs a row's worth of power."""
_MOST_SHARE, _MOST_FUNCTIONS = 0.4, 400
"""Of the rows, and beyond the linear terms, for one side. The second bounds the time."""
_LINEAR_SHARE = 0.3
"""With more linear terms for each row, they are searched for like the others."""
_MOST_ROUNDS, _PRODUCTS_TO_A_ROUND = 16, 3
_MOST_SEARCHED, _MOST_PARENTS, _MOST_DIMENSIONS = 256, 32, 8
"""Variables that are searched for curves; that are multiplied by all of those; and in a bump."""
EXHAUSTED = 1e-13
"""A target with no more than this share of its variance left is a function of the covariates."""


@dataclass(frozen=True, eq=False)
class Covariates:
    variables: list[Variable]
    linear: Span
    """What every regression on them starts from."""
    units: Units | None

    @classmethod
    def of(cls, columns: np.ndarray, units: Units | None = None) -> Self:
        values, span = standardised(columns), Span(columns.shape[1])
        values = values[values.any(axis=1)]
        variables = [Variable(own, frozenset([index])) for index, own in enumerate(values)]
        most = _LINEAR_SHARE * span.rows
        flags = sum(variable.distinct == 2 for variable in variables)
        # The levels of a category cost a row each, and can leave the others their residuals.
        if len(variables) - flags <= most and len(variables) <= span.rows / 2:
            forms = [form for variable in variables for form in variable.forms]
            if variables:
                span.add(span.beyond(np.array(forms) if len(forms) <= most else values))
        else:
            span.add(span.beyond(leading_axes(values, int(most / 2))))
        return cls(sorted(variables, key=lambda own: own.distinct == 2), span, units)


def leading_axes(functions: np.ndarray, most: int) -> np.ndarray:
    """The first principal components of centred functions."""
    if len(functions) > functions.shape[1]:
        sizes, axes = np.linalg.eigh(functions.T @ functions)
        return (axes * np.sqrt(sizes.clip(0))).T[::-1][:most]
    return np.linalg.eigh(functions @ functions.T)[1].T[::-1][:most] @ functions


@dataclass(eq=False)
class _Ladder:
    """Ever finer blocks of functions, and what the last one that was added explained."""

    blocks: Iterator[np.ndarray]
    gains: np.ndarray
    size: int
    total: int


class Regression:
    """One side's span. `explain` may be called for one set of targets after another."""

    def __init__(self, covariates: Covariates) -> None:
        self.span, self.units = covariates.linear.copy(), covariates.units
        self.columns = covariates.variables[:_MOST_SEARCHED]
        self.variables = list(self.columns)
        self.most = self.span.size + min(int(_MOST_SHARE * self.span.rows), _MOST_FUNCTIONS)
        self.most = min(self.most, max(int(1.25 * _MOST_SHARE * self.span.rows), self.span.size))
        self.unfinished = False
        """Whether functions that would have helped were left out for want of room."""
        self._ladders: dict[Variable | frozenset[int], _Ladder] = {}
        self._left = np.empty((0, self.span.rows))
        self._tried: set[object] = set()

    def explain(self, targets: np.ndarray, known: Sequence[np.ndarray] = ()) -> None:
        """`known` are functions of the covariates that the targets are likely to depend on."""
        targets = standardised(targets)
        self._left, self._tried = self.span.residuals(targets), set()
        for ladder in self._ladders.values():
            ladder.gains = np.zeros(len(targets))
        if not self.columns:
            return
        self.variables += [Variable(standardised(values)) for values in known]
        for _ in range(_MOST_ROUNDS):
            if self._noise().min() == np.inf:
                return
            size = self.span.size
            self._multiply()
            self._bend()
            self._refine()
            if self.span.size == size:
                self._bend_fits(targets)
                self._bump()
            if self.span.size == size:
                return

    def _noise(self) -> np.ndarray:
        """Each target's variance about the fit; infinite once there is nothing left to explain."""
        squares = np.einsum("ij,ij->i", self._left, self._left) / (self.span.rows - self.span.size)
        return np.where(squares > EXHAUSTED, squares, np.inf)

    def _chance(self, gains: np.ndarray, size: int) -> float:
        """Of so many functions explaining this much of some target, if they are useless."""
        return len(gains) * float(chdtrc(size, (gains / self._noise()).max()))

    def _offer(self, functions: np.ndarray, level: float | None) -> tuple[np.ndarray, int] | None:
        """Add them if they are significant at the level, or in any case. Gives their gains."""
        room = self.most - self.span.size
        block = self.span.beyond(functions)
        if not len(block):
            return None
        loadings = self._left @ block.T
        gains = (loadings * loadings).sum(axis=1)
        left = self._left - loadings @ block
        gains /= np.maximum(self._by_chance(block, left) / self._noise(), 1)
        helps = self._chance(gains, len(block)) <= (level or _LEVEL)
        if len(block) > room:
            self.unfinished |= helps
            return None
        if level is not None and not helps:
            return None
        self.span.add(block)
        self._left = left
        return gains, len(block)

    def _by_chance(self, block: np.ndarray, left: np.ndarray) -> np.ndarray:
        """What one of these functions explains of mere noise: more where the noise is large, or
        is shared by a unit's rows.
        """
        if self.units is not None:
            sums = (self.units.sums(block * own) for own in left)
            return np.array([np.vdot(own, own) for own in sums]) / len(block)
        leverage = np.einsum("ij,ij->j", block, block)
        return (left * left) @ (leverage / (1 - leverage).clip(0.1)) / len(block)

    def _start(
        self, key: Variable | frozenset[int], blocks: Iterator[np.ndarray], depth: int = 1
    ) -> bool:
        """Take up a ladder if its first `depth` blocks help."""
        first = [block for _, block in zip(range(depth), blocks, strict=False)]
        if first and (added := self._offer(np.vstack(first), _LEVEL)):
            self._ladders[key] = _Ladder(blocks, *added, added[1])
        return key in self._ladders

    def _climb(self, ladder: _Ladder) -> None:
        block = next(ladder.blocks, None) if self.span.size < self.most else None
        added = None if block is None else self._offer(block, None)
        if added is None:
            ladder.gains, ladder.blocks = 0 * ladder.gains, iter(())
        else:
            ladder.gains, ladder.size = added
            ladder.total += ladder.size

    def _refine(self) -> None:
        for ladder in self._ladders.values():
            if self._chance(ladder.gains, ladder.size) <= _LEVEL:
                self._climb(ladder)

    def _scaled(self) -> np.ndarray:
        return self._left / np.sqrt(self._noise())[:, None]

    def _bend(self) -> None:
        """Curves and steps in single variables."""
        scaled, rows = self._scaled(), self.span.rows
        curved = [own for own in self.variables if own.distinct > 2]
        level, found = _LEVEL / len(scaled) / max(len(curved), 1) ** 0.5, []
        for variable in curved:
            ladder = self._ladders.get(variable)
            ranges, gains = variable.roughness(scaled)
            free = np.maximum(ranges - (2 if ladder is None else ladder.total / 2), 1)
            chances = chdtrc(free, gains.max(axis=1))
            smooth = ((scaled @ variable.bend) ** 2 + (scaled @ variable.score) ** 2).max() / rows
            chance, depth = float(chances.min()), 2 * int(chances.argmin()) + 1
            if (bent := float(chdtrc(1, smooth))) <= max(chance, level / 100):
                chance, depth = bent, 1
            if chance <= level:
                found.append((chance, depth, variable))
        for _, depth, variable in sorted(found, key=lambda entry: entry[0]):
            if variable in self._ladders:
                if self._chance(self._ladders[variable].gains, self._ladders[variable].size) > _LEVEL:
                    self._climb(self._ladders[variable])
            elif self._is_new((variable, depth)):
                self._start(variable, variable.curves(), depth)
        for variable in [key for key in self._ladders if isinstance(key, Variable)]:
            gain, step = variable.sharpest_step(self._scaled())
            level = _LEVEL / min(variable.distinct, rows / 4)
            if len(scaled) * chdtrc(1, gain) <= level and self._offer(step[None], level):
                self.variables.append(Variable(standardised(step), variable.columns))

    def _is_new(self, attempt: object) -> bool:
        """Whether this was not yet tried on residuals of about this size."""
        attempt = attempt, np.round(2 * np.log2(self._noise())).tobytes()
        new = attempt not in self._tried
        self._tried.add(attempt)
        return new

    def _multiply(self) -> None:
        """Products of two variables, or of their squares. Each that helps is a variable too."""
        owners = [(own, power) for power in (1, 2) for own in self.variables if own.distinct > power]
        factors = np.array([own.score if power == 1 else own.bend for own, power in owners], "f4")
        scaled = self._scaled().astype(np.float32)
        parents = np.arange(len(owners))
        if len(owners) > 2 * _MOST_PARENTS:
            signal = abs(factors @ (scaled * scaled - 1).T).max(axis=1)
            parents = np.argsort(-signal)[:_MOST_PARENTS]
        squares = factors * factors
        sizes = squares[parents] @ squares.T + 1
        gains = np.array([((factors[parents] * own) @ factors.T) ** 2 for own in scaled]) / sizes
        self._add_in_bulk(gains, parents, [own for own, power in owners if power == 1], factors)
        best = gains.max(axis=0)
        level = 2 * _LEVEL / best.size
        for place in np.argsort(-best, axis=None)[: 2 * _PRODUCTS_TO_A_ROUND].tolist():
            if len(scaled) * chdtrc(1, best.flat[place]) > level:
                return
            (a, i), (b, j) = owners[parents[place // len(owners)]], owners[place % len(owners)]
            if a is b or not self._is_new(frozenset([(a, i), (b, j)])):
                continue
            first, second = a.forms**i, b.forms**j
            products = (first[:, None] * second).reshape(-1, self.span.rows)
            if self._offer(products, level):
                self._offer(np.vstack([first, second]), None)
                self.variables.append(Variable(standardised(products[0]), a.columns | b.columns))

    def _add_in_bulk(
        self, gains: np.ndarray, parents: np.ndarray, linear: list[Variable], factors: np.ndarray
    ) -> None:
        """Terms too weak to be found one by one: every column's square, its product with one
        variable, or all products of two. And linear terms, if there was no room for all of them.
        """
        count, scaled = len(self.columns), self._scaled()
        values = [own.values for own in self.columns]
        single = (scaled.astype(np.float32) @ factors.T) ** 2 / self.span.rows
        for index in np.flatnonzero(chdtrc(1, single[:, :count].max(axis=0)) < _LEVEL / count**0.5):
            self._offer(self.columns[index].forms, _LEVEL)
        curved = [own for own in self.columns if own.distinct > 2]
        bends = single[:, len(linear) : len(linear) + len(curved)].sum(axis=1)
        if len(curved) > 1 and self._is_likely(bends, len(curved), "squares"):
            self._offer(np.array([own.forms[-1] ** 2 for own in curved]), _LEVEL)
        if count < 3:
            return
        pairs = count * (count - 1) // 2
        if len(parents) == len(factors) and pairs <= self.most - self.span.size:
            first, second = np.triu_indices(count, 1)
            if self._is_likely(gains[:, first, second].sum(axis=1), pairs, "products"):
                self._offer(np.array(values)[first] * np.array(values)[second], _LEVEL)
        slopes = gains[:, :, :count].sum(axis=2)
        best = int(slopes.max(axis=0).argmax())
        if self._is_likely(slopes[:, best], count, ("slopes", parents[best]), len(parents)):
            own = linear[parents[best]].values if parents[best] < len(linear) else None
            self._offer(np.array(values) * (factors[parents[best]] if own is None else own), _LEVEL)

    def _is_likely(self, gains: np.ndarray, size: int, attempt: object, among: int = 1) -> bool:
        """The largest gain is left to the search for single terms."""
        return len(gains) * among * chdtrc(size, gains.max()) <= _LEVEL and self._is_new(attempt)

    def _bend_fits(self, targets: np.ndarray) -> None:
        """A target may be a curve in its own fit, as a probability or a count is."""
        if len(self.columns) < 2:
            return
        for fit in (targets - self._left)[np.argsort(self._noise())[:2]]:
            variable = Variable(standardised(fit))
            if variable.distinct > 2 and self._start(variable, variable.curves()):
                self.variables.append(variable)

    def _bump(self) -> None:
        """Any smooth function of the columns that interact, or of all of them."""
        products = [own.columns for own in self.variables if len(own.columns) > 1]
        curved = [key.columns for key in self._ladders if isinstance(key, Variable)]
        everything = [own.columns for own in self.columns]
        for sets in (products, products + curved, everything):
            columns = frozenset().union(*sets)
            if 1 < len(columns) <= _MOST_DIMENSIONS and columns not in self._ladders:
                members = [own for own in self.columns if own.columns <= columns]
                if self._is_new(columns) and self._start(columns, bumps(members)):
                    return

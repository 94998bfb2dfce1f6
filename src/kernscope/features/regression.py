"""Searching for functions of the covariates that leave nothing to predict in some targets.

Cheap screens of the residuals propose functions, and `Growth` judges them exactly.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Self

import numpy as np
from scipy.special import chdtrc

from kernscope.features.covariates import WAVES, Variable, bumps, standardised
from kernscope.features.directions import pursued
from kernscope.features.growth import LEVEL, Growth, Ladder
from kernscope.features.span import Span, Units

_LINEAR_SHARE, _LEVELS_SHARE = 0.3, 0.8
"""With more quantities for each row, or more columns in all, linear terms are searched for like
the others."""
_MOST_ROUNDS, _PRODUCTS_TO_A_ROUND, _MOST_DIRECTIONS = 16, 6, 6
_MOST_SEARCHED, _MOST_PARENTS, _MOST_DIMENSIONS, _MOST_COMBINED = 256, 32, 8, 12
"""Variables that are searched for curves; that are multiplied by all of those; in a bump; and in
directions, triples and waves. Like the three above, they bound the time."""
_FEW_ROWS, _RIPPLE_LEVEL, _MOST_RIPPLES = 300, 0.15, 3
"""With fewer rows, up to so many curves are taken on slight evidence. Chosen by simulation at 100
and 200 rows, as a trade of power for level."""
_CLEAR = 100
"""A plain bend is tried before a fine curve if its p-value is below the level over this."""


@dataclass(frozen=True, eq=False)
class Covariates:
    variables: list[Variable]
    """Quantities before flags."""
    linear: Span
    """What every regression on them starts from."""
    units: Units | None
    are_reduced: bool
    """Whether they are too many for the rows, so that it starts from their principal components."""

    @classmethod
    def of(cls, columns: np.ndarray, units: Units | None = None) -> Self:
        values, span = standardised(columns), Span(columns.shape[1])
        values = values[values.any(axis=1)]
        variables = [Variable(own, frozenset([index])) for index, own in enumerate(values)]
        most, quantities = _LINEAR_SHARE * span.rows, sum(own.distinct > 2 for own in variables)
        if reduced := quantities > most or len(variables) > _LEVELS_SHARE * span.rows:
            span.add(span.beyond(leading_axes(values, int(most / 2))))
        elif variables:
            forms = [form for variable in variables for form in variable.forms]
            span.add(span.beyond(np.array(forms) if len(forms) <= most else values))
        return cls(sorted(variables, key=lambda own: own.distinct == 2), span, units, reduced)


def leading_axes(functions: np.ndarray, most: int) -> np.ndarray:
    """The first principal components of centred functions."""
    if len(functions) > functions.shape[1]:
        sizes, axes = np.linalg.eigh(functions.T @ functions)
        return (axes * np.sqrt(sizes.clip(0))).T[::-1][:most]
    return np.linalg.eigh(functions @ functions.T)[1].T[::-1][:most] @ functions


class Regression(Growth):
    """One side's span. `explain` may be called for one set of targets after another."""

    def __init__(self, covariates: Covariates) -> None:
        super().__init__(covariates.linear.copy(), covariates.units)
        self._columns = covariates.variables[:_MOST_SEARCHED]
        self._variables, self._directions = list(self._columns), 0

    def explain(self, targets: np.ndarray, known: Sequence[np.ndarray] = ()) -> None:
        """`known` are functions of the covariates that the targets are likely to depend on."""
        if not self._columns:
            return
        self.aim_at(targets := standardised(targets))
        self._variables += map(Variable.of_sum, known)
        products, is_first = 0, not known
        for step in range(_MOST_ROUNDS):
            if self.noise.min() == np.inf:
                return
            size, found = self.span.size, self._multiply()
            self._bend()
            if is_first and not step:
                self._ripple()
            if found and products:  # product after product is a sign of a smooth surface
                self._bump()
            products += found
            self.refine()
            for further in (
                self._triple,
                partial(self._bend_fits, targets),
                self._wave,
                self._bump,
            ):
                if self.span.size == size:
                    further()
            if self.span.size == size:
                return

    def _is_joint(self, variable: Variable) -> bool:
        return len(variable.columns) != 1 and len(self._columns) > 1

    def _bend(self) -> None:
        """Curves and steps in single variables."""
        scaled, rows = self.scaled, self.span.rows
        curved = [own for own in self._variables if own.distinct > 2]
        level, found = LEVEL / len(scaled) / max(len(curved), 1) ** 0.5, []
        for variable in curved:
            ladder = self.ladders.get(variable)
            ranges, gains = variable.roughness(scaled)
            free = np.maximum(ranges - (2 if ladder is None else ladder.total / 2), 1)
            chances = chdtrc(free, gains.max(axis=1))
            smooth = ((scaled @ variable.bend) ** 2 + (scaled @ variable.score) ** 2).max() / rows
            chance, depth = float(chances.min()), 2 * int(chances.argmin()) + 1
            if (bent := float(chdtrc(1, smooth))) <= max(chance, level / _CLEAR):
                chance, depth = bent, 1
            if chance <= level:
                found.append((chance, depth, variable))
        for _, depth, variable in sorted(found, key=lambda entry: entry[0]):
            if (ladder := self.ladders.get(variable)) is None:
                if self.is_new((variable, depth)):
                    self.start(variable, variable.curves(), depth, self._is_joint(variable))
            elif not self.is_helping(ladder):
                self.climb(ladder)
        for variable in [key for key in self.ladders if isinstance(key, Variable)]:
            if not self.is_new(("step", variable, self.ladders[variable].total)):
                continue
            gain, step = variable.sharpest_step(self.scaled)
            level = LEVEL / min(variable.distinct, rows / 4)
            is_joint = self._is_joint(variable)
            if len(scaled) * chdtrc(1, gain) <= level and self.offer(step[None], level, is_joint):
                self._variables.append(Variable(standardised(step), variable.columns))

    def _multiply(self) -> int:
        """Products of two variables, or of their squares. Each that helps is a variable too."""
        owners = [
            (own, power) for power in (1, 2) for own in self._variables if own.distinct > power
        ]
        factors = np.array([own.score if power == 1 else own.bend for own, power in owners], "f4")
        scaled, parents = self.scaled.astype(np.float32), np.arange(len(owners))
        if len(owners) > 2 * _MOST_PARENTS:  # a product widens the residuals along its factors
            signal = abs(factors @ (scaled * scaled - 1).T).max(axis=1)
            parents = np.argsort(-signal)[:_MOST_PARENTS]
        squares = factors * factors
        gains = np.array([((factors[parents] * own) @ factors.T) ** 2 for own in scaled])
        gains /= squares[parents] @ squares.T + 1
        best, count = gains.max(axis=0), len(self._variables)
        level = 2 * LEVEL / best.size
        for place in np.argsort(-best, axis=None)[:_PRODUCTS_TO_A_ROUND].tolist():
            if len(scaled) * chdtrc(1, best.flat[place]) > level:
                break
            (a, i), (b, j) = owners[parents[place // len(owners)]], owners[place % len(owners)]
            if a is b or not self.is_new(frozenset([(a, i), (b, j)])):
                continue
            if self._turn(a, b, float(best.flat[place])):
                return 1
            first, second = a.forms**i, b.forms**j
            products = (first[:, None] * second).reshape(-1, self.span.rows)
            if self.offer(products, level, len(a.columns | b.columns) != 1):
                self.offer(np.vstack([first, second]), None, any(map(self._is_joint, (a, b))))
                self._variables.append(Variable(standardised(products[0]), a.columns | b.columns))
        self._add_in_bulk(gains, parents, [own for own, power in owners if power == 1], factors)
        return len(self._variables) - count

    def _turn(self, a: Variable, b: Variable, to_beat: float) -> bool:
        """A curve along a weighted sum of columns, if it explains more than these two's product."""
        if self._directions == _MOST_DIRECTIONS or not all(
            own in self._columns and own.distinct > 2 for own in (a, b)
        ):
            return False
        options = []
        for sign in (1.0, -1.0):
            ranges, gains = Variable(a.values + sign * b.values).roughness(self.scaled)
            excess = (gains - 2 * ranges[:, None]).max(axis=0)
            options.append((float(excess.max()), sign, int(excess.argmax())))
        gain, sign, target = max(options)
        if gain < to_beat:
            return False
        others = [own for own in self._columns[:_MOST_COMBINED] if own not in (a, b)]
        columns = np.array([own.values for own in (a, b, *others)])
        weights = np.concatenate([[1, sign], np.zeros(len(others))])
        direction = pursued(weights, columns, self.scaled[target], self.span)
        variable = Variable.of_sum(direction.values, a.columns | b.columns)
        self._directions += 1
        if not self.start(variable, variable.curves(), 2):
            return False
        self._variables.append(variable)
        while self.is_helping(self.ladders[variable]):
            self.climb(self.ladders[variable])
        self.offer(np.vstack([variable.values, direction.tilts]), None)
        return True

    def _add_in_bulk(
        self, gains: np.ndarray, parents: np.ndarray, linear: list[Variable], factors: np.ndarray
    ) -> None:
        """Terms too weak to be found one by one: every column's square, its product with one
        variable, or all products of two. And linear terms, if there was no room for all of them.
        """
        count, values = len(self._columns), np.array([own.values for own in self._columns])
        single = (self.scaled.astype(np.float32) @ factors.T) ** 2 / self.span.rows
        for index in np.flatnonzero(chdtrc(1, single[:, :count].max(axis=0)) < LEVEL / count**0.5):
            self.offer(self._columns[index].forms, LEVEL, is_joint=False)
        curved = [own for own in self._columns if own.distinct > 2]
        if self._are_likely(single[:, len(linear) : len(linear) + len(curved)], "squares"):
            self.offer(np.array([own.forms[-1] ** 2 for own in curved]), LEVEL, is_joint=False)
        first, second = np.triu_indices(count, 1)
        fit = len(parents) == len(factors) and len(first) <= self.room
        if fit and self._are_likely(gains[:, first, second], "products"):
            self.offer(values[first] * values[second], LEVEL)
        slopes = gains[:, :, :count]
        best = int((slopes.sum(axis=2) - slopes.max(axis=2)).max(axis=0).argmax())
        if self._are_likely(slopes[:, best], ("slopes", parents[best]), len(parents)):
            is_linear = parents[best] < len(linear)
            own = linear[parents[best]].values if is_linear else factors[parents[best]]
            self.offer(values * own, LEVEL)

    def _are_likely(self, gains: np.ndarray, attempt: Hashable, among: int = 1) -> bool:
        """`gains` are (targets, terms). The largest is left to the search for single terms."""
        if gains.shape[1] < 3:
            return False
        rest = (gains.sum(axis=1) - gains.max(axis=1)).max()
        chance = len(gains) * among * chdtrc(gains.shape[1] - 1, rest)
        return chance <= LEVEL and self.is_new(attempt)

    def _ripple(self) -> None:
        """Waves in single columns. Among few rows, those too weak to prove can bias the test."""
        fresh = [own for own in self._columns if own.distinct > WAVES and own not in self.ladders]
        if not fresh or self.span.rows > _FEW_ROWS:
            return
        waves = self.span.residuals(np.vstack([own.waves[1:] for own in fresh]))
        gains = ((self.scaled @ waves.T) ** 2).max(axis=0) / ((waves * waves).sum(axis=1) + 1e-9)
        gains = gains.reshape(len(fresh), -1).max(axis=1)
        level = _RIPPLE_LEVEL / len(self.scaled) / len(fresh) ** 0.5
        for index in np.argsort(-gains)[:_MOST_RIPPLES]:
            blocks = fresh[index].curves()
            if chdtrc(1, gains[index]) <= level and (
                added := self.offer(np.vstack([*islice(blocks, 2)]), None, is_joint=False)
            ):
                self.ladders[fresh[index]] = Ladder(blocks, 0 * added[0], added[1], added[1], False)

    def _triple(self) -> None:
        """A product of three columns, of which no two need show anything."""
        if len(columns := self._columns[:_MOST_COMBINED]) < 3:
            return
        scores = np.array([own.score for own in columns], np.float32)
        first, second = np.triu_indices(len(columns), 1)
        pairs = scores[first] * scores[second]
        sums = np.array([pairs @ (scores * own).T for own in self.scaled.astype(np.float32)])
        gains = (sums**2).max(axis=0) / (pairs**2 @ (scores**2).T + 1)
        gains *= np.arange(len(columns)) > second[:, None]
        pair, third = np.unravel_index(gains.argmax(), gains.shape)
        level = LEVEL / max(int(np.count_nonzero(gains)), 1)
        if len(sums) * chdtrc(1, gains.max()) > level:
            return
        a, b, c = columns[first[pair]], columns[second[pair]], columns[third]
        two = np.array([a.values * b.values, a.values * c.values, b.values * c.values])
        if self.offer(two[:1] * c.values, level):
            self.offer(two, None)
            made_of = a.columns | b.columns | c.columns
            self._variables.append(Variable(standardised(two[0] * c.values), made_of))

    def _wave(self) -> None:
        """A surface over two columns that is too wavy for their products to show."""
        quantities = [own for own in self._columns[:_MOST_COMBINED] if own.distinct > WAVES]
        if (count := len(quantities)) < 2:
            return
        waves = np.vstack([own.waves for own in quantities])
        sums = np.array([(waves * own) @ waves.T for own in self.scaled.astype(np.float32)])
        gains = (sums**2).reshape(-1, count, WAVES, count, WAVES).sum(axis=(2, 4)).max(axis=0)
        gains = np.triu(gains, 1) / self.span.rows
        if len(sums) * count * (count - 1) / 2 * chdtrc(WAVES**2, gains.max()) <= LEVEL:
            a, b = (quantities[i] for i in np.unravel_index(gains.argmax(), gains.shape))
            self._bump_over(a.columns | b.columns, 2)

    def _bump(self) -> None:
        """Any smooth function of the columns that interact, or of all of them."""
        products = [own.columns for own in self._variables if len(own.columns) > 1]
        curved = [key.columns for key in self.ladders if isinstance(key, Variable)]
        for sets in (products, products + curved, [own.columns for own in self._columns]):
            if self._bump_over(frozenset().union(*sets), 1):
                return

    def _bump_over(self, columns: frozenset[int], depth: int) -> bool:
        if not 1 < len(columns) <= _MOST_DIMENSIONS or columns in self.ladders:
            return False
        members = [own for own in self._columns if own.columns <= columns]
        return self.is_new((columns, depth)) and self.start(columns, bumps(members), depth)

    def _bend_fits(self, targets: np.ndarray) -> None:
        """A target may be a curve in its own fit, as a probability or a count is."""
        for fit in (targets - self.left)[np.argsort(self.noise)[:2]] if self._columns[1:] else ():
            variable = Variable.of_sum(fit)
            if variable.distinct > 2 and self.start(variable, variable.curves()):
                self._variables.append(variable)

"""A small table of orders, with a drift planted in its second month."""

import numpy as np

DRIFT = (
    "Two months of generated orders. In April, delivery is slower and more orders come from the "
    "app;\nthe other columns are unchanged."
)

_ROWS = 400


def orders() -> dict[str, dict[str, np.ndarray]]:
    rng = np.random.default_rng(0)
    return {
        "March": _month(rng, first_id=1, days=3.0, app=0.3),
        "April": _month(rng, first_id=1 + _ROWS, days=3.6, app=0.45),
    }


def _month(
    rng: np.random.Generator, first_id: int, days: float, app: float
) -> dict[str, np.ndarray]:
    return {
        "order_id": first_id + np.arange(_ROWS),
        "price": rng.lognormal(3.5, 0.8, _ROWS).round(2),
        "items": 1 + rng.poisson(1.5, _ROWS),
        "delivery_days": rng.gamma(4, days / 4, _ROWS).round(1),
        "channel": rng.choice(["app", "web", "phone"], _ROWS, p=[app, 0.9 - app, 0.1]),
        "region": rng.choice(["north", "east", "south", "west"], _ROWS),
        "rating": np.where(rng.random(_ROWS) < 0.2, np.nan, rng.integers(1, 6, _ROWS)),
    }

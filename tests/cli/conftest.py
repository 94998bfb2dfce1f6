import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from kernscope.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command line in a folder where a.csv and same.csv agree, and b.csv has moved."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for name, shift in [("a", 0), ("same", 0), ("b", 2)]:
        size = rng.normal(shift, 1, 60)
        table = {
            "size": size,
            "square": size**2 + rng.normal(0, 0.1, 60),
            "noise, raw": rng.normal(size=60),
            "shop": np.tile(["u", "v", "w"], 20),
            "arm": np.repeat(["p", "q"], 30),
        }
        pd.DataFrame(table).to_csv(f"{name}.csv", index=False)

    def invoke(line, *more, **options):
        return CliRunner().invoke(main, [*line.split(), *more], **options)

    return invoke

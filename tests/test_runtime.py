import _thread
import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import kernscope as ks
from kernscope._runtime.extras import require


def pvalue(seed):
    x, y = np.random.default_rng(seed).standard_normal((2, 700, 3))
    return ks.two_sample(x, y, rng=seed).pvalue


def test_calls_from_threads_agree_and_restore_blas():
    expected = list(map(pvalue, range(6)))
    before = [library["num_threads"] for library in threadpool_info()]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(pvalue, range(6))) == expected
    assert [library["num_threads"] for library in threadpool_info()] == before


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_child_gets_its_own_threads():
    expected = pvalue(0)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(pvalue, [0]).get(60) == expected


def test_an_interrupt_stops_the_pass(rng):
    blocks = []

    def kernel(a, b):
        blocks.append(len(a) * len(b))
        if len(blocks) == 10:
            _thread.interrupt_main()
        return a @ b.T

    with pytest.raises(KeyboardInterrupt):
        ks.two_sample(*rng.standard_normal((2, 20_000, 1)), kernel=kernel, workers=2)
    assert sum(blocks) < 40_000**2 / 20


def test_progress_is_shown_only_when_wanted(capsys, rng):
    x, y = rng.standard_normal((2, 700, 2))
    ks.two_sample(x, y, kernel=ks.kernels.Gaussian())
    assert capsys.readouterr().err == ""
    ks.two_sample(x, y, kernel=ks.kernels.Gaussian(), progress=True)
    assert "kernel sums" in capsys.readouterr().err


def test_import_loads_no_heavy_library():
    code = "import sys, kernscope; print({'numba', 'scipy', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_every_public_name_resolves():
    assert all(getattr(ks, name) is not None for name in ks.__all__)


def test_a_missing_extra_names_its_install_command():
    with pytest.raises(ImportError, match=r"pip install .*\[plot\]"):
        require("no_such_module", "plot")

import re

import hypothesis
import pytest

import strida
from support import HAS_TORCH, Numpy, Torch, torch

# "ci" is the same on every run. For a long search: pytest --hypothesis-profile=extended
_common = {"deadline": None, "suppress_health_check": list(hypothesis.HealthCheck)}
hypothesis.settings.register_profile("ci", max_examples=100, derandomize=True, **_common)
hypothesis.settings.register_profile("extended", max_examples=3000, derandomize=False, **_common)
hypothesis.settings.load_profile("ci")

HAS_GPU = HAS_TORCH and strida.build_info()["cuda"] is not None and torch.cuda.is_available()
_MISSING = re.compile("No module named '(torch|transformers|tokenizers|jax|scipy)'|needs PyTorch")
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


def pytest_collection_modifyitems(config, items):
    """Tests on a GPU are left out where there is none, unless `-m cuda` asks for them."""
    if not HAS_GPU and config.getoption("markexpr") != "cuda":
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("cuda")])
        items[:] = [item for item in items if not item.get_closest_marker("cuda")]


def _skipped_if_it_needs_more(report):
    """Where PyTorch is not installed, what needs it, its kin, JAX or SciPy is skipped."""
    may_skip = report.failed and not HAS_TORCH
    if may_skip and (missing := _MISSING.search(report.longreprtext + report.capstdout)):
        report.outcome, report.longrepr = "skipped", (report.fspath, 0, missing[0])
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _skipped_if_it_needs_more((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _skipped_if_it_needs_more((yield))


@pytest.fixture(scope="session", params=DEVICES)
def device(request):
    return request.param


@pytest.fixture(scope="session", params=["numpy", *DEVICES] if HAS_TORCH else ["numpy"])
def backend(request):
    """NumPy, then PyTorch on each device."""
    return Numpy() if request.param == "numpy" else Torch(request.param)


@pytest.fixture
def threads():
    """Sets strida's thread count until the test ends."""
    before = strida.get_num_threads()
    yield strida.set_num_threads
    strida.set_num_threads(before)

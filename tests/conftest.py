import os
import re
from pathlib import Path

import pytest
import wick

NEED_A_GPU = Path(__file__).parent / "python/devices"
os.environ.setdefault("WICK_VULKAN_SOFTWARE", "1")  # it is listed after any GPU


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="where the tests that take a device run")


def pytest_configure(config):
    """Or the tests that need a device which is missing would be skipped, and the run would pass."""
    try:
        wick.empty(0, device=config.getoption("device"))
    except RuntimeError as error:
        raise pytest.UsageError(error) from error


def pytest_ignore_collect(collection_path, config):
    return (NEED_A_GPU in collection_path.parents and config.getoption("device") == "cpu") or None


@pytest.fixture(scope="session")
def device(request):
    return wick.device(request.config.getoption("device"))


@pytest.fixture
def default_device(device):
    wick.set_default_device(device)
    yield
    wick.set_default_device("cpu")


def lacks_float64(device):
    try:
        wick.ones(1, dtype=wick.float64, device=device).sin()
    except NotImplementedError:
        return True
    return False


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Many GPUs rightly refuse arithmetic in float64."""
    try:
        return (yield)
    except NotImplementedError as error:
        if re.search("float64|complex128", str(error)) and lacks_float64(item.config.option.device):
            pytest.skip(str(error))
        raise

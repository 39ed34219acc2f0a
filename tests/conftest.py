import os
import re
from pathlib import Path

import pytest
import wick
from hypothesis import HealthCheck, settings

NEED_A_GPU = Path(__file__).parent / "devices"
os.environ.setdefault("WICK_VULKAN_SOFTWARE", "1")  # it is listed after any GPU

pytest.register_assert_rewrite("beside_torch", "file_samples")

settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("repeatable"), max_examples=3000)
settings.load_profile("repeatable")  # pytest --hypothesis-profile=thorough tries many more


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


@pytest.fixture(params=[False, True], ids=["copied", "mapped"])
def load(tmp_path, request):
    def write_and_load(name, content):
        (tmp_path / name).write_bytes(content)
        return wick.load(str(tmp_path / name), mmap=request.param)

    return write_and_load


@pytest.fixture
def refuses(tmp_path):
    def call_must_raise(pattern, function, *args):
        with pytest.raises((ValueError, TypeError, RuntimeError)) as caught:
            function(*args)
        # The directory is named after the test, so it could match by accident.
        message = str(caught.value).replace(str(tmp_path), "")
        assert re.search(pattern, message, re.I | re.S), f"cause not named: {message}"

    return call_must_raise

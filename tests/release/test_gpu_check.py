"""`make gpu-check` passes only what has run, and leaves nothing running."""

import io
import sys
import time

import gpu_check
import pytest


def outcome(*words, seconds=60):
    log = io.StringIO()
    passed, _ = gpu_check.run("name", words, log, time.monotonic() + seconds)
    return passed, log.getvalue()


def test_a_check_is_stopped_with_its_children_and_keeps_its_output():
    # The child holds the pipe open, so this would not return while it lived.
    passed, log = outcome("sh", "-c", "echo begun; sleep 3600 & wait", seconds=2)
    assert not passed and log == "[name] begun\n[name] stopped: out of time\n"


@pytest.mark.parametrize(("body", "passes"), [("pass", True), ("pytest.skip()", False)])
def test_tests_that_are_all_skipped_fail(tmp_path, body, passes):
    (tmp_path / "test_it.py").write_text(f"import pytest\ndef test_it(): {body}\n")
    words = [sys.executable, "-m", "pytest", "--rootdir", tmp_path, tmp_path / "test_it.py"]
    assert outcome(*words)[0] == passes


def test_a_device_that_was_asked_for_must_be_there(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu_check, "build", lambda *_: True)
    monkeypatch.setattr(gpu_check, "check", lambda *_: True)
    assert gpu_check.check_all(["vulkan"], tmp_path) == 0
    assert gpu_check.check_all(["vulkan", "cuda:15"], tmp_path) == 1
    assert "cuda:15 is MISSING" in (tmp_path / "report.txt").read_text()

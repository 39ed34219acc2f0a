"""Opening an exported model in each library. A library is imported only when it is used."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from worker import HELD_TO_AVX2, Failure, Worker

PEERS = {"torch": "PyTorch", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}
TOLERANCE = 1e-4  # of the largest element

Call = Callable[[], Any]


def is_installed(peer: str) -> bool:
    needs = [peer] if peer == "torch" else [peer, "onnxscript"]
    return all(importlib.util.find_spec(package) for package in needs)


def thread_count() -> int:
    return int(os.environ["WICK_THREADS"])


def is_held_to_avx2() -> bool:
    return os.environ.get("WICK_ISA") == "avx2"


def configure(threads: int) -> str:
    """Sets the environment that every later process inherits, and describes it."""
    os.environ["WICK_THREADS"] = str(threads)
    if is_held_to_avx2():
        os.environ.update(HELD_TO_AVX2)
    with Worker() as worker:
        isa = worker.call(wicks_isa)
    if is_held_to_avx2() and isa != "avx2":
        raise Failure(f"wick cannot use AVX2 here, and runs on {isa}")
    return f"wick uses {isa}. Threads: {threads}."


def wicks_isa() -> str:
    return str(library("wick").get_isa())


def library(name: str) -> Any:
    """Imports one, with its telemetry turned off."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    module = importlib.import_module(name)
    if name in ("wick", "torch"):
        importlib.import_module(f"{name}.export")
        module.set_num_threads(thread_count())
        module.set_grad_enabled(False)
    elif name == "onnxruntime":
        module.disable_telemetry_events()
    return module


def open_exported(module: Any, folder: Path, inputs: list[np.ndarray]) -> Call:
    model = module.export.load(folder / "model.pt2").module()
    if module.__name__ == "torch":
        model.validate_inputs = False  # which the model did not do before it was exported
    tensors = [module.from_numpy(array) for array in inputs]
    return lambda: model(*tensors)


def open_onnxruntime(module: Any, folder: Path, inputs: list[np.ndarray]) -> Call:
    options = module.SessionOptions()
    options.intra_op_num_threads = thread_count()
    options.log_severity_level = 3  # errors
    session = module.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
    named = {each.name: array for each, array in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, named)[0]


def open_openvino(module: Any, folder: Path, inputs: list[np.ndarray]) -> Call:
    options = {
        "INFERENCE_NUM_THREADS": thread_count(),
        "INFERENCE_PRECISION_HINT": "f32",  # or it would take bfloat16 where it can
        "PERFORMANCE_HINT": "LATENCY",
    }
    compiled = module.Core().compile_model(folder / "model.onnx", "CPU", options)
    request = compiled.create_infer_request()
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


def open_model(name: str, folder: Path, inputs: list[np.ndarray]) -> Call:
    openers = {"onnxruntime": open_onnxruntime, "openvino": open_openvino}
    return openers.get(name, open_exported)(library(name), folder, inputs)


def sample_inputs(folder: Path) -> list[np.ndarray]:
    return list(np.load(folder / "inputs.npz").values())


def check(result: Any, expected: Any) -> None:
    ours, theirs = np.from_dlpack(result), np.from_dlpack(expected)
    if ours.shape != theirs.shape:
        raise Failure(f"the result has shape {ours.shape}, not {theirs.shape}")
    difference = np.abs(ours - theirs).max() / np.abs(theirs).max()
    if not difference <= TOLERANCE:
        raise Failure(f"the result is off by {difference:.1e} of its largest element")

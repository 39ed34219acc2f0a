"""Exporting the models, once. A model's folder holds:

model.pt2, model.onnx    the program, and the ONNX file that is made from it
inputs.npz, output.npy   its sample inputs, and PyTorch's result for them
any_length.pt2           the program with the last dimension of its inputs free, if that may be
"""

import hashlib
import importlib
import importlib.metadata
import importlib.util
import logging
import os
import shutil
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from worker import Failure, Worker

SUITES = {"published": "model_zoo", "families": "whole_models.families"}
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wick-bench"

Builder = Callable[[], tuple[Any, dict[str, Any]]]


def builders(suite: str) -> dict[str, Builder]:
    return dict(getattr(importlib.import_module(SUITES[suite]), suite.upper()))


def chosen_names(suite: str, word: str, any_length: bool) -> list[str]:
    free = getattr(importlib.import_module(SUITES[suite]), "TAKE_ANY_LENGTH", ())
    return [name for name in builders(suite) if word in name and (name in free or not any_length)]


def version_of(suite: str) -> str:
    """Changes with the suite's source, and with the packages that build its models."""
    spec = importlib.util.find_spec(SUITES[suite])
    assert spec and spec.origin
    digest = hashlib.sha256(Path(spec.origin).read_bytes()).hexdigest()
    releases = (importlib.metadata.version(name) for name in ("torch", "transformers"))
    return " ".join([digest, *(release.partition("+")[0] for release in releases)])


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """So that an export that is interrupted leaves nothing that passes for a finished one."""
    yield (partial := path.with_stem("partial"))
    partial.replace(path)


def export_program(build: Builder, path: Path, any_length: bool) -> None:
    import torch

    class FirstResult(torch.nn.Module):
        """Takes and gives plain tensors, so that loading it needs none of the model's classes."""

        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *tensors: torch.Tensor) -> Any:
            result = self.model(**dict(zip(named, tensors)))
            return result if isinstance(result, torch.Tensor) else result[0]

    torch.manual_seed(0)
    model, named = build()
    inputs, plain = tuple(named.values()), FirstResult().eval()
    lengths = tuple({x.ndim - 1: torch.export.Dim.DYNAMIC} for x in inputs)
    with torch.no_grad():
        np.savez(path.with_name("inputs.npz"), *inputs)
        np.save(path.with_name("output.npy"), plain(*inputs))
        free = (lengths,) if any_length else None
        program = torch.export.export(plain, inputs, dynamic_shapes=free)
    with whole_file(path) as partial:
        torch.export.save(program, partial)


def export_onnx(path: Path) -> None:
    import torch

    program = torch.export.load(path.with_suffix(".pt2"))
    with whole_file(path) as partial:
        torch.onnx.export(program, (), partial, external_data=False, verbose=False)


def export(suite: str, path: Path) -> None:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    if path.suffix == ".onnx":
        export_onnx(path)
    else:
        export_program(builders(suite)[path.parent.name], path, path.stem == "any_length")


def folders(suite: str, word: str, needs_onnx: bool, any_length: bool) -> list[Path]:
    """Those of the chosen models, after exporting what they lack."""
    files = ["any_length.pt2" if any_length else "model.pt2", *["model.onnx"] * needs_onnx]
    version = version_of(suite)
    with Worker() as worker:
        found = [
            CACHE / suite / name for name in worker.call(chosen_names, suite, word, any_length)
        ]
        for folder in found:
            stamp = folder / "version"
            if not stamp.exists() or stamp.read_text() != version:
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir(parents=True)
                stamp.write_text(version)
            for path in (folder / name for name in files if not (folder / name).exists()):
                print(f"exporting {path}", file=sys.stderr)
                worker.call(export, suite, path)
    if not found:
        kind = " that takes any length" if any_length else ""
        raise Failure(f"the suite '{suite}' has no model{kind} with '{word}' in its name")
    return found

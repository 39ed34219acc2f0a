"""Runs PyTorch's models as torch.export.save writes them."""

from wick.export._files import ExportedProgram, load, register_operator, save
from wick.export._module import Module
from wick.export._pytree import Record

__all__ = ["ExportedProgram", "Module", "Record", "load", "register_operator", "save"]

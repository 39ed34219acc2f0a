"""Runs PyTorch's models as torch.export.save writes them."""

from wick.export._files import ExportedProgram, load, register_operator, save
from wick.export._module import Module
from wick.export._profile import Profile, Step, profile
from wick.export._pytree import Record

__all__ = [
    "ExportedProgram",
    "Module",
    "Profile",
    "Record",
    "Step",
    "load",
    "profile",
    "register_operator",
    "save",
]

"""PyTorch's tensor operators, on a small C library."""

from wick import _C
from wick import _backward as _backward
from wick import _copies as _copies
from wick import _numpy as _numpy
from wick import cuda as cuda
from wick import linalg as linalg
from wick import nn as nn
from wick import quant as quant
from wick import return_types as return_types
from wick import vulkan as vulkan
from wick._C import *  # noqa: F403
from wick._C import _pack_padded_sequence as _pack_padded_sequence
from wick._C import _pad_packed_sequence as _pad_packed_sequence
from wick._C import _weight_norm as _weight_norm
from wick._convert import as_tensor as as_tensor
from wick._convert import asarray as asarray
from wick._convert import from_numpy as from_numpy
from wick._convert import frombuffer as frombuffer
from wick._convert import is_tensor as is_tensor
from wick._convert import tensor as tensor
from wick._devices import set_default_device as set_default_device
from wick._dlpack import from_dlpack as from_dlpack
from wick._files import load as load
from wick._files import load_metadata as load_metadata
from wick._files import save as save
from wick._grad_modes import enable_grad as enable_grad
from wick._grad_modes import inference_mode as inference_mode
from wick._grad_modes import is_inference_mode_enabled as is_inference_mode_enabled
from wick._grad_modes import no_grad as no_grad
from wick._grad_modes import set_grad_enabled as set_grad_enabled
from wick._histograms import histogramdd as histogramdd
from wick._limits import finfo as finfo
from wick._limits import iinfo as iinfo
from wick._products import einsum as einsum  # type: ignore[no-redef]
from wick._products import tensordot as tensordot  # type: ignore[assignment]
from wick._random import get_rng_state as get_rng_state
from wick._random import initial_seed as initial_seed
from wick._random import manual_seed as manual_seed
from wick._random import seed as seed
from wick._random import set_rng_state as set_rng_state
from wick._spellings import broadcast_shapes as broadcast_shapes
from wick._spellings import is_complex as is_complex
from wick._spellings import is_floating_point as is_floating_point
from wick._spellings import numel as numel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wick import autograd as autograd
    from wick import export as export
    from wick import fft as fft
    from wick import signal as signal
    from wick import special as special
    from wick import testing as testing
    from wick._capture import capture as capture
else:

    def __getattr__(name: str) -> object:
        """Loading these would slow every import of wick."""
        if name in ("autograd", "export", "fft", "signal", "special", "testing"):
            return getattr(__import__(f"wick.{name}"), name)
        if name == "capture":
            return globals().setdefault(name, __import__("wick._capture")._capture.capture)
        raise AttributeError(f"module 'wick' has no attribute {name!r}")


del TYPE_CHECKING
__version__ = _C.__version__

e = 2.718281828459045
pi = 3.141592653589793
inf = type(pi)("inf")  # in this module `float` is a dtype
nan = type(pi)("nan")
newaxis = None

# PyTorch's other names for dtypes.
short = _C.int16
int = _C.int32
long = _C.int64
half = _C.float16
float = _C.float32
double = _C.float64
cfloat = _C.complex64
cdouble = _C.complex128

"""The operators that PyTorch keeps in torch.signal.windows."""

from wick._C import _add_operators

_add_operators(__name__)

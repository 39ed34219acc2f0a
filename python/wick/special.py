"""The operators that PyTorch keeps in torch.special."""

from wick._C import _add_operators

_add_operators(__name__)

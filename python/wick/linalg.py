"""The operators that PyTorch keeps in torch.linalg."""

from wick._C import _add_operators, _LinAlgError

LinAlgError = _LinAlgError

_add_operators(__name__)

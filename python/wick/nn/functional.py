"""The operators that PyTorch keeps in torch.nn.functional."""

from wick._C import Tensor, _add_operators

_add_operators(__name__)

_pool_in_2d, _pool_in_3d = globals()["adaptive_avg_pool2d"], globals()["adaptive_avg_pool3d"]


def _without_none(output_size: object, input: Tensor, dims: int) -> object:
    if isinstance(output_size, (tuple, list)) and len(output_size) == dims <= input.ndim:
        pairs = zip(output_size, input.shape[-dims:])
        return [own if asked is None else asked for asked, own in pairs]
    return output_size


def adaptive_avg_pool2d(input: Tensor, output_size: object) -> Tensor:
    """`adaptive_avg_pool1d` in two dimensions. A size of None keeps the input's."""
    return _pool_in_2d(input, _without_none(output_size, input, 2))


def adaptive_avg_pool3d(input: Tensor, output_size: object) -> Tensor:
    """`adaptive_avg_pool1d` in three dimensions. A size of None keeps the input's."""
    return _pool_in_3d(input, _without_none(output_size, input, 3))

"""The operators that PyTorch keeps in torch.nn.functional."""

from wick._C import Tensor, _add_operators
from wick.nn._attention import multi_head_attention_forward as multi_head_attention_forward

_add_operators(__name__)

_operators = dict(globals())  # before some are replaced below


def _without_none(output_size: object, input: Tensor, dims: int) -> object:
    if isinstance(output_size, (tuple, list)) and len(output_size) == dims <= input.ndim:
        pairs = zip(output_size, input.shape[-dims:])
        return [own if asked is None else asked for asked, own in pairs]
    return output_size


def adaptive_avg_pool2d(input: Tensor, output_size: object) -> Tensor:
    """`adaptive_avg_pool1d` in two dimensions. A size of None keeps the input's."""
    return _operators["adaptive_avg_pool2d"](input, _without_none(output_size, input, 2))


def adaptive_avg_pool3d(input: Tensor, output_size: object) -> Tensor:
    """`adaptive_avg_pool1d` in three dimensions. A size of None keeps the input's."""
    return _operators["adaptive_avg_pool3d"](input, _without_none(output_size, input, 3))


def adaptive_max_pool2d(input: Tensor, output_size: object, return_indices: bool = False) -> object:
    """`adaptive_max_pool1d` in two dimensions. A size of None keeps the input's."""
    sizes = _without_none(output_size, input, 2)
    return _operators["adaptive_max_pool2d"](input, sizes, return_indices)


def adaptive_max_pool3d(input: Tensor, output_size: object, return_indices: bool = False) -> object:
    """`adaptive_max_pool1d` in three dimensions. A size of None keeps the input's."""
    sizes = _without_none(output_size, input, 3)
    return _operators["adaptive_max_pool3d"](input, sizes, return_indices)


def linear_cross_entropy(
    input: Tensor, linear_weight: Tensor, target: Tensor, *, options: object = None, **named: object
) -> Tensor:
    """`cross_entropy` of `linear`. PyTorch's options, for working in chunks, have no effect."""
    return _operators["linear_cross_entropy"](input, linear_weight, target, **named)

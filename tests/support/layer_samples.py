"""The samples of gradient_samples.py for layers and other composites."""

import wick
from wick.nn import functional as F

GATES = {"lstm": 4, "gru": 3, "rnn_tanh": 1, "rnn_relu": 1}


def seeded(function, *arguments, **options):
    """Draws on the CPU, so that every device and dtype gets the same numbers."""
    first, *rest = arguments
    return function(first.cpu(), *rest, **options, generator=wick.Generator().manual_seed(3))


def cell_weights(x, name, features, outputs=2, biases=True):
    rows = GATES[name] * 2
    shapes = [(rows, features), (rows, outputs), *[(rows,)] * (2 * biases)]
    return [x(*shape, low=-1, high=1) for shape in shapes + [(outputs, 2)] * (outputs != 2)]


def states(x, name, *leading, outputs=2):
    return (x(*leading, outputs), x(*leading, 2)) if name == "lstm" else x(*leading, 2)


def padded(name):
    def sample(x):
        weights = cell_weights(x, name, 3) + cell_weights(x, name, 2)
        arguments = x(2, 3, 3), states(x, name, 2, 2), weights
        return getattr(wick, name)(*arguments, True, 2, 0.0, False, False, True)

    return sample


def packed(name):
    def sample(x):
        outputs = 1 if name == "lstm" else 2
        weights = [w for _ in range(2) for w in cell_weights(x, name, 3, outputs, False)]
        arguments = x(6, 3), wick.tensor([3, 2, 1]), states(x, name, 2, 3, outputs=outputs), weights
        return getattr(wick, name)(*arguments, False, 1, 0.0, False, True)

    return sample


def cell(name):
    return lambda x: getattr(wick, name)(
        x(2, 3), states(x, stem := name[:-5], 2), *cell_weights(x, stem, 3)
    )


def unpooled(dims):
    def sample(x):
        pool, unpool = (getattr(F, f"max_{kind}{dims}d") for kind in ("pool", "unpool"))
        return unpool(*pool(x(1, 2, *[4, 2, 2][:dims]), 2, return_indices=True), 2)

    return sample


def fractional(dims):
    return lambda x: getattr(F, f"fractional_max_pool{dims}d")(
        x(1, *[5, 4, 3][:dims]), 2, 2, _random_samples=x.at([[0.25, 0.75, 0.5][:dims]])
    )


def points(x, *shape):
    """Away from the edges of pixels, where rounding would choose between two slopes."""
    count = wick.Size(shape).numel()
    spread = wick.arange(count, device=x.device).view(shape) * 7 % 6 * 0.5 - 1.4
    noise = x(*shape, low=-0.02, high=0.02)
    return noise + spread.to(noise.dtype)


def grid_samples(x):
    return [
        F.grid_sample(x(1, 2, 4, 4), points(x, 1, 2, 2, 2), mode, padding, False)
        for mode in ("bilinear", "bicubic")
        for padding in ("zeros", "border", "reflection")
    ]


def bags(x):
    indices, offsets = x.at(0, 2, 2, 1, 3), x.at(0, 3, 3)
    return (
        F.embedding_bag(indices, x(4, 2), offsets, mode="sum", per_sample_weights=x(5)),
        F.embedding_bag(indices, x(4, 2), offsets, mode="max"),
        F.embedding_bag(x.at([0, 1], [1, 3]), x(4, 2)),
    )


def uneven(x):
    return x(4, low=0.5, real=True).cumsum(0)


def signs(x):
    return x.at(1, -1, -1)


COMPLEX_TOO = {
    "trapezoid": lambda x: wick.trapezoid(x(2, 3), dx=0.5),
    "trapezoid_at": lambda x: wick.trapezoid(x(3, 2), x(3), dim=0),
    "cumulative_trapezoid": lambda x: wick.cumulative_trapezoid(x(2, 3)),
    "cumulative_trapezoid_at": lambda x: wick.cumulative_trapezoid(x(2, 3), x(2, 3)),
    "gradient": lambda x: wick.gradient(x(3, 4), spacing=2, edge_order=2),
    "gradient_by_steps": lambda x: wick.gradient(x(2, 3), spacing=[2.0, 0.5]),
    "gradient_at": lambda x: wick.gradient(x(4), spacing=[uneven(x)], edge_order=2),
    "diagflat": lambda x: x(2, 1).diagflat(1),
    "block_diag": lambda x: wick.block_diag(x(2, 1), x(2), x()),
    "cartesian_prod": lambda x: wick.cartesian_prod(x(2), x(3)),
    "combinations": lambda x: wick.combinations(x(3), 2, True),
    "channel_shuffle": lambda x: F.channel_shuffle(x(1, 6, 2), 2),
    "logcumsumexp": lambda x: x(2, 6).logcumsumexp(1),
    "logaddexp2": lambda x: x(2, 3).logaddexp2(x(3)),
    "ldexp": lambda x: (x(3).ldexp(x(3)), x(3).ldexp(x.at(2, -1, 0))),
    "ldexp_": lambda x: x.own(3).ldexp_(x(3)),
    "sum_to_size": lambda x: x(2, 3, 2).sum_to_size(3, 1),
    "renorm": lambda x: x(3, 2).renorm(2, 0, 1.5),
    "renorm_": lambda x: x.own(3, 2).renorm_(3, 1, 1.5),
    "pairwise_distance": lambda x: F.pairwise_distance(x(2, 3), x(3)),
    "tanhshrink": lambda x: F.tanhshrink(x(4, low=-1, high=1)),
    "bilinear": lambda x: F.bilinear(x(2, 2), x(2, 3), x(2, 2, 3), x(2)),
    "weight_norm": lambda x: wick._weight_norm(x(2, 3), x(2, 1)),
    "norm_except_dim": lambda x: wick.norm_except_dim(x(2, 3), 3, 1),
    "triplet_margin_loss_by_flags": lambda x: F.triplet_margin_loss(
        x(3, 2), x(3, 2), x(3, 2), swap=True
    ),
    "poisson_nll_loss_by_flags": lambda x: F.poisson_nll_loss(x(3), x(3)),
    "pack_padded_sequence": lambda x: wick._pack_padded_sequence(
        x(3, 2, 2), wick.tensor([2, 1]), False
    ),
    "pad_packed_sequence": lambda x: wick._pad_packed_sequence(
        x(3, 2), wick.tensor([2, 1]), True, 1.5, 3
    ),
}
REAL_LAYERS = {
    "index_reduce": lambda x: x(3, 2).index_reduce(0, x.at(2, 2), x(2, 2), "amin"),
    "index_reduce_": lambda x: x.own(2, 3).index_reduce_(1, x.at(0, 0), x(2, 2), "amax"),
    "pdist": lambda x: F.pdist(x(3, 2)),
    "hardshrink": lambda x: x(6).hardshrink(),
    "softshrink": lambda x: F.softshrink(x(6)),
    "softmin_functional": lambda x: F.softmin(x(2, 3), 1),
    "rrelu": lambda x: wick.rrelu(x(5)),
    "rrelu_": lambda x: F.rrelu_(x.own(5)),
    "rrelu_by_flag": lambda x: seeded(F.rrelu, x(5), 0.25, 0.25, True),
    "alpha_dropout_by_flag": lambda x: seeded(F.alpha_dropout, x(6), 0.3, True),
    "feature_alpha_dropout_by_flag": lambda x: seeded(
        F.feature_alpha_dropout, x.own(2, 3, 2), 0.3, True, True
    ),
    "dropout1d": lambda x: seeded(F.dropout1d, x(4, 2)),
    "dropout2d": lambda x: seeded(F.dropout2d, x.own(2, 3, 1, 2), inplace=True),
    "dropout3d": lambda x: seeded(F.dropout3d, x(4, 1, 1, 2)),
    "local_response_norm": lambda x: F.local_response_norm(x(1, 4, 2), 2, 0.5),
    "adaptive_max_pool1d": lambda x: wick.adaptive_max_pool1d(x(2, 5), 3),
    "adaptive_max_pool1d_in_either_form": lambda x: F.adaptive_max_pool1d(x(2, 4), 2),
    "adaptive_max_pool2d_in_either_form": lambda x: F.adaptive_max_pool2d(x(1, 3, 5), 2),
    "adaptive_max_pool3d_in_either_form": lambda x: F.adaptive_max_pool3d(x(1, 3, 2, 3), 2),
    **{f"fractional_max_pool{n}d_in_either_form": fractional(n) for n in (2, 3)},
    **{f"max_unpool{n}d": unpooled(n) for n in (1, 2, 3)},
    "margin_ranking_loss_by_flags": lambda x: F.margin_ranking_loss(x(3), x(3), signs(x), 1),
    "hinge_embedding_loss_by_flags": lambda x: F.hinge_embedding_loss(x(3), signs(x)),
    "cosine_embedding_loss_by_flags": lambda x: F.cosine_embedding_loss(x(3, 2), x(3, 2), signs(x)),
    "soft_margin_loss_by_flags": lambda x: F.soft_margin_loss(x(3), x(3)),
    "multi_margin_loss_by_flags": lambda x: F.multi_margin_loss(x(2, 3), x.at(2, 0), 2, 1, x(3)),
    "multilabel_margin_loss_by_flags": lambda x: F.multilabel_margin_loss(
        x(2, 3), x.at([2, 0, -1], [1, -1, 0])
    ),
    "multilabel_soft_margin_loss_by_flags": lambda x: F.multilabel_soft_margin_loss(
        x(2, 3), x(2, 3), x(3)
    ),
    "gaussian_nll_loss": lambda x: F.gaussian_nll_loss(x(2, 3), x(2, 3), x(2, low=0.5)),
    "linear_cross_entropy": lambda x: F.linear_cross_entropy(
        x(2, 2), x(3, 2), x.at(2, 0), linear_bias=x(3)
    ),
    "grid_sample": grid_samples,
    "grid_sampler": lambda x: wick.grid_sampler(
        x(1, 1, 4, 4, 4), points(x, 1, 1, 2, 2, 3), 0, 2, False
    ),
    "affine_grid": lambda x: F.affine_grid(x(2, 2, 3), (2, 1, 2, 3)),
    "embedding_bag": bags,
    **{name: padded(name) for name in GATES},
    **{f"{name}_packed": packed(name) for name in GATES},
    **{f"{name}_cell": cell(f"{name}_cell") for name in GATES},
}
LAYERS = COMPLEX_TOO | REAL_LAYERS

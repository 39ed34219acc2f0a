"""Calls of every operator that has a derivative, for the tests that loop over the table.

A sample is a function of `x`, which makes its inputs: x(2, 3) is a tensor that requires grad."""

import sys
from pathlib import Path

import wick
from layer_samples import LAYERS
from wick import linalg
from wick.nn import functional as F

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "tools" / "generate"))

from table import read_table  # noqa: E402

OPS = [
    op
    for op in read_table(ROOT / "ops").ops()
    if op.row.grad != "none" and (op.spellings != ["c"] or op.key in ("index", "assign_"))
]


class Inputs:
    """Gives the same tensors, in the same order, each time that a sample is run."""

    def __init__(self, dtype, device="cpu"):
        self.dtype, self.device, self.tensors = dtype, device, []
        self.generator = wick.Generator().manual_seed(0)

    def __call__(self, *shape, low=-2.0, high=2.0, real=False, zeros=False):
        if self.used == len(self.tensors):
            parts = wick.empty(2, *shape, dtype=wick.float64)
            parts.uniform_(low, high, generator=self.generator)
            if zeros:
                parts.flatten(1)[:, 1::5] = 0
            is_complex = self.dtype.is_complex and not real
            values = wick.complex(parts[0], parts[1] / 2) if is_complex else parts[0]
            dtype = self.dtype if is_complex else wick.empty(0, dtype=self.dtype).real.dtype
            self.tensors.append(values.to(self.device, dtype, copy=True).requires_grad_())
        self.used += 1
        return self.tensors[self.used - 1]

    def own(self, *shape, **options):
        """One that may be written to."""
        return self(*shape, **options).clone()

    def at(self, *values):
        return wick.tensor(values, device=self.device)

    def run(self, sample, *replacements):
        self.used, self.tensors = 0, list(replacements) or self.tensors
        results = sample(self)
        results = results if isinstance(results, (tuple, list)) else (results,)
        return tuple(r for r in results if r.is_floating_point() or r.is_complex())


POSITIVE, FRACTION = {"low": 0.3, "high": 3.0}, {"low": 0.1, "high": 0.9}
DOMAINS = {
    key: domain
    for keys, domain in [
        ("log log2 log10 log1p sqrt rsqrt pow float_power xlogy", POSITIVE),
        ("bessel_y0 bessel_y1 modified_bessel_k0 modified_bessel_k1 entr xlog1py", POSITIVE),
        ("ndtri", FRACTION),
        ("erfcx", {"low": -1.0, "high": 7.0}),
        ("asin acos atanh erfinv logit tan", FRACTION),
        ("hardsigmoid hardswish relu6 digamma lgamma", {"low": -4.0, "high": 7.0}),
        ("acosh", {"low": 1.2, "high": 3.0}),
    ]
    for key in keys.split()
}


def function_of(op):
    name = op.names[0]
    if "functional" in op.spellings:
        return getattr(F, name)
    if "special" in op.spellings:
        return getattr(wick.special, name)
    return getattr(wick, name) if "function" in op.spellings else getattr(wick.Tensor, name)


def pointwise_sample(op):
    """The inputs after the first broadcast."""
    params = [param for param in op.row.inputs if param.is_tensor]
    domain = DOMAINS.get(op.row.key, {})

    def argument(x, position, name):
        if name in ("condition", "mask"):
            return x.at(True, False, True)
        if position == 0:
            return x.own(2, 3, **domain)
        return x(**domain) if name == "value" else x(3, **domain)

    flag = {"inplace": True} if op.is_flag_form else {}
    flag |= {"threshold": 0.1, "value": 3} if op.row.key == "threshold" else {}
    return lambda x: function_of(op)(
        *(argument(x, i, p.name) for i, p in enumerate(params)), **flag
    )


def assigned(target, index, value):
    target[index] = value
    return target


def seeded(function, *args, **options):
    wick.manual_seed(0)
    return function(*args, **options)


def grid(x):
    return x.at([2, 0, 2], [1, 1, 0])


def scatters(x, reduce):
    return [
        x(3, 3).scatter_reduce(0, grid(x), x(3, 4), reduce, include_self=includes)
        for includes in (True, False)
    ]


def regular(x, *shape):
    """Matrices that are far from singular."""
    a = x(*shape, low=-1, high=1)
    return a + 3 * wick.eye(*shape[-2:], device=x.device).flip(0).to(a.dtype)


def definite(x, n):
    a = regular(x, 2, n, n)
    return a @ a.mH


def triangle(x, n):
    return (x(2, n, n) + 3 * wick.eye(n, device=x.device)).tril()


def magnitudes(results):
    """Vectors have arbitrary phases."""
    return [result.abs() for result in results]


def reflectors(x):
    return x(2, 4, 3), x(2, 2, zeros=True)


def rank_2(x, m, n):
    return regular(x, m, 2) @ regular(x, 2, n)


def transforms(function, suffix):
    """Of an even length, and cut or padded to an odd one."""
    sizes = (3, 5) if suffix else 3
    return lambda x: [function(x(2, 4)), function(x(2, 4), sizes, norm="ortho")]


OBLONG = (3, 3), (2, 4, 2), (2, 4)
FACTORISATIONS = {
    "cholesky": lambda x: linalg.cholesky(definite(x, 3)),
    "cholesky_ex": lambda x: linalg.cholesky_ex(definite(x, 3), upper=True),
    "cholesky_solve": lambda x: wick.cholesky_solve(x(3, 2), triangle(x, 3)),
    "cholesky_inverse": lambda x: wick.cholesky_inverse(triangle(x, 3).mT, True),
    "lu_factor": lambda x: [linalg.lu_factor(regular(x, *shape)).LU for shape in OBLONG],
    "lu_factor_ex": lambda x: linalg.lu_factor_ex(regular(x, 2, 2)),
    "lu_unpack": lambda x: wick.lu_unpack(*linalg.lu_factor(regular(x, 3, 2)))[1:],
    "lu_as_list": lambda x: regular(x, 2, 2).lu(),
    "linalg_lu": lambda x: linalg.lu(regular(x, 2, 3))[1:],
    "lu_solve_reversed": lambda x: x(3, 2).lu_solve(*linalg.lu_factor(regular(x, 3, 3))),
    "linalg_lu_solve": lambda x: linalg.lu_solve(
        *linalg.lu_factor(regular(x, 3, 3)), x(2, 2, 3), left=False
    ),
    "solve": lambda x: (
        linalg.solve(regular(x, 2, 3, 3), x(2, 3)),
        linalg.solve(regular(x, 3, 3), x(2, 3, 2)),
    ),
    "solve_ex": lambda x: linalg.solve_ex(regular(x, 3, 3), x(2, 3), left=False),
    "solve_triangular": lambda x: (
        linalg.solve_triangular(triangle(x, 3), x(3, 2), upper=False),
        linalg.solve_triangular(x(3, 3), x(2, 3), upper=True, left=False, unitriangular=True),
    ),
    "triangular_solve": lambda x: x(3, 2).triangular_solve(triangle(x, 3), False, True),
    "inv": lambda x: linalg.inv(regular(x, 2, 3, 3)),
    "inverse": lambda x: regular(x, 2, 2).inverse(),
    "inv_ex": lambda x: linalg.inv_ex(regular(x, 2, 2)),
    "det": lambda x: x(2, 3, 3).det(),
    "slogdet": lambda x: regular(x, 2, 3, 3).slogdet(),
    "logdet": lambda x: regular(x, 4, 4).logdet(),
    "tensorinv": lambda x: linalg.tensorinv(regular(x, 4, 4).view(2, 2, 4)),
    "tensorsolve": lambda x: linalg.tensorsolve(regular(x, 4, 4).view(4, 2, 2), x(4)),
    "qr": lambda x: [part for shape in OBLONG for part in linalg.qr(regular(x, *shape))],
    "householder_product": lambda x: linalg.householder_product(*reflectors(x)),
    "orgqr": lambda x: wick.orgqr(*reflectors(x)),
    "ormqr": lambda x: [wick.ormqr(*reflectors(x), x(2, 4, 4), left) for left in (True, False)],
    "lstsq": lambda x: (
        *linalg.lstsq(regular(x, 4, 2), x(4), driver="gels")[:2],
        linalg.lstsq(rank_2(x, 3, 4), x(3, 2), 1e-5).solution,
    ),
    "eigh": lambda x: magnitudes(linalg.eigh(definite(x, 3))),
    "eigvalsh": lambda x: linalg.eigvalsh(definite(x, 3), "U"),
    "eig": lambda x: magnitudes(linalg.eig(x(3, 3))),
    "eigvals": lambda x: linalg.eigvals(x(3, 3)),
    "svd_with_v": lambda x: magnitudes(x(3, 2).svd()),
    "linalg_svd": lambda x: [
        u * s[..., None, :] ** 2 @ vh for u, s, vh in (linalg.svd(x(*n), False) for n in OBLONG)
    ],
    "svdvals": lambda x: linalg.svdvals(x(2, 2, 3)),
    "pinv": lambda x: linalg.pinv(rank_2(x, 4, 3), rtol=1e-5),
    "pinv_by_rcond": lambda x: linalg.pinv(definite(x, 2), 1e-5, True),
    "pinverse": lambda x: regular(x, 2, 3).pinverse(),
    "matrix_norm": lambda x: [linalg.matrix_norm(x(2, 3, 2), p, (1, 0)) for p in (-1, 2, -2)],
    "matrix_norm_by_name": lambda x: [linalg.matrix_norm(x(2, 3), p) for p in ("fro", "nuc")],
    "cond": lambda x: [linalg.cond(regular(x, 3, 3), p) for p in (None, 1)],
    "cond_by_name": lambda x: linalg.cond(regular(x, 3, 3), "fro"),
}

attention = F.scaled_dot_product_attention
MASK = [True, False, True], [False, False, False]

OTHERS = FACTORISATIONS | {
    "matrix_power": lambda x: x(2, 2, 2).matrix_power(5),
    "matrix_exp": lambda x: x(2, 3, 3, low=-1, high=1).matrix_exp(),
    "multi_dot": lambda x: linalg.multi_dot([x(2), x(2, 3), x(3, 2), x(2, 4)]),
    "chain_matmul": lambda x: wick.chain_matmul(x(2, 3), x(3, 2)),
    "vecdot": lambda x: linalg.vecdot(x(2, 3), x(3)),
    "linalg_vander": lambda x: linalg.vander(x(2, 3), N=4),
    "linalg_diagonal": lambda x: linalg.diagonal(x(2, 3, 2), offset=-1),
    # Pointwise operators, with the options that their plain samples leave out
    "add": lambda x: wick.add(x(3), x(2, 1), alpha=-2.5),
    "sub": lambda x: wick.sub(x(3), x(2, 1), alpha=3),
    "addcmul": lambda x: wick.addcmul(x(3), x(3), x(2, 1), value=0.5),
    "addcdiv": lambda x: wick.addcdiv(x(3), x(3), x(2, 1), value=0.5),
    "clamp": lambda x: (x(6).clamp(min=x(6)), x(6).clamp(max=0.25), x(6).clamp(-1, 1)),
    "div": lambda x: wick.div(x(3), x(3), rounding_mode="floor"),
    "gelu": lambda x: F.gelu(x(6), approximate="tanh"),
    "logit": lambda x: x(8, low=0, high=1).logit(0.2),
    "pow": lambda x: (x(3) ** 2, x(3) ** 3, x(3) ** 0, x(3, **POSITIVE) ** -0.5, 1.5 ** x(3)),
    "sinc": lambda x: wick.sinc(x(4, low=-0.3, high=0.3)),
    "softplus": lambda x: F.softplus(x(6), 3, 2),
    # Others
    "softmax": lambda x: x(2, 3, 2).softmax(1),
    "log_softmax": lambda x: x(2, 3).log_softmax(-1),
    "softmax_functional": lambda x: F.softmax(x(2, 3), 0),
    "log_softmax_functional": lambda x: F.log_softmax(x(2, 3), 0),
    "sigmoid_functional": lambda x: F.sigmoid(x(3)),
    "tanh_functional": lambda x: F.tanh(x(3)),
    "positive": lambda x: +x(3),
    "rsub": lambda x: wick.rsub(x(3), x(2, 1), alpha=2),
    "conj": lambda x: x(3).conj(),
    "make_complex": lambda x: wick.complex(x(3), x(2, 1)),
    "polar": lambda x: wick.polar(x(3), x(2, 1)),
    "frexp": lambda x: x(4).frexp(),
    "where_method": lambda x: x(2, 3).where(x.at(*MASK), x(3)),
    # Neural networks
    "scaled_dot_product_attention": lambda x: (
        attention(x(2, 4, 3, 2), x(2, 2, 4, 2), x(1, 2, 4, 3), is_causal=True, enable_gqa=True),
        attention(x(2, 2, 2), x(3, 2), x(2, 3, 1), x.at(*MASK)),
        attention(x(2, 2, 2), x(2, 3, 2), x(2, 3, 1), x(2, 1, 3), scale=0.7),
        seeded(attention, x(3, 2), x(4, 2), x(4, 2), dropout_p=0.4),
    ),
    "conv1d": lambda x: F.conv1d(x(4, 9), x(2, 2, 3), x(2), 3, 4, 2, 2),
    "conv1d_by_padding_name": lambda x: F.conv1d(x(2, 2, 5), x(3, 2, 4), padding="same"),
    "conv2d": lambda x: (
        F.conv2d(x(2, 4, 5, 6), x(6, 2, 3, 2), x(6), (2, 4), (1, 3), (1, 2), 2),
        F.conv2d(x(1, 8, 3, 3), x(2, 8, 2, 2), padding=2),
    ),
    "conv2d_by_padding_name": lambda x: F.conv2d(
        x(1, 2, 4, 3), x(2, 2, 2, 3), x(2), padding="same"
    ),
    "conv3d": lambda x: F.conv3d(
        x(2, 2, 4, 3, 3), x(2, 1, 2, 3, 2), x(2), (2, 1, 1), 1, (1, 1, 2), 2
    ),
    "conv3d_by_padding_name": lambda x: F.conv3d(x(1, 3, 2, 3), x(2, 1, 2, 1, 3), padding="same"),
    "conv_transpose3d": lambda x: F.conv_transpose3d(
        x(1, 2, 2, 3, 2), x(2, 1, 3, 2, 2), x(1), 2, 1
    ),
    "conv_transpose1d": lambda x: F.conv_transpose1d(x(4, 3), x(4, 1, 3), x(2), 2, 1, 2, 2, 3),
    "conv_transpose2d": lambda x: (
        F.conv_transpose2d(x(2, 2, 3, 2), x(2, 3, 2, 3), x(3), (2, 3), (0, 1), (1, 0)),
        F.conv_transpose2d(x(2, 4, 4), x(2, 1, 2, 2), padding=2),
    ),
    "im2col": lambda x: F.unfold(x(2, 2, 4, 3), (2, 3), (2, 1), 1, (1, 2)),
    "col2im": lambda x: F.fold(x(2, 12, 4), (4, 3), (2, 3), (2, 1), (0, 1), (1, 2)),
    "interpolate": lambda x: (
        F.interpolate(x(1, 2, 3), scale_factor=1.7),
        F.interpolate(x(1, 2, 7, 4), (2, 1), mode="bilinear"),
        F.interpolate(x(1, 1, 3, 2, 3), (2, 3, 2), mode="area"),
        F.interpolate(x(1, 2, 5, 3), (2, 4), mode="bicubic", antialias=True),
        F.interpolate(x(1, 3, 2, 2).movedim(3, 1), (2, 3), mode="bilinear", align_corners=True),
    ),
    "pixel_shuffle": lambda x: F.pixel_shuffle(x(4, 1, 2), 2),
    "pixel_unshuffle": lambda x: F.pixel_unshuffle(x(1, 2, 4), 2),
    "softsign": lambda x: F.softsign(x(4)),
    "prelu": lambda x: F.prelu(x(3, 2, 2), x(2)),
    "glu": lambda x: F.glu(x(4, 2), 0),
    "instance_norm": lambda x: F.instance_norm(x(2, 2, 3), weight=x(2), bias=x(2)),
    "max_pool1d": lambda x: wick.max_pool1d(x(2, 7), 3, 2, 1),
    "max_pool1d_in_either_form": lambda x: F.max_pool1d(x(1, 2, 7), 2, return_indices=True),
    "max_pool2d": lambda x: wick.max_pool2d(x(2, 2, 5, 4), 2, 1, 1, 2, True),
    "max_pool2d_in_either_form": lambda x: F.max_pool2d(x(2, 5, 4), 2),
    "max_pool3d": lambda x: wick.max_pool3d(x(2, 4, 3, 3), 2, 1, 1, (1, 2, 1)),
    "max_pool3d_in_either_form": lambda x: F.max_pool3d(x(1, 2, 4, 2, 3), 2),
    "avg_pool3d": lambda x: F.avg_pool3d(x(1, 2, 4, 3, 3), (3, 2, 2), 2, 1, True, False),
    "adaptive_avg_pool3d": lambda x: F.adaptive_avg_pool3d(x(2, 3, 4, 2), (2, 2, 3)),
    "avg_pool1d": lambda x: F.avg_pool1d(x(2, 7), 3, 2, 1, True, False),
    "avg_pool2d": lambda x: (
        F.avg_pool2d(x(1, 2, 5, 4), 3, 2, 1, True),
        F.avg_pool2d(x(2, 3, 3), 3),
    ),
    "adaptive_avg_pool1d": lambda x: F.adaptive_avg_pool1d(x(2, 5), 3),
    "adaptive_avg_pool2d": lambda x: F.adaptive_avg_pool2d(x(1, 2, 4, 3), (2, 5)),
    "layer_norm": lambda x: (
        F.layer_norm(x(2, 2, 3), (2, 3), x(2, 3), x(2, 3)),
        F.layer_norm(x(4), (4,), x(4)),
    ),
    "rms_norm": lambda x: F.rms_norm(x(2, 4), (4,), x(4), 0.1),
    "batch_norm": lambda x: (
        F.batch_norm(x(3, 2, 2), None, None, x(2), x(2), True),
        F.batch_norm(x(3, 2), x.at(1, 2).to(x.dtype), x.at(3, 1).to(x.dtype), x(2), x(2)),
    ),
    "group_norm": lambda x: F.group_norm(x(2, 4, 3), 2, x(4), x(4)),
    "normalize": lambda x: F.normalize(x(2, 3), 3),
    "cosine_similarity": lambda x: F.cosine_similarity(x(2, 3), x(1, 3)),
    "embedding": lambda x: F.embedding(grid(x), x(4, 2)),
    "dropout_by_flag": lambda x: (
        seeded(F.dropout, x(8)),
        seeded(F.dropout, x.own(8), inplace=True),
    ),
    "pad": lambda x: [
        F.pad(x(1, 3, 4), (2, -1, 1, 2), m)
        for m in ("constant", "reflect", "replicate", "circular")
    ],
    "nll_loss_by_flags": lambda x: F.nll_loss(
        x(3, 4), x.at(1, 3, 2), x(4, **POSITIVE), ignore_index=3
    ),
    "cross_entropy_by_flags": lambda x: (
        F.cross_entropy(x(2, 3, 3), grid(x), x(3, **POSITIVE), label_smoothing=0.2),
        F.cross_entropy(x(2, 3), x(2, 3, **FRACTION), label_smoothing=0.1, reduction="none"),
    ),
    "mse_loss_by_flags": lambda x: F.mse_loss(x(4), x(4), weight=x(4, **POSITIVE)),
    "l1_loss_by_flags": lambda x: F.l1_loss(x(4), x(4), reduction="sum"),
    "binary_cross_entropy_with_logits_by_flags": lambda x: F.binary_cross_entropy_with_logits(
        x(2, 3), x(2, 3, **FRACTION), x(3), pos_weight=x(3)
    ),
    "binary_cross_entropy_by_flags": lambda x: F.binary_cross_entropy(
        x(2, 3, **FRACTION), x(2, 3, **FRACTION), x(3)
    ),
    "kl_div_by_flags": lambda x: (
        F.kl_div(x(2, 3), x(2, 3, **FRACTION), reduction="batchmean"),
        F.kl_div(x(3), x(3), reduction="none", log_target=True),
    ),
    "smooth_l1_loss_by_flags": lambda x: F.smooth_l1_loss(x(8), x(8), beta=1.5),
    "huber_loss": lambda x: F.huber_loss(x(8), x(8), delta=1.5, weight=x(8)),
    # Copies
    "dstack": lambda x: wick.dstack([x(2), x(1, 2, 2)]),
    "column_stack": lambda x: wick.column_stack([x(2), x(2, 2)]),
    "fliplr": lambda x: x(2, 3).fliplr(),
    "flipud": lambda x: x(2, 3).flipud(),
    "rot90": lambda x: [x(2, 3).rot90(k) for k in range(4)],
    "diag_embed": lambda x: x(2, 2).diag_embed(1, 2, 0),
    "fill_diagonal_": lambda x: x.own(7, 2).fill_diagonal_(3, wrap=True),
    "clone": lambda x: x(2, 3).t().clone(),
    "contiguous": lambda x: x(2, 3).t().contiguous(),
    "copy_": lambda x: x.own(2, 3).copy_(x(3, real=True)),
    "fill_": lambda x: x.own(2, 3)[0].expand(2, 3).fill_(x()),
    "fill": lambda x: wick.fill(x(3), x()),
    "narrow_copy": lambda x: x(2, 4).narrow_copy(1, 1, 2),
    "slice_scatter_with_defaults": lambda x: x(2, 5).slice_scatter(x(2, 2), 1, 1, None, 2),
    "select_scatter": lambda x: x(2, 3).select_scatter(x(2), 1, -1),
    "diagonal_scatter": lambda x: x(3, 3).diagonal_scatter(x(2), 1),
    "as_strided_scatter": lambda x: x(3, 3).t().as_strided_scatter(x(2, 2), (2, 2), (3, 1), 1),
    "constant_pad_nd": lambda x: wick.constant_pad_nd(x(2, 3), (2, -1, 1, 0), 0.5),
    "resolve_conj": lambda x: x(3).resolve_conj(),
    "resolve_neg": lambda x: x(3).resolve_neg(),
    "cat": lambda x: wick.cat([x(2, 1), x(0), x(2, 3, real=True)], -1),
    "stack": lambda x: wick.stack([x(2), x(2)], -1),
    "hstack": lambda x: (wick.hstack([x(), x(2)]), wick.hstack([x(2, 1), x(2, 2)])),
    "vstack": lambda x: wick.vstack([x(3), x(2, 3)]),
    "to": lambda x: x(3).to(x.device, copy=True),
    "to_dtype": lambda x: x(3, real=True).to(x.dtype),
    "to_other": lambda x: x(3, real=True).to(x(1)),
    "type_as": lambda x: x(3, real=True).type_as(x(1)),
    "cpu": lambda x: x(3).cpu(),
    "repeat": lambda x: x(2, 3).repeat(2, 1, 3),
    "tile": lambda x: x(2, 3).tile(2),
    "flip": lambda x: x(2, 3).flip(-1),
    "roll": lambda x: (x(2, 3).roll(4), x(2, 3).roll((1, -1), (0, 1))),
    "tril": lambda x: x(3, 3).tril(-1),
    "tril_": lambda x: x.own(3, 3).tril_(),
    "triu": lambda x: x(3, 3).triu(1),
    "triu_": lambda x: x.own(3, 3).triu_(),
    "diag": lambda x: (x(2).diag(1), x(2, 3).diag(1)),
    # Indexing
    "masked_select": lambda x: x(3).masked_select(x.at(*MASK)),
    "masked_scatter": lambda x: x(3).masked_scatter(x.at(*MASK), x(2, 2)),
    "masked_scatter_": lambda x: x.own(2, 3).masked_scatter_(x.at(*MASK), x(2)),
    "index_select": lambda x: x(2, 3).index_select(1, x.at(2, 0, 2)),
    "index_copy": lambda x: x(2, 3).index_copy(1, x.at(2, 0), x(2, 2)),
    "index_copy_": lambda x: x.own(3).index_copy_(0, x.at(1), x(1)),
    "index_add": lambda x: x(2, 3).index_add(1, x.at(2, 2), x(2, 2), alpha=3),
    "index_add_": lambda x: x.own(3).index_add_(0, x.at(1, 1), x(2)),
    "index_fill": lambda x: x(2, 3).index_fill(1, x.at(2, 2, -3), x()),
    "index_fill_": lambda x: x.own(3).index_fill_(0, x.at(1), 5),
    "index_put": lambda x: x(3, 2).index_put((x.at(1, 1),), x(2), accumulate=True),
    "index_put_": lambda x: x.own(3, 2).index_put_((x.at(2, 0), x.at(1)), x(2)),
    "gather": lambda x: x(3, 4).gather(0, grid(x)),
    "scatter": lambda x: (
        x(3, 3).scatter(0, grid(x), x(3, 4)),
        x(3, 3).scatter(1, grid(x), x(2, 3), reduce="multiply"),
    ),
    "scatter_": lambda x: x.own(3, 3).scatter_(1, grid(x), x(2, 3), reduce="add"),
    "scatter_value": lambda x: x(3, 3).scatter(1, grid(x), 1.5, reduce="multiply"),
    "scatter_value_": lambda x: x.own(3, 3).scatter_(0, grid(x), 2),
    "scatter_add": lambda x: x(3, 3).scatter_add(1, grid(x), x(3, 4)),
    "scatter_add_": lambda x: x.own(3, 3).scatter_add_(1, grid(x), x(2, 3)),
    "scatter_reduce": lambda x: [y for r in ("sum", "prod", "mean") for y in scatters(x, r)],
    "scatter_reduce+": lambda x: [*scatters(x, "amax"), *scatters(x, "amin")],
    "scatter_reduce_": lambda x: x.own(3, 3, zeros=True).scatter_reduce_(
        1, grid(x), x(2, 3, zeros=True), "prod"
    ),
    "take": lambda x: x(2, 2).t().take(grid(x)),
    "put": lambda x: x(2, 2).put(grid(x), x(6), accumulate=True),
    "put_": lambda x: x.own(2, 2).put_(x.at(-1, 1), x(2)),
    "take_along_dim": lambda x: (
        x(1, 3).take_along_dim(grid(x) - 1, 1),
        x(2, 2).take_along_dim(grid(x)),
    ),
    "repeat_interleave": lambda x: x(2, 3).repeat_interleave(x.at(2, 0, 1), 1),
    "repeat_interleave_evenly": lambda x: (
        x(2, 3).repeat_interleave(2),
        x(2, 3).repeat_interleave(3, 0),
    ),
    "index": lambda x: (
        x(3, 4)[1:, None, ::2],
        x(2, 3, 2)[:, grid(x)],
        x(3, 2, 3)[x.at(2, 2), :, x.at(0, 0)],
        x(2, 2, 3, 2)[1, x.at(*MASK)],
        x(2, 3)[x.at(1)[0], True],
    ),
    "assign_": lambda x: (
        assigned(x.own(3, 4), slice(1, None), x(1, 1, 4)),
        assigned(x.own(2, 3), x.at(*MASK), x()),
        assigned(x.own(2, 3), (..., x.at(2, 0)), x(2, 1)),
    ),
    # Products
    "matmul": lambda x: (
        x(3) @ x(3),
        x(2, 2, 3) @ x(3),
        x(3) @ x(2, 3, 2),
        x(2, 3) @ x(2, 3, 2),
        x(2, 2, 3) @ x(2, 3).t(),
        x(2, 1, 2, 3) @ x(2, 3, 1),
    ),
    "mm": lambda x: x(3, 2).t().mm(x(3, 4)),
    "bmm": lambda x: x(2, 2, 3).bmm(x(2, 3, 1)),
    "mv": lambda x: x(2, 3).mv(x(3)),
    "dot": lambda x: x(3).dot(x(3)),
    "vdot": lambda x: x(3).vdot(x(3)),
    "outer": lambda x: x(2).outer(x(3)),
    "kron": lambda x: x(2, 2).kron(x(3)),
    "cross": lambda x: x(2, 3).cross(x(2, 3)),
    "linalg_cross": lambda x: wick.linalg.cross(x(3, 1), x(3, 2), dim=0),
    "linear": lambda x: (
        F.linear(x(2, 2, 3), x(4, 3), x(4)),
        F.linear(x(3), x(2, 3)),
        F.linear(x(2, 3), x(3)),
    ),
    "addmm": lambda x: x(4).addmm(x(2, 3), x(3, 4), beta=0.5, alpha=2),
    "addmm_": lambda x: x.own(2, 2).addmm_(x(2, 3), x(3, 2)),
    "baddbmm": lambda x: x(2, 1).baddbmm(x(2, 2, 3), x(2, 3, 2), beta=0, alpha=2),
    "baddbmm_": lambda x: x.own(1, 2, 2).baddbmm_(x(1, 2, 3), x(1, 3, 2)),
    "addbmm": lambda x: x(2).addbmm(x(2, 2, 3), x(2, 3, 2), beta=3, alpha=2),
    "addbmm_": lambda x: x.own(2, 2).addbmm_(x(2, 2, 1), x(2, 1, 2)),
    "addmv": lambda x: x(1).addmv(x(2, 3), x(3), beta=3, alpha=2),
    "addmv_": lambda x: x.own(2).addmv_(x(2, 3), x(3)),
    "addr": lambda x: x(3).addr(x(2), x(3), beta=3, alpha=2),
    "addr_": lambda x: x.own(2, 3).addr_(x(2), x(3)),
    "inner": lambda x: (x(2, 3).inner(x(2, 1, 3)), x().inner(x(2))),
    "tensordot": lambda x: wick.tensordot(x(2, 3, 1), x(4, 2, 3), ([1, -1], [2, 0])),
    "einsum": lambda x: (
        wick.einsum("iij,...jk,k->...i", x(2, 2, 3), x(2, 3, 1), x(4)),
        wick.einsum("ii", x(3, 3)),
        wick.einsum("b a..., ...A", x(2, 3, 2), x(3, 1, 2)),
        wick.einsum("ij,k->", x(2, 3), x(2)),
    ),
    # Reductions, scans and sorting
    "sum": lambda x: (x(2, 3, 2).sum((0, -1)), x(2, 3).sum(1, keepdim=True), x().sum(0)),
    "nansum": lambda x: (x(3) + x.at(0, float("nan"), 0)).nansum(),
    "prod": lambda x: (x(3, 4, zeros=True).prod(1), x(2, 2, 3).prod(), x(7, zeros=True).prod()),
    "mean": lambda x: x(2, 3).mean(0),
    "nanmean": lambda x: (x(2, 3) + x.at(0, float("nan"), 0)).nanmean(1),
    "logsumexp": lambda x: x(2, 3).logsumexp(1),
    "linalg_norm": lambda x: (wick.linalg.norm(x(2, 3)), wick.linalg.norm(x(2, 3, 2), -1, (2, 1))),
    "linalg_norm_by_name": lambda x: wick.linalg.norm(x(2, 3), "fro"),
    "dist": lambda x: x(2, 3).dist(x(3), 3),
    "cdist": lambda x: (
        wick.cdist(x(2, 2, 3), x(4, 3), 3),
        wick.cdist(x(2, 3), x(2, 3, 3), compute_mode="use_mm_for_euclid_dist"),
    ),
    "cov": lambda x: x(2, 3).cov(fweights=x.at(2, 1, 3), aweights=x(3, real=True, **POSITIVE)),
    "corrcoef": lambda x: x(2, 4).corrcoef(),
    "trace": lambda x: x(2, 3).trace(),
    "var": lambda x: x(2, 4).var(1, correction=2),
    "var_of_all": lambda x: x(2, 3).var(False),
    "std": lambda x: x(3, 2).std(0, keepdim=True),
    "std_of_all": lambda x: x(2, 3).std(True),
    "var_mean": lambda x: wick.var_mean(x(2, 3), 1),
    "var_mean_of_all": lambda x: wick.var_mean(x(2, 3), False),
    "std_mean": lambda x: wick.std_mean(x(2, 3), 1),
    "std_mean_of_all": lambda x: wick.std_mean(x(2, 3), False),
    "min": lambda x: x(2, 3).min(),
    "min_of_two": lambda x: x(2, 3).min(x(3)),
    "min_dim": lambda x: x(2, 3).min(1),
    "amin": lambda x: x(2, 3).amin(0),
    "max": lambda x: x(2, 3).max(),
    "max_of_two": lambda x: x(2, 3).max(x(3)),
    "max_dim": lambda x: x(2, 3).max(0, keepdim=True),
    "amax": lambda x: x(2, 3, 2).amax((0, 2)),
    "aminmax": lambda x: x(2, 3).aminmax(dim=1),
    "vector_norm": lambda x: [
        wick.linalg.vector_norm(x(2, 3), p, 1)
        for p in (0, 1, 2, 3.5, 0.5, -2, float("inf"), -float("inf"))
    ],
    "norm": lambda x: x(2, 3).norm(),
    "norm_by_name": lambda x: x(2, 3).norm("fro", 0),
    "cumsum": lambda x: x(2, 3).cumsum(1),
    "cumsum_": lambda x: x.own(3).cumsum_(0),
    "cumprod": lambda x: x(2, 7, zeros=True).cumprod(1),
    "cumprod_": lambda x: x.own(5).cumprod_(0),
    "cummin": lambda x: x(5).cummin(0),
    "cummax": lambda x: x(2, 4).cummax(-1),
    "diff": lambda x: x(2, 3).diff(2, 1, x(2, 1), x(2, 2)),
    "sort": lambda x: x(2, 4).sort(),
    "msort": lambda x: x(3, 2).msort(),
    "topk": lambda x: x(2, 4).topk(2),
    "kthvalue": lambda x: x(2, 4).kthvalue(2),
    "median": lambda x: x(2, 3).median(),
    "median_dim": lambda x: x(2, 3).median(1),
    "nanmedian": lambda x: x(2, 3).nanmedian(),
    "nanmedian_dim": lambda x: x(2, 3).nanmedian(0),
    "mode": lambda x: x(2, 3).mode(),
    "quantile": lambda x: (
        x(4, 2).quantile(x(3, **FRACTION), 0),
        x(2, 3).quantile(0.3, interpolation="midpoint"),
    ),
    "nanquantile": lambda x: (x(2, 4) + x.at(0, float("nan"), 0, 0).half()).nanquantile(
        x(**FRACTION), 1, True
    ),
    "bincount": lambda x: x.at(1, 3, 1).bincount(x(3, real=True)),
    # Views
    "as_strided": lambda x: (
        x(3, 4).as_strided((3, 3), (1, 2), 1),
        x(3).expand(2, 3).as_strided((2,), (2,)),
    ),
    "view": lambda x: x(2, 3).view(3, 2),
    "view_as": lambda x: x(2, 3).view_as(x(6)),
    "reshape": lambda x: x(2, 3).t().reshape(6),
    "reshape_as": lambda x: x(2, 3).t().reshape_as(x(6)),
    "flatten": lambda x: x(2, 3, 2).flatten(1),
    "unflatten": lambda x: x(6).unflatten(0, (2, 3)),
    "ravel": lambda x: x(2, 3).t().ravel(),
    "squeeze": lambda x: x(2, 1).squeeze(),
    "unsqueeze": lambda x: x(2).unsqueeze(0),
    "expand": lambda x: x(2, 1).expand(3, 2, 2),
    "expand_as": lambda x: x(2).expand_as(x(3, 2)),
    "broadcast_to": lambda x: x(2).broadcast_to((2, 2)),
    "permute": lambda x: x(2, 3, 4).permute(1, -1, 0),
    "movedim": lambda x: x(2, 3, 4).movedim(0, -1),
    "transpose": lambda x: x(2, 3).transpose(0, 1),
    "t": lambda x: x(2, 3).t(),
    "T": lambda x: x(2, 3).T,
    "mT": lambda x: x(2, 3, 1).mT,
    "narrow": lambda x: x(2, 4).narrow(1, -3, 2),
    "select": lambda x: x(2, 3).select(1, -1),
    "diagonal": lambda x: x(3, 2, 3).diagonal(1, 0, 2),
    "unfold": lambda x: (x(6).unfold(0, 3, 1), x(2, 5).unfold(1, 2, 3)),
    "real": lambda x: x(3).real,
    "imag": lambda x: (x(3) * (1 + 2j)).imag,
    "view_as_real": lambda x: wick.view_as_real(x(3) * (1 + 2j)),
    "view_as_complex": lambda x: wick.view_as_complex(x(3, 2)),
    "split": lambda x: x(5).split(2),
    "split_with_sizes": lambda x: x(2, 3).split([1, 0, 2], 1),
    "chunk": lambda x: x(5).chunk(2),
    "tensor_split": lambda x: x(5).tensor_split(3),
    "tensor_split_at": lambda x: x(2, 4).tensor_split([3, 1], 1),
    "tensor_split_by_tensor": lambda x: x(3).tensor_split(x.at(1).cpu()),
    "hsplit": lambda x: x(4).hsplit(2),
    "hsplit_at": lambda x: x(2, 3).hsplit([1]),
    "vsplit": lambda x: x(2, 2).vsplit(2),
    "vsplit_at": lambda x: x(3, 2).vsplit([1]),
    "dsplit": lambda x: x(1, 2, 2).dsplit(2),
    "dsplit_at": lambda x: x(1, 2, 3).dsplit([1]),
    "atleast_1d": lambda x: wick.atleast_1d(x()),
    "atleast_1d_each": lambda x: wick.atleast_1d(x(), x(2)),
    "atleast_2d": lambda x: wick.atleast_2d(x(2)),
    "atleast_2d_each": lambda x: wick.atleast_2d(x(), x(2)),
    "atleast_3d": lambda x: wick.atleast_3d(x(2)),
    "atleast_3d_each": lambda x: wick.atleast_3d(x(2), x(2, 2)),
    "swapaxes": lambda x: x(2, 3).swapaxes(0, 1),
    "adjoint": lambda x: x(2, 3).adjoint(),
    "mH": lambda x: x(2, 3, 1).mH,
    "H": lambda x: x(2, 3).H,
    "unbind": lambda x: x(2, 3).unbind(1),
    "broadcast_tensors": lambda x: wick.broadcast_tensors(x(2, 1), x(3)),
    "meshgrid": lambda x: wick.meshgrid(x(2), x(3), indexing="xy"),
    "squeeze_": lambda x: x.own(2, 1).squeeze_(),
    "unsqueeze_": lambda x: x(2, 3)[1].unsqueeze_(0),
    "transpose_": lambda x: x.own(2, 3).transpose_(0, 1),
    "t_": lambda x: x.own(2, 3).t_(),
    **{
        f"{kind}{suffix}": transforms(getattr(wick.fft, kind + suffix), suffix)
        for kind in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")
        for suffix in ("", "2", "n")
    },
    "fftshift": lambda x: wick.fft.fftshift(x(2, 3)),
    "ifftshift": lambda x: wick.fft.ifftshift(x(2, 3), 1),
    "stft": lambda x: x(2, 7).stft(4, 3, 3, x(3), return_complex=True),
    "istft": lambda x: (x(3, 3) * (1 + 2j)).istft(4, 2, window=x(4, real=True, **POSITIVE)),
    "mvlgamma": lambda x: x(2, low=1.2, high=4.0).mvlgamma(3),
    "mvlgamma_": lambda x: x.own(2, low=1.2, high=4.0).mvlgamma_(2),
    "polygamma_of": lambda x: wick.polygamma(0, x(3, **POSITIVE)),
}

# Differences cannot check a rounding to a narrower dtype, and the rest refuse a backward pass.
UNSAMPLED = {
    *(
        f"to_{name}"
        for name in ["float16", "bfloat16", "float32", "float64", "complex64", "complex128"]
    ),
    "geqrf",
    "ctc_loss",
    "ctc_loss_by_tensors",
    "unique_by_flags",
    "unique_consecutive_by_flags",
}
OTHERS |= LAYERS
POINTWISE = {op.key: pointwise_sample(op) for op in OPS if op.row.is_pointwise}
POINTWISE |= {  # their first argument has no gradient
    "igamma": lambda x: x.at(0.5, 2.0).igamma(x(2, **POSITIVE)),
    "igamma_": lambda x: wick.full((2,), 2, dtype=x.dtype, device=x.device).igamma_(
        x(2, **POSITIVE)
    ),
    "igammac": lambda x: x.at(0.5, 2.0).igammac(x(2, **POSITIVE)),
    "igammac_": lambda x: wick.full((2,), 2, dtype=x.dtype, device=x.device).igammac_(
        x(2, **POSITIVE)
    ),
    "zeta": lambda x: wick.special.zeta(2.5, x(2, **POSITIVE)),
    "polygamma": lambda x: x(3, **POSITIVE).polygamma(1),
    "polygamma_": lambda x: x.own(3, **POSITIVE).polygamma_(2),
}
# The kernels that no GPU has.
CPU_ONLY = {op.key for op in OPS if op.row.gpu == "none" or op.names[0].startswith("polygamma")}
SAMPLES = POINTWISE | {f"{key}+" if key in POINTWISE else key: f for key, f in OTHERS.items()}

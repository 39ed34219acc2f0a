"""grid_sample, embedding_bag and the uneven poolings, at sizes across the kernels' block edges."""

import pytest
import torch
import wick
from wick.nn import functional as F
from with_gradients import agree_with_gradients, normal

DTYPES = [torch.float32, torch.float64]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
@pytest.mark.parametrize(
    "images, grid",
    [
        ((2, 3, 9, 7), (2, 17, 16, 2)),
        ((2, 37, 5, 11), (2, 7, 5, 2)),
        ((1, 16, 40, 1), (1, 1, 3, 2)),
        ((2, 19, 3, 4, 5), (2, 3, 3, 5, 3)),
    ],
)
def test_grid_sample(images, grid, mode, padding, dtype):
    mode = "bilinear" if mode == "bicubic" and grid[-1] == 3 else mode
    for align_corners in False, True:
        agree_with_gradients(
            lambda T, *given: T.nn.functional.grid_sample(*given[:2], mode, padding, given[2]),
            normal(*images[::-1], dtype=dtype).permute(*range(len(images))[::-1]),
            normal(*grid, dtype=dtype) * 1.5,
            align_corners,
        )


@pytest.mark.parametrize("channels", [1, 16])
def test_a_point_reads_only_its_own_pixels(channels):
    images = wick.ones(1, channels, 3, 3)
    images[..., 0, 0] = wick.nan
    grid = wick.tensor([[[[9, 9], [1e30, -wick.inf], [0.5, 0.5], [wick.nan, 0]]]])
    *far, unknown = F.grid_sample(images, grid)[0, -1, 0].tolist()
    assert far == [0, 0, 1] and unknown != unknown


@pytest.mark.parametrize("size", [(2, 1, 5, 3), (1, 1, 1, 4), (2, 3, 2, 4, 3)])
@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.filterwarnings("ignore:Since version")
def test_affine_grid(size, align_corners):
    agree_with_gradients(
        lambda T, theta: T.nn.functional.affine_grid(theta, size, align_corners),
        normal(size[0], len(size) - 2, len(size) - 1),
    )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
@pytest.mark.parametrize("columns", [1, 17, 64, 131])
def test_embedding_bag(columns, mode, dtype):
    def run(T, indices, weight, offsets, scales):
        options = {"per_sample_weights": scales} if mode == "sum" else {}
        return T.nn.functional.embedding_bag(
            indices, weight, offsets, mode=mode, padding_idx=-2, **options
        )

    indices = torch.randint(50, (700,), generator=torch.Generator().manual_seed(0))
    offsets = torch.tensor([0, 0, 1, 18, 18, 600, 700])
    agree_with_gradients(
        run, indices, normal(50, columns, dtype=dtype), offsets, normal(700, dtype=dtype)
    )


def test_embedding_bag_checks_its_indices_and_offsets():
    weight, indices = wick.ones(3, 2), wick.tensor([0, 1, 2])
    for wrong in 3, -1:
        with pytest.raises(IndexError, match=f"index {wrong} "):
            F.embedding_bag(wick.tensor([[0, wrong]]), weight)
    for offsets in [1, 2], [0, 4], [0, 2, 1]:
        with pytest.raises(RuntimeError, match="offsets must rise"):
            F.embedding_bag(indices, weight, wick.tensor(offsets))


@pytest.mark.parametrize("size", [(7,), (5, 40), (3, 4), (4, 5, 6)])
def test_adaptive_max_pool_finds_the_first_of_equals(size):
    agree_with_gradients(
        lambda T, x: getattr(T.nn.functional, f"adaptive_max_pool{len(size)}d")(x, size, True),
        normal(2, 3, *(9, 24, 11)[: len(size)]).round(),
    )


@pytest.mark.parametrize("dims", [2, 3])
def test_fractional_max_pool_places_its_windows_as_pytorch_does(dims):
    agree_with_gradients(
        lambda T, x, samples: getattr(T.nn.functional, f"fractional_max_pool{dims}d")(
            x, (2, 3, 2)[:dims], (5, 7, 3)[:dims], None, True, samples.detach()
        ),
        normal(2, 3, *(9, 24, 11)[:dims], dtype=torch.float64).round(),
        normal(2, 3, dims, dtype=torch.float64).sigmoid(),
    )

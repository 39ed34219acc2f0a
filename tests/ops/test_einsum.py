"""einsum, tensordot and inner, beside PyTorch."""

import numpy as np
import pytest
import wick
from beside_torch import Sample, agree, broadcasting_to, samples, shapes
from hypothesis import given
from hypothesis import strategies as st

# Sums of the samples' products are exact in these.
dtypes = st.sampled_from(["float64", "int64", "complex128"])


@st.composite
def equations(draw):
    sizes = {letter: draw(st.sampled_from([2, 3, 4, 1, 2, 3, 0])) for letter in "abcZ"}
    covered, dtype = draw(shapes(0, 2)), draw(dtypes)
    terms, operands = [], []
    for _ in range(draw(st.integers(1, 4))):
        letters = draw(st.lists(st.sampled_from("abcZ"), max_size=3))
        own = {letter: draw(st.sampled_from([size] * 4 + [1])) for letter, size in sizes.items()}
        shape = [own[letter] for letter in letters]
        if draw(st.booleans()):
            at = draw(st.integers(0, len(letters)))
            shape[at:at], letters[at:at] = draw(broadcasting_to(covered)), ["..."]
        terms.append(letters)
        operands.append(draw(samples([dtype], tuple(shape))))
    equation = ", ".join(map("".join, terms))
    if draw(st.booleans()):
        used = draw(st.permutations(sorted({"...", *(x for term in terms for x in term)})))
        equation += "->" + "".join(used[: draw(st.integers(0, 5))])
    return equation, operands


@given(equations())
def test_einsum_agrees_with_pytorch(case):
    equation, operands = case
    agree(lambda T, *tensors: T.einsum(equation, *tensors).clone(), *operands, strides=False)


@pytest.mark.parametrize(
    "equation",
    [
        *["ij", "ij,jk,kl", "i,jk", "ijk,jk", "ij,ij", "ii,jk", "ij,jk->ii", "ij,jk->z", "i1,jk"],
        *["ij,jk->i,k", "ij,jk-ik", "ij,jk->i->k", "..i,jk", "...i...,jk", "i\xe9,jk", ""],
    ],
)
def test_a_bad_equation_is_refused(equation):
    operands = Sample("float32", (2, 3), (3, 1)), Sample("float32", (3, 4), (4, 1))
    with pytest.raises(RuntimeError, match="einsum"):
        wick.einsum(equation, *(x.make(wick) for x in operands))


def test_operands_may_be_a_list_or_alternate_with_numbered_subscripts():
    a, b = wick.arange(6.0).reshape(2, 3), wick.arange(12.0).reshape(3, 4)
    assert wick.equal(wick.einsum("ij,jk", [a, b]), a @ b)
    assert wick.equal(wick.einsum(a, [0, 51], b, [51, 2]), a @ b)
    assert wick.equal(wick.einsum(a, [..., 1], b, [1, 2], [2, ...]), (a @ b).T)
    with pytest.raises(ValueError, match="52"):
        wick.einsum(a, [0, 52])


def test_a_rearrangement_is_a_view():
    x = wick.zeros(3, 3)
    wick.einsum("ii->i", x).fill_(1)
    assert wick.equal(x, wick.eye(3))


def test_the_order_of_products_keeps_intermediates_small():
    """From left to right, the first product would take terabytes."""
    v = wick.ones(1_000_000)
    assert wick.einsum("i,j,i,j->", v, v, v, v).item() == np.float32(1e12)


def test_a_long_chain():
    letters, step = "abcdefghijklmnopqrstuvwxyzABCDE", wick.tensor([[1, 1], [0, 1]])
    equation = ",".join(letters[i : i + 2] for i in range(30)) + "->aE"
    assert wick.einsum(equation, [step] * 30).tolist() == [[1, 30], [0, 1]]


@given(st.data(), dtypes, shapes(0, 2), shapes(0, 2), shapes(0, 2))
def test_tensordot_and_inner_agree_with_pytorch(data, dtype, left, shared, right):
    a, b = (data.draw(samples([dtype], shape)) for shape in (left + shared, shared + right))
    count = len(shared)
    pairs = [list(range(-count, 0))[::-1], list(range(count))[::-1]]
    for dims in (count, pairs):
        agree(lambda T, x, y, dims: T.tensordot(x, y, dims), a, b, dims, strides=False)
    agree(lambda T, x, y: T.inner(x, y), a, b, strides=False)

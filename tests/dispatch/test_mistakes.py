"""A mistake raises the class of exception that PyTorch raises."""

import pytest
import torch
import wick
from beside_torch import assert_same_class, outcome
from operator_table import functions

MISTAKES = """
x + m.ones(4); x.add_(m.ones(5, 2, 3)); x + 'a'; x + None; x + 2**64; m.sin(1.0); m.sin(x, x)
m.sin(x, alpha=1); m.sin(x, nonsense=1); m.sin(); m.add(x, x, alpha='2'); m.sin(x, out=1)
m.sin(x, out=i); i.sin_(); i.add_(1.5); i.div_(2); i.frac(); i.round(decimals=1)
b - b; b - 1; x - True; -b; b.abs(); b.ceil(); b.round(); m.frexp(i); m.frexp(x, out=(x,))
i.div(0, rounding_mode='trunc'); x.div(2, rounding_mode=1); x[:1].expand(3, 3).add_(1)
x[2]; x[0, 0, 0]; x[::0]; x[::-1]; x[1.5]; x['a']; x[0.5:]; x[2**63 - 1]; x[0, 0][0]
x.__setitem__(0, m.ones(2)); x.__setitem__(0, 'a'); i.__setitem__(0, 1e30); x.__delitem__(0)
x.item(); bool(x); bool(x[:0]); float(x); int(x); complex(x); len(x[0, 0]); range(x[0, 0])
int(x[0, 0] / 0); x.fill_(x); i.fill_(float('nan')); x.fill_('a'); x.copy_(m.ones(4))
m.zeros(-1); m.zeros(2.0); m.zeros((2, 'a')); m.zeros(2, dtype='float32'); m.zeros(2, device='abc')
m.full((2,), 'a'); m.full((2,), x); m.empty_strided((2,), (-1,)); m.empty_strided((2,), (1, 1))
m.arange(0, 1, 0); m.arange(0, float('inf')); m.arange(1, 0); m.arange(2, dtype=m.bool)
m.cat([]); m.stack([]); m.cat(x); m.cat([x, 1]); m.cat([x, x[0]]); m.cat([x[0, 0]]); m.cat([x], 2)
m.stack([x, x[0]]); x.view(2, 'a'); x.view(); x.transpose(0); x.unsqueeze(1.0)
x.unsqueeze(True); x.as_strided((7,), (1,)); x.to(m.float32, m.int32); x.imag; m.view_as_real(x)
m.view_as_complex(x); m.view_as_complex(i); x.size(2); x.stride(-3); x.clone(memory_format=1)
m.tensor([[1], [1, 2]]); m.tensor([300], dtype=m.uint8); m.tensor([1j], dtype=m.float32)
m.tensor('a'); m.tensor([1], dtype=str); m.from_numpy([1]); x.bfloat16().numpy()
m.set_num_threads(0); m.set_default_dtype(m.int32); m.set_default_dtype(float)
"""


@pytest.mark.parametrize("source", MISTAKES.strip().replace("\n", "; ").split("; "))
def test_class_of_exception(source):
    def run(m):
        x = m.ones(2, 3)
        return eval(source, {"m": m, "x": x, "i": x.int(), "b": x.bool()})

    want = outcome(torch, run, ())[1]
    assert isinstance(want, Exception)
    assert_same_class(outcome(wick, run, ())[1], want)


# Without those that the package wraps in Python.
OWN_FUNCTIONS = [name for name in functions() if getattr(wick, name) is getattr(wick._C, name)]


@pytest.mark.parametrize("name", OWN_FUNCTIONS)
def test_every_function_names_itself_and_an_unknown_keyword(name):
    with pytest.raises(TypeError, match=f"^{name}: .*'nonsense'"):
        getattr(wick, name)(nonsense=1)


def test_running_out_of_memory_is_survivable():
    huge = wick.ones(1).expand(2**29, 2**29)
    for attempt in (huge.contiguous, huge.double, huge.tolist, lambda: huge + 1):
        with pytest.raises(wick.OutOfMemoryError, match="out of memory") as caught:
            attempt()
        assert isinstance(caught.value, RuntimeError) and isinstance(caught.value, MemoryError)
    assert (huge[5, 2**28 : 2**28 + 2] + 1).tolist() == [2, 2]


def test_no_operator_makes_a_seventeenth_dimension():
    x = wick.ones((1,) * 16, dtype=wick.complex64)
    for attempt in (
        lambda: x[None],
        lambda: x.unsqueeze(0),
        lambda: wick.stack([x]),
        lambda: x.unfold(0, 1, 1),
        lambda: x.unflatten(0, (1, 1)),
        lambda: x.view((1,) * 17),
        lambda: x.expand((1,) * 17),
        lambda: wick.view_as_real(x),
    ):
        with pytest.raises(RuntimeError, match="at most 16 dimensions"):
            attempt()

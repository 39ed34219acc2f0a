"""Naming devices, which needs none of them."""

import pickle

import pytest
import wick


def test_a_name_has_a_kind_and_an_index():
    second = wick.device("vulkan", 1)
    assert (second.type, second.index, str(second)) == ("vulkan", 1, "vulkan:1")
    assert repr(second) == "device(type='vulkan', index=1)"
    assert second == wick.device("vulkan:1") == pickle.loads(pickle.dumps(second))
    assert wick.device("cuda") == wick.device("cuda:0") != wick.device("vulkan")
    assert wick.device("cpu").index is None and wick.ones(1).is_cpu


@pytest.mark.parametrize("name", ["", "gpu", "cuda:", "cuda:16", "cuda:-1", "cuda:01", "cpu:1"])
def test_other_names_are_refused(name):
    with pytest.raises(RuntimeError, match="there is no device"):
        wick.device(name)


@pytest.mark.parametrize("kind", ["cuda", "vulkan"])
def test_a_device_that_is_missing_is_named(kind):
    module = getattr(wick, kind)
    missing = wick.device(kind, module.device_count())
    for ask in (wick.ones(1).to, wick.set_default_device, module.synchronize):
        with pytest.raises(RuntimeError, match=f"cannot use {missing}: ."):
            ask(missing)
    assert wick.get_default_device() == wick.device("cpu")
    with pytest.raises(ValueError, match=f"cpu is no {kind} device"):
        module.synchronize("cpu")

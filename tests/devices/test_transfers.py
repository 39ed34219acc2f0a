"""Moving tensors to and from a GPU, and calls that mix devices."""

import copy
import pickle
import subprocess
import threading

import numpy as np
import pytest
import wick
from wick.testing import assert_close


@pytest.fixture
def x(device):
    return wick.arange(6.0, device=device).view(2, 3)


def test_a_transfer_keeps_the_layout_and_may_convert(device):
    host = wick.arange(24.0, dtype=wick.float64).view(2, 3, 4)
    for view in (host, host.permute(2, 0, 1), host[:, 1:, ::2], host[0, 0].expand(5, 4), host[:0]):
        there = view.to(device, wick.float32)
        assert there.device == device and there.stride() == view.float().stride()
        assert_close(there.to("cpu", wick.float64), view)
        assert there.to(device) is there


def test_load_maps_tensors_to_the_device(x, device, tmp_path):
    wick.save(x, tmp_path / "one.npy")
    wick.save({"x": x}, tmp_path / "named.safetensors")
    assert_close(wick.load(tmp_path / "one.npy", map_location=device), x)
    assert_close(wick.load(tmp_path / "named.safetensors", str(device), mmap=True), {"x": x})


def test_copy_crosses_devices_with_broadcasting(x):
    x[:, ::2].copy_(wick.tensor([7, 8]))
    x[0, 1] = wick.tensor(9)
    assert wick.zeros(2, 3, 2)[..., 0].copy_(x[0]).tolist() == [[7, 9, 8]] * 2
    assert x.tolist() == [[7, 9, 8], [7, 4, 8]]


def test_a_0d_tensor_and_indices_may_stay_on_the_cpu(x, device):
    two = wick.tensor(2.0)
    for result in (x * two, two * x, x.clamp(max=two), x.lerp(x, two), x.masked_fill(x > 1, two)):
        assert result.device == device
    assert (two - x[1, 2]).item() == -3
    assert x.index_fill(1, wick.tensor(0), two)[wick.tensor([1]), [0, 2]].tolist() == [2, 5]
    x[wick.tensor([True, False])] = wick.tensor([1.0, 1.0, 1.0])
    assert x.sum().item() == 15
    assert wick.searchsorted(x[1], 3.5).item() == 1 and x.quantile(1).item() == 5


def test_other_mixtures_are_refused(x):
    host = wick.ones(2, 3)
    for call in (
        lambda: x + host,
        lambda: host @ x.T,
        lambda: wick.cat([x, host]),
        lambda: wick.sin(x, out=host),
        lambda: host[0, 0].add_(x[0, 0]),
        lambda: host[x[0, :2].long()],
    ):
        with pytest.raises(RuntimeError, match=f"cpu.*{x.device}|{x.device}.*cpu"):
            call()
    assert host.tolist() == [[1] * 3] * 2


def test_out_grows_on_its_device(x, device):
    out = wick.empty(0, device=device)
    assert wick.arange(4.0, out=out).tolist() == [0, 1, 2, 3] and out.device == device
    assert wick.neg(x, out=wick.empty(0, device=device)).tolist() == (-x.cpu()).tolist()


def test_the_hosts_views_of_memory_are_refused(x):
    for lend in (np.asarray, memoryview, wick.Tensor.numpy):
        with pytest.raises((TypeError, BufferError), match=r"\.cpu\(\)"):
            lend(x)


def test_printing_names_the_device(x, device):
    assert repr(x[0].int()) == f"tensor([0, 1, 2], device='{device}', dtype=wick.int32)"
    long = wick.arange(2000, device=device)
    assert repr(long).startswith(repr(long.cpu())[:-1] + ",")


def test_pickles_keep_the_device_and_files_the_values(x, tmp_path):
    for twin in (pickle.loads(pickle.dumps(x.T)), copy.deepcopy(x.T)):
        assert_close(twin, x.T)
    wick.save({"x": x.T}, tmp_path / "x.safetensors")
    assert_close(wick.load(tmp_path / "x.safetensors")["x"], x.T, check_device=False)
    with pytest.raises(AssertionError, match="devices differ"):
        assert_close(x, x.cpu())


def test_deep_copies_stay_tied(x):
    whole, column = copy.deepcopy([x, x[:, 1]])
    whole.add_(1)
    assert column.tolist() == [2, 5] and x[0, 0].item() == 0


def test_dlpack_copies_between_devices_unless_that_is_forbidden(x, device):
    assert np.from_dlpack(x, device="cpu").tolist() == x.tolist()
    assert_close(wick.from_dlpack(x, device="cpu"), x.cpu())
    assert_close(wick.from_dlpack(x.cpu().numpy(), device=device), x)
    assert wick.from_dlpack(x, device=device, copy=False).data_ptr() == x.data_ptr()
    assert wick.from_dlpack(x, copy=True).data_ptr() != x.data_ptr()
    for source, target in [(x, "cpu"), (np.ones(2, "float32"), device)]:
        with pytest.raises(BufferError, match="copy is False"):
            wick.from_dlpack(source, device=target, copy=False)


def test_the_gradients_of_rows_add_up(x):
    y = x.requires_grad_() * 1
    y[0] += y.t()[1, 1]
    sum(row.square().sum() for row in y).backward()
    assert x.grad.tolist() == [[8, 10, 12], [6, 38, 10]]


def test_the_default_device(default_device, device):
    host = wick.ones(2, device="cpu")
    made = wick.rand(2), wick.tensor([[1], [2]]), wick.as_tensor(np.ones(2)), wick.eye(2)
    assert {tensor.device for tensor in made} == {device} == {wick.get_default_device()}
    kept = wick.ones_like(host), wick.as_tensor(host), host.to(copy=True), host.diag().tril()
    assert all(tensor.is_cpu for tensor in kept)
    assert host[[1]].is_cpu and host[np.array([True, False])].is_cpu
    assert (host * np.ones(2)).is_cpu and (np.ones(2) - host).is_cpu
    assert made[1][[1, 0]].tolist() == [[2], [1]]


def test_threads_share_a_device(device):
    shared, totals = wick.ones(5000, device=device), {}

    def work(n):
        totals[n] = sum((shared * n).sum().item() for _ in range(20))

    threads = [threading.Thread(target=work, args=(n,)) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert totals == {n: 100000 * n for n in range(4)}


def test_the_command_works_on_a_device(device, tmp_path):
    wick.save(wick.tensor([1.0, 2.0]), tmp_path / "x.npy")
    words = ["wick", "eval", "x * ones(2) + 1", f"x={tmp_path}/x.npy", "--device", str(device)]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    assert done.stdout == f"tensor([2., 3.], device='{device}')\n"

"""Tensors and quantised weights between processes, and the example on a Dask cluster."""

import os
import pickle
import signal
import subprocess
import sys
import time
from pathlib import Path

import dask.array as da
import numpy as np
import pytest
import wick
from dask.distributed import Client, wait
from wick import quant

EXAMPLES = Path(__file__).parents[2] / "examples"
WORKER_BYTES, BLOCKS = 400e6, 56


def address(buffer):
    return np.frombuffer(buffer, np.uint8).ctypes.data


def out_of_band(thing):
    buffers = []
    data = pickle.dumps(thing, 5, buffer_callback=buffers.append)
    assert len(data) < 200
    return data, buffers


def weights(rows=37, columns=100, bits=3, **options):
    generator = wick.Generator().manual_seed(0)
    return quant.quantize(wick.randn(rows, columns, generator=generator), bits, **options)


def test_a_tensor_is_copied_at_neither_end():
    x = wick.arange(5000.0).view(50, 100)
    data, buffers = out_of_band(x)
    assert address(buffers[0]) == x.data_ptr() == pickle.loads(data, buffers=buffers).data_ptr()


def test_a_quantised_matrix_is_copied_at_neither_end():
    weight = weights()
    data, buffers = out_of_band(weight)
    assert address(buffers[0]) == address(out_of_band(weight)[1][0])
    received = bytearray(buffers[0])
    twin = pickle.loads(data, buffers=[received])
    assert address(out_of_band(twin)[1][0]) == address(received)
    assert twin.dequantize().equal(weight.dequantize())

    misaligned = memoryview(b"?" + received)[1:]
    assert pickle.loads(data, buffers=[misaligned]).dequantize().equal(weight.dequantize())
    for damaged in (received[:-1], received[:10], received[:8] + b"\x7f" * 8 + received[16:]):
        with pytest.raises(ValueError, match="image"):
            pickle.loads(data, buffers=[damaged])


@pytest.mark.parametrize("isa", ["portable", "avx2"])
def test_a_quantised_matrix_suits_another_instruction_set(isa):
    sent = [weights(bits=bits, rule="asymmetric", group_size=40) for bits in range(2, 9)]
    sent += [weights(), weights(0, 5), weights(5, 0)]
    echo = (
        "import pickle, sys; weights = pickle.load(sys.stdin.buffer);"
        "pickle.dump([(w, w.dequantize()) for w in weights], sys.stdout.buffer)"
    )
    done = subprocess.run(
        [sys.executable, "-c", echo],
        input=pickle.dumps(sent),
        env=os.environ | {"WICK_ISA": isa},
        capture_output=True,
        check=True,
    )
    for weight, (returned, there) in zip(sent, pickle.loads(done.stdout), strict=True):
        assert weight.dequantize().equal(there) and returned.dequantize().equal(there)


def test_blocks_of_a_dask_array_are_not_copied():
    def shares_memory(block):
        tensor = wick.as_tensor(block)
        return np.array([[tensor.data_ptr() == block.ctypes.data == tensor.numpy().ctypes.data]])

    array = da.from_array(np.ones((6, 8), np.float32), chunks=(3, 4))
    assert array.map_blocks(shares_memory, chunks=(1, 1), dtype=bool).compute().all()


def test_a_block_may_arrive_misaligned(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    import cluster

    block = cluster.read_block(0)[:4]
    shifted = np.frombuffer(b"?" + block.tobytes(), np.float32, offset=1).reshape(block.shape)
    assert np.array_equal(cluster.activate(shifted), cluster.activate(block))


def test_the_example_survives_the_loss_of_a_worker(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    import cluster

    assert BLOCKS * cluster.BLOCK_ROWS * cluster.INPUTS * 4 > WORKER_BYTES
    weight = cluster.make_layer()
    options = {"threads_per_worker": 1, "memory_limit": WORKER_BYTES, "dashboard_address": None}
    with Client(n_workers=2, host="127.0.0.1", **options) as client:
        pids = client.run(os.getpid)
        victim = next(iter(pids))
        futures = client.compute(cluster.plan(BLOCKS, weight))
        while len(client.has_what()[victim]) < 3 and not futures[0].done():
            time.sleep(0.005)
        os.kill(pids[victim], signal.SIGKILL)
        assert not all(future.done() for future in futures)
        wait(futures, timeout=300)  # workers that run short of memory pause for ever
        variance, survivors, outputs = client.gather(futures)
        assert pids[victim] not in client.run(os.getpid).values()

    blocks = [wick.from_numpy(cluster.read_block(number)) for number in range(BLOCKS)]
    life = wick.export.load(cluster.LIFE).module()
    assert survivors == sum(cluster.count_survivors(block.numpy(), life) for block in blocks) > 0
    active = wick.cat(blocks).sin_().sinh_()
    wick.testing.assert_close(variance, active.var(0))
    assert wick.as_tensor(outputs).equal(quant.linear(active, weight))

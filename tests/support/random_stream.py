"""The stream of docs/random.md, written plainly."""

import itertools

import numpy as np


def philox(counter, key):
    """Philox 4x32-10, on integers or arrays of uint64 that hold 32 bits."""
    (a, b, c, d), (k0, k1) = counter, key
    for _ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = second >> 32 ^ b ^ k0, second % 2**32, first >> 32 ^ d ^ k1, first % 2**32
        k0, k1 = (k0 + 0x9E3779B9) % 2**32, (k1 + 0xBB67AE85) % 2**32
    return a, b, c, d


def draws(seed, offset, count, bits, attempt=0):
    """The word of each element, as uint64."""
    blocks = np.arange(-(-count * bits // 128), dtype=np.uint64) + (attempt << 56)
    counter = (blocks % 2**32, blocks >> 32, offset % 2**32, offset >> 32)
    words = np.stack(philox(counter, (seed % 2**32, seed >> 32)), axis=1).astype("<u4")
    return words.ravel().view(f"<u{bits // 8}")[:count].astype(np.uint64)


def integers(seed, offset, count, low, high):
    span, found = high - low, {}
    bits = 32 if span <= 2**32 and 2**32 % span < 2**24 else 64
    for attempt in itertools.count():
        for i, word in enumerate(draws(seed, offset, count, bits, attempt).tolist()):
            quotient, remainder = divmod(word * span, 2**bits)
            if remainder >= 2**bits % span:
                found.setdefault(i, low + quotient)
        if len(found) == count:
            return [found[i] for i in range(count)]


def uniforms(seed, offset, count, dtype, low, high):
    """For bounds that a NumPy float32 or float64 holds."""
    bits, digits = np.finfo(dtype).bits, np.finfo(dtype).nmant + 1
    low, high = dtype(low), dtype(high)
    fraction = (draws(seed, offset, count, bits) >> bits - digits).astype(dtype) / dtype(2**digits)
    distance = fraction * (high - low)
    x = low + distance
    x = np.where(x - low > distance, np.nextafter(x, dtype(-np.inf)), x)
    return np.clip(x, low, np.nextafter(high, low))

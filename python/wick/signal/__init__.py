"""Signal processing, as in torch.signal."""

from wick.signal import windows as windows

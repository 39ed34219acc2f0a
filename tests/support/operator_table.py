"""The parameters of the functions of `wick`, as wick/schema.h gives them."""

from typing import NamedTuple

import wick

WK_OP_FUNCTION = 1
WK_PARAMETER_REQUIRED, WK_PARAMETER_KEYWORD_ONLY, WK_PARAMETER_TAKES_NONE = 1, 2, 4


class Parameter(NamedTuple):
    name: str
    type: str
    flags: int

    @property
    def is_required(self):
        return bool(self.flags & WK_PARAMETER_REQUIRED)

    @property
    def is_keyword_only(self):
        return bool(self.flags & WK_PARAMETER_KEYWORD_ONLY)

    @property
    def is_input(self):
        """Whether it is a tensor that every call must give."""
        return self.type in ("Tensor", "Operand") and self.flags == WK_PARAMETER_REQUIRED


def functions():
    """The parameters of the first signature of each function, by name."""
    found = {}
    for name, flags, parameters in wick._C._operators():
        if flags & WK_OP_FUNCTION:
            found.setdefault(name, [Parameter(*parameter) for parameter in parameters])
    return found

"""wick.capture. The extension runs functions of positional tensors. This module reduces other calls
to those, by taking arguments and results apart into their tensors and their *form*: a hashable
description of all the rest."""

from __future__ import annotations

import functools
import weakref
from collections import OrderedDict
from types import EllipsisType, NoneType

from wick import _C
from wick._C import Tensor, _are_tensors, _run_captured

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any, ParamSpec, TypeVar

    P = ParamSpec("P")
    R = TypeVar("R")

_MAX_FORMS = 128  # of the arguments of one function
_EXACT = frozenset({NoneType, EllipsisType, bool, int, str, bytes, _C.dtype, _C.device})
_SEQUENCES = frozenset({tuple, list, _C.Size})


class _NoFormError(Exception):
    """A value may differ in a later call in a way that its form would not show."""


def _form_of(value: Any, tensors: list[Tensor], objects: list[object] | None) -> Any:
    """None for a tensor, and otherwise a pair of a type and its contents. Objects that are known
    only by their identity are added to `objects`. Without that list, the form can be rebuilt."""
    kind: Any = type(value)
    if kind is Tensor:
        tensors.append(value)
        return None
    if kind in _EXACT:
        return kind, value
    if kind is float or kind is complex:
        return kind, repr(value)  # 0.0 equals -0.0, and NaN equals nothing
    if kind is dict or kind is OrderedDict:
        return kind, tuple([_form_of(item, tensors, objects) for item in value.items()])
    if kind in _SEQUENCES or (
        isinstance(value, tuple) and (hasattr(kind, "_make") or hasattr(kind, "n_fields"))
    ):
        return kind, tuple([_form_of(item, tensors, objects) for item in value])
    if objects is None:
        raise _NoFormError
    if kind is slice:
        return kind, _form_of((value.start, value.stop, value.step), tensors, objects)
    if kind.__hash__ is object.__hash__ and kind.__weakrefoffset__:
        objects.append(value)
        return kind, weakref.ref(value)
    try:
        hash(value)
    except TypeError:
        raise _NoFormError from None
    return kind, (value, repr(value) if hasattr(kind, "__float__") else "")


def _build(form: Any, tensors: Iterator[Tensor]) -> Any:
    if form is None:
        return next(tensors)
    kind, contents = form
    if kind in _EXACT:
        return contents
    if kind is float or kind is complex:
        return kind(contents)
    return getattr(kind, "_make", kind)([_build(item, tensors) for item in contents])


def _put_together(form: Any, tensors: tuple[Tensor, ...]) -> Any:
    return _build(form, iter(tensors))


def _take_apart(result: object) -> tuple[Any, tuple[Tensor, ...]] | None:
    if type(result) is tuple and _are_tensors(result):
        return ..., (*result,)
    tensors: list[Tensor] = []
    try:
        return _form_of(result, tensors, None), tuple(tensors)
    except (_NoFormError, RecursionError):
        return None


def _describe(args: object, kwargs: object) -> tuple[Any, tuple[Tensor, ...], list[object]]:
    """The form is None for arguments that have none."""
    tensors: list[Tensor] = []
    objects: list[object] = []
    try:
        form = _form_of((args, kwargs) if kwargs else args, tensors, objects), not kwargs
    except (_NoFormError, RecursionError):
        return None, (), []
    return form, tuple(tensors), objects


class _Handles:
    """One of the extension's handles for each form of a function's arguments."""

    def __init__(self) -> None:
        self.by_form: dict[Any, tuple[object, list[weakref.ref[object]]]] = {}
        self.met: set[int] = set()

    def find(self, form: Any, objects: list[object]) -> object:
        """Once there are many, a form must come twice to get one, so that a number that changes in
        every call costs little. A handle is dropped when one of `objects` dies."""
        by_form = self.by_form
        if found := by_form.get(form):
            return found[0]
        if len(by_form) >= _MAX_FORMS:
            if hash(form) not in self.met:
                if len(self.met) >= _MAX_FORMS:
                    self.met.clear()
                self.met.add(hash(form))
                return None
            for oldest in list(by_form)[: 1 - _MAX_FORMS]:
                by_form.pop(oldest, None)
        handle = _C._new_capture()
        watchers = [weakref.ref(each, lambda _: by_form.pop(form, None)) for each in objects]
        by_form[form] = handle, watchers
        return handle


def _call(function: Callable[..., Any], handles: _Handles, args: Any, kwargs: Any) -> Any:
    form, tensors, objects = _describe(args, kwargs)
    if form is None or (handle := handles.find(form, objects)) is None:
        return function(*args, **kwargs)

    def take_apart(result: object) -> tuple[Any, tuple[Tensor, ...]] | None:
        """A replay would not change a list or a dict among the arguments."""
        form_now, tensors_now, _ = _describe(args, kwargs)
        is_same = form_now == form and list(map(id, tensors_now)) == list(map(id, tensors))
        return _take_apart(result) if is_same else None

    return _run_captured(
        handle, lambda *_: function(*args, **kwargs), tensors, take_apart, _put_together
    )


def capture(function: Callable[P, R], /) -> Callable[P, R]:
    """A function that gives the same bits as `function`, with its operators fused and planned.

    For each layout of the tensor arguments, and each value of the others, `function` is called
    once or twice while its operators are recorded. Later calls replay them, and run no Python code
    of it. So its control flow is fixed, as are the globals, attributes and closure variables that
    it reads, and its side effects are not repeated. The elements of every tensor are read anew.

    A function that does what a replay could not, such as reading a value, drawing random numbers,
    writing to an argument or recording gradients, is simply called every time.
    """
    if not callable(function):
        raise TypeError(f"capture takes a function, not {type(function).__name__}")
    handle, handles = _C._new_capture(), _Handles()

    # A callable object's attributes are not copied, since the copies would go out of date.
    @functools.wraps(function, updated=("__dict__",) if hasattr(function, "__code__") else ())
    def captured(*args: P.args, **kwargs: P.kwargs) -> Any:
        if kwargs or not _are_tensors(args):
            return _call(function, handles, args, kwargs)
        return _run_captured(handle, function, args, _take_apart, _put_together)

    return captured

"""Draws a call of an operator: its sizes, dtype and layout, and the code that makes its inputs."""

import fnmatch
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from single_calls.timing import Workload

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tools" / "generate"))

from table import MODULES, Op, read_table  # noqa: E402

ELEMENTS = {"tiny": (16, 128), "cached": (20_000, 100_000), "large": (1_000_000, 3_000_000)}
DTYPES = ["f32", "f64", "bf16", "i64", "u8"]
LAYOUTS = ["dense", "transposed", "channels_last"]


@dataclass
class Recipe:
    arguments: str
    flags: list[str]


@dataclass
class Operator:
    path: str  # from the package, or from a tensor if it starts with a dot
    op: Op
    recipes: list[Recipe]

    @property
    def has_gradient(self) -> bool:
        return self.op.row.grad != "none" and not self.op.writes_self


def path_of(op: Op) -> str | None:
    name = op.names[0]
    if "method" in op.spellings and op.writes_self:
        return f".{name}"
    if "function" in op.spellings:
        return name
    modules = [MODULES[spelling] for spelling in op.spellings if spelling in MODULES]
    if modules:
        return f"{modules[0]}.{name}"
    return f".{name}" if {"method", "property"} & set(op.spellings) else None


def read_operators() -> list[Operator]:
    """One for each name that Python has. Aliases and pointwise in-place forms are left out."""
    lines = Path(__file__).with_name("calls.txt").read_text().splitlines()
    rows = [(line + "|").split("|") for line in lines if line and not line.startswith("#")]
    found: dict[str, Operator] = {}
    for op in read_table(ROOT / "ops").ops():
        path = path_of(op)
        if not path or path in found or op.row.family in ("quant", "testing"):
            continue
        if op.is_in_place_form or op.is_special_name:
            continue
        name, recipes = op.names[0], []
        for known_as in path, name, name.rstrip("_"):
            recipes = recipes or [
                Recipe(arguments, flags.split())
                for patterns, arguments, flags, *_ in rows
                if any(fnmatch.fnmatchcase(known_as, pattern) for pattern in patterns.split())
            ]
        by_type = ["x()" if param.is_tensor else "dim" for param in op.required]
        found[path] = Operator(path, op, recipes or [Recipe(", ".join(by_type), [])])
    return [each for each in found.values() if "unrepeatable" not in each.recipes[0].flags]


def sizes_for(n: int, layout: str, random: Random) -> dict[str, Any]:
    """The sizes that calls.txt names. Each shape has about n elements."""

    def between(low: float, high: float) -> int:
        return round(low * max(high / low, 1) ** random.random())

    def factors(total: float, count: int) -> list[int]:
        """None is under 2, and none has less than a third of an even share of the logarithm."""
        shares = [0.25 + random.random() for _ in range(count)]
        return [max(2, round(max(total, 1) ** (share / sum(shares)))) for share in shares]

    rank = {"dense": random.randint(1, 4), "transposed": random.randint(2, 4)}.get(layout, 4)
    is_tiny, (r, c) = n < 1000, factors(n, 2)
    N, C = between(1, n**0.2), 4 * between(1, 1 if is_tiny else 32)
    H, W = (max(4, size // 2 * 2) for size in factors(n / N / C, 2))
    groups = random.choice([1, 1, 1, 4, C])
    order = between(2, min(n**0.45, 300))
    m, k, p = (between(2, n**0.3) for _ in range(3))
    M, K, P = factors(n**1.3, 3)
    B, U = between(1, n**0.25), 4 * between(1, n**0.28)
    length, features = between(n**0.3, n**0.45), 4 if is_tiny else random.choice([32, 64, 80, 128])
    return {
        "n": n,
        "sizes": factors(n, rank),
        "dim": random.randrange(rank),
        "r": r,
        "c": c,
        "side": round(n**0.5),
        **{"N": N, "C": C, "H": H, "W": W, "O": C * (1 if groups == C else random.randint(1, 2))},
        "signal": (N, C, H * W),
        "image": (N, C, H, W),
        "volume": (N, C, *factors(H * W, 3)),
        "groups": groups,
        "taps": random.choice([1, 3, 3, 5]),
        "stride": random.choice([1, 1, 2]),
        "window": random.choice([(2,), (3, 2, 1), (3, 1, 1)]),
        **{"m": m, "k": k, "p": p, "batches": (n // (m * k + k * p) + 1,), "M": M, "K": K, "P": P},
        "order": order,
        "matrices": n // (10 * order * order) + 1,
        "frame": 8 if is_tiny else random.choice([256, 400, 512]),
        **{"steps": min(n // (8 * B * U) + 2, 400), "B": B, "U": U},
        "heads": (1, n // (3 * length * features) + 1, length, features),
    }


class Name(str):
    """Stands for itself in a call."""

    def __repr__(self) -> str:
        return str(self)


class Inputs:
    """Its methods write the set-up, and each returns the name of what it made."""

    def __init__(self, sizes: dict[str, Any], dtype: str, layout: str, random: Random) -> None:
        self.sizes, self.dtype, self.layout, self.random = sizes, dtype, layout, random
        self.setup: list[str] = []
        self.variables: list[Name] = []  # those that a gradient is taken for

    def let(self, code: str, *inputs: Name) -> Name:
        """With a star before the code, it stands for several arguments."""
        name = Name(f"x{len(self.setup)}")
        self.setup.append(f"{name} = {code.lstrip('*').format(*inputs)}")
        if inputs and inputs[0] in self.variables:
            self.variables.remove(inputs[0])
            self.variables.append(Name(f"{name}[0]") if code[0] == "*" else name)
        return Name(f"*{name}") if code[0] == "*" else name

    def tensor(self, maker: str, shape: tuple[int, ...], dense: bool = False) -> Name:
        shape = shape or self.sizes["sizes"]
        code = f"{maker}, {', '.join(map(str, shape))})"
        if len(shape) > 1 and self.layout != "dense" and not dense:
            code = f"{self.layout if len(shape) > 2 else 'transposed'}({code})"
        return self.let(code)

    def x(self, *shape: int, dense: bool = False, dtype: str = "", maker: str = "normal") -> Name:
        dtype = dtype or self.dtype
        if "f" not in dtype:
            return self.tensor(f"ints({dtype}, 9", shape, dense)
        self.variables.append(self.tensor(f"{maker}({dtype}", shape, dense))
        return self.variables[-1]

    def unit(self, *shape: int) -> Name:
        return self.x(*shape, maker="unit")

    def other(self) -> Any:
        """A second operand: of the same shape, broadcast along rows or columns, or a number."""
        *outer, last = self.sizes["sizes"]
        shape = self.random.choice([(), (), (last,), (*outer, 1), None])
        return 3 if shape is None else self.x(*shape)

    def ints(self, top: int, *shape: int, dtype: str = "") -> Name:
        return self.tensor(f"ints({dtype or self.dtype}, {top}", shape)

    def index(self, top: int, *shape: int) -> Name:
        return self.ints(top, *shape, dtype="i64")

    def mask(self) -> Name:
        return self.tensor(f"mask({self.random.choice([0.1, 0.5])}", ())

    def complex(self, *shape: int) -> Name:
        return self.let("{} * (1 + 2j)", self.x(*shape))

    def fixed(self, name: Name) -> Name:
        self.variables = [variable for variable in self.variables if variable != name]
        return name

    def signs(self, *shape: int) -> Name:
        return self.fixed(self.let("{}.sign()", self.x(*shape)))

    def ordered(self, count: int) -> Name:
        return self.fixed(self.let("{0}[{0}.argsort()]", self.x(count)))

    def definite(self, *shape: int) -> Name:
        return self.x(*shape or (self.sizes["matrices"], self.sizes["order"]), maker="definite")

    def sides(self) -> Name:
        return self.x(self.sizes["matrices"], self.sizes["order"], self.random.choice([1, 4]))

    def recurrent(self, gates: int) -> list[Name]:
        units = self.sizes["U"]
        return [self.let(f"{{}} / {units}", self.x(gates * units, units)) for _ in range(2)]

    def pick(self, *makers: Callable[[], Any]) -> Any:
        return self.random.choice(makers)()

    def maybe(self, argument: Any) -> list[Any]:
        return self.random.choice([[], [argument], [argument]])


def draw(operator: Operator, n: int, dtype: str, layout: str, grad: bool, seed: str) -> Workload:
    """One seed gives the same kind of call at every n."""
    random = Random(seed)
    recipe, sizes = random.choice(operator.recipes), sizes_for(n, layout, random)
    inputs = Inputs(sizes, dtype, layout, random)
    names = {name: getattr(inputs, name) for name in vars(Inputs) if name[0] != "_"}
    names |= sizes | {"dtype": Name(dtype), "Name": Name, "math": math, "random": random}
    args, kwargs = eval(f"(lambda *args, **kwargs: (args, kwargs))({recipe.arguments})", names)
    texts = [*map(repr, args), *(f"{key}={value!r}" for key, value in kwargs.items())]

    path, family = operator.path, operator.op.row.family
    if "property" in operator.op.spellings and path[0] == ".":
        call = texts[0] + path
    elif path[0] == ".":
        call = f"{texts[0]}{path}({', '.join(texts[1:])})"
    else:
        call = f"T.{path}({', '.join(texts)})".replace("T.nn.functional.", "F.")
    numpy_call = ""
    for flag in recipe.flags:
        if flag.startswith("np") and path[0] != "." and not grad:
            numpy_call = f"T.{flag[3:] or path}({', '.join(texts)})"
    if grad:
        inputs.setup += [f"{name}.requires_grad_()" for name in inputs.variables]
        call = f"grad({call}, {', '.join(inputs.variables)})"
    has_ties = grad and family == "sorting" and dtype == "bf16"  # any of which may get the gradient
    is_checked = family != "random" and "unchecked" not in recipe.flags and not has_ties
    return Workload(family, "; ".join(inputs.setup), call, numpy_call, is_checked)

"""The types of a signature, and how each is spelled in C and in Python."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class ParamType:
    tag: str  # its wk_param_type
    public: str  # its declaration in the C API, around the name
    pack: str  # the expression that wraps that C parameter in a wk_arg
    internal: str  # its type in the operator's function
    unpack: str  # the expression that reads that type from a wk_arg
    python: str
    keyword: str  # what follows the name in its keyword macro; KEY stands for the key
    absent: str = ""  # the C value for None; if empty, an optional one is passed by pointer

    def pack_keyword(self, name: str, value: str) -> str:
        """The wk_arg of a keyword, whose value is written as its C function would take it."""
        packed = self.pack.replace("{0}, {0}_count", "{0}").format(value)
        return packed.replace("WK_KEY_POSITIONAL", f"WK_KEY_{name.upper()}", 1)


def _enumeration(name: str, python: str, absent: str) -> ParamType:
    kind = f"WK_KIND_{name.upper()}"
    return ParamType(
        f"WK_PARAM_{name.upper()}",
        f"wk_{name} {{0}}",
        f"wk_arg_of(WK_KEY_POSITIONAL, {kind}, {{0}})",
        f"wk_{name} ",
        f"(wk_{name}){{0}}.as.integer",
        python,
        f"(value) wk_arg_of(KEY, {kind}, (value))",
        absent,
    )


def _list(name: str, item: str, macro: str, python: str) -> ParamType:
    return ParamType(
        f"WK_PARAM_{name.upper()}",
        f"{item}{{0}}, size_t {{0}}_count",
        f"wk_arg_{name}(WK_KEY_POSITIONAL, {{0}}, {{0}}_count)",
        f"wk_{name} ",
        f"{{0}}.as.{name}",
        python,
        f"(...) wk_arg_{name}(KEY, {macro}(__VA_ARGS__))",
    )


def _plain(name: str, c_type: str, member: str, python: str, absent: str = "") -> ParamType:
    return ParamType(
        f"WK_PARAM_{name.upper()}",
        c_type + "{0}",
        f"wk_arg_{name}(WK_KEY_POSITIONAL, {{0}})",
        c_type,
        f"{{0}}.as.{member}",
        python,
        f"(value) wk_arg_{name}(KEY, (value))",
        absent,
    )


def _tensor_in_c(tag: str, internal: str, unpack: str, python: str) -> ParamType:
    pack = "wk_arg_tensor(WK_KEY_POSITIONAL, {0})"
    keyword = "(value) wk_arg_number(KEY, (value))"
    return ParamType(tag, "wk_tensor *{0}", pack, internal, unpack, python, keyword, "NULL")


TYPES = {
    "Tensor": _plain("tensor", "wk_tensor *", "tensor", "Tensor", "NULL"),
    "Operand": _tensor_in_c("WK_PARAM_OPERAND", "wk_tensor *", "{0}.as.tensor", "_Operand"),
    "Scalar": _tensor_in_c("WK_PARAM_SCALAR", "const wk_number *", "&{0}", "_Operand"),
    "bool": _plain("bool", "bool ", "integer", "_bool"),
    "int": _plain("int", "int64_t ", "integer", "SupportsIndex"),
    "float": _plain("float", "double ", "real", "_float"),
    "str": _plain("text", "const char *", "text", "str", "NULL"),
    "int[]": _list("ints", "const int64_t *", "WK_LIST", "_Ints"),
    "float[]": _list("floats", "const double *", "WK_FLOATS", "_float | Sequence[_float]"),
    "Tensor[]": _list("tensors", "wk_tensor *const *", "WK_TENSORS", "Sequence[Tensor]"),
    "Subscript[]": _list("subscripts", "const wk_subscript *", "WK_INDEX", "_Index"),
    "Generator": _plain("generator", "wk_generator *", "generator", "Generator", "NULL"),
    "Quantized": replace(
        _plain("quantized", "const wk_quantized *", "", "_Quantized"),
        unpack="wk_quantized_in(&{0})",
    ),
    "dtype": _enumeration("dtype", "_dtype", "WK_NO_DTYPE"),
    "device": _enumeration("device", "_device | str", "WK_NO_DEVICE"),
    "memory_format": _enumeration("memory_format", "_memory_format", "0"),
    "layout": _enumeration("layout", "_layout", "0"),
}


@dataclass(frozen=True)
class ResultType:
    c_type: str  # what the operator's C functions return
    kind: str  # its wk_kind
    python: str
    load: str  # the C expression that reads it from the wk_arg {0}
    store: str = ""  # the statement that writes the value {1} there, if `load` is no lvalue
    has_one_kind: bool = True

    def stored(self, arg: str, value: str) -> str:
        return (self.store or self.load + " = {1};").format(arg, value)


RESULTS = {
    "Tensor": ResultType("wk_tensor *", "WK_KIND_TENSOR", "Tensor", "{0}.as.tensor"),
    "Tensor[]": ResultType("wk_list *", "WK_KIND_LIST", "tuple[Tensor, ...]", "{0}.as.list"),
    "bool": ResultType("bool ", "WK_KIND_BOOL", "_bool", "{0}.as.integer"),
    "Quantized": ResultType(
        "wk_quantized *",
        "WK_KIND_QUANTIZED",
        "_Quantized",
        "wk_quantized_in(&{0})",
        "{0} = wk_arg_quantized(WK_KEY_END, {1});",
    ),
    "Tensor | Tensor[]": ResultType("wk_arg ", "WK_KIND_TENSOR", "Any", "{0}", has_one_kind=False),
}

# The dtypes that a row's `dtypes` may name, and the template macro that selects each class.
DTYPE_CLASSES = {
    "bool": ("WK_T_BOOL", ["bool"]),
    "int": ("WK_T_INT", [f"{u}int{bits}" for u in ("u", "") for bits in (8, 16, 32, 64)]),
    "float": ("WK_T_FLOAT", ["float16", "bfloat16", "float32", "float64"]),
    "complex": ("WK_T_COMPLEX", ["complex64", "complex128"]),
}

"""Translates the formula of a derivative, which is written as Python, into a C expression."""

import ast
import json
from dataclasses import dataclass

from table import Op, Param, Row, TableError

BINARY = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div"}
BINARY |= {ast.BitAnd: "logical_and", ast.BitOr: "logical_or"}
UNARY = {ast.USub: "neg", ast.Invert: "logical_not"}
COMPARISONS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le"}
COMPARISONS |= {ast.Gt: "gt", ast.GtE: "ge"}
CONSTANTS = {
    "bool": ("WK_BOOL", "dtype"),
    "int64": ("WK_INT64", "dtype"),
    "pi": ("3.14159265358979323846", "float"),
    "ln_2": ("0.69314718055994530942", "float"),
    "ln_10": ("2.30258509299404568402", "float"),
    "root_pi": ("1.77245385090551602730", "float"),
    "nan": ('__builtin_nan("")', "float"),
}
FACTS = {  # what a formula may read of an operand without saving it
    "shape": ("wk_sizes_in({})", "int[]"),
    "ndim": ("{}->ndim", "int"),
    "dtype": ("{}->dtype", "dtype"),
    "is_complex": ("wk_dtype_is_complex({}->dtype)", "bool"),
    "meta": ("{}", "meta"),
}
SAVED_TYPES = ("Tensor", "Operand", "Tensor[]", "Subscript[]")
# Operators that never round.
EXACT = {"conj", "neg", "where", "real", "imag", "logical_and", "logical_or", "logical_not"}
EXACT |= {"zeros_for"}


@dataclass(frozen=True)
class Value:
    code: str
    type_name: str
    saves: tuple[str, ...] = ()  # C expressions: a bit for each tensor that the code reads


def joined(code: str, type_name: str, *parts: Value) -> Value:
    return Value(code, type_name, tuple(dict.fromkeys(bit for p in parts for bit in p.saves)))


def bits(saves: tuple[str, ...]) -> str:
    return " | ".join(saves) or "0"


class Formula:
    """`names` lists the parameters, results and special names that `value` needs declared."""

    def __init__(self, row: Row, text: str, ops: dict[str, Op]) -> None:
        self.row, self.ops = row, ops
        self.params = {param.name: index for index, param in enumerate(row.params)}
        self.results = {name: i for i, name in enumerate(row.result_names or ["result"])}
        self.names: dict[str, None] = {}
        self.tested: dict[str, None] = {}  # the parameters that decide what is saved
        self.roundings = 0
        self.gives_itself = self.has_fallback = False
        try:
            self.value = self.translate(ast.parse(text, mode="eval").body)
        except SyntaxError as error:
            raise TableError(f"cannot read the formula {text!r}") from error

    @property
    def accumulates(self) -> bool:
        return "accumulated" in self.names

    def translate(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(value):
                return self.constant(value)
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
                return self.constant(-number)
            case ast.Name(name):
                return self.name(name)
            case ast.Attribute(ast.Name("over"), "count"):
                return Value(f"{self.name('over').code}->count", "int")
            case ast.Attribute(ast.Name(name), "is_intact"):
                self.has_fallback = True
                return Value(f"{self.operand(name)}->value", "bool")
            case ast.Attribute(ast.Name(name), "has_total"):
                return Value(f"{self.operand(name)}->total != NULL", "bool")
            case ast.Attribute(ast.Name(name), fact) if fact in FACTS:
                code, type_name = FACTS[fact]
                return Value(code.format(f"{self.operand(name)}->meta"), type_name)
            case ast.Subscript(ast.Name("grads"), ast.Constant(int(index))):
                return Value(f"s->grads[{index}]", "Tensor")
            case ast.Call(ast.Name("into"), [ast.Name(name)]):
                return self.into(name)
            case ast.Call(ast.Name(name), args, keywords):
                named = {str(keyword.arg): self.translate(keyword.value) for keyword in keywords}
                return self.call(name, [self.translate(arg) for arg in args], named)
            case ast.BinOp(left, sign, right) if type(sign) in BINARY:
                return self.binary(BINARY[type(sign)], left, right)
            case ast.Compare(ast.Name(name), [ast.Is()], [ast.Constant(None)]):
                return Value(f"!{self.operand(name)}", "bool")
            case ast.Compare(left, [sign], [right]) if type(sign) in COMPARISONS:
                return self.binary(COMPARISONS[type(sign)], left, right)
            case ast.UnaryOp(sign, operand) if type(sign) in UNARY:
                return self.call(UNARY[type(sign)], [self.translate(operand)], {})
            case ast.IfExp(test, body, otherwise):
                return self.choice(test, self.translate(body), self.translate(otherwise))
        raise TableError(f"a formula cannot hold {ast.unparse(node)!r}")

    def constant(self, value: object) -> Value:
        if value is None:
            return Value("NULL", "None")
        if isinstance(value, complex):
            return Value(f"wk_complex(c, 0, {value.imag!r})", "Tensor")
        return Value(json.dumps(value), type(value).__name__)

    def name(self, name: str) -> Value:
        if name in CONSTANTS:
            return Value(*CONSTANTS[name])
        if name == "grads":
            return Value("(wk_tensors){s->grads, s->node->result_count}", "Tensor[]")
        if name == "over" and "dim" in self.params:
            self.names["dim"] = None
        self.names[name] = None
        if name in self.params:
            param = self.row.params[self.params[name]]
            saves = (f"1U << {self.params[name]}",) * (param.type_name in SAVED_TYPES)
            return Value(name, "Tensor" if param.type_name == "Operand" else param.type_name, saves)
        if name in self.results:
            return Value(name, "Tensor", (f"WK_SAVES_RESULT << {self.results[name]}",))
        if name in ("grad", "blank", "accumulated", "over"):
            return Value("(&over)", "over") if name == "over" else Value(name, "Tensor")
        raise TableError(f"a formula names {name!r}, which is unknown")

    def operand(self, name: str) -> str:
        if name in self.params:
            return f"s->of[{self.params[name]}]"
        if name in self.results:
            return f"(s->results + {self.results[name]})"
        raise TableError(f"a formula names {name!r}, which is no parameter or result")

    def into(self, name: str) -> Value:
        self.gives_itself = True
        operand, index = self.operand(name), self.params[name]
        if self.row.params[index].type_name != "Tensor[]":
            return Value(operand, "input")
        return Value(
            f"(wk_step_operands){{{operand}, s->args[{index}].as.tensors.count}}", "inputs"
        )

    def binary(self, key: str, left: ast.expr, right: ast.expr) -> Value:
        a, b = self.translate(left), self.translate(right)
        types = {a.type_name, b.type_name}
        if key == "eq" and types == {"str"}:
            return Value(f"wk_is_text({a.code}, {b.code})", "bool")
        if types <= {"int", "float"}:
            sign = {"add": "+", "sub": "-", "mul": "*", "div": "/", "eq": "=="}[key]
            return Value(f"({a.code} {sign} {b.code})", "float" if "float" in types else "int")
        return self.call(key, [a, b], {})

    def choice(self, test: ast.expr, body: Value, otherwise: Value) -> Value:
        """`a if test else b`. If the test reads no tensor, only the chosen side's are saved."""
        plain = [node.id for node in ast.walk(test) if isinstance(node, ast.Name)]
        condition = self.translate(test).code
        code = f"({condition} ? {self.tensor(body)} : {self.tensor(otherwise)})"
        if "s->" in condition or body.saves == otherwise.saves:
            return joined(code, "Tensor", body, otherwise)
        self.tested |= dict.fromkeys(plain)
        saves = f"({condition} ? {bits(body.saves)} : {bits(otherwise.saves)})"
        return Value(code, "Tensor", (saves,))

    def tensor(self, value: Value) -> str:
        maker = {"int": "wk_int", "float": "wk_float", "Scalar": "wk_number_tensor"}
        if value.type_name in maker:
            return f"{maker[value.type_name]}(c, {value.code})"
        if value.type_name not in ("Tensor", "None"):
            raise TableError(f"a formula has {value.code!r} where it needs a tensor")
        return value.code

    def argument(self, param: Param, value: Value) -> str:
        if param.is_tensor or param.type_name == "Scalar":
            return self.tensor(value)
        if not param.type_name.endswith("[]"):
            return value.code
        if value.type_name == "int":
            return f"WK_LIST({value.code})"
        return f"{value.code}.items, {value.code}.count"

    def call(self, name: str, args: list[Value], named: dict[str, Value]) -> Value:
        parts = [*args, *named.values()]
        self.roundings += name not in EXACT and name not in COMPARISONS.values()
        if name == "conj":  # the operator would round a number
            return joined(f"wk_conjugated(c, {self.tensor(args[0])})", "Tensor", *parts)
        if name not in self.ops:
            return joined(
                f"wk_{name}({', '.join(['c', *(a.code for a in args)])})", "Tensor", *args
            )

        op = self.ops[name]
        given = dict(zip((param.name for param in op.params), args)) | named
        if set(given) - {p.name for p in op.params} or {p.name for p in op.required} - set(given):
            raise TableError(f"a formula's arguments do not fit {op.signature(name)}")
        required = [self.argument(param, given[param.name]) for param in op.required]
        keywords = [
            param.type.pack_keyword(param.name, self.argument(param, given[param.name]))
            for param in op.params
            if param.default is not None and param.name in given
        ]
        if op.row.takes_keyword_list:
            required.append(f"(wk_arg[]){{{', '.join(keywords)}, WK_END}}" if keywords else "NULL")
        return joined(f"(wk_{name})({', '.join(['c', *required])})", "Tensor", *parts)

"""Programs for tests: exported by PyTorch, or written here node by node."""

import io
import json
import zipfile

import wick

FLOAT32, INT64, STRIDED = 7, 5, 7  # as the schema numbers them


def as_module(function):
    import torch

    if isinstance(function, torch.nn.Module):
        return function
    return type("Function", (torch.nn.Module,), {"forward": staticmethod(function)})()


def export(model, *args, free=None, decomposed=False, **kwargs):
    """The bytes of a .pt2 file. `model` may be a plain function."""
    import torch

    program = torch.export.export(as_module(model), args, kwargs, dynamic_shapes=free)
    return saved(program.run_decompositions() if decomposed else program)


def saved(program):
    import torch

    file = io.BytesIO()
    torch.export.save(program, file)
    return file.getvalue()


def load(data, **options):
    return wick.export.load(io.BytesIO(data), **options).module()


def archive(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as zipped:
        for name, content in members.items():
            zipped.writestr(name, content)
    return file.getvalue()


def members_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as zipped:
        return {name: zipped.read(name) for name in zipped.namelist()}


def graph_of(data):
    return next(json.loads(text) for name, text in members_of(data).items() if "models/" in name)


def with_graph(data, graph):
    members = members_of(data)
    return archive({n: json.dumps(graph) if "models/" in n else v for n, v in members.items()})


# Writing a program without PyTorch


def tensor(name):
    return {"as_tensor": {"name": name}}


def number(name):
    return {"as_sym_int": {"as_name": name}}


def meta(*sizes, dtype=FLOAT32):
    """A size that is a string is a formula."""
    return {
        "dtype": dtype,
        "sizes": [
            {"as_expr": {"expr_str": size}} if isinstance(size, str) else {"as_int": size}
            for size in sizes
        ],
        "layout": STRIDED,
    }


def node(target, output, **arguments):
    inputs = [{"name": name, "arg": arg, "kind": 1} for name, arg in arguments.items()]
    return {"target": target, "inputs": inputs, "outputs": [output]}


def container(kind, children, context=None):
    return {"type": kind, "context": json.dumps(context), "children_spec": children}


def program(inputs, nodes, output, guards=(), output_meta=None):
    """`inputs` has each tensor's metadata by name. There is one output, an argument."""
    leaf = {"type": None, "context": None, "children_spec": []}
    arguments = [
        container("builtins.tuple", [leaf] * len(inputs)),
        container("builtins.dict", [], []),
    ]
    output_name = output.get("as_tensor", {}).get("name", "")
    return {
        "graph_module": {
            "graph": {
                "inputs": [tensor(name) for name in inputs],
                "outputs": [output],
                "nodes": nodes,
                "tensor_values": {output_name: output_meta or meta()} | inputs,
            },
            "signature": {
                "input_specs": [{"user_input": {"arg": tensor(name)}} for name in inputs],
                "output_specs": [{"user_output": {"arg": output}}],
            },
            "module_call_graph": [
                {
                    "fqn": "",
                    "signature": {
                        "in_spec": json.dumps([1, container("builtins.tuple", arguments)]),
                        "out_spec": json.dumps([1, leaf]),
                        "forward_arg_names": list(inputs),
                    },
                }
            ],
        },
        "range_constraints": {},
        "schema_version": {"major": 8, "minor": 20},
        "guards_code": list(guards),
    }


def pack(graph):
    """The bytes of an archive with this graph and no weights."""
    empty = json.dumps({"config": {}})
    return archive(
        {
            "model/archive_format": "pt2",
            "model/archive_version": "0",
            "model/byteorder": "little",
            "model/models/model.json": graph if isinstance(graph, str) else json.dumps(graph),
            "model/data/weights/model_weights_config.json": empty,
            "model/data/constants/model_constants_config.json": empty,
        }
    )

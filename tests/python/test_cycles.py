"""Cycles through a graph are collected, and nothing that a pass can still reach is."""

import gc
import random
import threading
import weakref

import numpy as np
import pytest
import wick


class Model:
    def __init__(self):
        self.weight, self.factor = wick.ones(3, requires_grad=True), 2

    def scale(self, grad):
        return grad * self.factor


class Scaled(wick.autograd.Function):
    @staticmethod
    def forward(ctx, x, model):
        ctx.model = model
        return x * 1

    @staticmethod
    def backward(ctx, grad):
        return ctx.model.scale(grad), None


def hooked_weight(model):
    model.weight.register_hook(model.scale)
    return model.weight * 1


def hooked_activation(model):
    model.hidden = model.weight * 1
    model.hidden.register_hook(model.scale)
    model.outputs = model.hidden + 0, model.hidden * 0
    return sum(model.outputs)


def hooked_base_of_a_kept_view(model):
    base = wick.zeros(3)
    model.view = base[:]  # older than the base's history
    base += model.weight
    base.register_hook(model.scale)
    return base * 1


def custom_function(model):
    model.output = Scaled.apply(model.weight, model)
    model.loss = model.output.sum()
    return model.output * 1


def recorded_gradient(model):
    (Scaled.apply(model.weight, model) ** 2).sum().backward(create_graph=True)
    return Scaled.apply(model.weight, model)


TIES = pytest.mark.parametrize(
    "tie",
    [
        hooked_weight,
        hooked_activation,
        hooked_base_of_a_kept_view,
        custom_function,
        recorded_gradient,
    ],
)


def slope(output, weight):
    return wick.autograd.grad(output.sum(), weight, retain_graph=True)[0].tolist()


@TIES
def test_a_model_lives_as_long_as_a_tensor_that_leads_to_it(tie):
    model = Model()
    output, alive = tie(model), weakref.ref(model)
    del model
    gc.collect()
    assert slope(output, alive().weight) == [2, 2, 2]
    del output
    gc.collect()
    assert alive() is None


@TIES
def test_automatic_collections_free_models(tie):
    models = weakref.WeakSet()
    gc.collect()
    for _ in range(3000):
        models.add(model := Model())
        tie(model)
    assert len(models) < 1500


@pytest.mark.parametrize("through", [lambda t: t, lambda t: t[:]], ids=["tensors", "views"])
def test_tensors_that_are_each_others_gradients_are_freed(through):
    array = np.ones(2, "float32")
    a, b, alive = wick.from_numpy(array), wick.ones(2), weakref.ref(array)
    a.grad, b.grad = through(b), through(a)
    del a, b, array
    gc.collect()
    assert alive() is None


def test_a_graph_that_only_a_pass_on_another_thread_holds_survives():
    model, paused, resume, grads = Model(), threading.Event(), threading.Event(), []
    model.weight.register_hook(model.scale)
    model.weight.register_hook(lambda grad: grads.append(grad.tolist()))
    output = model.weight.sum()

    def pause(_grad):
        output.detach_()
        paused.set()
        resume.wait()

    output.register_hook(pause)
    alive, thread = weakref.ref(model), threading.Thread(target=output.backward)
    del model
    thread.start()
    paused.wait()
    gc.collect()
    survived = alive() is not None
    resume.set()
    thread.join()
    assert survived and grads == [[2, 2, 2]]


def test_a_finaliser_may_keep_the_graph():
    kept = []

    class Keeper(Model):
        def __del__(self):
            kept.append(self.weight * 1)

    hooked_weight(Keeper())
    gc.collect()
    seen = []
    kept[0].register_hook(seen.append)
    kept.pop().sum().backward()  # would fail if the model had lost its attributes
    assert len(seen) == 1


def test_finalisers_that_call_wick_do_not_keep_cycles_for_good():
    class Noisy(Model):
        def __del__(self):
            self.weight.sum()

    for _ in range(5):
        hooked_weight(Noisy())
        gc.collect()
    assert not [item for item in gc.get_objects() if type(item) is Noisy]


@pytest.mark.parametrize("seed", range(20))
def test_exactly_the_unreachable_owners_in_a_random_graph_are_freed(seed):
    choose, count = random.Random(seed), 12
    parents = [choose.sample(range(i), min(i, choose.randrange(3))) for i in range(count)]
    owned = [choose.sample(range(count), choose.randrange(2)) for _ in range(count)]
    roots = choose.sample(range(count), choose.randrange(3))

    def build():
        tensors, owners = [], [Model() for _ in range(count)]
        for owner, inputs in zip(owners, parents):
            tensor = sum((tensors[i] for i in inputs), wick.ones(3, requires_grad=True))
            if choose.random() < 0.5:
                tensor.register_hook(owner.scale)
            else:
                tensor = Scaled.apply(tensor, owner)
            tensors.append(tensor)
        for owner, numbers in zip(owners, owned):
            owner.tensors = [tensors[i] for i in numbers]
        return [tensors[i] for i in roots], [weakref.ref(owner) for owner in owners]

    reachable, pending = set(), list(roots)
    while pending:
        if (i := pending.pop()) not in reachable:
            reachable.add(i)
            pending += parents[i] + owned[i]
    _kept, owners = build()
    gc.collect()
    assert {i for i, owner in enumerate(owners) if owner()} == reachable


def test_a_deep_shared_graph_is_collected_and_leaves_no_garbage():
    model = Model()
    y = hooked_weight(model)
    for _ in range(30_000):
        y = y + y
    model.output, alive = y, weakref.ref(model)
    gc.collect()
    assert gc.collect() == 0
    del model, y
    gc.collect()
    assert alive() is None


def test_a_long_chain_of_gradients_is_freed_without_recursion():
    first = last = wick.zeros(1, requires_grad=True)
    for _ in range(300_000):
        last.grad = wick.zeros(1, requires_grad=True)
        last = last.grad
    end = weakref.ref(last)
    del last, first
    assert end() is None

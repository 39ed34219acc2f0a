"""Whole models, exported and run beside PyTorch."""

import pytest
import wick
from exported import export, load, saved

torch = pytest.importorskip("torch")


@pytest.fixture(scope="module")
def zoo():
    import model_zoo  # slow to import

    return model_zoo


def assert_agrees(got, want):
    """To 1e-4 of the largest element."""
    got = torch.from_dlpack(got.detach().cpu())
    torch.testing.assert_close(got, want.detach(), rtol=0, atol=1e-4 * want.abs().max().item())


def check(model, inputs, device, decomposed=False):
    program = load(export(model, **inputs, decomposed=decomposed)).to(device)
    got = program(**{name: wick.from_dlpack(x).to(device) for name, x in inputs.items()})
    want = model(**inputs)
    assert list(got) == list(want)
    for name in want:
        assert_agrees(got[name], want[name])
    return program, got, want


@pytest.mark.parametrize("decomposed", [False, True], ids=["default", "decomposed"])
@pytest.mark.parametrize("name", ["bert", "llama", "resnet"])
def test_a_small_model_and_its_gradients(zoo, name, decomposed, device):
    model, inputs = zoo.SMALL[name]()
    program, got, want = check(model, inputs, device, decomposed)
    factors = torch.randn_like(want[0])
    (want[0] * factors).sum().backward()
    (got[0] * wick.from_dlpack(factors).to(device)).sum().backward()
    theirs = {name: p.grad for name, p in model.named_parameters() if p.grad is not None}
    ours = wick.cat([program.get_parameter(name).grad.flatten() for name in theirs])
    assert_agrees(ours, torch.cat([grad.flatten() for grad in theirs.values()]))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["minilm", "bert", "resnet-50", "dinov2", "whisper-tiny"])
def test_published_weights(zoo, name, device):
    with torch.no_grad(), wick.no_grad():
        check(*zoo.PUBLISHED[name](), device)


@pytest.mark.slow
def test_a_language_model_with_a_static_cache(zoo):
    from transformers.integrations.executorch import convert_and_export_with_cache

    settings = zoo.transformers.GenerationConfig(
        use_cache=True,
        cache_implementation="static",
        cache_config={"batch_size": 1, "max_cache_len": 32, "device": "cpu"},
    )
    model = zoo.transformers.AutoModelForCausalLM.from_pretrained(
        "HuggingFaceTB/SmolLM2-135M-Instruct", dtype=torch.float32, generation_config=settings
    ).eval()
    ids = torch.tensor([[504, 3575, 282, 4649, 314, 7042, 30, 657]])
    with torch.no_grad(), wick.no_grad():
        want = model(ids, use_cache=False).logits[0]
        program = load(saved(convert_and_export_with_cache(model)))
        for i, token in enumerate(ids[0].tolist()):
            logits = program(input_ids=wick.tensor([[token]]), cache_position=wick.tensor([i]))
            assert_agrees(logits[0, 0], want[i])

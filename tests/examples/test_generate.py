"""examples/generate beside the tokenizers and transformers packages."""

import fcntl
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import tokenizers
import torch
import wick
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import pre_tokenizers

ROOT = Path(__file__).parents[2]
PROSE = (ROOT / "docs/c.md").read_text()
AWKWARD = (
    "it's  we'LL 12345 x²½\t\n\n  naïve 東京 🙂a\u180e's\u180e\u00a0\u2003 "
    + "<|end|><|end<|end|>\0\r\n"
    + "ab" * 3000
    + " " * 99
)
LLAMA_3_WORDS = r"(?i:'s|'ll)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s+"


def run(*words, status=0):
    done = subprocess.run(["wick-generate", *words], capture_output=True, check=False)
    assert done.returncode == status, done.stderr
    return (done.stderr if status else done.stdout).decode(errors="replace")


def run_on_text(folder, scratch, text, *words):
    (scratch / "text").write_bytes(text.encode())
    return run(folder, "--file", scratch / "text", *words)


def assert_same_ids(folder, scratch, text):
    want = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json").encode(text).ids
    assert list(map(int, run_on_text(folder, scratch, text, "--ids").split())) == want


def train_tokenizer(folder, style):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(ignore_merges=style == "split"))
    bytewise = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=style != "split")
    first = {
        "digits": pre_tokenizers.Digits(individual_digits=True),
        "split": pre_tokenizers.Split(tokenizers.Regex(LLAMA_3_WORDS), "isolated"),
    }
    tokenizer.pre_tokenizer = (
        pre_tokenizers.Sequence([first[style], bytewise]) if style in first else bytewise
    )
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=512,
        special_tokens=["<|end|>", "<|end"],
        initial_alphabet=bytewise.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([PROSE, AWKWARD], trainer)
    if style == "split":
        tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
            "<|end|> $A", special_tokens=[("<|end|>", 0)]
        )
    tokenizer.save(f"{folder}/tokenizer.json")


def small_model(style):
    import transformers  # slow to import

    common = {"vocab_size": 512, "initializer_range": 0.2, "bos_token_id": 0, "eos_token_id": 0}
    if style == "plain":
        config = transformers.GPT2Config(n_embd=64, n_head=4, n_layer=2, n_positions=96, **common)
    else:
        rope = {
            "rope_type": "llama3",
            "factor": 8.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
        }
        rope |= {"original_max_position_embeddings": 32, "rope_theta": 500.0}
        config = transformers.LlamaConfig(
            hidden_size=64,
            intermediate_size=96,
            num_hidden_layers=2,
            num_attention_heads=4,
            num_key_value_heads=2,
            max_position_embeddings=96,
            tie_word_embeddings=style == "digits",
            rope_parameters=rope if style == "split" else None,
            **common,
        )
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)  # biases start as zeros
    return model.to(torch.bfloat16 if style == "digits" else torch.float32)


@pytest.fixture(scope="module", params=["plain", "digits", "split"])
def folder(request, tmp_path_factory):
    path = tmp_path_factory.mktemp(request.param)
    train_tokenizer(path, request.param)
    small_model(request.param).save_pretrained(path)
    return path


def reference(folder):
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    return model.requires_grad_(False), tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json")


def assert_same_greedy_text(folder, prompt, count):
    model, tokenizer = reference(folder)
    ids = torch.tensor([tokenizer.encode(prompt).ids])
    made = model.generate(ids, do_sample=False, max_new_tokens=count)[0, ids.shape[1] :].tolist()
    want = tokenizer.decode(
        [i for i in made if i != model.config.eos_token_id], skip_special_tokens=False
    )
    assert run(folder, prompt, "--temperature=0", f"--tokens={count}") == want + "\n"


def perplexity(folder, scratch, text, *words):
    return float(run_on_text(folder, scratch, text, "--perplexity", *words).split()[1])


def quantized(folder, scratch, bits, *words):
    path = scratch / f"{bits}.safetensors"
    subprocess.run(
        ["wick", "quantize", f"{folder}/model.safetensors", path, f"--bits={bits}", *words],
        check=True,
    )
    return f"--weights={path}"


def test_prose_and_awkward_text_get_the_same_ids(folder):
    assert_same_ids(folder, folder, PROSE + AWKWARD)


@settings(max_examples=15)
@given(text=st.text("ab 'sl1²\n\té東🙂<|end>.", max_size=300))
def test_any_text_gets_the_same_ids(folder, text):
    assert_same_ids(folder, folder, text)


def test_greedy_text_is_that_of_transformers(folder):
    assert_same_greedy_text(folder, "The first error sticks", 40)


def test_perplexity_is_that_of_transformers_and_survives_8_bits(folder, tmp_path):
    model, tokenizer = reference(folder)
    ids = torch.tensor(tokenizer.encode(PROSE[:900]).ids)
    logits = torch.cat([model(window[None]).logits[0] for window in ids[:-1].split(96)])
    want = torch.nn.functional.cross_entropy(logits, ids[1:]).exp().item()
    assert perplexity(folder, tmp_path, PROSE[:900]) == pytest.approx(want, rel=1e-4)
    assert perplexity(
        folder, tmp_path, PROSE[:900], quantized(folder, tmp_path, 8)
    ) == pytest.approx(want, rel=0.01)


def divergence(folder, scratch, *words):
    return float(run_on_text(folder, scratch, PROSE[:1500], "--divergence", *words).split()[1])


def test_divergence_is_that_of_transformers(folder, tmp_path):
    weights = quantized(folder, tmp_path, 3)
    model, tokenizer = reference(folder)
    windows = torch.tensor(tokenizer.encode(PROSE[:1500]).ids).unfold(0, 96, 96)
    want = model(windows).logits[:, 48:].log_softmax(-1)
    for name, value in wick.load(weights.split("=")[1]).items():
        values = torch.from_dlpack(value if wick.is_tensor(value) else value.dequantize())
        model.get_parameter(name).copy_(values.T if getattr(value, "transposed", 0) else values)
    got = model(windows).logits[:, 48:].log_softmax(-1)
    expected = (want.exp() * (want - got)).sum(-1).mean().item()
    assert divergence(folder, tmp_path, weights) == pytest.approx(expected, rel=0.03)


def test_a_cache_of_16_bits_hardly_changes_the_predictions(folder, tmp_path):
    exact, rough = (
        perplexity(folder, tmp_path, PROSE[:900], f"--cache-bits={bits}") for bits in (32, 16)
    )
    assert exact != rough == pytest.approx(exact, rel=1e-3)
    greedy = folder, "The first", "--temperature=0", "--tokens=8"
    assert run(*greedy, "--cache-bits=16") == run(*greedy)
    assert "16 or 32" in run(*greedy, "--cache-bits=8", status=2)


def grams_in(path):
    grams = {name: torch.from_dlpack(gram) for name, gram in wick.load(path).items()}
    return grams | {name: grams[of] for name, of in wick.load_metadata(path).items() if of in grams}


def grams_of(model, batches):
    names, grams = {id(weight): name for name, weight in model.named_parameters()}, {}

    def gather(layer, args):
        x, name = args[0].flatten(0, 1), names[id(layer.weight)]
        grams[name] = grams.get(name, 0) + x.T @ x

    for layer in model.modules():
        if type(layer).__name__ in ("Linear", "Conv1D"):
            layer.register_forward_pre_hook(gather)
    for ids in batches:
        model(ids)
    return grams


def test_calibration_gathers_the_inputs_that_transformers_has(folder, tmp_path):
    run_on_text(folder, tmp_path, PROSE[:900], "--calibrate", tmp_path / "stats", "--tokens=200")
    model, tokenizer = reference(folder)
    windows = torch.tensor([tokenizer.encode(PROSE[:900]).ids[:200]]).split(96, 1)
    want = grams_of(model, windows)
    torch.testing.assert_close(grams_in(tmp_path / "stats"), want, rtol=1e-3, atol=1e-2)


def test_the_models_own_text_has_the_statistics_of_its_samples(folder, tmp_path):
    words = folder, "--calibrate", tmp_path / "stats", f"--tokens={256 * 96}"
    run(*words)
    first = (tmp_path / "stats").read_bytes()
    run(*words)
    assert (tmp_path / "stats").read_bytes() == first

    model, got = reference(folder)[0], grams_in(tmp_path / "stats")
    torch.manual_seed(0)
    ids, cache = [torch.randint(512, (256, 1))], None
    while len(ids) < 96:
        step = model(ids[-1], past_key_values=cache)
        cache = step.past_key_values
        ids.append(step.logits[:, 0].softmax(-1).multinomial(1))
    for name, want in grams_of(model, [torch.cat(ids, 1)]).items():
        assert (got[name] - want).norm() < 0.15 * want.norm(), name


def test_calibration_spares_other_files(folder, tmp_path):
    before = (folder / "model.safetensors").read_bytes()
    assert "is not replaced" in run(folder, "--calibrate", folder / "model.safetensors", status=1)
    assert (folder / "model.safetensors").read_bytes() == before
    assert "absent" in run(folder, "--calibrate", tmp_path / "absent/stats", status=1)
    assert "needs --weights" in run(folder, "a", "--divergence", status=2)


def test_a_square_matrix_that_is_the_wrong_way_round_is_named(folder, tmp_path):
    is_gpt2 = "GPT2" in (folder / "config.json").read_text()
    mistake = "--no-transpose=*attn.c_proj*" if is_gpt2 else "--transpose=*q_proj*"
    message = run(folder, "a", quantized(folder, tmp_path, 4, mistake), status=1)
    assert "_proj.weight was quantised the wrong way round" in message


@pytest.mark.skipif(not os.path.exists("/proc/self/wchan"), reason="needs /proc")
@pytest.mark.parametrize("size", [0, None], ids=["truncated", "rewritten"])
def test_weights_that_change_are_a_failure(folder, tmp_path, size):
    """Its output is a full pipe, so it waits after its first token."""
    weights = tmp_path / "model.safetensors"
    weights.write_bytes(content := (folder / "model.safetensors").read_bytes())
    os.utime(weights, (0, 0))
    ours, its = os.pipe()
    os.write(its, bytes(fcntl.fcntl(its, fcntl.F_GETPIPE_SZ)))
    words = ["wick-generate", folder, "a", f"--weights={weights}", "--temperature=0"]
    with subprocess.Popen(words, stdout=its, stderr=subprocess.PIPE, text=True) as child:
        os.close(its)
        while "pipe" not in Path(f"/proc/{child.pid}/wchan").read_text():
            assert child.poll() is None
        with weights.open("r+b") as file:
            file.write(content[:8])
            file.truncate(len(content) if size is None else size)
        with open(ours, "rb") as output:
            output.read()
        assert "truncated or rewritten" in child.stderr.read() and child.wait() == 1


def test_sampling_follows_its_options(folder):
    first, again, other = (
        run(folder, "a", f"--seed={seed}", "--temperature=3") for seed in (1, 1, 2)
    )
    assert first == again != other
    greedy = run(folder, "a", "--temperature=0")
    assert run(folder, "a", "--top-k=1") == run(folder, "a", "--top-p=0") == greedy


def test_an_edited_config_reads_the_same_and_a_wrong_one_is_named(folder, tmp_path):
    for name in ("tokenizer.json", "model.safetensors"):
        os.symlink(folder / name, tmp_path / name)
    config = json.loads((folder / "config.json").read_text())
    edited = json.dumps(dict(reversed(config.items())), indent="\t").replace("\n", "\r\n")
    (tmp_path / "config.json").write_bytes(edited.encode("utf-8-sig"))
    assert run(tmp_path, "a", "--seed=0") == run(folder, "a", "--seed=0")

    (tmp_path / "config.json").write_text(json.dumps(config | {"eos_token_id": None}))
    assert run(tmp_path, "a", "--tokens=1", "--temperature=0") != "\n"
    model, tokenizer = reference(folder)
    first = model(torch.tensor([tokenizer.encode("a").ids])).logits[0, -1].argmax().item()
    (tmp_path / "config.json").write_text(json.dumps(config | {"eos_token_id": [0, float(first)]}))
    assert run(tmp_path, "a", "--temperature=0") == "\n"

    for change, cause in [
        ({"model_type": "bert"}, "gpt2 or llama"),
        ({"eos_token_id": "0"}, "eos_token_id must be a whole number"),
        ({"eos_token_id": list(range(9))}, "a list of up to 8"),
        ({"n_head": 0, "num_attention_heads": 0}, "must be a positive number"),
        ({"n_layer": 3, "num_hidden_layers": 3}, r"\.2\."),
        ({"n_layer": 999, "num_hidden_layers": 999}, "at most 256 layers"),
        ({"n_layer": 1, "num_hidden_layers": 1}, "more layers than the 1 of"),
        ({"n_head": 7, "num_key_value_heads": 3}, "must divide"),
        ({"n_embd": 32, "hidden_size": 32}, "64 columns, where config.json implies 32"),
        ({"n_positions": 97, "head_dim": 8}, "rows, where config.json implies (97|32)"),
        ({"n_embd": 2**24, "head_dim": 2**24}, "config.json.* (implies |not )16777216"),
        ({"scale_attn_weights": False, "rope_scaling": "linear"}, "only GPT-2's|rope_type must"),
    ]:
        (tmp_path / "config.json").write_text(json.dumps(config | change))
        assert re.search(cause, run(tmp_path, "a", status=1))


def test_a_tokenizer_that_would_be_misread_is_named(folder, tmp_path):
    for name in ("config.json", "model.safetensors"):
        os.symlink(folder / name, tmp_path / name)
    whole = json.loads((folder / "tokenizer.json").read_text())
    text, end = {"Sequence": {"id": "A"}}, {"SpecialToken": {"id": "<|end|>"}}
    for change, cause in [
        (
            {"added_tokens": [{"id": 512, "content": "a"}], "post_processor": None},
            "know 512 tokens",
        ),
        ({"post_processor": {"single": [text, end]}}, "post_processor"),
        ({"post_processor": {"single": [end, end, text]}}, "post_processor"),
        ({"model": {"vocab": {"?": 0}, "merges": [], "unk_token": "?"}}, "unk_token"),
    ]:
        (tmp_path / "tokenizer.json").write_text(json.dumps(whole | change))
        assert cause in run(tmp_path, "a", status=1)


def test_a_turn_holds_all_of_its_text(folder, tmp_path):
    tokenizer = tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json")
    tokenizer.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    tokenizer.save(f"{tmp_path}/tokenizer.json")
    want = tokenizer.encode("<|im_start|>user\na\0%s<|im_end|>\n<|im_start|>assistant\n").ids
    got = run_on_text(tmp_path, tmp_path, "a\0%s", "--chat", "--ids")
    assert list(map(int, got.split())) == want


def test_a_text_may_fill_the_context_and_no_more(folder):
    room = 96 - len(run(folder, "", "--ids").split())
    run(folder, "<|end|>" * room)
    assert (
        run(folder, "<|end|>" * (room + 1), status=1)
        == "wick-generate: the text has 97 tokens, and the model takes 1 to 96\n"
    )


def test_mistakes_are_named(folder, tmp_path):
    assert "'-1 is' is unknown" in run(folder, "-1 is", status=2)
    assert "tokenizer.json: No such file" in run(tmp_path, "a", status=1)
    assert "takes 1 to 96" in run(folder, PROSE, status=1)
    assert "UTF-8" in run(folder, b"a\xff", status=1)
    assert "--chat needs" in run(folder, "a", "--chat", status=1)
    assert "--tokens takes" in run(folder, "a", "--tokens=0", status=2)
    assert "needs a folder" in run(folder, status=2)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_published_models(name, tmp_path):
    import huggingface_hub

    wanted = ["config.json", "tokenizer.json", "model.safetensors"]
    folder = huggingface_hub.snapshot_download(name, allow_patterns=wanted)
    assert_same_ids(folder, tmp_path, PROSE + AWKWARD + "<|endoftext|>\x04")
    assert_same_greedy_text(folder, "In 1815, the eruption of Mount Tambora", 60)
    if "gpt2" in name:
        exact = perplexity(folder, tmp_path, PROSE)
        assert perplexity(folder, tmp_path, PROSE, quantized(folder, tmp_path, 8)) == pytest.approx(
            exact, rel=0.01
        )

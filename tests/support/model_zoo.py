"""Whole models from the transformers package, each with the keywords to call it with."""

import torch
import transformers

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def tokens(batch, length, vocabulary=30000):
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[1:, length * 3 // 4 :] = 0
    return {"input_ids": torch.randint(5, vocabulary, (batch, length)), "attention_mask": mask}


def images(batch=1, size=224):
    return {"pixel_values": torch.randn(batch, 3, size, size)}


def published(name, **options):
    return transformers.AutoModel.from_pretrained(name, dtype=torch.float32, **options).eval()


def untrained(kind, **options):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **options)
    return transformers.AutoModel.from_config(config).eval()


def speech():
    return {
        "input_features": torch.randn(1, 80, 3000) / 2,
        "decoder_input_ids": torch.randint(5, 30000, (1, 7)),
    }


MINILM = "sentence-transformers/all-MiniLM-L6-v2"
PUBLISHED = {
    "minilm": lambda: (published(MINILM), tokens(8, 64)),
    "bert": lambda: (published("google-bert/bert-base-uncased"), tokens(1, 128)),
    "resnet-50": lambda: (published("microsoft/resnet-50"), images()),
    "dinov2": lambda: (published("facebook/dinov2-small"), images()),
    "whisper-tiny": lambda: (published("openai/whisper-tiny", use_cache=False), speech()),
}

TINY = {
    "vocab_size": 100,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
    "use_cache": False,
}
SMALL = {
    "bert": lambda: (untrained("bert", **TINY), tokens(2, 9, 100)),
    "llama": lambda: (untrained("llama", **TINY, num_key_value_heads=2), tokens(2, 9, 100)),
    "resnet": lambda: (
        untrained("resnet", embedding_size=8, hidden_sizes=[16, 32], depths=[1, 1]),
        images(2, 32),
    ),
}

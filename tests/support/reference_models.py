"""The models of examples/ as the transformers package has them, on PyTorch."""

import json
import re

import safetensors.torch
import torch
import transformers


def sentence_encoder(config_path, weights_path):
    """A function from tokens, and which of them are no padding, to embeddings."""
    bert = transformers.BertModel(transformers.BertConfig.from_json_file(config_path)).eval()
    weights = safetensors.torch.load_file(weights_path)
    bert.load_state_dict({name: weights[name] for name in bert.state_dict()})
    bert.pooler = None

    @torch.inference_mode()
    def embed(tokens, is_real):
        states = bert(tokens, attention_mask=is_real).last_hidden_state
        means = (states * is_real[..., None]).sum(1) / is_real.sum(1, keepdim=True)
        return torch.nn.functional.normalize(means)

    return embed


def timm_name(name):
    """What timm calls a weight of transformers' ResNet."""
    block = r"resnet.encoder.stages.(\d).layers.(\d)"
    for pattern, replacement in [
        (r"resnet.embedder.embedder.convolution", "conv1"),
        (r"resnet.embedder.embedder.normalization", "bn1"),
        (block, lambda found: f"layer{int(found[1]) + 1}.{found[2]}"),
        (r"layer\.(\d).convolution", lambda found: f"conv{int(found[1]) + 1}"),
        (r"layer\.(\d).normalization", lambda found: f"bn{int(found[1]) + 1}"),
        (r"shortcut.convolution", "downsample.0"),
        (r"shortcut.normalization", "downsample.1"),
        (r"classifier.1", "fc"),
    ]:
        name = re.sub(pattern, replacement, name)
    return name


def blank_resnet18(width, classes):
    config = transformers.ResNetConfig(
        layer_type="basic",
        depths=[2, 2, 2, 2],
        embedding_size=width,
        hidden_sizes=[width << stage for stage in range(4)],
        num_labels=classes,
    )
    return transformers.ResNetForImageClassification(config).eval()


def resnet18(config_path, weights_path):
    """A function from images to logits."""
    config, weights = (
        json.loads(config_path.read_bytes()),
        safetensors.torch.load_file(weights_path),
    )
    resnet = blank_resnet18(len(weights["conv1.weight"]), config["num_classes"])
    resnet.load_state_dict({name: weights[timm_name(name)] for name in resnet.state_dict()})
    return torch.inference_mode()(lambda images: resnet(images).logits)

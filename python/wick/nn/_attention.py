"""multi_head_attention_forward, which has more parameters than an operator may."""

from __future__ import annotations

from wick import _C
from wick._C import Tensor


def _additive(mask: Tensor, name: str, shapes: list[tuple[int, ...]], like: Tensor) -> Tensor:
    """A mask as what it adds to the scores. True hides a key."""
    if mask.shape not in shapes:
        raise RuntimeError(f"{name} must have a shape among {shapes}, not {tuple(mask.shape)}")
    if mask.dtype == _C.bool:
        return like.new_zeros(mask.shape).masked_fill_(mask, float("-inf"))
    if not mask.is_floating_point():
        raise RuntimeError(f"{name} must be bool or floating-point, not {mask.dtype}")
    return mask


def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """Attention with its four projections, for inputs [length, batch, features] whose batch may be
    left out. Returns the output, and with need_weights the attention weights."""
    from wick.nn import functional as F  # which imports this module

    if query.ndim not in (2, 3) or key.ndim != query.ndim or key.shape[:-1] != value.shape[:-1]:
        raise RuntimeError(f"shapes {query.shape}, {key.shape} and {value.shape} do not suit")
    features, batch_shape = query.shape[-1], query.shape[1:-1]
    if features != embed_dim_to_check or num_heads < 1 or features % num_heads:
        raise RuntimeError(f"{features} features are not {embed_dim_to_check} in {num_heads} heads")
    if (bias_k is None) != (bias_v is None):
        raise RuntimeError("bias_k and bias_v must be given together")
    if is_causal and attn_mask is None:
        raise RuntimeError("is_causal only describes attn_mask, which must be given too")
    batch, dtype = batch_shape[0] if batch_shape else 1, query.dtype
    heads = num_heads, features // num_heads

    def widened(x: Tensor) -> Tensor:
        return x.float() if x.dtype in (_C.float16, _C.bfloat16) else x

    def project(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return F.linear(widened(x), widened(weight), None if bias is None else widened(bias))

    weights = (q_proj_weight, k_proj_weight, v_proj_weight)
    packed = () if in_proj_weight is None else in_proj_weight.chunk(3)
    matrices = [w for w in (weights if use_separate_proj_weight else packed) if w is not None]
    if len(matrices) != 3:
        raise RuntimeError("needs in_proj_weight, or with use_separate_proj_weight three weights")
    biases = (None,) * 3 if in_proj_bias is None else in_proj_bias.chunk(3)

    def by_head(i: int, x: Tensor, extra: Tensor | None, static: Tensor | None) -> Tensor:
        """Projects an input to [batch, heads, length, features]."""
        if static is not None:
            if extra is not None:
                raise RuntimeError("a bias cannot be added to static keys or values")
            return widened(static).unflatten(0, (batch, num_heads))
        x = project(x, matrices[i], biases[i]).reshape(len(x), batch, *heads)
        if extra is not None:
            x = _C.cat([x, extra.reshape(1, 1, *heads).expand(1, batch, *heads)])
        return x.permute(1, 2, 0, 3)

    q = by_head(0, query, None, None)
    k, v = by_head(1, key, bias_k, static_k), by_head(2, value, bias_v, static_v)
    keys = k.shape[2] - (bias_k is not None)
    if add_zero_attn:
        k, v = F.pad(k, (0, 0, 0, 1)), F.pad(v, (0, 0, 0, 1))

    mask = None
    is_causal = is_causal and key_padding_mask is None and not need_weights
    if attn_mask is not None and not is_causal:
        shapes = [(len(query), keys), (batch * num_heads, len(query), keys)]
        mask = _additive(attn_mask, "attn_mask", shapes, q)
        mask = mask.unflatten(0, (batch, num_heads)) if mask.ndim == 3 else mask
    if key_padding_mask is not None:
        padding = _additive(key_padding_mask, "key_padding_mask", [(*batch_shape, keys)], q)
        padding = padding.reshape(batch, 1, 1, keys)
        mask = padding if mask is None else mask + padding
    if mask is not None:
        mask = F.pad(mask.to(q.dtype), (0, k.shape[2] - keys))

    shares, dropout_p = None, dropout_p if training else 0.0
    if need_weights:
        scores = (q * heads[1] ** -0.5) @ k.mT
        shares = F.dropout((scores if mask is None else scores + mask).softmax(-1), dropout_p)
        mixed = shares @ v
        shares = (shares.mean(1) if average_attn_weights else shares).to(dtype)
        shares = shares if batch_shape else shares[0]
    else:
        mixed = F.scaled_dot_product_attention(q, k, v, mask, dropout_p, is_causal)
    mixed = mixed.permute(2, 0, 1, 3).reshape(query.shape)
    return project(mixed, out_proj_weight, out_proj_bias).to(dtype), shares

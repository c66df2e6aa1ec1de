"""strida in PyTorch: gradients, torch.compile, and the mixed-precision step.

Importing this registers the operators as `torch.ops.strida`. `strida.topk` and the rest import it
when they first need it, so only a program that loads an exported model has to do so by hand.
"""

from strida.torch import _calls  # noqa: F401
from strida.torch._clipping import (
    clip_grad_norm_,
    clip_grads_with_norm_,
    get_total_norm,
    replace_clipping,
)
from strida.torch._head_scores import HeadScores, head_scores
from strida.torch._mixed_precision import GradScaler

__all__ = [
    "GradScaler",
    "HeadScores",
    "clip_grad_norm_",
    "clip_grads_with_norm_",
    "get_total_norm",
    "head_scores",
    "replace_clipping",
]

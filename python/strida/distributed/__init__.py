"""Operators across the ranks of a `torch.distributed` process group.

Every rank of the group must make the same calls in the same order. A call begins by comparing the
ranks' arguments: if they disagree, or one rank's are invalid, every rank raises, nothing is
written, and the group stays usable.
"""

from strida.distributed._all_reduce import all_reduce
from strida.distributed._token_scores import token_scores
from strida.distributed._topk import topk

__all__ = ["all_reduce", "token_scores", "topk"]

"""The parts of Sample Factory that training uses."""

from unittest.mock import patch

import torch

# It decorates a few small functions with TorchScript, which PyTorch no longer has.
with patch.object(torch.jit, "script", lambda function: function, create=True):
    from sample_factory.algo.learning.learner import Learner
    from sample_factory.algo.utils.action_distributions import CategoricalActionDistribution
    from sample_factory.algo.utils.context import global_model_factory
    from sample_factory.algo.utils.env_info import EnvInfo
    from sample_factory.algo.utils.misc import TRAIN_STATS
    from sample_factory.algo.utils.model_sharing import ParameterServer
    from sample_factory.algo.utils.shared_buffers import BufferMgr
    from sample_factory.algo.utils.tensor_dict import TensorDict
    from sample_factory.cfg.arguments import parse_sf_args
    from sample_factory.utils.attr_dict import AttrDict
    from sample_factory.utils.utils import stream_handler

__all__ = [
    "TRAIN_STATS",
    "AttrDict",
    "BufferMgr",
    "CategoricalActionDistribution",
    "EnvInfo",
    "Learner",
    "ParameterServer",
    "TensorDict",
    "global_model_factory",
    "parse_sf_args",
    "stream_handler",
]

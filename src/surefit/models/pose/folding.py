"""For predicting: a batch norm whose statistics are fixed is part of the convolution before it."""

from itertools import pairwise

from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

from surefit.models.pose.resnet import Block, ResNet

_RUN_THEIR_CHILDREN_IN_ORDER = (nn.Sequential, Block, ResNet)


def fold_batch_norms(network: nn.Module) -> None:
    for module in [each for each in network.modules() if type(each) in _RUN_THEIR_CHILDREN_IN_ORDER]:
        for (name, convolution), (after, norm) in pairwise(list(module.named_children())):
            if type(convolution) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                module.add_module(name, fuse_conv_bn_eval(convolution, norm))
                module.add_module(after, nn.Identity())

"""Which layers GPUs synchronise. A group that sends nothing stands in for NCCL."""

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import fully_shard
from torch.testing._internal.distributed.fake_pg import FakeStore

from surefit.core.reporter import Reporter
from surefit.engine.distributed.batch_norm import BatchNorms
from surefit.engine.distributed.ranks import Ranks


@pytest.fixture
def ranks(monkeypatch):
    dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=2)
    monkeypatch.setattr(dist, "new_subgroups", lambda **_: (object(), []))
    ranks = Ranks(Reporter(), 0, 2, dist.group.WORLD)
    monkeypatch.setattr(ranks, "all_gather_json", lambda value: [value, value])
    yield ranks
    dist.destroy_process_group()


def test_a_frozen_norm_stays_what_its_model_knows_it_as(ranks):
    model = nn.Sequential(nn.BatchNorm2d(2).requires_grad_(False), nn.Sequential(nn.BatchNorm2d(2)))
    weights = list(map(id, model.parameters()))
    norms = BatchNorms(model, ranks, synchronise=True)
    assert [type(model[0]), type(model[1][0])] == [nn.BatchNorm2d, nn.SyncBatchNorm]
    assert list(map(id, model.parameters())) == weights
    norms.begin(passes=1)
    assert norms.in_lockstep and model[1][0].process_group is ranks.gpu_group


def test_statistics_are_shared_only_within_an_update(ranks):
    model = nn.Sequential(nn.BatchNorm2d(2))
    norms = BatchNorms(model, ranks, synchronise=True)
    before = model[0].process_group
    norms.begin(passes=1)
    norms.end()
    assert before is model[0].process_group and before not in (None, ranks.gpu_group)


def test_a_sharded_model_still_runs(ranks):
    model = nn.Sequential(nn.Conv2d(2, 4, 1), nn.BatchNorm2d(4))
    fully_shard(model, mesh=DeviceMesh.from_group(ranks.gpu_group, "cpu"))
    norms = BatchNorms(model, ranks, synchronise=True)
    norms.begin(passes=1)
    assert not norms.in_lockstep
    assert model(torch.ones(2, 2, 3, 3)).shape == (2, 4, 3, 3)

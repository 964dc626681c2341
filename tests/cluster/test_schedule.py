import random
from collections import Counter
from types import SimpleNamespace

import pytest

from asrbench.cluster.agent import Agent
from asrbench.cluster.nodes import Node, choose
from asrbench.cluster.schedule import BLOCK_AUDIO_S, Block, divide, may_start
from asrbench.errors import InputError
from asrbench.results.records import Host
from asrbench.runner.job import Job
from asrbench.runner.provenance import new_log
from asrbench.runner.tasks import Task


def node(machine, timed=True, cpu="a", memory=2**34, gpus=()):
    return Node(machine, None, machine, Host(cpu, 8, memory, "Linux", gpus), timed)


@pytest.mark.parametrize("seed", range(20))
def test_blocks_hold_each_task_once_and_each_clip_whole(seed):
    rng = random.Random(seed)
    clips, at_once = [(f"d/{n}",) for n in range(rng.randint(1, 300))], rng.randint(1, 9)
    tasks = {
        name: [Task("offline", c, beam) for c in clips for beam in (1, 5) if rng.random() < 0.9]
        for name in "abc"
    }
    job = SimpleNamespace(audio_s=lambda keys: 30, suite=SimpleNamespace(seed=seed))
    shares = divide(tasks, job, at_once)
    dealt = Counter((name, task) for share in shares for name in share for task in share[name])
    assert dealt == Counter((name, task) for name in tasks for task in tasks[name])
    held = [{task.clips for own in share.values() for task in own} for share in shares]
    assert sum(map(len, held)) == len(set.union(*held))
    assert len(shares) >= min(at_once, len(set.union(*held)))
    assert all(0 < 30 * len(own) <= BLOCK_AUDIO_S for own in held)


def test_a_timed_block_has_its_machine_and_a_server_has_one_client():
    nodes = one, twin, far, unlike = [node("x"), node("x"), node("y"), node("z", timed=False)]
    timed, shard, remote = Block(None), Block(None, timed=False), Block(None, remote=True)

    def free(block, *running):
        return [n for n in nodes if may_start(block, n, nodes, running)]

    assert free(timed) == [one, twin, far]
    assert free(timed, (timed, one)) == free(timed, (shard, one)) == [far]
    assert free(shard, (timed, one)) == [far, unlike]
    assert free(shard, (shard, one)) == [twin, far, unlike]
    assert (free(remote), free(remote, (remote, one))) == ([one], [])


def test_timing_goes_to_one_kind_of_hardware():
    plain = [node("1"), node("2", memory=2**34 + 8192)]
    gpu, other = node("3", gpus=("H100",)), node("4", cpu="b")
    nodes = [other, *plain, gpu]
    assert choose(nodes, on_gpu=False, earlier=None) == plain
    assert choose(nodes, on_gpu=True, earlier=None) == [gpu]
    assert choose(nodes, on_gpu=True, earlier=other.host) == [other]


def test_a_node_refuses_other_data_and_another_harness(world):
    world.clips([0.1, 0.2])
    world.adapters()
    suite = world.suite(["Right"], ["accuracy"])
    run = new_log(Job.read(suite)).run
    world.clips([0.1, 0.3])
    with pytest.raises(InputError, match=r"the data differs .*\n.*same paths"):
        Agent().load(suite, run, ["Right"])
    (world.folder / "1.wav").unlink()
    with pytest.raises(InputError, match=r"1\.wav.*\n.*same paths"):
        Agent().load(suite, run, ["Right"])
    with pytest.raises(InputError, match="copy of asrbench"):
        Agent().survey("another")

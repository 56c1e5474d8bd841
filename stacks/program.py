"""The Pulumi program: reads the stack's config, registers each cluster and exports its outputs."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pulumi
from pulumi.runtime import config as runtime_config

from components.cluster import Cluster
from components.engine import is_simulated
from components.kubeflow.component import Kubeflow
from components.problems import Failure
from stacks.stack import ResolvedCluster, own_config, resolve_stack


def run_stack() -> dict[str, Cluster]:
    try:
        stack = resolve_stack(_own_config())
        for warning in stack.warnings:
            pulumi.log.warn(str(warning))
        with _no_stack_traces():
            return {name: _create(resolved, stack.protect) for name, resolved in stack.clusters.items()}
    except Failure as failure:
        if is_simulated():
            raise
        # The one exception that Pulumi prints with no traceback.
        raise pulumi.RunError(str(failure)) from None


@contextmanager
def _no_stack_traces() -> Iterator[None]:
    """Pulumi keeps each resource's whole call stack, which is a quarter of a state that it rewrites at every step."""
    before = getattr(sys, "tracebacklimit", None)
    # The SDK fails on a stack with no frame at all.
    sys.tracebacklimit = 1
    try:
        yield
    finally:
        sys.tracebacklimit = before


def _own_config() -> dict[str, Any]:
    # `pulumi.Config` cannot list its keys, and a misspelt `gpuyard:protect` must not pass unseen.
    return own_config({**runtime_config.get_config_env(), **runtime_config.CONFIG.get()})


def _create(resolved: ResolvedCluster, protect: bool) -> Cluster:
    cluster = resolved.spec.create(resolved.layout, protect)
    parts: list[Cluster | Kubeflow] = [cluster, *([Kubeflow(cluster, resolved.kubeflow)] if resolved.kubeflow else [])]
    # With no preview, as under the Automation API, `destroy` deletes until it meets something protected. This is first.
    guard = pulumi.ResourceOptions(depends_on=list(parts), protect=protect or None)
    pulumi.Stash(f"{cluster.name}/protect", input=True, opts=guard)
    outputs: dict[str, Any] = {"pools": resolved.layout.describe_pools()}
    for part in parts:
        outputs |= part.outputs
    if cluster.kubeconfig is not None:
        outputs["kubeconfig"] = cluster.kubeconfig
    for key, value in outputs.items():
        pulumi.export(f"{cluster.name}-{key}", value)
    return cluster

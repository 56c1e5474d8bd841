"""`gpuyard verify`."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

from components.gke.layout import GkePool
from components.manifests.objects import Manifest, identity
from components.pool import Pool
from components.problems import Failure
from gpuyard.check.live import Live
from gpuyard.check.output import show
from gpuyard.check.runner import run_checks
from gpuyard.check.selection import require_known, select_clusters
from gpuyard.check.verdict import Check, Steps, failed, sentence, unknown
from gpuyard.deployed import Deployed, Kubectl, ToolFailure, revealed
from gpuyard.verify.cuda import check_cuda
from gpuyard.verify.drift import check_drift
from gpuyard.verify.jobs import Jobs
from gpuyard.verify.nccl import check_nccl
from gpuyard.verify.nodes import check_nodes
from gpuyard.verify.options import Options
from gpuyard.verify.sandbox import Sandboxes
from gpuyard.verify.workloads import KINDS, check_sidecars, check_workloads
from stacks.stack import ResolvedCluster, Stack


def verify(
    stack: Stack,
    stack_name: str,
    options: Options,
    *,
    clusters: Sequence[str] = (),
    as_json: bool = False,
    strict: bool = False,
) -> int:
    selected = select_clusters(stack, clusters)
    _refuse_idle_options(list(selected.values()), options)
    deployed = Deployed(stack_name)
    # The sandboxes are left first, since cleaning up needs the kubeconfigs.
    with ExitStack() as kubeconfigs, Sandboxes() as sandboxes:
        checks: dict[str | None, list[Check]] = {}
        for name, cluster in selected.items():
            if name in deployed.providers:
                kubectl = kubeconfigs.enter_context(deployed.kubectl(name))
                run = partial(verify_cluster, cluster, kubectl, _workloads(deployed, name), options, sandboxes)
                checks[name] = [Check("access", run)]
            else:
                checks[name] = [Check("access", lambda: [failed("The cluster is not deployed.", "Run pulumi up.")])]
        results = run_checks(checks)
    return show(results, as_json=as_json, strict=strict)


def _pools(cluster: ResolvedCluster, names: Sequence[str] = ()) -> list[Pool]:
    pools = filter(None, (cluster.layout.system_pool, *cluster.layout.pools))
    return [pool for pool in pools if not names or pool.name in names]


def _refuse_idle_options(clusters: Sequence[ResolvedCluster], options: Options) -> None:
    require_known("pool", options.pools, {pool.name: pool for cluster in clusters for pool in _pools(cluster)})
    if not options.jobs and (options.wake or options.rdma):
        raise Failure("--wake and --rdma run jobs, which --no-jobs forbids. Leave one out.")
    if options.rdma and not any(pool.fabric for cluster in clusters for pool in _pools(cluster, options.pools)):
        raise Failure("--rdma has nothing to test, since none of these pools sets rdma: true. Leave it out.")
    if options.restore and not any(cluster.kubeflow for cluster in clusters):
        raise Failure("--restore has nothing to put back, since none of these clusters has Kubeflow. Leave it out.")
    if options.registry and "://" in options.registry:
        raise Failure(f"--registry {options.registry} is a URL. Write a host and path, such as mirror.example.com/gpu.")


def _workloads(deployed: Deployed, cluster: str) -> list[Manifest]:
    types = [f"kubernetes:apps/v1:{kind}" for kind in KINDS]
    provider = f"{deployed.providers[cluster]['urn']}::"
    return [
        revealed(resource["inputs"])
        for resource in deployed.resources
        if resource["type"] in types and resource["provider"].startswith(provider) and not resource.get("delete")
    ]


def verify_cluster(
    cluster: ResolvedCluster, kubectl: Kubectl, workloads: Sequence[Manifest], options: Options, sandboxes: Sandboxes
) -> Steps:
    try:
        live = Live.read(kubectl)
    except ToolFailure as failure:
        fix = "Log in to the cloud again, and check that this machine's address may reach the API (apiAccess)."
        yield failed(f"The cluster cannot be read: {sentence(failure.said)}", fix)
        return
    jobs = Jobs(live, options, sandboxes)
    for pool in _pools(cluster, options.pools):
        yield Check(f"{pool.name} nodes", partial(check_nodes, live, pool, cluster.layout.platform))
        if options.jobs and pool.gpu:
            yield Check(f"{pool.name} CUDA", partial(_run_jobs, jobs, cluster, pool))
        elif options.rdma and pool.fabric:
            yield Check(f"{pool.name} RDMA", lambda: [unknown("The pool has no GPUs, which NCCL needs.")])
    if workloads or cluster.kubeflow:
        yield Check("workloads", partial(check_workloads, live, workloads))
    if cluster.kubeflow:
        namespaces = {*cluster.kubeflow.settings.teams, *(identity(each).namespace for each in workloads)}
        yield Check("sidecars", partial(check_sidecars, live, namespaces))
        yield Check("drift", partial(check_drift, kubectl, options.restore))


def _run_jobs(jobs: Jobs, cluster: ResolvedCluster, pool: Pool) -> Steps:
    # On GKE a pool can have a driver of its own.
    own = pool.driver if isinstance(pool, GkePool) else None
    driver = own.version if own else cluster.spec.model_dump(include={"nvidia"})["nvidia"]["driver_version"]
    try:
        yield from check_cuda(jobs, pool, cluster.layout.platform, driver)
    finally:
        # Afterwards, since both want the same GPUs.
        if jobs.options.rdma and pool.fabric:
            yield Check(f"{pool.name} RDMA", partial(check_nccl, jobs, pool))

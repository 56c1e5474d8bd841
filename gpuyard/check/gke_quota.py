"""Compute Engine's quotas against the most that a cluster can grow to."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from components.gke.cpu_machines import find_machine
from components.gke.hardware import Machine, find_accelerator
from components.gke.layout import GkeLayout
from gpuyard.check.google import Google, Json, NotFound, last_part
from gpuyard.check.quota import within
from gpuyard.check.verdict import Claim, Settled, Steps, Verdict, unknown


class _Quota(NamedTuple):
    """As Google's errors spell it. A metric that ends in `_FAMILY` has a limit for each family."""

    metric: str
    family: str = ""

    def __str__(self) -> str:
        return f"{self.metric} ({self.family})" if self.family else self.metric


_ALL_GPUS, _ALL_CPUS = _Quota("GPUS_ALL_REGIONS"), _Quota("CPUS_ALL_REGIONS")
_HYPERDISK = _Quota("HDB_TOTAL_GB")
_DISKS = {
    "pd-standard": _Quota("DISKS_TOTAL_GB"),
    "pd-balanced": _Quota("SSD_TOTAL_GB"),
    "pd-ssd": _Quota("SSD_TOTAL_GB"),
    "hyperdisk-balanced": _HYPERDISK,
}
_TPU_NAMES = {"v4": "TPU_PODSLICE_V4", "v5e": "TPU_LITE_PODSLICE_V5", "7x": "TPU7X"}
_TPU_FAMILIES = {"v6e": "CT6E", "7x": "tpu7x"}
_ONLY_PREEMPTIBLE = ("NVIDIA_H200", "NVIDIA_B200")
_PAGE = "under IAM & Admin > Quotas"


@dataclass(frozen=True)
class Instance:
    name: str
    machine: Machine
    preemptible: bool
    reservation: str | None
    cluster: str | None


def instances(google: Google, project: str, region: str) -> Iterator[Instance]:
    """The machines in a region that use quota."""
    for instance in _in_region(google, "instances", project, region, filter="status != TERMINATED"):
        name = last_part(instance["machineType"])
        machine = find_machine(name) or Machine(name)
        for attached in instance.get("guestAccelerators", ()):
            accelerator = find_accelerator(last_part(attached["acceleratorType"])) or machine.accelerator
            machine = replace(machine, accelerator=accelerator, gpus=attached["acceleratorCount"])
        preemptible = instance.get("scheduling", {}).get("provisioningModel") in ("SPOT", "FLEX_START")
        reservation = next(iter(instance.get("reservationAffinity", {}).get("values", ())), None)
        cluster = instance.get("labels", {}).get("goog-k8s-cluster-name")
        yield Instance(instance["name"], machine, preemptible, reservation, cluster)


def _in_region(google: Google, kind: str, project: str, region: str, **arguments: str) -> Iterator[Json]:
    return (each for zone, each in google.by_zone(kind, project, **arguments) if zone.startswith(f"{region}-"))


class _Limits:
    """Compute Engine's own API lists the older quotas, with their use. Service Usage has the rest, without it."""

    def __init__(self, google: Google, project: str, regional: Json) -> None:
        self._google, self._project, self._region = google, project, regional["name"]
        overall = google.get(google.compute.projects().get(project=project))
        self.listed = {
            _Quota(each["metric"]): each for scope in (overall, regional) for each in scope.get("quotas", ())
        }
        self.limit = cache(self._read)

    def _read(self, quota: _Quota) -> float | Verdict:
        """The limit, or why it is not known."""
        if quota in self.listed:
            return float(self.listed[quota]["limit"])
        name = "hyperdisk_balanced_total_storage" if quota == _HYPERDISK else quota.metric.lower()
        service = "compute.googleapis.com"
        path = f"projects/{self._project}/services/{service}/consumerQuotaMetrics/{service}%2F{name}"
        try:
            limits = self._google.get(self._google.quotas.get(name=path)).get("consumerQuotaLimits", ())
        except NotFound:
            limits = ()
        except Settled as settled:
            return settled.verdict
        dimensions = {"region": self._region, name.partition("_per_")[2]: quota.family}
        buckets = [
            bucket
            for limit in limits
            if "{region}" in limit["unit"]
            for bucket in limit.get("quotaBuckets", ())
            if bucket.get("dimensions", {}).items() <= dimensions.items()
        ]
        if not buckets:
            return unknown("Google lists no such quota.", f"Look {_PAGE}.")
        # The most specific comes last, and a limit of zero is left out.
        return float(buckets[-1].get("effectiveLimit", 0))

    def taken_by(self, machines: Iterable[tuple[Machine, bool, int]]) -> Counter[_Quota]:
        """Each machine comes with whether it is preemptible, and its count."""
        sums: Counter[_Quota] = Counter()
        for machine, preemptible, count in machines:
            for ordinary, name, amount, overall in self._demands(machine):
                apart = _Quota(f"PREEMPTIBLE_{name}")
                # A project with no preemptible quota draws on the ordinary one, where there is such a thing.
                is_apart = preemptible and (ordinary.family in _ONLY_PREEMPTIBLE or self.limit(apart) != 0)
                sums[apart if is_apart else ordinary] += amount * count
                if overall and overall in self.listed:
                    sums[overall] += amount * count
        return +sums

    def _demands(self, machine: Machine) -> Iterator[tuple[_Quota, str, int, _Quota | None]]:
        """Each ordinary quota, the name of its preemptible twin, the amount, and its quota over all regions."""
        if machine.accelerator:
            model = machine.accelerator.type.upper().replace("-", "_").replace("TESLA_", "")
            # The A100 alone has a quota for each size of memory.
            model = model if "A100" in model else model.removesuffix("_80GB").removesuffix("_141GB")
            yield self._of_family(model, "GPUS", "GPU"), f"{model}_GPUS", machine.gpus, _ALL_GPUS
        if tpu := machine.tpu:
            name = _TPU_NAMES.get(tpu.generation, f"TPU_{tpu.generation.upper()}")
            family = _TPU_FAMILIES.get(tpu.generation)
            yield _Quota("TPUS_PER_TPU_FAMILY", family) if family else _Quota(name), name, tpu.chips, None
        elif machine.vcpus and machine.family in ("n1", "e2"):
            yield _Quota("CPUS"), "CPUS", int(machine.vcpus), _ALL_CPUS
        elif machine.vcpus and not machine.accelerator:
            yield self._of_family(machine.family.upper(), "CPUS", "VM"), "CPUS", int(machine.vcpus), _ALL_CPUS

    def _of_family(self, family: str, unit: str, kind: str) -> _Quota:
        older = _Quota(f"{family}_{unit}")
        return older if older in self.listed else _Quota(f"{unit}_PER_{kind}_FAMILY", family)


def check_quota(google: Google, layout: GkeLayout, regional: Json, cluster: str) -> Steps:
    project, region = layout.settings.project, layout.settings.region
    limits = _Limits(google, project, regional)
    running = list(instances(google, project, region))
    # A reservation took its quota when it was made, but for the boot disks.
    unreserved = [each for each in running if not each.reservation]
    used = limits.taken_by((each.machine, each.preemptible, 1) for each in unreserved)
    own = limits.taken_by((each.machine, each.preemptible, 1) for each in unreserved if each.cluster == cluster)
    nodes = {each.name for each in running if each.cluster == cluster}
    for disk in _in_region(google, "disks", project, region):
        if quota := _DISKS.get(last_part(disk["type"])):
            used[quota] += int(disk["sizeGb"])
            # A boot disk has the name of its machine.
            own[quota] += int(disk["sizeGb"]) if disk["name"] in nodes else 0
    for quota, needed in _needs(layout, limits).items():
        what = str(quota) if quota in (_ALL_GPUS, _ALL_CPUS) else f"{quota} in {region}"
        if isinstance(limit := limits.limit(quota), Verdict):
            yield unknown(f"{what}: {needed} needed. {limit.text}", limit.fix)
        else:
            usage = limits.listed[quota]["usage"] if quota in limits.listed else used[quota]
            fix = f"{_PAGE}, or lower the pools' maxima"
            yield within(Claim(what, project, needed=needed, limit=limit, used=usage, own=own[quota], fix=fix))


def _needs(layout: GkeLayout, limits: _Limits) -> Counter[_Quota]:
    pools = [pool for pool in layout.all_pools if not pool.reservation]
    wanted = [(pool.hardware, pool.capacity != "on-demand", pool.max_nodes or 0) for pool in pools]
    extra = layout.settings.auto_provisioning.max_gpus if layout.settings.auto_provisioning else {}
    wanted += [(Machine("", accelerator=find_accelerator(gpu), gpus=count), False, 1) for gpu, count in extra.items()]
    needs = limits.taken_by(wanted)
    for pool in layout.all_pools:
        if quota := _DISKS.get(pool.disk_type):
            needs[quota] += pool.disk_gb * (pool.max_nodes or 0)
    return +needs

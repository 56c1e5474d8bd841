"""Connects to a cluster that exists already, and adds software to it."""

from collections.abc import Sequence
from typing import Any

import pulumi

from components.cluster import Cluster, Endpoint, Exposure
from components.existing.layout import ExistingLayout
from components.manifests.objects import new_object
from components.manifests.resource import KubeObject
from components.nvidia.operator import GpuOperator
from components.openshift.cluster import OpenShiftCluster


class ExistingOpenShift(OpenShiftCluster):
    def __init__(self, layout: ExistingLayout, protect: bool) -> None:
        super().__init__("gpuyard:existing:ExistingOpenShift", layout, protect)
        _connect(self, layout)
        self.install_software()
        self.register_outputs({})


class ExistingKubernetes(Cluster):
    layout: ExistingLayout

    def __init__(self, layout: ExistingLayout, protect: bool) -> None:
        super().__init__("gpuyard:existing:ExistingKubernetes", layout, protect)
        _connect(self, layout)
        if layout.gpu_operator:
            GpuOperator(self, layout.gpu_operator)
        self.register_outputs({})

    def expose(self, exposure: Exposure, parent: pulumi.Resource, after: Sequence[pulumi.Resource]) -> Endpoint:
        spec = {
            "type": "LoadBalancer",
            "selector": dict(exposure.selector),
            "ports": [
                {"name": "http", "port": 80, "targetPort": exposure.http_port},
                {"name": "https", "port": 443, "targetPort": exposure.https_port},
            ],
        }
        if exposure.source_ranges:
            spec["loadBalancerSourceRanges"] = list(exposure.source_ranges)
        annotations = self.layout.settings.service_annotations
        manifest = new_object(
            "v1", "Service", "gpuyard-ingress", exposure.namespace, annotations=annotations, spec=spec
        )
        service = KubeObject(f"{self.name}/ingress", manifest, self.options(parent, after=after))
        return Endpoint(address=service.status.apply(_address))


def _connect(cluster: Cluster, layout: ExistingLayout) -> None:
    # With no owner, the provider refuses to take over an object that exists, and destroy deletes each of ours. Another
    # context is another cluster, so that destroy never deletes objects of the same names somewhere else.
    cluster.connect(
        # For None the SDK would put this machine's $KUBECONFIG in state, and the provider takes no list of files there.
        kubeconfig=layout.settings.kubeconfig or "",
        context=layout.context,
        identifier=layout.context or layout.name,
        owner=None,
        ready=[],
    )
    # A path is no use as an output.
    cluster.kubeconfig = None
    cluster.storage_class = layout.settings.storage_class


def _address(status: dict[str, Any] | None) -> str:
    """An IP address or, on AWS, a host name."""
    entries = (status or {}).get("loadBalancer", {}).get("ingress", ())
    return next((entry.get("ip") or entry["hostname"] for entry in entries), "")

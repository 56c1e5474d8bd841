"""The vendors' schemas, and OpenShift's admission of pods, for tests of OpenShift and the GPU Operator."""

import json
from functools import cache

import jsonschema
import yaml

from tests.support import mirror, schemas

_CHART = "NVIDIA/gpu-operator/10ee5b3638b89e11e949412aafa5ba99279c3721/deployments/gpu-operator"
_CRD_FILES = {
    "NodeFeatureDiscovery": "nodefeaturediscoveries.yaml",
    "OperatorGroup": "operatorgroups.yaml",
    "Route": "routes.yaml",
    "Subscription": "subscriptions.yaml",
}
_API_MODELS = {"BuildConfig": "build.v1.BuildConfig", "ImageStream": "image.v1.ImageStream"}
SCHEMA_KINDS = {*_CRD_FILES, *_API_MODELS, "ClusterPolicy", "NetworkAttachmentDefinition"}


def chart_folder():
    return mirror() / _CHART


def crd_file(kind):
    if kind == "ClusterPolicy":
        return chart_folder() / "crds" / "nvidia.com_clusterpolicies.yaml"
    return schemas() / _CRD_FILES[kind]


def closed(schema):
    """An API server drops an unknown field without a word, so here it is an error."""
    if isinstance(schema, dict):
        for key in ("properties", "definitions"):
            for each in schema.get(key, {}).values():
                closed(each)
        closed(schema.get("items"))
        # Route's CRD has `anyOf: null`, which is not JSON Schema.
        if not schema.get("anyOf"):
            schema.pop("anyOf", None)
        if "properties" in schema and not schema.get("x-kubernetes-preserve-unknown-fields"):
            schema.setdefault("additionalProperties", False)
    return schema


@cache
def schema_of(api_version, kind):
    if kind in _API_MODELS:
        models = json.loads((schemas() / "buildconfig-imagestream.openapi.json").read_text())["definitions"]
        return closed({"definitions": models, "$ref": f"#/definitions/com.github.openshift.api.{_API_MODELS[kind]}"})
    if kind == "NetworkAttachmentDefinition":
        return json.loads((schemas() / "networkattachmentdefinition.openapi.json").read_text())
    crd = next(filter(None, yaml.load_all(crd_file(kind).read_text(), yaml.CSafeLoader)))
    (version,) = (each for each in crd["spec"]["versions"] if f"{crd['spec']['group']}/{each['name']}" == api_version)
    return closed(version["schema"]["openAPIV3Schema"])


def violations(manifest):
    validator = jsonschema.Draft4Validator(schema_of(manifest["apiVersion"], manifest["kind"]))
    return [f"{error.json_path}: {error.message}" for error in validator.iter_errors(manifest)]


_VOLUMES = {"configMap", "csi", "downwardAPI", "emptyDir", "ephemeral", "persistentVolumeClaim", "projected", "secret"}
_V2 = {"escalation": False, "capabilities": {"NET_BIND_SERVICE"}, "seccomp": {"RuntimeDefault"}}
# OpenShift's own constraints, from the narrowest. `users` is the strategy of runAsUser.
SCCS = {
    "restricted-v2": {**_V2, "users": "MustRunAsRange", "any_fs_group": False},
    "nonroot-v2": {**_V2, "users": "MustRunAsNonRoot", "any_fs_group": True},
    "anyuid": {"escalation": True, "capabilities": set(), "seccomp": set(), "users": "RunAsAny", "any_fs_group": True},
    "privileged": None,
}
_NAMESPACE_IDS = range(1000700000, 1000710000)


def objections(scc, pod):
    """Why an SCC turns down a pod's spec. What a pod leaves unset, the SCC fills in to suit itself."""
    if (rules := SCCS[scc]) is None:
        return []
    shared = pod.get("securityContext") or {}
    found = [key for key in ("hostNetwork", "hostPID", "hostIPC") if pod.get(key)]
    found += [f"{key} volume" for each in pod.get("volumes") or () for key in each.keys() - _VOLUMES - {"name"}]
    if not rules["any_fs_group"] and shared.get("fsGroup", _NAMESPACE_IDS[0]) != _NAMESPACE_IDS[0]:
        found.append("fsGroup")
    for container in (*(pod.get("initContainers") or ()), *pod["containers"]):
        context = shared | (container.get("securityContext") or {})
        user = context.get("runAsUser")
        seccomp = context.get("seccompProfile", {}).get("type")
        checks = {
            "privileged": context.get("privileged"),
            "seLinuxOptions": context.get("seLinuxOptions"),
            "hostPort": any(port.get("hostPort") for port in container.get("ports") or ()),
            "allowPrivilegeEscalation": context.get("allowPrivilegeEscalation") and not rules["escalation"],
            "capabilities": set(context.get("capabilities", {}).get("add") or ()) - rules["capabilities"],
            "seccompProfile": seccomp and seccomp not in rules["seccomp"],
            "runAsUser": {
                "MustRunAsRange": user is not None and user not in _NAMESPACE_IDS,
                "MustRunAsNonRoot": user == 0 or context.get("runAsNonRoot") is False,
                "RunAsAny": False,
            }[rules["users"]],
        }
        found += [f"{container['name']}: {field}" for field, broken in checks.items() if broken]
    return found


def narrowest_admitting(pod):
    return next(scc for scc in SCCS if not objections(scc, pod))

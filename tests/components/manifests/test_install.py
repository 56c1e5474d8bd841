import json
from pathlib import Path

import pulumi
import pytest

from components.cluster import Cluster
from components.layout import Layout
from components.manifests import bundle
from components.manifests.documents import load_documents
from components.manifests.install import install_waves
from components.manifests.objects import Identity, MissingTarget, Objects, new_object
from components.manifests.placement import bundle_of
from components.manifests.rollouts import roll_on_change
from components.manifests.tidy import tidied
from components.problems import Failure
from gpuyard.simulation import simulate
from tests.support import EchoCloud, one

RBAC = "rbac.authorization.k8s.io/v1"


class BareCluster(Cluster):
    def __init__(self):
        super().__init__("test:index:Cluster", Layout(name="lab", platform="bare"), protect=True)
        machines = pulumi.Stash("machines", input=1)
        self.connect(kubeconfig="text", identifier="id", owner=machines, ready=[machines])

    def expose(self, exposure, parent, after):
        raise AssertionError


def application(password="first", setting="a", service_type="ClusterIP"):
    definition = {"group": "example.com", "scope": "Cluster", "names": {"kind": "Widget"}}
    pod = {
        "containers": [{"name": "app", "envFrom": [{"secretRef": {"name": "login"}}]}],
        "volumes": [{"name": "config", "configMap": {"name": "config"}}],
    }
    objects = tidied(
        [
            new_object("v1", "Namespace", "app"),
            new_object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.com", spec=definition),
            new_object("example.com/v1", "Widget", "one", "app", spec={"text": "{{ .Values }} <no value> é 😀\n---"}),
            new_object("v1", "ServiceAccount", "app", "app", annotations={"helm.sh/hook": "pre-install"}),
            new_object(RBAC, "ClusterRole", "sum", aggregationRule={"clusterRoleSelectors": []}, rules=[]),
            new_object("v1", "Secret", "login", "app", data={"password": pulumi.Output.secret(password)}),
            new_object("v1", "Secret", "empty", "app", data={}),
            new_object("v1", "ConfigMap", "config", "app", data={"setting": setting}),
            new_object("v1", "ConfigMap", "hashed-mbftc78hbk", "app", data={"a": "b"}),
            new_object("v1", "Service", "app", "app", spec={"type": service_type}),
            new_object("v1", "Service", "gpuyard-own", "app", spec={"ports": [{"port": 1, "name": None}]}),
            new_object("v1", "PersistentVolumeClaim", "data", "app", spec={}),
            new_object("apps/v1", "Deployment", "app", "app", spec={"template": {"spec": pod}}),
            new_object(
                "admissionregistration.k8s.io/v1",
                "MutatingWebhookConfiguration",
                "injector",
                webhooks=[{"clientConfig": {"caBundle": ""}}],
            ),
        ]
    )
    roll_on_change(objects)
    return objects


def installed(**changes):
    def program():
        cluster = BareCluster()
        install_waves(cluster, application(**changes), cluster)

    return simulate(program, {}, cloud=EchoCloud())


@pytest.fixture(scope="module")
def graph():
    return installed()


def test_each_wave_waits_for_the_one_before(graph):
    order = [
        one(graph, "Stash", "machines"),
        one(graph, "Release", "gpuyard-crds-example-com"),
        one(graph, "Release", "gpuyard-config-configmap"),
        one(graph, "Release", "gpuyard-custom"),
        one(graph, "Release", "gpuyard-services"),
        one(graph, "Deployment"),
    ]
    for index, resource in enumerate(order):
        assert {earlier.urn for earlier in order[:index]} <= graph.waits_for(resource)
    assert len(one(graph, "Deployment").depends_on) == 1


def test_a_claim_starts_with_its_pod_and_a_service_waits_for_none(graph):
    assert one(graph, "PersistentVolumeClaim").depends_on == one(graph, "Deployment").depends_on
    assert one(graph, "Service").inputs["metadata"]["annotations"] == {"pulumi.com/skipAwait": "true"}


def test_a_service_shares_its_webhooks_bundle_which_waits_only_for_a_load_balancer(graph):
    plain, balanced = (one(each, "Release", "services") for each in (graph, installed(service_type="LoadBalancer")))
    assert {manifest["kind"] for manifest in plain.bundled} == {"Service", "MutatingWebhookConfiguration"}
    assert plain.inputs["skipAwait"] and plain.deleted_with
    assert not balanced.inputs["skipAwait"] and not balanced.deleted_with


def test_an_aggregated_role_outlasts_the_roles_that_feed_it(graph):
    assert one(graph, "ClusterRole").urn in graph.waits_for(one(graph, "Release", "gpuyard-config-configmap"))


def test_only_volumes_are_protected_and_only_they_and_pods_are_really_deleted(graph):
    assert [resource.name for resource in graph.resources if resource.protect] == ["lab/app/data"]
    really = {r.type for r in graph.resources if r.type.startswith("kubernetes:") and not r.deleted_with}
    assert really == {"kubernetes:core/v1:PersistentVolumeClaim", "kubernetes:apps/v1:Deployment"}


def test_secrets_are_marked_and_empty_fields_dropped(graph):
    login = one(graph, "Secret", "login")
    assert login.inputs["data"] == "[secret]"
    assert "data" in login.secret_outputs
    assert "data" not in one(graph, "Secret", "empty").inputs
    assert "rules" not in one(graph, "ClusterRole").inputs
    assert one(graph, "Service").inputs["spec"] == {"ports": [{"port": 1}]}


def test_what_would_fight_helm_is_tidied(graph):
    bundled = {manifest["kind"]: manifest for resource in graph.resources for manifest in resource.bundled}
    assert bundled["ServiceAccount"]["metadata"]["annotations"] == {}
    assert bundled["MutatingWebhookConfiguration"]["webhooks"] == [{"clientConfig": {}}]
    assert "namespace" not in bundled["Widget"]["metadata"]


def test_helm_never_deletes_a_definition_or_the_config_of_old_pods(graph):
    metadata = [manifest["metadata"] for resource in graph.resources for manifest in resource.bundled]
    kept = {each["name"] for each in metadata if each.get("annotations") == {"helm.sh/resource-policy": "keep"}}
    assert kept == {"widgets.example.com", "hashed-mbftc78hbk"}


def test_pods_roll_for_what_changed_alone(graph):
    def marks(graph):
        return one(graph, "Deployment").inputs["spec"]["template"]["metadata"]["annotations"]

    def changed(**changes):
        return {key for key, value in marks(installed(**changes)).items() if value != marks(graph)[key]}

    assert changed() == set()
    assert changed(password="second") == {"gpuyard/secrets"}
    assert changed(setting="b") == {"gpuyard/config"}


def test_a_simulation_writes_no_chart_and_the_engine_gets_text_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    release = one(installed(), "Release", "gpuyard-custom")
    assert list(tmp_path.iterdir()) == []
    assert list(release.inputs["values"]["objects"]["Widget.example.com"]) == ["one"]

    chart = Path(release.inputs["chart"])
    assert chart == Path(".gpuyard/charts/dev/lab/gpuyard-custom")
    (chart / "templates").mkdir(parents=True)
    (chart / "templates" / "stale.yaml").touch()
    monkeypatch.setattr(bundle, "is_simulated", lambda: False)
    installed()
    assert [file.name for file in (chart / "templates").iterdir()] == ["objects.yaml"]
    text = (chart / "objects.yaml").read_text(encoding="utf-8")
    assert "<no value>" not in text
    assert load_documents(text) == [json.loads(text)] == list(release.bundled)


@pytest.mark.parametrize(
    ("key", "name"),
    [
        (
            ("apiextensions.k8s.io", "CustomResourceDefinition", "", "a.trainer.kubeflow.org"),
            "crds-trainer-kubeflow-org",
        ),
        (("apiextensions.k8s.io", "CustomResourceDefinition", "", "a.security.istio.io"), "crds-istio-io"),
        (("rbac.authorization.k8s.io", "ClusterRole", "", "a"), "config-clusterrole"),
        (("networking.k8s.io", "NetworkPolicy", "auth", "a"), "config-networkpolicy"),
        (("serving.knative.dev", "Service", "auth", "a"), "custom-knative-dev"),
        (("serving.kserve.io", "ClusterServingRuntime", "", "a"), "custom"),
        (("", "Service", "auth", "a"), "services"),
        (("policy", "PodDisruptionBudget", "auth", "a"), "workloads"),
    ],
)
def test_an_objects_bundle_is_permanent(key, name):
    assert bundle_of(Identity(*key)) == f"gpuyard-{name}"


def test_long_bundle_names_fit_helm_and_stay_apart():
    names = {
        bundle_of(Identity("apiextensions.k8s.io", "CustomResourceDefinition", "", f"a.{'n' * 60}{end}"))
        for end in "ab"
    }
    assert [len(name) for name in names] == [53, 53]


def test_a_missing_target_and_a_conflicting_twin_are_loud():
    objects = Objects([new_object("v1", "ConfigMap", "a", "ns"), new_object("v1", "ConfigMap", "a", "ns")])
    with pytest.raises(MissingTarget, match="no ConfigMap b"):
        objects.get("ConfigMap", "b")
    with pytest.raises(Failure, match="ConfigMap/ns/a is defined twice"):
        objects.add(new_object("v1", "ConfigMap", "a", "ns", data={"x": "y"}))

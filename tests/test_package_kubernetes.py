"""The manifests of `assay package`, before a real API server. No controller runs, so no pod is started.

Knative's rules are written out here. Each names its source, in knative/serving or kserve/kserve as of August 2026.
"""

import json
import re
from pathlib import Path

import pytest

from kube import api_server
from support import DIGITS, report

# knative/serving, pkg/apis/serving/fieldmask.go: what each function lets through, under the flags of
# defaultFeaturesConfig in pkg/apis/config/features.go.
KNATIVE_MASKS = {
    "PodSpecMask": "serviceAccountName containers volumes imagePullSecrets enableServiceLinks "
    "automountServiceAccountToken",
    "VolumeSourceMask": "name secret configMap projected emptyDir",
    "ContainerMask": "name args command env workingDir envFrom image imagePullPolicy livenessProbe ports "
    "readinessProbe resources securityContext startupProbe terminationMessagePath terminationMessagePolicy "
    "volumeMounts",
    "SecurityContextMask": "capabilities readOnlyRootFilesystem runAsUser runAsGroup runAsNonRoot "
    "allowPrivilegeEscalation seccompProfile",
}
GPU = ["--engine", "ort:provider=cuda"]
DEVICES = [*GPU, "--device", "/dev/npu0", "--resource", "vendor.example/npu=2"]
STORAGE = ["--storage-uri", "s3://bucket/models"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with api_server(tmp_path_factory.mktemp("kubernetes")) as started:
        yield started


def applied(server, target, *flags):
    """The report, and each object of the package as the server would store it."""
    done = report("package", DIGITS, "--for", target, "-o", "out", "--no-verify", *flags)
    (manifest,) = Path("out").glob("*.yaml")
    documents = manifest.read_text().split("\n---\n")
    return done, *(server.accept(re.search(r"^kind: (\w+)", each, re.M)[1], each) for each in documents)


def pod_of(service):
    """kserve/kserve, pkg/controller/v1beta1/inferenceservice/components/predictor.go, buildPodSpec: the predictor is
    the pod, and its `model` is merged into the runtime's container. UpdateImageTag, in utils/utils.go, sets the tag."""
    pod = {key: value for key, value in service["spec"]["predictor"].items() if not key.endswith("Replicas")}
    if model := pod.pop("model", None):
        own = ("modelFormat", "runtime", "runtimeVersion", "protocolVersion", "storageUri")
        container = {"name": "kserve-container", "image": f"tritonserver:{model['runtimeVersion']}"}
        pod["containers"] = [container | {key: value for key, value in model.items() if key not in own}]
    return pod


def accept_as_deployment(server, pod):
    labels = {"app": "a"}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a"}, "spec": spec}
    server.accept("Deployment", json.dumps(deployment))


def refused_by_knative(pod):
    """knative/serving, pkg/apis/serving/k8s_validation.go, ValidatePodSpec and the functions that are named below."""
    (container,) = pod["containers"]
    masked = [("PodSpecMask", pod), ("ContainerMask", container), ("SecurityContextMask", container["securityContext"])]
    masked += [("VolumeSourceMask", volume) for volume in pod["volumes"]]
    refused = {key for mask, fields in masked for key in fields if key not in KNATIVE_MASKS[mask].split()}
    ports = [port["containerPort"] for port in container.get("ports", [])]
    mounted = {mount["name"] for mount in container["volumeMounts"]}
    variables = {variable["name"] for variable in container.get("env", [])}
    broken = {
        "PodSpecMask": pod.get("automountServiceAccountToken"),
        "ValidateVolumes": mounted != {volume["name"] for volume in pod["volumes"]},
        "validateContainersPorts": len(ports) > 1,
        "validateContainerPortBasic": {8008, 8012, 8013, 8022, 9090, 9091} & set(ports),
        "validateEnvVar": {"PORT", "K_SERVICE", "K_CONFIGURATION", "K_REVISION"} & variables,
    }
    return refused | {function for function, is_broken in broken.items() if is_broken}


def test_kubernetes_on_a_cpu(server):
    flags = ["--engine", "openvino", "--image", "team/digits:2", "--max-replicas", 9]
    done, deployment, service, autoscaler = applied(server, "k8s", *flags)
    template = deployment["spec"]["template"]
    (container,) = template["spec"]["containers"]
    assert service["spec"]["selector"] == template["metadata"]["labels"]
    assert (autoscaler["spec"]["maxReplicas"], container["image"]) == (9, "team/digits:2")
    assert {"startupProbe", "readinessProbe", "livenessProbe"} < set(container)
    assert container["securityContext"]["runAsNonRoot"]
    assert 0 <= int(container["resources"]["requests"]["memory"][:-2]) - done["needs"]["memory_bytes"] / 2**20 < 1
    assert re.search("openvino==2026.5.*openvino:precision=", Path("out/Dockerfile").read_text(), re.S)


def test_kubernetes_with_devices(server):
    done, deployment, _, _ = applied(server, "k8s", *DEVICES)
    assert done["findings"][0]["rule"] == "engine-not-tried"
    pod = deployment["spec"]["template"]["spec"]
    limits = pod["containers"][0]["resources"]["limits"]
    assert (limits["nvidia.com/gpu"], limits["vendor.example/npu"]) == ("1", "2")
    assert pod["volumes"][1]["hostPath"]["path"] == pod["containers"][0]["volumeMounts"][1]["mountPath"] == "/dev/npu0"
    assert "nvidia.com/gpu.present" in json.dumps(pod["affinity"])


def test_knative_takes_the_pod_of_an_image(server):
    done, service = applied(server, "kserve", *GPU, "--min-replicas", 0)
    pod = pod_of(service)
    assert refused_by_knative(pod) == set()
    accept_as_deployment(server, pod)
    assert "annotations" not in service["metadata"]
    assert "Dockerfile" in done["files"]
    assert pod["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == "1"
    # kserve/kserve, pkg/apis/serving/v1beta1/predictor_custom.go, GetProtocol
    assert {"name": "PROTOCOL", "value": "v2"} in pod["containers"][0]["env"]


@pytest.mark.parametrize(("flags", "tag"), [([], "26.09-py3"), (["--triton-release", "25.10", *GPU], "25.10-py3")])
def test_knative_takes_the_pod_of_triton_in_the_release_that_the_model_was_checked_for(server, flags, tag):
    """kserve/kserve, config/runtimes: kustomization.yaml has the tag 23.05, and kserve-tritonserver.yaml user 1000."""
    done, service = applied(server, "kserve", *STORAGE, *flags)
    model, pod = service["spec"]["predictor"]["model"], pod_of(service)
    assert refused_by_knative(pod) == set()
    accept_as_deployment(server, pod)
    assert (model["runtime"], model["runtimeVersion"], model["storageUri"]) == ("kserve-tritonserver", tag, STORAGE[1])
    assert model["securityContext"]["runAsUser"] == 1000
    assert ("Dockerfile" in done["files"], "models/digits/config.pbtxt" in done["files"]) == (False, True)


def test_a_pod_with_a_device_bypasses_knative(server):
    """kserve/kserve, pkg/controller/v1beta1/inferenceservice/utils/utils.go, GetDeploymentMode"""
    _, service = applied(server, "kserve", *DEVICES)
    assert service["metadata"]["annotations"] == {"serving.kserve.io/deploymentMode": "RawDeployment"}
    assert refused_by_knative(pod_of(service)) == {"affinity", "tolerations", "hostPath"}
    accept_as_deployment(server, pod_of(service))


@pytest.mark.parametrize(
    ("predictor", "words"),
    [
        ("{minReplicas: one}", "minReplicas"),
        ("{model: {runtimeVersoin: a}}", "runtimeVersoin"),
        ("{containers: [{name: a, startupProbe: {period: 1}}]}", "startupProbe.period"),
    ],
)
def test_the_server_refuses_a_wrong_inference_service(server, predictor, words):
    head = "apiVersion: serving.kserve.io/v1beta1\nkind: InferenceService\nmetadata: {name: a}\n"
    status, answer = server.submit("InferenceService", f"{head}spec: {{predictor: {predictor}}}")
    assert status in (400, 422)
    assert words in answer

"""A real Kubernetes API server on loopback, with a definition of KServe's InferenceService. It has no nodes."""

import json
import secrets
import ssl
import subprocess
import urllib.error
import urllib.request
from contextlib import ExitStack, contextmanager

from support import ROOT, TEST_TOOLS, by_peers, free_port, wait_for

COLLECTIONS = {
    "CustomResourceDefinition": "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
    "Deployment": "/apis/apps/v1/namespaces/default/deployments",
    "HorizontalPodAutoscaler": "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers",
    "InferenceService": "/apis/serving.kserve.io/v1beta1/namespaces/default/inferenceservices",
    "Service": "/api/v1/namespaces/default/services",
}


class ApiServer:
    def __init__(self, port, token, certificate):
        self.url, self.token = f"https://127.0.0.1:{port}", token
        context = ssl.create_default_context(cafile=certificate)
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        self.opener = urllib.request.build_opener(*handlers)

    def ask(self, path, body=None):
        """The status and the text of the answer. The status is 0 if nothing listens yet."""
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/yaml"}
        try:
            with self.opener.open(urllib.request.Request(self.url + path, body, headers), timeout=60) as answer:
                return answer.status, answer.read().decode()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read().decode()
        except OSError as error:
            return 0, str(error)

    def submit(self, kind, document, keep=False):
        """Sends the text of a manifest. An unknown or repeated field is an error."""
        query = "?fieldValidation=Strict" + ("" if keep else "&dryRun=All")
        return self.ask(COLLECTIONS[kind] + query, document.encode())

    def accept(self, kind, document, keep=False):
        """The object as the server would store it."""
        status, answer = self.submit(kind, document, keep)
        assert status == 201, answer
        return json.loads(answer)


@contextmanager
def running(command, folder):
    with (
        (folder / f"{command[0].name}.log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def api_server(folder):
    token, ports = secrets.token_hex(), set()
    while len(ports) < 3:  # A port that is free twice may be given twice.
        ports.add(free_port())
    port, *others = ports
    (folder / "tokens").write_text(f"{token},tester,1,system:masters\n")
    keys = "req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([TEST_TOOLS / "openssl", *keys.split()], cwd=folder, check=True, capture_output=True)
    clients, peers = (f"http://127.0.0.1:{each}" for each in others)
    etcd = f"""--data-dir data --listen-client-urls {clients} --advertise-client-urls {clients}
        --listen-peer-urls {peers} --initial-advertise-peer-urls {peers} --initial-cluster default={peers}"""
    flags = f"""--etcd-servers {clients} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port {port}
        --endpoint-reconciler-type none --tls-cert-file cert --tls-private-key-file key --token-auth-file tokens
        --anonymous-auth=false --service-account-issuer test --service-account-key-file key
        --service-account-signing-key-file key --service-cluster-ip-range 127.0.1.0/24"""
    with ExitStack() as stack:
        stack.enter_context(running([TEST_TOOLS / "etcd", *etcd.split()], folder))
        process = stack.enter_context(running([TEST_TOOLS / "kube-apiserver", *flags.split()], folder))
        definition = by_peers((ROOT / "tests/helpers/kserve_crd.py").read_text())
        server = ApiServer(port, token, folder / "cert")
        wait_for(lambda: process.poll() is not None or server.ask("/api/v1/namespaces/default")[0] == 200)
        assert process.poll() is None, (folder / "kube-apiserver.log").read_text()
        server.accept("CustomResourceDefinition", definition, keep=True)
        wait_for(lambda: server.ask(COLLECTIONS["InferenceService"])[0] == 200)
        yield server

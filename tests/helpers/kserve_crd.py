"""Prints a CustomResourceDefinition of InferenceService, derived from the classes of KServe's Python package.

That package does not hold KServe's own definition. Both are generated from the same Go types, so this one has the
fields and their types. It lacks the enumerations, patterns and required fields.
"""

import json
import re

import kserve.models
import kubernetes.client

SIMPLE = {"str": "string", "int": "integer", "bool": "boolean", "float": "number", "datetime": "string"}
ANYTHING = {"x-kubernetes-preserve-unknown-fields": True}


def fields_of(model):
    return {model.attribute_map[name]: kind for name, kind in model.openapi_types.items()}


def schema_of(kind):
    if kind in SIMPLE:
        return {"type": SIMPLE[kind]}
    if item := re.fullmatch(r"list\[(.*)\]", kind, re.I):
        return {"type": "array", "items": schema_of(item[1])}
    if item := re.fullmatch(r"dict[(\[]str, (.*)[)\]]", kind, re.I):
        return {"type": "object", "additionalProperties": schema_of(item[1])}
    model = getattr(kserve.models, kind, None) or getattr(kubernetes.client, kind, None)
    if model is None or kind == "V1ObjectMeta":
        return ANYTHING  # such as a port, which is a number or a name
    return {"type": "object", "properties": {name: schema_of(each) for name, each in fields_of(model).items()}}


schema = {"type": "object", "required": ["spec"], "properties": {"spec": schema_of("V1beta1InferenceServiceSpec")}}
definition = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "inferenceservices.serving.kserve.io"},
    "spec": {
        "group": "serving.kserve.io",
        "scope": "Namespaced",
        "names": {"kind": "InferenceService", "plural": "inferenceservices"},
        "versions": [{"name": "v1beta1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}],
    },
}
print(json.dumps(definition, separators=(",", ":")))

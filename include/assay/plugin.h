// Makes a runtime, or only a few kernels, an engine of assay: `--engine plugin:lib=libchip.so`.
//
// The library defines assay_plugin_open, and links nothing of assay. It is loaded into a process of its own, where it
// may print or crash, and is called from one thread. What it is given is valid until the call returns.
#ifndef ASSAY_PLUGIN_H
#define ASSAY_PLUGIN_H

#include <string.h>

#include "tensor.h"

// Later versions only add members at the ends of AssayPlugin, AssayNode and AssayResults.
#define ASSAY_PLUGIN_VERSION 1

// A function that can fail returns NULL, or else a message that stays valid until the next call.
typedef const char* AssayFailure;

typedef struct AssayOption {
  const char* key;
  const char* value;
} AssayOption;

typedef struct AssayNode {
  const char* name;
  const char* op;  // "Conv", "com.microsoft.Gelu"
  int64_t opset;   // of that operator's domain

  // Those that the node gives, without ONNX's defaults. A number or a string is a tensor of rank 0, and a list has
  // rank 1. Numbers are ASSAY_INT64 or ASSAY_FLOAT32.
  const AssayTensor* attributes;
  size_t attribute_count;

  const AssayTensor* inputs;
  size_t input_count;

  // With their types, shapes and memory, for the kernel to fill.
  const AssayTensor* outputs;
  size_t output_count;
} AssayNode;

// Takes a run's outputs, in the order of the model's. Each is copied.
typedef struct AssayResults {
  void (*add)(struct AssayResults* self, const AssayTensor* output);
} AssayResults;

// What is not set is zero.
typedef struct AssayPlugin {
  uint32_t abi;  // ASSAY_PLUGIN_VERSION
  const char* name;
  const char* version;
  const char* device;
  const char* precision;  // what float32 is computed in: "fp32", "tf32", "bf16" or "fp16"; if null, it is measured
  void* state;            // for the functions below

  // A whole runtime. It gets serialised ONNX models with their weights inside: the user's, and many parts of it.
  AssayFailure (*load)(void* state, const void* model, size_t bytes, void** session);
  AssayFailure (*run)(void* session, const AssayTensor* inputs, size_t input_count, AssayResults* results);
  void (*unload)(void* session);

  // Or else kernels. The reference computes the nodes of other operators, and each node for which `compute` fails,
  // which is how it declines a type or an attribute.
  const char* const* operators;  // ends with NULL
  AssayFailure (*compute)(void* state, const AssayNode* node);
} AssayPlugin;

#ifdef __cplusplus
extern "C" {
#endif

// Fills `plugin`. The options are those of --engine that assay does not know.
__attribute__((visibility("default"))) AssayFailure assay_plugin_open(const AssayOption* options, size_t option_count,
                                                                      AssayPlugin* plugin);

#ifdef __cplusplus
}
#endif

// NULL if the node does not give it.
static inline const AssayTensor* assay_attribute(const AssayNode* node, const char* name) {
  for (size_t i = 0; i < node->attribute_count; ++i) {
    if (strcmp(node->attributes[i].name, name) == 0) return &node->attributes[i];
  }
  return NULL;
}

// An integer attribute, or one from a list of them.
static inline int64_t assay_integer(const AssayNode* node, const char* name, int64_t index, int64_t fallback) {
  const AssayTensor* found = assay_attribute(node, name);
  if (found == NULL || found->type != ASSAY_INT64 || index >= assay_element_count(found)) return fallback;
  return ((const int64_t*)found->data)[index];
}

// Whether a string attribute has that value.
static inline int assay_string_is(const AssayNode* node, const char* name, const char* value) {
  const AssayTensor* found = assay_attribute(node, name);
  return found != NULL && found->type == ASSAY_STRING && found->bytes == sizeof(uint64_t) + strlen(value) &&
         memcmp((const char*)found->data + sizeof(uint64_t), value, strlen(value)) == 0;
}

#endif

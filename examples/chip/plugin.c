// Makes the chip an engine of assay:
//
//   cc -O2 -shared -fPIC -I"$prefix/include" plugin.c chip.c -lm -o libchip.so
//   assay conform --engine plugin:lib=libchip.so,faults=flush+pool-zeros
#include <assay/plugin.h>

#include "chip.h"

typedef AssayFailure (*Kernel)(unsigned faults, const AssayNode* node);

static int64_t count_of(const AssayTensor* tensor) { return assay_element_count(tensor); }
static int64_t last_dim(const AssayTensor* tensor) { return tensor->dims[tensor->rank - 1]; }
static bool has_input(const AssayNode* node, size_t i) {
  return i < node->input_count && node->inputs[i].type != ASSAY_ABSENT;
}

// Whether the shape of `b` ends that of `a`.
static bool repeats_in(const AssayTensor* b, const AssayTensor* a) {
  return b->rank <= a->rank &&
         (b->rank == 0 || memcmp(b->dims, a->dims + a->rank - b->rank, (size_t)b->rank * sizeof *b->dims) == 0);
}

static AssayFailure arithmetic(unsigned faults, const AssayNode* node) {
  const bool is_swapped = !repeats_in(&node->inputs[1], &node->inputs[0]);
  const AssayTensor* a = &node->inputs[is_swapped];
  const AssayTensor* b = &node->inputs[!is_swapped];
  void* y = node->outputs[0].data;
  if (!repeats_in(b, a)) return "it broadcasts only along leading axes";
  if (a->type == ASSAY_INT32) {
    chip_add_int32(faults, a->data, b->data, count_of(b), y, count_of(a));
  } else {
    (strcmp(node->op, "Add") == 0 ? chip_add : chip_mul)(faults, a->data, b->data, count_of(b), y, count_of(a));
  }
  return NULL;
}

static AssayFailure activation(unsigned faults, const AssayNode* node) {
  const AssayTensor* x = node->inputs;
  if (strcmp(node->op, "Relu") == 0) {
    chip_relu(x->data, node->outputs[0].data, count_of(x));
  } else {
    chip_sigmoid(faults, x->data, node->outputs[0].data, count_of(x));
  }
  return NULL;
}

static AssayFailure softmax(unsigned faults, const AssayNode* node) {
  const AssayTensor* x = node->inputs;
  const int64_t axis = assay_integer(node, "axis", 0, node->opset < 13 ? 1 : -1);
  if (axis != -1 && axis != x->rank - 1) return "it works only along the last axis";
  if (count_of(x) > 0) chip_softmax(faults, x->data, node->outputs[0].data, count_of(x) / last_dim(x), last_dim(x));
  return NULL;
}

static AssayFailure quantize(unsigned faults, const AssayNode* node) {
  const AssayTensor* in = node->inputs;
  if (node->outputs[0].type != ASSAY_INT8 || in[1].type != ASSAY_FLOAT32 || count_of(&in[1]) != 1)
    return "it has only int8 with one scale";
  int8_t zero = 0;
  if (has_input(node, 2)) zero = *(const int8_t*)in[2].data;
  chip_quantize(faults, in[0].data, *(const float*)in[1].data, zero, node->outputs[0].data, count_of(in));
  return NULL;
}

static AssayFailure matmul(unsigned faults, const AssayNode* node) {
  const AssayTensor* b = &node->inputs[1];
  const AssayTensor* y = node->outputs;
  if (b->rank != 2) return "its right side must be a matrix";
  if (count_of(y) > 0)
    chip_matmul(faults, node->inputs[0].data, b->data, y->data, count_of(y) / b->dims[1], b->dims[0], b->dims[1]);
  return NULL;
}

static bool is_plain_image(const AssayNode* node) {
  return node->inputs[0].rank == 4 && node->output_count == 1 &&
         (assay_attribute(node, "auto_pad") == NULL || assay_string_is(node, "auto_pad", "NOTSET"));
}

static ChipAxis axis_of(const AssayNode* node, int axis, int64_t kernel) {
  return (ChipAxis){.in = node->inputs[0].dims[2 + axis],
                    .out = node->outputs[0].dims[2 + axis],
                    .kernel = kernel,
                    .stride = assay_integer(node, "strides", axis, 1),
                    .dilation = assay_integer(node, "dilations", axis, 1),
                    .pad = assay_integer(node, "pads", axis, 0)};
}

static AssayFailure conv(unsigned faults, const AssayNode* node) {
  if (!is_plain_image(node) || assay_integer(node, "group", 0, 1) != 1) return "it has only plain 2-D convolutions";
  const AssayTensor* w = &node->inputs[1];
  const ChipAxis v = axis_of(node, 0, w->dims[2]);
  const ChipAxis h = axis_of(node, 1, w->dims[3]);
  const int64_t filters = w->dims[0];
  const int64_t channels = w->dims[1];
  for (int64_t i = 0; i < node->inputs[0].dims[0] * filters; ++i) {
    chip_conv(faults, (const float*)node->inputs[0].data + i / filters * channels * v.in * h.in,
              (const float*)w->data + i % filters * channels * v.kernel * h.kernel,
              has_input(node, 2) ? ((const float*)node->inputs[2].data)[i % filters] : 0, channels, v, h,
              (float*)node->outputs[0].data + i * v.out * h.out);
  }
  return NULL;
}

static AssayFailure max_pool(unsigned faults, const AssayNode* node) {
  if (!is_plain_image(node)) return "it has only plain 2-D pools";
  const AssayTensor* x = node->inputs;
  const ChipAxis v = axis_of(node, 0, assay_integer(node, "kernel_shape", 0, 1));
  const ChipAxis h = axis_of(node, 1, assay_integer(node, "kernel_shape", 1, 1));
  for (int64_t i = 0; i < x->dims[0] * x->dims[1]; ++i)
    chip_max_pool(faults, (const float*)x->data + i * v.in * h.in, v, h,
                  (float*)node->outputs[0].data + i * v.out * h.out);
  return NULL;
}

static const char* const kOperators[] = {"Add",  "Conv",    "MatMul",  "MaxPool", "Mul", "QuantizeLinear",
                                         "Relu", "Sigmoid", "Softmax", NULL};
static const Kernel kKernels[] = {arithmetic, conv,       matmul,     max_pool, arithmetic,
                                  quantize,   activation, activation, softmax};

static AssayFailure compute(void* state, const AssayNode* node) {
  const int32_t type = node->inputs[0].type;
  if (type != ASSAY_FLOAT32 && !(type == ASSAY_INT32 && strcmp(node->op, "Add") == 0)) return "it has only float32";
  size_t index = 0;
  while (strcmp(kOperators[index], node->op) != 0) ++index;
  return kKernels[index](*(const unsigned*)state, node);
}

// In the order of ChipFault.
static const char* const kFaults[] = {"flush",         "int-as-float",   "matmul-tail", "conv-edge", "pool-zeros",
                                      "sigmoid-table", "softmax-no-max", "rounds-away", NULL};

static AssayFailure turn_on(const char* names, unsigned* faults) {
  if (strcmp(names, "all") == 0) {
    *faults = ~0U;
    return NULL;
  }
  for (size_t length = 0; *names != 0; names += length + (names[length] == '+')) {
    length = strcspn(names, "+");
    unsigned bit = 0;
    while (kFaults[bit] != NULL && (strlen(kFaults[bit]) != length || strncmp(kFaults[bit], names, length) != 0)) ++bit;
    if (kFaults[bit] == NULL) {
      return "faults is all, or some of flush+int-as-float+matmul-tail+conv-edge+pool-zeros+sigmoid-table+"
             "softmax-no-max+rounds-away";
    }
    *faults |= 1U << bit;
  }
  return NULL;
}

AssayFailure assay_plugin_open(const AssayOption* options, size_t option_count, AssayPlugin* plugin) {
  static unsigned faults = 0;
  *plugin = (AssayPlugin){.abi = ASSAY_PLUGIN_VERSION,
                          .name = "example chip",
                          .version = "1.0",
                          .device = "simulator",
                          .precision = "fp32",
                          .state = &faults,
                          .operators = kOperators,
                          .compute = compute};
  if (option_count == 0) return NULL;
  if (option_count > 1 || strcmp(options->key, "faults") != 0) return "the chip's only option is faults";
  return turn_on(options->value, &faults);
}

#pragma once

#include "assay/engines/engine.h"

// The parts of an engine's descriptor that make it a --target: what a model must be like for it, whether or not it is
// installed.
namespace assay::engines {

// What is known of a node's inputs without running the model.
struct NodeFacts {
  const Node& node;
  std::function<Type(size_t input)> type;        // of no element type if the node lacks that input
  std::function<Tensor(size_t input)> constant;  // empty if the model's inputs change it
};

// A demand on a node whose operator and type the engine has.
struct Restriction {
  std::string need;  // It ends the sentence "it takes the node only with ...".
  std::string help = "write that step in another way";
};

// The major and the minor number.
using Version = std::pair<int64_t, int64_t>;

// A product with version numbers of its own, which is built from a release in the engine's table.
struct Edition {
  std::string title, release;
};

// For `lint` and `optimize`.
struct OperatorSupport {
  std::string_view table;  // of each release's operators and types, as tools/target_tables.py writes it

  // The domains beside ONNX's default one whose operators the table lists in full. An operator of any other may come
  // from a plugin, so its absence is only a warning.
  std::vector<std::string> listed_domains;

  // Whether the engine may take the node for this type although the table does not say so.
  bool (*may_take_unlisted)(const Node& node, DType dtype) = nullptr;

  // The restriction that the node breaks in that version, if any.
  std::optional<Restriction> (*broken_restriction)(const NodeFacts& facts, Version version) = nullptr;

  std::optional<Edition> (*edition_of)(Version version) = nullptr;

  // From this release on it reads a model of any opset, by the rules of those that it knows.
  std::optional<Version> reads_any_opset;

  std::vector<std::string> avoided_operators;  // The table has them, but no rewrite may bring them in.
  bool is_sampled = false;           // The table has the operators of which it took some form, so it may take others.
  bool builds_on_first_run = false;  // So a load alone does not show that it takes a model.
};

// A file of calibrated ranges from which an engine quantises a float model by itself.
struct CalibrationCache {
  std::string usual_version;

  // `peaks` has the magnitude that each tensor's largest integer stands for.
  std::string (*write)(const std::vector<std::pair<std::string, double>>& peaks, const std::string& version) = nullptr;
};

// What an engine needs of a quantised graph in order to fuse it.
struct QuantizationTarget {
  std::string measuring_spec;  // The engine that measures accuracy unless the user names one. It may be a stand-in.
  std::string weights_only;    // the option without which that engine quantises the inputs of such a model too
  bool is_symmetric = false;   // int8 with zero points of 0; else uint8

  // Its convolutions give integers and take an int32 bias, and it has no transposed one. The others fuse what
  // follows a convolution in float.
  bool has_integer_results = false;
  bool fuses_sum = false;            // of a convolution's float result and a quantised tensor
  bool has_dynamic_kernels = false;  // for ONNX's dynamic quantisation
  bool looks_up_integers = true;     // Its Gather reads a quantised table.
  bool has_all_operators = false;    // So rewrites before quantising need not keep to its table.
  bool is_for_cpus = true;
  int64_t block = 32;              // how many 4-bit weights share a scale
  bool has_packed_blocks = false;  // It has MatMulNBits and GatherBlockQuantized.

  // Whether a kernel of its profile is a convolution or a matrix product in float.
  bool (*multiplies_floats)(const Kernel& kernel) = nullptr;

  // Throws for a version that cannot be targeted. Null if the target is given without one.
  void (*check_version)(const std::string& version, bool writes_cache) = nullptr;
  std::optional<CalibrationCache> cache;
};

}  // namespace assay::engines
